import json
from pathlib import Path

import click

from frcnn_tools.errors import counted

from .options import (
    PATH,
    complete_model,
    config_options,
    example,
    force_option,
    json_option,
    preset_option,
    read_config,
)
from .progress import quiet_option, say, show
from .train import train


@click.group(short_help="Train, inspect, import and quantise models.", epilog=example("frcnn model info default"))
def model() -> None:
    """Train, inspect, import and quantise region proposal networks."""


model.add_command(train)


@model.command(epilog=example("frcnn model info accurate"))
@click.argument("name", metavar="[MODEL]", default="default", shell_complete=complete_model)
@json_option
def info(name: str, as_json: bool) -> None:
    """Print a model's inputs, outputs and description."""
    from frcnn_tools.rpn.info import model_info
    from frcnn_tools.rpn.presets import PRESET_OFFER

    found = model_info(name)
    if as_json:
        click.echo(json.dumps(found.as_json(), indent=2))
        return
    is_full = found.description and not found.description.head
    show(f"{found.path} ({found.bytes / 1e6:.1f} MB){', a full graph' if is_full else ''}")
    show("\n  ".join(["inputs:", *found.inputs]))
    show("\n  ".join(["outputs:", *found.outputs]))
    fields = found.as_json()["description"]
    if fields is None:
        advice = f"give --preset {found.preset}" if found.preset else PRESET_OFFER
        show(f"description: none. `frcnn model import` adds one; {advice}")
        return
    show(f"description (version {fields['version']}):")
    for part in ("input",) if is_full else ("input", "head", "selection"):
        for key, value in fields[part].items():
            if value is not None:
                show(f"  {part}.{key}: {json.dumps(value)}")
    for key in ("threshold", "origin"):
        if fields[key] is not None:
            show(f"  {key}: {json.dumps(fields[key])}")


@model.command(
    "import",
    short_help="Make a self-describing model.",
    epilog=example(
        "frcnn model import checkpoint.pth -o rpn.onnx",
        "frcnn model import detector.onnx --preset detectron2 -o rpn.onnx",
    ),
)
@click.argument("source", type=PATH)
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="[default: NAME-rpn.onnx]")
@preset_option
@click.option(
    "--norm-eps",
    type=click.FloatRange(0, 1),
    default=1e-5,
    metavar="EPS",
    help="Of a checkpoint's batch norms; 0 for torchvision's COCO_V1 ResNets.",
)
@config_options
@force_option
@quiet_option
def import_(
    source: Path,
    output: str | None,
    preset: str | None,
    norm_eps: float,
    cfg: Path | None,
    assignments: tuple[str, ...],
    force: bool,
) -> None:
    """Make a model that carries its own description, and verify it at two image sizes.

    SOURCE is a torchvision Faster, Mask or Keypoint R-CNN checkpoint (this needs PyTorch), a whole detector's ONNX
    file (a YOLO or DETR too), or a head graph. No file says which anchor sizes it was trained with: if they are not the
    preset's, give --set ANCHOR_SIZES.
    """
    from frcnn_tools.files.outputs import output_file
    from frcnn_tools.rpn.convert.importing import import_model

    output = output or f"{source.stem}-rpn.onnx"
    output_file(output, [cfg])
    config = read_config(cfg, assignments)
    imported = import_model(source, output, preset=preset, config=config, norm_eps=norm_eps, force=force)
    spec, head = imported.description.input, imported.description.head
    say(f"{imported.done}, and verified it at two image sizes")
    if head and head.anchors:
        say(
            f"it assumes images of {spec.short_side} / {spec.max_side}, "
            f"anchor sizes {json.dumps(head.anchors.sizes)} and ratios {json.dumps(head.anchors.ratios)}"
        )
    say(f"wrote {output}")


@model.command(
    short_help="Make an int8 model.", epilog=example("frcnn model quantize rpn.onnx images/ -o rpn-int8.onnx")
)
@click.argument("source", metavar="MODEL", type=PATH)
@click.argument("images", type=PATH)
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="[default: NAME-int8.onnx]")
@click.option("--count", type=click.IntRange(1), default=32, metavar="N", help="Calibrate on at most N images.")
@preset_option
@config_options
@force_option
@quiet_option
def quantize(
    source: Path,
    images: Path,
    output: str | None,
    count: int,
    preset: str | None,
    cfg: Path | None,
    assignments: tuple[str, ...],
    force: bool,
) -> None:
    """Quantise MODEL to int8, calibrating on the folder IMAGES, and report the speed-up and the agreement.

    Calibrate on images like those you will run it on, and never on your test set.
    """
    from frcnn_tools.files.outputs import output_file
    from frcnn_tools.proposals.int8 import COMPARED_IOU, COMPARED_TOP, write_int8_model

    output = output or f"{source.stem}-int8.onnx"
    output_file(output, [cfg])
    config = read_config(cfg, assignments)
    say("calibrating")
    made = write_int8_model(str(source), images, output, count=count, preset=preset, config=config, force=force)
    result = made.comparison
    kind = "calibration image" if made.compared[0] in made.calibration else "other image"
    show(f"size: {made.float_bytes / 1e6:.1f} MB to {made.int8_bytes / 1e6:.1f} MB")
    show(
        f"speed-up: {result.float_seconds / result.int8_seconds:.1f}x "
        f"({1000 * result.float_seconds:.1f} ms to {1000 * result.int8_seconds:.1f} ms an image)"
    )
    show(
        f"agreement: int8 finds {result.agreement:.1%} of the float model's best {COMPARED_TOP} boxes "
        f"at IoU {COMPARED_IOU} (mean IoU {result.mean_iou:.3f}), "
        f"on {counted(len(made.compared), kind)}"
    )
    say(f"wrote {output}, calibrated on {counted(len(made.calibration), 'image')}")
