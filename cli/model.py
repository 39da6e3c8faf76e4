import json
from pathlib import Path

import click

from frcnn_tools.errors import counted

from .options import PATH, config_options, example, force_option, json_option, preset_option, read_config
from .progress import say

_COMPARED_IMAGES = 10


@click.group(short_help="Inspect, import and quantise models.", epilog=example("frcnn model info default"))
def model() -> None:
    """Inspect, import and quantise region proposal networks."""


@model.command(epilog=example("frcnn model info accurate"))
@click.argument("name", metavar="[MODEL]", default="default")
@json_option
def info(name: str, as_json: bool) -> None:
    """Print a model's inputs, outputs and description."""
    from frcnn_tools.rpn.net import is_full_graph, model_path, own_description
    from frcnn_tools.rpn.presets import PRESET_OFFER
    from frcnn_tools.rpn.session import open_session, signature

    path = model_path(name)
    session = open_session(path, "cpu", 1)
    inputs, outputs = signature(session)
    description = own_description(session, path)
    fields = json.loads(description.to_json()) if description else None
    if as_json:
        click.echo(
            json.dumps(
                {
                    "path": str(path),
                    "bytes": path.stat().st_size,
                    "inputs": inputs,
                    "outputs": outputs,
                    "description": fields,
                },
                indent=2,
            )
        )
        return
    click.echo(f"{path} ({path.stat().st_size / 1e6:.1f} MB){', a full graph' if is_full_graph(session) else ''}")
    for title, lines in (("inputs", inputs), ("outputs", outputs)):
        click.echo("\n  ".join([f"{title}:", *lines]))
    if fields is None:
        click.echo(f"description: none. `frcnn model import` adds one; {PRESET_OFFER}")
        return
    click.echo(f"description (version {fields['version']}):")
    for part in ("input", "head", "selection") if fields["head"] else ("input",):
        for key, value in fields[part].items():
            click.echo(f"  {part}.{key}: {json.dumps(value)}")
    for key in ("threshold", "origin"):
        if fields[key] is not None:
            click.echo(f"  {key}: {json.dumps(fields[key])}")


@model.command(
    "import",
    short_help="Make a self-describing head graph.",
    epilog=example(
        "frcnn model import checkpoint.pth -o rpn.onnx",
        "frcnn model import detector.onnx --preset detectron2 -o rpn.onnx",
    ),
)
@click.argument("source", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: NAME-rpn.onnx]")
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
def import_(
    source: Path,
    output: Path | None,
    preset: str | None,
    norm_eps: float,
    cfg: Path | None,
    assignments: tuple[str, ...],
    force: bool,
) -> None:
    """Make a head graph that carries its own description, and verify it at two image sizes.

    SOURCE is a torchvision Faster, Mask or Keypoint R-CNN checkpoint (this needs PyTorch), a whole detector's ONNX
    file, or a head graph. No file says which anchor sizes it was trained with: if they are not the preset's, give
    --set ANCHOR_SIZES.
    """
    from frcnn_tools.files.outputs import new_file, refuse_existing
    from frcnn_tools.rpn.convert.importing import import_model
    from frcnn_tools.rpn.convert.onnx_files import verified

    output = output or Path(f"{source.stem}-rpn.onnx")
    refuse_existing(output, force)
    graph, done = import_model(source, preset, read_config(cfg, assignments), norm_eps)
    with verified(graph, source) as net, new_file(output, force) as file:
        file.write(net.path.read_bytes())
    spec, head = net.description.input, net.description.head
    say(f"{done}, and verified it at two image sizes")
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
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: NAME-int8.onnx]")
@click.option("--count", type=click.IntRange(1), default=32, metavar="N", help="Calibrate on at most N images.")
@preset_option
@config_options
@force_option
def quantize(
    source: Path,
    images: Path,
    output: Path | None,
    count: int,
    preset: str | None,
    cfg: Path | None,
    assignments: tuple[str, ...],
    force: bool,
) -> None:
    """Quantise MODEL to int8, calibrating on the folder IMAGES, and report the speed-up and the agreement.

    Calibrate on images like those you will run it on, and never on your test set.
    """
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.files.outputs import new_file, refuse_existing
    from frcnn_tools.proposals.sources import find_sources
    from frcnn_tools.rpn.convert.onnx_files import verified
    from frcnn_tools.rpn.convert.quantize import COMPARED_IOU, COMPARED_TOP, compare, quantize_model
    from frcnn_tools.rpn.net import load_model

    output = output or Path(f"{source.stem}-int8.onnx")
    refuse_existing(output, force)
    original = load_model(str(source), preset, read_config(cfg, assignments))
    found = [source.image for source in find_sources([images], DatasetOptions())]
    calibration = found[:: -(-len(found) // count)]
    others = sorted(set(found) - set(calibration))
    compared = (others or calibration)[:_COMPARED_IMAGES]
    say(f"calibrating on {counted(len(calibration), 'image')}")
    with verified(quantize_model(original, calibration), source) as net, new_file(output, force) as file:
        result = compare(original, net, compared)
        file.write(net.path.read_bytes())
    click.echo(f"size: {original.path.stat().st_size / 1e6:.1f} MB to {output.stat().st_size / 1e6:.1f} MB")
    click.echo(
        f"speed-up: {result.float_seconds / result.int8_seconds:.1f}x "
        f"({1000 * result.float_seconds:.1f} ms to {1000 * result.int8_seconds:.1f} ms an image)"
    )
    click.echo(
        f"agreement: int8 finds {result.agreement:.1%} of the float model's best {COMPARED_TOP} boxes "
        f"at IoU {COMPARED_IOU} (mean IoU {result.mean_iou:.3f}), "
        f"on {len(compared)} {'other' if others else 'calibration'} images"
    )
    say(f"wrote {output}")
