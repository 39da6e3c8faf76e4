from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted

from .options import PATH, dataset_options, drop_bad_option, example, force_option, proposals_option
from .progress import quiet_option, report_dataset, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


@click.command(
    short_help="Write a dataset as a roidb pickle.",
    epilog=example("frcnn roidb VOC2007 --split trainval --proposals proposals.jsonl"),
)
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=click.Path(), default="roidb.pkl", metavar="FILE")
@proposals_option
@drop_bad_option
@dataset_options
@force_option
@quiet_option
def roidb(
    dataset: Path, output: str, proposals: Path | None, drop_bad: bool, options: "DatasetOptions", force: bool
) -> None:
    """Write DATASET as a roidb that the original trainers load as their cache, in Python 2 or 3."""
    from frcnn_tools.datasets.write import write_roidb
    from frcnn_tools.files.outputs import output_file
    from frcnn_tools.proposals.roidb import load_roidb

    output_file(output, [proposals])
    loaded = load_roidb(dataset, **vars(options), proposals=proposals, drop_bad=drop_bad)
    report_dataset(loaded)
    write_roidb(loaded, output, force)
    objects, rows = (
        sum(int((entry.classes > 0).sum()) for entry in loaded.plain),
        sum(len(entry.boxes) for entry in loaded.plain),
    )
    say(
        f"wrote {counted(len(loaded.plain), 'image')}, {counted(objects, 'object')} "
        f"and {counted(rows - objects, 'proposal')} to {output}"
    )
    if loaded.dropped:
        warn(
            "the original trainers match a cache to their image list by position: take the dropped images off that list"
        )
