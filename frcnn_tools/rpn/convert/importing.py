"""`frcnn model import`: a checkpoint, a whole detector or a head graph becomes a self-describing head graph."""

from pathlib import Path

import onnx
from msgspec.structs import replace

from ...config import Config
from ...errors import FrcnnError, SettingError
from ..description import METADATA_KEY, Description, override, parse_description
from ..presets import PRESET_OFFER, find_preset
from .cut import cut_heads
from .onnx_files import load_graph, stamp

# ONNX files start with their IR version, field 1; checkpoints are ZIP files or pickles.
_CHECKPOINT_STARTS = (b"PK", b"\x80")
DEFAULT_NORM_EPS = 1e-5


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


def import_model(
    path: Path, preset: str | None, config: Config, norm_eps: float = DEFAULT_NORM_EPS
) -> tuple[onnx.ModelProto, str]:
    """The stamped graph, not yet verified, and a sentence on what was done."""
    description = find_preset(preset) if preset else None
    with open(path, "rb") as file:
        is_checkpoint = file.read(2).startswith(_CHECKPOINT_STARTS)
    if is_checkpoint:
        model, usual = _from_checkpoint(path, norm_eps)
        description = description or find_preset(usual)
        done = f"exported the checkpoint's backbone and RPN head with the {preset or usual} preset"
    else:
        model = load_graph(path)
        own = next((item.value for item in model.metadata_props if item.key == METADATA_KEY), None)
        description = description or (parse_description(own.encode(), path) if own else None)
        if description is None or description.head is None:
            raise SettingError(f"{path}: say which framework's conventions it follows; {PRESET_OFFER}")
        done = "stamped the description into the head graph"
        if not _is_head_graph(model.graph):
            model, description = _cut(model, description, path)
            done = f"cut the RPN heads of {len(model.graph.output) // 2} level(s) out of the detector"
    return stamp(model, override(description, config)), done
