import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frcnn_tools.errors import counted

from .options import (
    PATH,
    config_options,
    dataset_options,
    example,
    json_option,
    proposals_option,
    read_config,
    workers_option,
)
from .progress import Progress

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions

# Real datasets have small objects by the thousand, and they would bury the errors.
_WARNINGS_A_KIND = 20


def _print_report(report: dict[str, Any]) -> None:
    click.echo(f"{counted(report['images'], 'image')}, {counted(report['objects'], 'object')}")
    for title in ("classes", "sizes"):
        click.echo(f"{title}: " + ", ".join(f"{name} {count:,}" for name, count in report[title].items()))
    for what, count in report["adjusted"].items():
        click.echo(f"adjusted: {what}: {count:,}")
    seen = Counter[str]()
    for finding in report["warnings"]:
        seen[finding["kind"]] += 1
        if seen[finding["kind"]] <= _WARNINGS_A_KIND:
            click.echo(f"warning: {finding['image']}: {finding['message']}")
    for kind, count in seen.items():
        if count > _WARNINGS_A_KIND:
            click.echo(f"warning: and {count - _WARNINGS_A_KIND:,} more of the kind {kind}; --json lists them all")
    for finding in report["errors"]:
        click.echo(f"error: {finding['image']}: {finding['message']}")
    click.echo(f"{counted(len(report['errors']), 'error')}, {counted(len(report['warnings']), 'warning')}")


@click.command(
    short_help="Name every bad image and box of a dataset.", epilog=example("frcnn check VOC2007 --split trainval")
)
@click.argument("dataset", type=PATH)
@json_option
@proposals_option
@config_options
@dataset_options
@workers_option
def check(
    dataset: Path,
    as_json: bool,
    proposals: Path | None,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    workers: int | None,
) -> None:
    """List what would poison training on DATASET, and what is merely suspicious.

    Decodes every image. Exits with 1 if there are errors. Boxes are shown 0-based and inclusive.
    """
    from frcnn_tools.datasets.check import examine, open_for_checking, summarize
    from frcnn_tools.datasets.load import validate
    from frcnn_tools.proposals.roidb import merge_proposals

    config = read_config(cfg, assignments)
    loaded, general = open_for_checking(dataset, options)
    validate(loaded, amend=partial(merge_proposals, proposals))
    with Progress("check", "image", len(loaded)) as progress:
        for _ in examine(loaded, config, workers):
            progress.step()
    report = summarize(loaded, general)
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        _print_report(report)
    if report["errors"]:
        raise SystemExit(1)
