from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted

from .options import PATH, TOP, dataset_options, example, workers_option
from .progress import progress_of_stages, quiet_option, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


@click.command(
    short_help="Draw proposals, minibatches or a dataset, with a gallery.",
    epilog=example(
        "frcnn visualize --open",
        "frcnn visualize proposals.jsonl --gt labelled/ --limit 10",
        "frcnn visualize labelled/ --audit",
    ),
)
@click.argument("path", required=False, type=PATH)
@click.option("-o", "--output", type=PATH, default="visualizations", metavar="DIR")
@click.option(
    "--gt", type=PATH, metavar="DATASET", help="Match proposals with its objects, and show the worst-covered first."
)
@click.option("--limit", type=click.IntRange(0), default=200, metavar="N", help="Show at most N images; 0 shows all.")
@click.option(
    "--top",
    type=TOP,
    metavar="N",
    help="Draw the best N proposals and, with --gt, match only those.  [default: draw 10, match all]",
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="SCORE",
    help="Hide proposals, or suspects, with lower scores.",
)
@click.option("--audit", is_flag=True, help="Show a dataset's likely unlabelled objects and loose boxes.")
@click.option("--model", metavar="NAME|FILE", help="The model for --audit.  [default: accurate]")
@click.option("--proposals", type=PATH, metavar="FILE", help="Proposals for --audit, in place of a model.")
@click.option("--open", "open_page", is_flag=True, help="Open the gallery in a browser.")
@dataset_options
@click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    help="Not needed: an earlier gallery is always replaced, and other files never are.",
)
@workers_option
@quiet_option
def visualize(
    path: Path | None,
    output: Path,
    gt: Path | None,
    limit: int,
    top: int | None,
    min_score: float,
    audit: bool,
    model: str | None,
    proposals: Path | None,
    open_page: bool,
    options: "DatasetOptions",
    workers: int | None,
) -> None:
    """Write a picture of each image, and index.html, a gallery that works offline.

    PATH is a proposals file, a folder of minibatches (or one of them), or a dataset. Without it, shows whichever of
    proposals.jsonl and minibatches/ are here. Replaces its own earlier output.
    """
    from frcnn_tools.visualize.gallery import write_gallery

    with progress_of_stages("image") as progress:
        report = write_gallery(
            path,
            output,
            gt=gt,
            limit=limit,
            top=top,
            min_score=min_score,
            audit=audit,
            model=model,
            proposals=proposals,
            **vars(options),
            workers=workers,
            progress=progress,
        )
    for problem in report.problems:
        warn(f"not drawn: {problem}")
    for tab in report.tabs:
        for warning in tab.warnings:
            warn(f"warning: {warning}")
        for note in tab.notes:
            say(note)
        more = "; --limit 0 shows all" if tab.shown < tab.total else ""
        say(f"{tab.title}: showing {tab.shown:,} of {counted(tab.total, 'image')}{more}")
    say(f"wrote the pictures and {report.page}")
    if open_page:
        import webbrowser

        if not webbrowser.open(report.page.absolute().as_uri()):
            warn(f"found no browser; open {report.page.absolute().as_uri()}")
    if report.problems:
        raise SystemExit(1)
