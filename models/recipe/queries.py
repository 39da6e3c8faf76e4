"""Adds DETR's queries to a dense graph. They are best at whole everyday objects, and know nothing else."""

import onnx

from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import declare_level
from frcnn_tools.training.head import STRIDES
from frcnn_tools.training.int8 import GraphWriter

from .released import QUERY_DISTANCES, QUERY_SCORES

# The queries see an object even in a blank image. They count in full once the dense head's best score reaches this.
_EVIDENCE = 0.15


def with_queries(dense: onnx.ModelProto, released: onnx.ModelProto, weight: float) -> onnx.ModelProto:
    """The queries become a last level of one cell. The dense scores are multiplied by `weight`."""
    writer, level = GraphWriter("queries"), len(STRIDES)
    peaks = [writer.node("ReduceMax", f"dense_{index}", keepdims=0) for index in range(level)]
    evidence = writer.node("Div", writer.node("Max", *peaks), writer.constant(_EVIDENCE))
    scores = writer.node("Mul", QUERY_SCORES, writer.node("Min", evidence, writer.constant(1)))
    for name, values in (("scores", scores), ("distances", QUERY_DISTANCES)):
        writer.node("Reshape", values, writer.constant([1, 1, 1, -1], int), output=f"{name}_{level}")
    for index in range(level):
        writer.node("Mul", f"dense_{index}", writer.constant(weight), output=f"scores_{index}")
    rename(dense.graph, {f"scores_{index}": f"dense_{index}" for index in range(level)})

    # Both have the same trunk, which is kept once.
    queries = part_of(released, [QUERY_SCORES, QUERY_DISTANCES]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *queries.node, *writer.nodes)}
    weights = {item.name: item for item in (*dense.graph.initializer, *queries.initializer, *writer.weights)}
    model = new_model(list(nodes.values()), list(weights.values()))
    for index in range(level + 1):
        declare_level(model, index)
    return model
