from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import FrcnnError, counted

from .options import PATH, dataset_options, drop_bad_option, example, force_option
from .progress import Progress, quiet_option, report_dataset, resumable, say, show

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.proposals.recall import RecallFigures
    from frcnn_tools.training.command import TrainingReport


def _rows(figures: "RecallFigures") -> list[tuple[str, int, float | None]]:
    """A title, a number of objects and their AR: for all, for each size and for each class."""
    return [
        ("all", figures["objects"], figures["ar"]),
        ("small", figures["objects_small"], figures["ar_small"]),
        ("medium", figures["objects_medium"], figures["ar_medium"]),
        ("large", figures["objects_large"], figures["ar_large"]),
        *((f"class {name}", row["objects"], row["ar"]) for name, row in figures["classes"].items()),
    ]


def _print_report(report: "TrainingReport") -> None:
    top = max(report.after)
    after = _rows(report.after[top])
    before = [ar for _, _, ar in _rows(report.before[top])] if report.before else [None] * len(after)
    width = max(len(title) for title, _, _ in after)
    show(f"average recall with {top} proposals, in percent, on {counted(len(report.held_out), 'held-out image')}")
    show(f"{'':<{width}}{'objects':>10}{'before':>10}{'after':>10}")
    for (title, objects, new), old in zip(after, before, strict=True):
        if objects:
            cells = ("-" if ar is None else f"{100 * ar:.1f}" for ar in (old, new))
            show(f"{title:<{width}}{objects:>10,}" + "".join(f"{cell:>10}" for cell in cells))
    score, precision, recall = report.threshold
    show(f"threshold {score:g}: boxes that reach it find {recall:.0%} of the objects, and {precision:.0%} are right")


@click.command(
    short_help="Learn a dataset's own objects.",
    epilog=example("frcnn model train labelled/ -o mine.onnx", "frcnn propose images/ --model mine.onnx"),
)
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=click.Path(), default="model.onnx", metavar="FILE")
@click.option("--minutes", type=float, metavar="M", help="Train for this long.  [default: 5]")
@click.option("--steps", type=int, metavar="N", help="Train for N batches instead, which repeats exactly.")
@click.option("--seed", type=int, default=3, metavar="N")
@click.option(
    "--from",
    "start",
    default="default",
    metavar="NAME|FILE",
    help="default, accurate, fast, a model that this command wrote, or imagenet, which has seen no boxes.",
)
@drop_bad_option
@dataset_options
@force_option
@click.option("--resume", is_flag=True, help="Finish an interrupted run.")
@quiet_option
def train(
    dataset: Path,
    output: str,
    minutes: float | None,
    steps: int | None,
    seed: int,
    start: str,
    drop_bad: bool,
    options: "DatasetOptions",
    force: bool,
    resume: bool,
) -> None:
    """Train a proposal network on the objects of DATASET, and write it as one int8 file for `propose --model`.

    Some images are held out, to measure recall before and after. A result that is worse than its start is not written,
    and the exit status is then 1. Training needs PyTorch, and the model does not.
    """
    from frcnn_tools.datasets.load import load_for_training
    from frcnn_tools.training.command import PROGRESS_STEPS, train_model

    loaded = load_for_training(dataset, options, drop_bad)
    report_dataset(loaded)
    with resumable(), Progress("train", "%", PROGRESS_STEPS) as bar:
        report = train_model(
            loaded,
            output,
            start=start,
            minutes=minutes,
            steps=steps,
            seed=seed,
            resume=resume,
            force=force,
            progress=lambda done, total: bar.advance_to(done),
        )
    spec, origin = report.description.input, report.description.origin
    assert origin
    size = f"at {spec.scale:g} times their size" if spec.scale else f"at a short side of {spec.short_side} px"
    say(f"trained for {counted(origin.steps, 'step')} on {counted(origin.images, 'image')}, {size}")
    _print_report(report)
    if report.path is None:
        raise FrcnnError(
            f"the result is worse than {start} on the held-out images, so {output} was not written; "
            f"keep using {start}, or try more images, more --minutes or --from accurate"
        )
    say(f"wrote {output}; run it with `frcnn propose IMAGES --model {output}`")
