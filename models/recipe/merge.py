"""Adds the starting model's own boxes to a dense graph. They are best at everyday objects, and know nothing else."""

import onnx
from msgspec.structs import replace

from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import DENSE_HEAD, declare_level
from frcnn_tools.training.head import STRIDES
from frcnn_tools.training.int8 import GraphWriter

from .plans import Weights
from .released import level_tensors

# The starting model's levels that are kept, by stride. Its queries are a level of one cell.
_KEPT_STRIDES = (16, 32, 0)
MERGED_HEAD = replace(DENSE_HEAD, strides=(4, 8, 16, 16, 32, 32, 0))
# The starting model sees an object even in a blank image. It counts in full once the dense head scores this much.
_EVIDENCE = 0.15


def merged(dense: onnx.ModelProto, released: onnx.ModelProto, weights: Weights) -> onnx.ModelProto:
    """A graph that MERGED_HEAD describes."""
    writer, levels = GraphWriter("merge"), range(len(STRIDES))
    rename(dense.graph, {f"scores_{level}": f"dense_{level}" for level in levels})
    for level in levels:
        writer.node("Mul", f"dense_{level}", writer.constant(weights.dense), output=f"scores_{level}")
    peak = writer.node("Max", *(writer.node("ReduceMax", f"dense_{level}", keepdims=0) for level in levels))
    evidence = writer.node("Min", writer.node("Div", peak, writer.constant(_EVIDENCE)), writer.constant(1))
    for level, stride in enumerate(_KEPT_STRIDES, len(STRIDES)):
        scores, distances = level_tensors(stride)
        weight = writer.node("Mul", evidence, writer.constant(weights.pyramid if stride else weights.queries))
        writer.node("Transpose", writer.node("Mul", scores, weight), perm=[0, 2, 3, 1], output=f"scores_{level}")
        writer.node("Transpose", distances, perm=[0, 2, 3, 1], output=f"distances_{level}")

    # Both have the same trunk, which is kept once.
    kept = part_of(released, [name for stride in _KEPT_STRIDES for name in level_tensors(stride)]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *kept.node, *writer.nodes)}
    constants = {item.name: item for item in (*dense.graph.initializer, *kept.initializer, *writer.weights)}
    model = new_model(list(nodes.values()), list(constants.values()))
    for level in range(len(MERGED_HEAD.strides)):
        declare_level(model, level)
    return model
