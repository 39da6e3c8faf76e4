from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted, listed
from frcnn_tools.proposals.export.defaults import DEFAULT_LABEL, DEFAULT_MIN_SCORE, FORMAT_NAMES

from .options import PATH, PATH_OR_DASH, TOP, dataset_options, example, force_option, workers_option
from .progress import progress_of, quiet_option, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.proposals.export.run import ExportSummary


def _report(summary: "ExportSummary", output: str) -> None:
    say(f"wrote {counted(summary.boxes, 'model-labelled box')} of {counted(summary.images, 'image')} to {output}")
    if scores := sorted(threshold for threshold in summary.thresholds if threshold is not None):
        say(f"kept scores from {' or '.join(f'{score:g}' for score in scores)}; --min-score changes that")
    if None in summary.thresholds:
        say("kept the first boxes of each image, since no score says which are confident; --top changes how many")
    if not summary.boxes:
        warn("warning: no box was kept; try a lower --min-score")
    elif summary.without_boxes:
        say(f"no box was kept for {counted(summary.without_boxes, 'image')}")
    if summary.converted:
        say(f"converted {counted(summary.converted, 'image')} to upright 8-bit JPEG or PNG, which every tool opens")
    if summary.renamed:
        renamings = (f"{path} to {name}" for path, name in summary.renamed.items())
        say(
            f"renamed {counted(len(summary.renamed), 'image')}, to keep names distinct and safe: {listed(renamings, 3)}"
        )
    for message in summary.warnings:
        warn(f"warning: {message}")
    for message in summary.skipped:
        warn(f"skipped {message}")


@click.command(
    short_help="Turn proposals into labels to correct, or into crops.",
    epilog=example("frcnn export proposals.jsonl --format yolo -o to-correct/ --label screw"),
)
@click.argument("proposals", type=PATH_OR_DASH)
@click.option("--format", type=click.Choice(FORMAT_NAMES), required=True)
@click.option("-o", "--output", type=click.Path(), required=True, metavar="DIR")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    metavar="S",
    help=f"Keep boxes that score S or more.  [default: the model's own threshold, or else {DEFAULT_MIN_SCORE}]",
)
@click.option("--top", type=TOP, metavar="N", help="Keep at most N boxes an image.")
@click.option("--label", default=DEFAULT_LABEL, show_default=True, metavar="NAME", help="The class of every box.")
@click.option("--dataset", type=PATH, metavar="DATASET", help="Find the images here, for a file that has no paths.")
@dataset_options
@force_option
@workers_option
@quiet_option
def export(
    proposals: str,
    format: str,
    output: str,
    min_score: float | None,
    top: int | None,
    label: str,
    dataset: Path | None,
    options: "DatasetOptions",
    force: bool,
    workers: int | None,
) -> None:
    """Write the confident boxes of PROPOSALS, without near copies, as a model-labelled dataset with its images.

    PROPOSALS may be in any format, and - reads JSONL from stdin. --force never replaces labels that you have corrected.
    """
    from frcnn_tools.proposals.export.run import export_proposals

    with progress_of("export", "image") as progress:
        summary = export_proposals(
            proposals,
            output,
            format,
            label=label,
            min_score=min_score,
            top=top,
            dataset=dataset,
            force=force,
            workers=workers,
            progress=progress,
            **vars(options),
        )
    _report(summary, output)
    if summary.skipped:
        raise SystemExit(1)
