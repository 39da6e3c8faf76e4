from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from .progress import progress_of, quiet_option, report_dataset, resumable, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions

DEFAULT_MOST_BATCHES = 100
_NUMBER = click.IntRange(1, 10**9)


@contextmanager
def _progress_after_kept(resume: bool) -> Iterator[Callable[[int, int], None]]:
    """The first call counts the batches of an earlier run, which are no part of this one's speed."""
    kept = None

    def report(done: int, total: int) -> None:
        nonlocal kept
        if kept is None:
            kept = done
            if resume:
                say(f"resuming after {kept} of {total} batches")
        progress(done - kept, total - kept)

    with progress_of("minibatch", "batch") as progress:
        yield report


@click.command(
    short_help="Write training blobs as .npz files.",
    epilog=example(
        "frcnn minibatch roidb.pkl",
        "frcnn minibatch labelled/ --anchor-targets --dtype uint8 --epochs 1",
        "frcnn minibatch VOC2007 --split trainval --mode roi --proposals proposals.jsonl",
    ),
)
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=PATH, default="minibatches", metavar="DIR")
@click.option(
    "--mode", type=click.Choice(["rpn", "roi"]), help="Ground truth for an RPN, or sampled RoIs.  [default: rpn]"
)
@click.option("--anchor-targets", is_flag=True, help="Add each anchor's label and regression target, in RPN mode.")
@click.option("--count", type=_NUMBER, metavar="N", help="Write N batches.")
@click.option("--epochs", type=_NUMBER, metavar="N", help="Write N epochs.")
@click.option("--seed", type=int, metavar="N", help="[default: 3]")
@click.option("--no-shuffle", is_flag=True, help="Keep the dataset's order.")
@click.option("--no-flip", is_flag=True, help="Leave mirrored images out.")
@click.option("--layout", type=click.Choice(["nhwc", "nchw"]), default="nhwc")
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float16", "uint8"]),
    default="float32",
    help="Of the data blob. uint8 leaves the pixel means in.",
)
@proposals_option
@drop_bad_option
@config_options
@dataset_options
@long_run_options
@quiet_option
def minibatch(
    dataset: Path,
    output: Path,
    mode: str | None,
    anchor_targets: bool,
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

    DATASET is a labelled dataset or a roidb pickle. Without --count or --epochs, writes one epoch or
    100 batches, whichever is less.
    """
    from frcnn_tools.minibatch.disk_space import human_size
    from frcnn_tools.minibatch.dump import write_minibatches
    from frcnn_tools.minibatch.schedule import Minibatches
    from frcnn_tools.proposals.roidb import load_roidb

    if count and epochs:
        raise SettingError("give --count or --epochs, not both")
    flags = {"TRAIN.HAS_RPN": mode and mode == "rpn", "RNG_SEED": seed, "TRAIN.USE_FLIPPED": False if no_flip else None}
    config = read_config(cfg, assignments, flags)
    roidb = load_roidb(dataset, **vars(options), proposals=proposals, drop_bad=drop_bad)
    report_dataset(roidb)
    at_most = None if count or epochs else DEFAULT_MOST_BATCHES
    batches = Minibatches(
        roidb,
        config,
        epochs=epochs or 1,
        count=count,
        at_most=at_most,
        shuffle=not no_shuffle,
        layout=layout,
        dtype=dtype,
        anchor_targets=anchor_targets,
        workers=workers,
    )
    for warning in batches.warnings:
        warn(f"warning: {warning}")

    with resumable(), _progress_after_kept(resume) as progress:
        report = write_minibatches(
            batches, output, resume=resume, force=force, shard=shard, scheduler=scheduler, progress=progress
        )
    if report.written:
        times = (f"{stage} {1000 * seconds / report.written:.1f} ms" for stage, seconds in report.seconds.items())
        say(f"a worker's time for each batch: {', '.join(times)}")
    say(f"wrote {counted(report.written, 'batch')} to {output}")
    if report.awaited:
        say(f"the dump is unfinished until other shards have written or updated {counted(report.awaited, 'batch')}")
    if at_most and batches.epoch_length > at_most:
        size = human_size(report.batch_bytes * batches.epoch_length)
        say(f"a whole epoch is {batches.epoch_length:,} batches and about {size}; --epochs 1 writes it")
