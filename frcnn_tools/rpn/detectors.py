"""Fits the `yolo` and `detr` presets to one export: each family has several sizes and conventions."""

import re

import numpy as np
from msgspec.structs import replace

from ..files.text import parse_yaml
from .description import NO_NMS, Description, Input
from .graph import Graph
from .levels import Contradiction
from .tables import is_end_to_end, yolo_table

_REAL_TIME_DETR = Input(channels="rgb", mean=(0, 0, 0), std=(255, 255, 255), short_side=640, resize="stretch")
_TRIAL_SIDE = 320


def _run_on_grey(graph: Graph, spec: Input) -> list[np.ndarray]:
    """Dynamic exports do not declare their outputs' shapes, and none declares what its numbers mean."""
    small = spec if spec.resize == "stretch" else replace(spec, short_side=_TRIAL_SIDE, max_side=_TRIAL_SIDE)
    grey = np.full((_TRIAL_SIDE, _TRIAL_SIDE, 3), 128, np.uint8)
    return graph.run(graph.feeds(grey, small, (_TRIAL_SIDE, _TRIAL_SIDE))[0])


def _fit_yolo(preset: Description, graph: Graph) -> Description:
    assert preset.head
    if graph.metadata.get("task") == "obb":
        raise Contradiction("its boxes are rotated, and proposals are upright")
    if re.search("rt-?detr", graph.metadata.get("head") or graph.metadata.get("description", ""), re.IGNORECASE):
        raise Contradiction("it is Ultralytics' RT-DETR; --preset detr runs the one that Transformers exports")
    # Ultralytics stores these as Python literals, which YAML reads.
    sides, stride, names = (
        parse_yaml(graph.metadata.get(key, ""), f"{graph.path}: {key}") for key in ("imgsz", "stride", "names")
    )
    side = max(sides) if isinstance(sides, list) else preset.input.max_side
    spec = replace(
        preset.input,
        short_side=side,
        max_side=side,
        size_multiple=stride if isinstance(stride, int) else preset.input.size_multiple,
        fixed_size=graph.fixed_size,
    )
    table = yolo_table(_run_on_grey(graph, spec))
    head = replace(preset.head, classes=len(names) if isinstance(names, dict | list) else None)
    selection = replace(preset.selection, nms=NO_NMS) if is_end_to_end(table) else preset.selection
    return replace(preset, input=spec, head=head, selection=selection)


def _fit_detr(preset: Description, graph: Graph) -> Description:
    assert preset.head
    content = graph.path.read_bytes()
    # Deformable attention samples a grid. Of the models that have it, RT-DETR and D-FINE have no group norm.
    deformable = b"GridSample" in content
    real_time = deformable and b"InstanceNormalization" not in content and b"GroupNormalization" not in content
    spec = replace(_REAL_TIME_DETR if real_time else preset.input, fixed_size=graph.fixed_size)
    # DETR has a last class for "no object", which a blank image brings out. Its successors score each class alone.
    sigmoid = deformable or _run_on_grey(graph, spec)[0].max() < 0
    return replace(preset, input=spec, head=replace(preset.head, scores="logits" if sigmoid else "softmax"))


def fit_preset(preset: Description, graph: Graph) -> Description:
    """The preset with what this export settles. An RPN's preset is complete already."""
    if preset.head is None or preset.head.outputs == "maps":
        return preset
    try:
        return _fit_yolo(preset, graph) if preset.head.outputs == "yolo" else _fit_detr(preset, graph)
    except Contradiction as error:
        raise graph.error(f"--preset {preset.head.outputs} does not fit it: {error}") from None
