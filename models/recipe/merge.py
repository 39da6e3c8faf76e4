"""Adds the starting model's queries to a dense graph. They are best at large and everyday objects."""

import math

import onnx
from msgspec.structs import replace

from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import DENSE_HEAD, declare_level
from frcnn_tools.training.head import STRIDES
from frcnn_tools.training.int8 import GraphWriter

from .plans import Blend
from .released import QUERY_DISTANCES, QUERY_SCORES

# The queries are a level of one cell.
MERGED_HEAD = replace(DENSE_HEAD, strides=(*STRIDES, 0))
# Where each source is confident outside photos, and the score that both then get, which is a photo's threshold.
_DENSE_CONFIDENT, _QUERY_CONFIDENT, _THRESHOLD = 0.09, 0.5, 0.37


def _recalibrated(scores: str, confident: float, slope: float, writer: GraphWriter) -> str:
    """`confident` becomes _THRESHOLD. A gentle slope lets doubtful boxes in early, and a steep one holds them back."""
    bias = math.log(_THRESHOLD / (1 - _THRESHOLD)) - slope * math.log(confident)
    logits = writer.node("Mul", writer.node("Log", scores), writer.constant(slope))
    return writer.node("Sigmoid", writer.node("Add", logits, writer.constant(bias)))


def merged(
    dense: onnx.ModelProto, released: onnx.ModelProto, blend: Blend, photo: str, writer: GraphWriter
) -> onnx.ModelProto:
    """A graph that MERGED_HEAD describes. `photo` names the tensor of `writer` that `write_photo_share` gave."""
    levels, one = range(len(STRIDES)), writer.constant(1)
    rename(dense.graph, {f"scores_{level}": f"dense_{level}" for level in levels})
    # The queries see an object even in a blank image, so scores count in full only once the dense head is confident.
    peak = writer.node("Max", *(writer.node("ReduceMax", f"dense_{level}", keepdims=0) for level in levels))
    evidence = writer.node("Min", writer.node("Div", peak, writer.constant(_DENSE_CONFIDENT)), one)
    evidence = writer.node("Mul", evidence, evidence)
    in_photo, elsewhere = (writer.node("Mul", share, evidence) for share in (photo, writer.node("Sub", one, photo)))

    sources = [*((f"dense_{level}", _DENSE_CONFIDENT) for level in levels), (QUERY_SCORES, _QUERY_CONFIDENT)]
    for level, (scores, confident) in enumerate(sources):
        weight = writer.node("Mul", in_photo, writer.constant(blend.photo_weights[level]))
        other = writer.node("Mul", _recalibrated(scores, confident, blend.other_slopes[level], writer), elsewhere)
        writer.node("Add", writer.node("Mul", scores, weight), other, output=f"scores_{level}")
    writer.node("Identity", QUERY_DISTANCES, output=f"distances_{len(STRIDES)}")

    # Both have the same trunk, which is kept once.
    kept = part_of(released, [QUERY_SCORES, QUERY_DISTANCES]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *kept.node, *writer.nodes)}
    constants = {item.name: item for item in (*dense.graph.initializer, *kept.initializer, *writer.weights)}
    model = new_model(list(nodes.values()), list(constants.values()))
    for level in range(len(MERGED_HEAD.strides)):
        declare_level(model, level)
    return model
