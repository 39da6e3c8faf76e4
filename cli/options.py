"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frcnn_tools import limits

if TYPE_CHECKING:
    from frcnn_tools.config import Config

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)
TOP = click.IntRange(1, limits.MAX_PROPOSALS)


def example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


def _stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def dataset_options(command: Command) -> Command:
    """Hands the command one DatasetOptions, as `options`."""

    @_stack(
        click.option("--split", metavar="NAME", help="The dataset's split, such as trainval."),
        click.option("--images", type=PATH, metavar="DIR", help="Where the dataset's images are, if they have moved."),
        click.option(
            "--image-list",
            type=PATH,
            metavar="FILE",
            help="Image ids, one a line: a bare cache's images, or a subset of a dataset.",
        ),
        click.option("--classes", type=PATH, metavar="FILE", help="Class names in order, one a line."),
        click.option("--ignore-exif", is_flag=True, help="Take images as stored, without their EXIF rotation."),
    )
    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        from frcnn_tools.datasets.entry import DatasetOptions

        chosen = {name: arguments.pop(name) for name in ("split", "images", "image_list", "classes", "ignore_exif")}
        return command(options=DatasetOptions(**chosen), **arguments)

    return with_options


config_options = _stack(
    click.option("--cfg", type=PATH, metavar="FILE", help="A YAML file of TFFRCNN's or py-faster-rcnn's."),
    click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set one key, over the file. Repeatable."
    ),
)


def read_config(cfg: Path | None, assignments: tuple[str, ...], flags: dict[str, Any] | None = None) -> "Config":
    """Flags that were given beat --set, which beats the file. Only `minibatch` has flags."""
    from frcnn_tools.config import load_config, parse_assignments

    # The other commands make no batches, so a file's batch size must not stop them.
    given = {key: value for key, value in (flags or {"TRAIN.IMS_PER_BATCH": 1}).items() if value is not None}
    return load_config(cfg, parse_assignments(assignments) | given)


def _parse_shard(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text or "0/1")
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter(f"expected I/N with I from 0 to N - 1, such as 0/4, not {text!r}")
    return int(match[1]), int(match[2])


force_option = click.option("--force", is_flag=True, help="Replace an existing output.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers_option = click.option(
    "--workers", type=click.IntRange(1, 1024), metavar="N", help="Threads.  [default: the usable CPUs]"
)
proposals_option = click.option("--proposals", type=PATH, metavar="FILE", help="Proposals to merge in, in any format.")
drop_bad_option = click.option(
    "--drop-bad", is_flag=True, help="Leave out and list images with errors, instead of stopping."
)
preset_option = click.option(
    "--preset",
    metavar="NAME",
    help="A head graph's conventions: py-faster-rcnn, tffrcnn, tf-faster-rcnn, torchvision, torchvision-mobilenet, "
    "torchvision-mobilenet-320, detectron2, detectron2-c4 or maskrcnn-benchmark.",
)
long_run_options = _stack(
    force_option,
    click.option("--resume", is_flag=True, help="Finish an interrupted run."),
    workers_option,
    click.option("--shard", metavar="I/N", callback=_parse_shard, help="Do only part I of N, counting from 0."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that sees the same files."),
)
