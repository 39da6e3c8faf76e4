from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted, listed
from frcnn_tools.proposals.formats.table import format_for

from .options import PATH, PATH_OR_DASH, TOP, dataset_options, example, force_option, format_option, name_of_output
from .progress import quiet_option, report_dataset, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


@click.command(
    short_help="Rewrite proposals in another tool's format.",
    epilog=example("frcnn convert proposals.jsonl --format detectron2 -o voc.pkl --dataset VOC2007 --split trainval"),
)
@click.argument("proposals", type=PATH_OR_DASH)
@format_option
@click.option("-o", "--output", type=PATH_OR_DASH, required=True, metavar="FILE", help="Or - for stdout.")
@click.option(
    "--dataset", type=PATH, metavar="DATASET", help="Take the images' order, ids, paths and sizes from this dataset."
)
@click.option("--top", type=TOP, metavar="N", help="Keep only each image's best N boxes.")
@dataset_options
@force_option
@quiet_option
def convert(
    proposals: str,
    format: str | None,
    output: str,
    dataset: Path | None,
    top: int | None,
    options: "DatasetOptions",
    force: bool,
) -> None:
    """Rewrite PROPOSALS, which may be in any of the formats, or - for JSON lines on stdin."""
    from frcnn_tools.proposals.convert import convert_proposals

    done = convert_proposals(proposals, output, format, dataset=dataset, top=top, force=force, **vars(options))
    say(f"wrote proposals for {counted(done.images, 'image')} to {name_of_output(output)}")
    if done.dataset:
        report_dataset(done.dataset)
    elif (written := format_for(output, format)).by_position:
        say(f"{written.name} goes by position, and the order is that of {proposals}; --dataset gives a dataset's order")
    if done.missing:
        warn(
            f"warning: {proposals} has nothing for {counted(len(done.missing), 'image')}, "
            f"written with no boxes: {listed(done.missing, 3)}"
        )
        raise SystemExit(1)
