import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted, listed

from .options import PATH, PATH_OR_DASH, TOP, dataset_options, example, force_option, json_option
from .progress import report_dataset, say, show, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.proposals.recall import RecallFigures

_TITLES = "".join(
    f"{title:>10}" for title in ("AR", "IoU 0.5", "IoU 0.7", "IoU 0.9", "AR small", "AR medium", "AR large")
)


def _parse_tops(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    return sorted({TOP(part, param, ctx) for part in text.split(",")})


def _percentages(row: "RecallFigures") -> str:
    values = (row["ar"], *row["recall"][::4], row["ar_small"], row["ar_medium"], row["ar_large"])
    return "".join(f"{'-':>10}" if value is None else f"{100 * value:>10.1f}" for value in values)


def print_figures(figures: Mapping[int, "RecallFigures"]) -> None:
    """A row for each number of proposals and then, if the figures have classes, a table of those for the highest."""
    show(f"{'top':>10}{_TITLES}")
    for top, row in figures.items():
        show(f"{top:>10}{_percentages(row)}")
    sizes = f"{row['objects_small']:,} small, {row['objects_medium']:,} medium, {row['objects_large']:,} large"
    show(f"percent of {counted(row['objects'], 'object')} ({sizes})")
    if "classes" in row:
        show(f"\n{'objects':>10}{_TITLES}  class, with {counted(top, 'proposal')} an image")
        for name, of_class in row["classes"].items():
            show(f"{of_class['objects']:>10,}{_percentages(of_class)}  {name}")


@click.command(
    short_help="Measure how well proposals cover a dataset's objects.",
    epilog=example(
        "frcnn recall proposals.jsonl VOC2007 --split test --by-class",
        "frcnn recall a.jsonl b.pkl VOC2007 --split test --plot recall.png",
    ),
)
@click.argument("proposals", nargs=-1, required=True, type=PATH_OR_DASH)
@click.argument("dataset", type=PATH)
@click.option(
    "--top", "tops", default="10,100,300", callback=_parse_tops, metavar="N,N...", help="Proposals for each image."
)
@click.option("--by-class", is_flag=True, help="Also give each class's figures.")
@json_option
@click.option("--plot", type=click.Path(), metavar="FILE", help="Draw recall curves as a .png, .svg or .pdf file.")
@dataset_options
@force_option
def recall(
    proposals: tuple[str, ...],
    dataset: Path,
    tops: list[int],
    by_class: bool,
    as_json: bool,
    plot: str | None,
    options: "DatasetOptions",
    force: bool,
) -> None:
    """Print the recall of DATASET's objects by each PROPOSALS file (- for JSON lines on stdin).

    AR is the mean recall at IoU 0.50, 0.55, ..., 0.95. Difficult and crowd objects are left out.
    """
    from frcnn_tools.datasets.rules import error_lines
    from frcnn_tools.files.outputs import new_file
    from frcnn_tools.proposals.measure import measure_recall
    from frcnn_tools.visualize.plot import curve_tops, draw_recall, plot_format

    if plot:
        plot_format(Path(plot))
    report = measure_recall(proposals, dataset, curve_tops(tops) if plot else tops, by_class=by_class, **vars(options))
    report_dataset(report.dataset)
    if bad := error_lines(replace(report.dataset, entries=report.dataset.plain)):
        warn(
            f"warning: left out {counted(len(bad), 'bad annotation')}, which `frcnn check` lists; the first is {bad[0]}"
        )
    for name, missing in report.missing.items():
        if missing:
            warn(
                f"warning: {name} has no proposals for {counted(len(missing), 'image')}, "
                f"whose objects count as missed: {listed(missing, 3)}"
            )
    if plot:
        with new_file(plot, force, chain(proposals, report.dataset.input_files()), "--plot") as file:
            draw_recall(report.figures, tops[-1], file, plot_format(Path(plot)))
        say(f"wrote {plot}")

    shown = {name: {top: figures[top] for top in tops} for name, figures in report.figures.items()}
    if as_json:
        click.echo(json.dumps(shown if len(proposals) > 1 else shown[proposals[0]], indent=2))
    else:
        for name, figures in shown.items():
            show(name)
            print_figures(figures)
    if bad:
        raise SystemExit(1)
