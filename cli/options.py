"""Options that several commands share."""

import functools
import glob
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frcnn_tools import limits
from frcnn_tools.proposals.formats.table import FORMATS, is_standard_stream

if TYPE_CHECKING:
    from frcnn_tools.config import Config

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)
# Text, since a Path drops the slash of `results/`.
PATH_OR_DASH = click.Path(allow_dash=True)
TOP = click.IntRange(1, limits.MAX_PROPOSALS)


def example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


def name_of_output(output: str) -> str:
    return "stdout" if is_standard_stream(output) else output


def complete_model(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """The bundled models, ONNX files, and folders on the way to one."""
    from frcnn_tools.rpn.graph import BUNDLED

    paths = (os.path.join(path, "") if os.path.isdir(path) else path for path in glob.glob(f"{glob.escape(start)}*"))
    files = sorted(path for path in paths if path.lower().endswith((".onnx", os.sep)))
    return [name for name in BUNDLED if name.startswith(start)] + files


def _complete_preset(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from frcnn_tools.rpn.presets import PRESETS

    return [name for name in PRESETS if name.startswith(start)]


def _complete_key(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from frcnn_tools.config import Config, key_of

    keys = (key_of(field) for field in Config.__struct_fields__ if field != "given")
    return sorted(f"{key}=" for key in keys if key.startswith(start.upper()))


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
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        shell_complete=_complete_key,
        help="Set one key, over the file. Repeatable.",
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
format_option = click.option(
    "--format", type=click.Choice(sorted(FORMATS)), help="[default: mat for a .mat file, else jsonl]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers_option = click.option(
    "--workers", type=click.IntRange(1, 1024), metavar="N", help="Parallel workers.  [default: the usable CPUs]"
)
proposals_option = click.option("--proposals", type=PATH, metavar="FILE", help="Proposals to merge in, in any format.")
drop_bad_option = click.option(
    "--drop-bad", is_flag=True, help="Leave out and list images with errors, instead of stopping."
)
preset_option = click.option(
    "--preset",
    metavar="NAME",
    shell_complete=_complete_preset,
    help="The model's conventions: yolo, detr, py-faster-rcnn, tffrcnn, "
    "tf-faster-rcnn, torchvision, torchvision-mobilenet, torchvision-mobilenet-320, "
    "detectron2, detectron2-c4 or maskrcnn-benchmark.",
)
long_run_options = _stack(
    force_option,
    click.option("--resume", is_flag=True, help="Finish an interrupted run, or redo only what has changed since."),
    workers_option,
    click.option("--shard", metavar="I/N", callback=_parse_shard, help="Do only part I of N, counting from 0."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that sees the same files."),
)
