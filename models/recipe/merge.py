"""Adds the starting model's queries to a dense graph. They are best at large and everyday objects."""

import math

import numpy as np
import onnx
from msgspec.structs import replace

from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import DENSE_HEAD, declare_level
from frcnn_tools.training.int8 import GraphWriter

from .plans import Blend
from .released import QUERY_DISTANCES, QUERY_SCORES

# The queries are a level of one cell.
MERGED_HEAD = replace(DENSE_HEAD, strides=(*DENSE_HEAD.strides, 0))
# The scores from which each source is confident, outside photos.
_DENSE_CONFIDENT, _QUERY_CONFIDENT = 0.09, 0.5
# In the network's pixels: the size from which a query's score counts in full.
_QUERY_SIDE = 57


def _recalibrated(scores: str, confident: float, threshold: float, slope: float, writer: GraphWriter) -> str:
    """`confident` becomes `threshold`. A gentle slope lets doubtful boxes in early; a steep one holds them back."""
    bias = math.log(threshold / (1 - threshold)) - slope * math.log(confident)
    logits = writer.node("Mul", writer.node("Log", scores), writer.constant(slope))
    return writer.node("Sigmoid", writer.node("Add", logits, writer.constant(bias)))


def _query_scores(writer: GraphWriter) -> str:
    """The dense head draws small boxes better, so a small query loses score with its area."""
    distances = writer.node("Reshape", QUERY_DISTANCES, writer.constant([1, -1, 2, 2], np.int64))
    sides = writer.node("ReduceSum", distances, writer.constant([2], np.int64))
    share = writer.node("Div", writer.node("ReduceProd", sides, axes=[3]), writer.constant(_QUERY_SIDE**2))
    return writer.node("Mul", QUERY_SCORES, writer.node("Clip", share, writer.constant(1e-3), writer.constant(1)))


def merged(
    dense: onnx.ModelProto, released: onnx.ModelProto, blend: Blend, photo: str, writer: GraphWriter
) -> onnx.ModelProto:
    """A graph that MERGED_HEAD describes. `photo` names the tensor of `writer` that `write_photo_share` gave."""
    dense_scores = {f"scores_{number}": f"dense.scores_{number}" for number in range(len(DENSE_HEAD.strides))}
    rename(dense.graph, dense_scores)
    levels = [(scores, _DENSE_CONFIDENT) for scores in dense_scores.values()]

    # The queries see an object even in a blank image, so scores count in full only once the dense head is confident.
    one = writer.constant(1)
    peak = writer.node("Max", *(writer.node("ReduceMax", scores, keepdims=0) for scores, _ in levels))
    evidence = writer.node("Min", writer.node("Div", peak, writer.constant(_DENSE_CONFIDENT)), one)
    evidence = writer.node("Mul", evidence, evidence)
    in_photo, elsewhere = (writer.node("Mul", share, evidence) for share in (photo, writer.node("Sub", one, photo)))

    levels.append((_query_scores(writer), _QUERY_CONFIDENT))
    for number, (level, weight, slope) in enumerate(zip(levels, blend.photo_weights, blend.other_slopes, strict=True)):
        scores, confident = level
        plain = writer.node("Mul", scores, writer.node("Mul", in_photo, writer.constant(weight)))
        other = writer.node("Mul", _recalibrated(scores, confident, blend.threshold, slope, writer), elsewhere)
        writer.node("Add", plain, other, output=f"scores_{number}")

    # Both have the same trunk, which is kept once.
    kept = part_of(released, [QUERY_SCORES, QUERY_DISTANCES]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *kept.node, *writer.nodes)}
    constants = {item.name: item for item in (*dense.graph.initializer, *kept.initializer, *writer.weights)}
    model = new_model(list(nodes.values()), list(constants.values()))
    for number in range(len(levels)):
        declare_level(model, number)
    return model
