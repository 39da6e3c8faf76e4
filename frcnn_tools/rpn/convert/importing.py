"""`frcnn model import`: a checkpoint, a whole detector or a head graph becomes a self-describing model."""

from pathlib import Path
from typing import NamedTuple

import onnx
from msgspec.structs import replace

from ...config import ConfigLike, as_config
from ...errors import FrcnnError, SettingError
from ...files.outputs import check_output, new_file
from ...files.paths import StrPath
from ..description import METADATA_KEY, Description, override, parse_description
from ..graph import Graph
from ..net import describe
from ..presets import PRESET_OFFER, find_preset
from .cut import cut_heads, find_heads
from .onnx_files import load_graph, stamp, verified

# ONNX files start with their IR version, field 1; checkpoints are ZIP files or pickles.
_CHECKPOINT_STARTS = (b"PK", b"\x80")
DEFAULT_NORM_EPS = 1e-5


class Imported(NamedTuple):
    path: Path
    description: Description
    done: str  # a sentence on how it was made


def _preset_advice(path: Path) -> str:
    try:
        return Graph(path).preset_advice
    except FrcnnError:  # A whole detector may have operators that only its own framework runs.
        return PRESET_OFFER


def _from_checkpoint(path: Path, norm_eps: float) -> tuple[onnx.ModelProto, str]:
    try:
        from .torchvision_checkpoint import export_checkpoint
    except ImportError as error:
        raise FrcnnError(f"importing a checkpoint needs PyTorch ({error}): pip install torch torchvision") from None
    return export_checkpoint(path, norm_eps)


def _is_head_graph(graph: onnx.GraphProto) -> bool:
    inputs = {item.name for item in graph.input} - {tensor.name for tensor in graph.initializer}
    ranks = {len(item.type.tensor_type.shape.dim) for item in graph.output}
    selects = any(node.op_type in ("NonMaxSuppression", "TopK") for node in graph.node)
    return len(inputs) == 1 and ranks <= {0, 4} and not selects


def _cut(model: onnx.ModelProto, description: Description, path: Path) -> tuple[onnx.ModelProto, Description]:
    assert description.head and description.head.anchors
    # torchvision's exports resize and normalise inside the graph; the others take a prepared image.
    whole_input = description.head.anchors.style == "torchvision"
    head = replace(description.head, layout="nchw", scores="logits")
    return cut_heads(model, path, whole_input), replace(description, head=head)


def _convert(path: Path, preset: str | None, norm_eps: float) -> tuple[onnx.ModelProto, Description, str]:
    """The graph, its description, and a sentence on what was done."""
    description = find_preset(preset) if preset else None
    with open(path, "rb") as file:
        is_checkpoint = file.read(2).startswith(_CHECKPOINT_STARTS)
    if is_checkpoint:
        model, usual = _from_checkpoint(path, norm_eps)
        description = description or find_preset(usual)
        return model, description, f"exported the checkpoint's backbone and RPN head with the {preset or usual} preset"
    model = load_graph(path)
    own = next((item.value for item in model.metadata_props if item.key == METADATA_KEY), None)
    description = description or (parse_description(own.encode(), path) if own else None)
    if description is None or description.head is None:
        raise SettingError(f"{path}: say which framework's conventions it follows; {_preset_advice(path)}")
    if description.head.outputs != "maps":
        return model, describe(Graph(path), preset), "stamped the description into the detector"
    if _is_head_graph(model.graph):
        return model, description, "stamped the description into the head graph"
    if not find_heads(model.graph) and (advice := _preset_advice(path)) != PRESET_OFFER:
        raise SettingError(f"{path}: it has no RPN heads; {advice}")
    model, description = _cut(model, description, path)
    return model, description, f"cut the RPN heads of {len(model.graph.output) // 2} level(s) out of the detector"


def import_model(
    source: StrPath,
    output: StrPath,
    *,
    preset: str | None = None,
    config: ConfigLike = None,
    norm_eps: float = DEFAULT_NORM_EPS,
    force: bool = False,
) -> Imported:
    """Writes a model that carries its own description, once it has run at two image sizes."""
    settings, path = as_config(config), Path(source)
    if not path.is_file():
        raise FrcnnError(f"{source}: no such file")
    written = check_output(output, force, [source])
    model, description, done = _convert(path, preset, norm_eps)
    stamped = stamp(model, override(description, settings))
    with verified(stamped, path) as net, new_file(output, force, [source]) as file:
        file.write(net.path.read_bytes())
    return Imported(written, net.description, done)
