from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import FrcnnError, counted

from .options import PATH, TOP, dataset_options, example, force_option, workers_option
from .progress import Progress, say

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions

_DEFAULT_OUTPUTS = (Path("proposals.jsonl"), Path("minibatches"))


@click.command(
    short_help="Draw proposals, minibatches or a dataset, with a gallery.",
    epilog=example("frcnn visualize --open", "frcnn visualize proposals.jsonl --gt labelled/ --limit 10"),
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
    "--min-score", type=click.FloatRange(0, 1), default=0.0, metavar="SCORE", help="Hide proposals with lower scores."
)
@click.option("--open", "open_page", is_flag=True, help="Open the gallery in a browser.")
@dataset_options
@force_option
@workers_option
def visualize(
    path: Path | None,
    output: Path,
    gt: Path | None,
    limit: int,
    top: int | None,
    min_score: float,
    open_page: bool,
    options: "DatasetOptions",
    force: bool,
    workers: int | None,
) -> None:
    """Write a picture of each image, and index.html, a gallery that works offline.

    PATH is a proposals file, a folder of minibatches (or one of them), or a dataset. Without it, shows whichever of
    proposals.jsonl and minibatches/ are here. Replaces its own earlier output.
    """
    from frcnn_tools.visualize.gallery import write_gallery
    from frcnn_tools.visualize.scene import View
    from frcnn_tools.visualize.sections import open_section

    defaults = _DEFAULT_OUTPUTS[:1] if gt else _DEFAULT_OUTPUTS
    paths = [path] if path else [default for default in defaults if default.exists()]
    if not paths:
        raise FrcnnError(
            f"found no {' or '.join(map(str, defaults))} here; give a PATH, or run `frcnn propose images/` first"
        )
    view = View(limit or None, top, min_score)
    sections = [open_section(each, gt, options, view, workers) for each in paths]
    skipped = 0
    with Progress("visualize", "picture", sum(len(section.scenes) for section in sections)) as progress:
        for problem in write_gallery(sections, output, view, force, workers):
            if problem:
                skipped += 1
                progress.say(f"not drawn: {problem}")
            progress.step()
    for section in sections:
        for note in section.notes:
            say(note)
        more = "; --limit 0 shows all" if len(section.scenes) < section.total else ""
        say(f"{section.title}: showing {len(section.scenes):,} of {counted(section.total, 'image')}{more}")
    page = output / "index.html"
    say(f"wrote the pictures and {page}")
    if open_page:
        import webbrowser

        if not webbrowser.open(page.absolute().as_uri()):
            say(f"found no browser; open {page.absolute().as_uri()}")
    if skipped:
        raise SystemExit(1)
