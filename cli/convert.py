from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import FrcnnError, SettingError, counted, listed
from frcnn_tools.proposals.formats.names import BY_POSITION, SUFFIXES

from .options import PATH, TOP, dataset_options, example, force_option
from .progress import say

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


@click.command(
    short_help="Rewrite proposals in another tool's format.",
    epilog=example("frcnn convert proposals.jsonl --format detectron2 -o voc.pkl --dataset VOC2007 --split trainval"),
)
@click.argument("proposals", type=PATH)
@click.option("--format", type=click.Choice(list(SUFFIXES)), required=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE")
@click.option(
    "--dataset", type=PATH, metavar="DATASET", help="Take the images' order, ids, paths and sizes from this dataset."
)
@click.option("--top", type=TOP, metavar="N", help="Keep only each image's best N boxes.")
@dataset_options
@force_option
def convert(
    proposals: Path,
    format: str,
    output: Path,
    dataset: Path | None,
    top: int | None,
    options: "DatasetOptions",
    force: bool,
) -> None:
    """Rewrite PROPOSALS, which may be in any of the formats."""
    from frcnn_tools.datasets.open import open_dataset
    from frcnn_tools.datasets.rules import measure_image
    from frcnn_tools.files.outputs import new_file, refuse_existing
    from frcnn_tools.proposals.formats.table import read_proposals
    from frcnn_tools.proposals.formats.writers import write_proposals
    from frcnn_tools.proposals.join import as_in_dataset, join_proposals, require_same_sizes
    from frcnn_tools.proposals.record import ProposalRecord

    refuse_existing(output, force)
    missing = []
    records: Iterable[ProposalRecord]
    if dataset:
        loaded = open_dataset(dataset, options)
        entries, found = loaded.plain, join_proposals(proposals, loaded)
        for entry in entries:
            if format == "jsonl" and not (entry.width and entry.height):
                measure_image(entry, loaded.adjusted)
                if not entry.width:
                    raise FrcnnError(
                        f"{entry.name}: jsonl needs its size, but no image can be read; see --images and --image-list"
                    )
        require_same_sizes(found, entries)
        missing = [entry.id for entry, record in zip(entries, found, strict=True) if record is None]
        records = map(as_in_dataset, found, entries)
    elif options.split or options.images or options.image_list:
        raise SettingError("--split, --images and --image-list go with --dataset")
    else:
        records = read_proposals(proposals)
    with new_file(output, force) as file:
        count = write_proposals(records, format, file, output, top)
    say(f"wrote proposals for {counted(count, 'image')} to {output}")
    if format in BY_POSITION and not dataset:
        say(f"{format} goes by position, and the order is that of {proposals}; --dataset gives a dataset's order")
    if missing:
        say(
            f"warning: {proposals} has nothing for {counted(len(missing), 'image')}, "
            f"written with no boxes: {listed(missing, 3)}"
        )
        raise SystemExit(1)
