import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted

from .options import (
    PATH,
    complete_model,
    config_options,
    dataset_options,
    example,
    json_option,
    preset_option,
    proposals_option,
    read_config,
    workers_option,
)
from .progress import progress_of_stages, quiet_option, show

if TYPE_CHECKING:
    from frcnn_tools.check import CheckReport
    from frcnn_tools.datasets.entry import DatasetOptions

# Real datasets have small objects by the thousand, and they would bury the errors.
_WARNINGS_A_KIND = 20
_SUSPECTS_SHOWN = 20


def _report_lines(report: "CheckReport") -> Iterator[str]:
    yield f"{counted(report.images, 'image')}, {counted(report.objects, 'object')}"
    for title, counts in (("classes", report.classes), ("sizes", report.sizes)):
        yield f"{title}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items())
    for what, count in report.adjusted.items():
        yield f"adjusted: {what}: {count:,}"
    seen = Counter[str]()
    for warning in report.warnings:
        seen[warning.kind] += 1
        if seen[warning.kind] <= _WARNINGS_A_KIND:
            yield f"warning: {warning}"
    for kind, count in seen.items():
        if count > _WARNINGS_A_KIND:
            yield f"warning: and {count - _WARNINGS_A_KIND:,} more of the kind {kind}; --json lists them all"
    totals = [counted(len(report.errors), "error"), counted(len(report.warnings), "warning")]
    if report.suspects is not None:
        totals.append(counted(len(report.suspects), "suspect"))
        for suspect in report.suspects[:_SUSPECTS_SHOWN]:
            yield f"suspect ({suspect.score:.2f}): {suspect.entry.name}: {suspect.message}"
        if (more := len(report.suspects) - _SUSPECTS_SHOWN) > 0:
            yield f"suspect: and {more:,} less likely; --json lists them all, and `frcnn visualize --audit` shows them"
    for error in report.errors:
        yield f"error: {error}"
    yield ", ".join(totals)


@click.command(
    short_help="Name every bad image and box of a dataset.", epilog=example("frcnn check VOC2007 --split trainval")
)
@click.argument("dataset", type=PATH)
@json_option
@click.option("--audit", is_flag=True, help="Also rank likely unlabelled objects and loose boxes.")
@click.option(
    "--model",
    metavar="NAME|FILE",
    shell_complete=complete_model,
    help="The model for --audit.  [default: accurate]",
)
@preset_option
@proposals_option
@config_options
@dataset_options
@workers_option
@quiet_option
def check(
    dataset: Path,
    as_json: bool,
    audit: bool,
    model: str | None,
    preset: str | None,
    proposals: Path | None,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    workers: int | None,
) -> None:
    """List what would poison training on DATASET, and what is merely suspicious.

    Decodes every image. Exits with 1 if there are errors; warnings and suspects leave it at 0. --audit compares the
    labels with the boxes of --model or of --proposals.
    """
    from frcnn_tools.check import check_dataset

    config = read_config(cfg, assignments)
    with progress_of_stages("image") as progress:
        report = check_dataset(
            dataset,
            **vars(options),
            proposals=proposals,
            config=config,
            audit=audit,
            model=model,
            preset=preset,
            workers=workers,
            progress=progress,
        )
    show(json.dumps(report.as_json(), indent=2) if as_json else "\n".join(_report_lines(report)))
    if report.errors:
        raise SystemExit(1)
