"""Adds the starting model's queries to a dense graph. They are best at large and everyday objects."""

import math
from copy import deepcopy
from typing import NamedTuple

import onnx
from msgspec.structs import replace

from frcnn_tools.rpn.description import Head
from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import DENSE_HEAD, declare_level
from frcnn_tools.training.head import STRIDES
from frcnn_tools.training.int8 import GraphWriter

from .plans import Blend
from .released import QUERY_DISTANCES, QUERY_SCORES

# The scores from which each source is confident, outside photos.
_DENSE_CONFIDENT, _QUERY_CONFIDENT = 0.09, 0.5


class _Level(NamedTuple):
    scores: str
    distances: str
    stride: int  # 0 for the queries, which are a level of one cell


def _at_half_size(dense: onnx.ModelProto, levels: list[_Level], writer: GraphWriter) -> list[_Level]:
    """Runs these levels again, with the same weights, on an image of half the size."""
    graph = deepcopy(part_of(dense, [name for level in levels for name in level[:2]]).graph)
    names = {name: f"half.{name}" for node in graph.node for name in node.output}
    names["image"] = writer.node("Resize", "image", "", writer.constant([1, 0.5, 0.5, 1]), mode="linear")
    rename(graph, names)
    for node in graph.node:
        node.ClearField("name")
        writer.nodes.append(node)
    return [
        _Level(names[scores], writer.node("Mul", names[distances], writer.constant(2)), 2 * stride)
        for scores, distances, stride in levels
    ]


def _recalibrated(scores: str, confident: float, threshold: float, slope: float, writer: GraphWriter) -> str:
    """`confident` becomes `threshold`. A gentle slope lets doubtful boxes in early; a steep one holds them back."""
    bias = math.log(threshold / (1 - threshold)) - slope * math.log(confident)
    logits = writer.node("Mul", writer.node("Log", scores), writer.constant(slope))
    return writer.node("Sigmoid", writer.node("Add", logits, writer.constant(bias)))


def merged(
    dense: onnx.ModelProto, released: onnx.ModelProto, blend: Blend, photo: str, writer: GraphWriter
) -> tuple[onnx.ModelProto, Head]:
    """`photo` names the tensor of `writer` that `write_photo_share` gave."""
    rename(dense.graph, {output.name: f"dense.{output.name}" for output in dense.graph.output})
    levels = [_Level(f"dense.scores_{n}", f"dense.distances_{n}", stride) for n, stride in enumerate(STRIDES)]
    if blend.half_size:
        levels = [*levels[:-1], *_at_half_size(dense, levels[-2:], writer)]

    # The queries see an object even in a blank image, so scores count in full only once the dense head is confident.
    one = writer.constant(1)
    peak = writer.node("Max", *(writer.node("ReduceMax", level.scores, keepdims=0) for level in levels))
    evidence = writer.node("Min", writer.node("Div", peak, writer.constant(_DENSE_CONFIDENT)), one)
    evidence = writer.node("Mul", evidence, evidence)
    in_photo, elsewhere = (writer.node("Mul", share, evidence) for share in (photo, writer.node("Sub", one, photo)))

    levels.append(_Level(QUERY_SCORES, QUERY_DISTANCES, 0))
    for number, (level, weight, slope) in enumerate(zip(levels, blend.photo_weights, blend.other_slopes, strict=True)):
        confident = _DENSE_CONFIDENT if level.stride else _QUERY_CONFIDENT
        plain = writer.node("Mul", level.scores, writer.node("Mul", in_photo, writer.constant(weight)))
        other = writer.node("Mul", _recalibrated(level.scores, confident, blend.threshold, slope, writer), elsewhere)
        writer.node("Add", plain, other, output=f"scores_{number}")
        writer.node("Identity", level.distances, output=f"distances_{number}")

    # Both have the same trunk, which is kept once.
    kept = part_of(released, [QUERY_SCORES, QUERY_DISTANCES]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *kept.node, *writer.nodes)}
    constants = {item.name: item for item in (*dense.graph.initializer, *kept.initializer, *writer.weights)}
    outputs = [f"{kind}_{number}" for number in range(len(levels)) for kind in ("scores", "distances")]
    model = part_of(new_model(list(nodes.values()), list(constants.values())), outputs)
    for number in range(len(levels)):
        declare_level(model, number)
    return model, replace(DENSE_HEAD, strides=tuple(level.stride for level in levels))
