import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frcnn_tools.errors import FrcnnError, counted, listed

from .options import PATH, TOP, dataset_options, example, force_option, json_option
from .progress import report_dataset, say

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


def _parse_tops(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    return sorted({TOP(part, param, ctx) for part in text.split(",")})


def _print_table(figures: dict[int, dict[str, Any]]) -> None:
    from frcnn_tools.boxes import SIZES

    titles = ("top", "AR", "IoU 0.5", "IoU 0.7", "IoU 0.9", "AR small", "AR medium", "AR large")
    click.echo("".join(f"{title:>10}" for title in titles))
    for top, row in figures.items():
        values = (row["ar"], *row["recall"][::4], row["ar_small"], row["ar_medium"], row["ar_large"])
        click.echo(
            f"{top:>10}" + "".join(f"{'-':>10}" if value is None else f"{100 * value:>10.1f}" for value in values)
        )
    sizes = ", ".join(f"{row[f'objects_{size}']:,} {size}" for size in SIZES)
    click.echo(f"percent of {counted(row['objects'], 'object')} ({sizes})")


@click.command(
    short_help="Measure how well proposals cover a dataset's objects.",
    epilog=example(
        "frcnn recall proposals.jsonl VOC2007 --split test",
        "frcnn recall a.jsonl b.pkl VOC2007 --split test --plot recall.png",
    ),
)
@click.argument("proposals", nargs=-1, required=True, type=PATH)
@click.argument("dataset", type=PATH)
@click.option(
    "--top", "tops", default="10,100,300", callback=_parse_tops, metavar="N,N...", help="Proposals for each image."
)
@json_option
@click.option("--plot", type=PATH, metavar="FILE", help="Draw recall curves as a .png, .svg or .pdf file.")
@dataset_options
@force_option
def recall(
    proposals: tuple[Path, ...],
    dataset: Path,
    tops: list[int],
    as_json: bool,
    plot: Path | None,
    options: "DatasetOptions",
    force: bool,
) -> None:
    """Print the recall of DATASET's objects by each PROPOSALS file.

    AR is the mean recall at IoU 0.50, 0.55, ..., 0.95. Difficult and crowd objects are left out.
    """
    from frcnn_tools.datasets.load import load_annotations
    from frcnn_tools.datasets.rules import error_lines
    from frcnn_tools.files.outputs import new_file, refuse_existing
    from frcnn_tools.proposals.join import join_proposals, require_same_sizes
    from frcnn_tools.proposals.recall import counted_objects, evaluate_recall
    from frcnn_tools.proposals.record import ProposalRecord, load_validated
    from frcnn_tools.visualize.plot import curve_tops, draw_recall, plot_format

    if plot:
        plot_format(plot)
        refuse_existing(plot, force)
    truth = load_annotations(dataset, options)
    report_dataset(truth)
    entries = truth.plain
    bad = error_lines(entries)
    if bad:
        say(
            f"warning: left out {counted(len(bad), 'bad annotation')}, which `frcnn check` lists; the first is {bad[0]}"
        )
    if not any(len(counted_objects(entry)) for entry in entries):
        raise FrcnnError(f"{dataset} has no objects to recall")

    results = {}
    for path in proposals:
        records = join_proposals(path, truth)
        require_same_sizes(records, entries)
        if missing := [entry.id for entry, record in zip(entries, records, strict=True) if record is None]:
            say(
                f"warning: {path} has no proposals for {counted(len(missing), 'image')}, "
                f"whose objects count as missed: {listed(missing, 3)}"
            )
        boxes = (
            load_validated(record or ProposalRecord(), f"{path}: {entry.name}")[0]
            for record, entry in zip(records, entries, strict=True)
        )
        results[str(path)] = evaluate_recall(boxes, entries, curve_tops(tops) if plot else tops)

    shown = {name: {top: figures[top] for top in tops} for name, figures in results.items()}
    if as_json:
        click.echo(json.dumps(shown if len(proposals) > 1 else shown[str(proposals[0])], indent=2))
    else:
        for name, figures in shown.items():
            click.echo(name)
            _print_table(figures)
    if plot:
        with new_file(plot, force) as file:
            draw_recall(results, tops[-1], file, plot_format(plot))
        say(f"wrote {plot}")
    if bad:
        raise SystemExit(1)
