from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import SettingError, counted

from .options import (
    PATH,
    config_options,
    dataset_options,
    drop_bad_option,
    example,
    long_run_options,
    proposals_option,
    read_config,
)
from .progress import Progress, report_dataset, resumable, say

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions

DEFAULT_MOST_BATCHES = 100
_NUMBER = click.IntRange(1, 10**9)


@click.command(
    short_help="Write training blobs as .npz files.",
    epilog=example(
        "frcnn minibatch roidb.pkl", "frcnn minibatch VOC2007 --split trainval --mode roi --proposals proposals.jsonl"
    ),
)
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=PATH, default="minibatches", metavar="DIR")
@click.option(
    "--mode", type=click.Choice(["rpn", "roi"]), help="Ground truth for an RPN, or sampled RoIs.  [default: rpn]"
)
@click.option("--count", type=_NUMBER, metavar="N", help="Write N batches.")
@click.option("--epochs", type=_NUMBER, metavar="N", help="Write N epochs.")
@click.option("--seed", type=int, metavar="N", help="[default: 3]")
@click.option("--no-shuffle", is_flag=True, help="Keep the dataset's order.")
@click.option("--no-flip", is_flag=True, help="Leave mirrored images out.")
@click.option("--layout", type=click.Choice(["nhwc", "nchw"]), default="nhwc")
@click.option("--dtype", type=click.Choice(["float32", "float16"]), default="float32", help="Of the data blob.")
@proposals_option
@drop_bad_option
@config_options
@dataset_options
@long_run_options
def minibatch(
    dataset: Path,
    output: Path,
    mode: str | None,
    count: int | None,
    epochs: int | None,
    seed: int | None,
    no_shuffle: bool,
    no_flip: bool,
    layout: str,
    dtype: str,
    proposals: Path | None,
    drop_bad: bool,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    force: bool,
    resume: bool,
    workers: int | None,
    shard: tuple[int, int],
    scheduler: str | None,
) -> None:
    """Write the blobs that TFFRCNN would train on, one .npz file a batch.

    DATASET is a roidb pickle or a VOC, COCO, KITTI or YOLO dataset. Without --count or --epochs, writes one epoch or
    100 batches, whichever is less.
    """
    from frcnn_tools.minibatch.dump import Dump, batch_bytes, human_size
    from frcnn_tools.minibatch.schedule import Minibatches
    from frcnn_tools.proposals.roidb import load_roidb
    from frcnn_tools.runs.parallel import Shard

    if count and epochs:
        raise SettingError("give --count or --epochs, not both")
    flags = {"TRAIN.HAS_RPN": mode and mode == "rpn", "RNG_SEED": seed, "TRAIN.USE_FLIPPED": False if no_flip else None}
    config = read_config(cfg, assignments, flags)
    roidb = load_roidb(dataset, **vars(options), proposals=proposals, drop_bad=drop_bad)
    report_dataset(roidb)
    batches = Minibatches(
        roidb, config, epochs=epochs or 1, count=count, shuffle=not no_shuffle, layout=layout, dtype=dtype
    )
    cut_short = not (count or epochs) and batches.count > DEFAULT_MOST_BATCHES
    if cut_short:
        batches.count = DEFAULT_MOST_BATCHES
    if batches.unusable:
        say(f"left out {counted(batches.unusable, 'entry')} with no foreground or background box")
    if not config.has_rpn and all(entry.classes.all() for entry in roidb):
        say("warning: with no proposals there is no background to sample; run `frcnn propose` and add --proposals FILE")

    dump = Dump(batches, output, Shard(*shard))
    with dump.open(resume, force), resumable():
        if resume:
            say(f"resuming after {len(dump.done)} of {len(dump.own)} batches")
        with Progress("minibatch", "batch", len(dump.own), len(dump.done)) as progress:
            for stages in dump.write(workers, scheduler):
                progress.step(stages)
    progress.summarize()
    say(f"wrote {counted(len(dump.own), 'batch')} to {output}")
    if cut_short:
        size = human_size(batch_bytes(batches) * batches.epoch_length)
        say(f"a whole epoch is {batches.epoch_length:,} batches and about {size}; --epochs 1 writes it")
