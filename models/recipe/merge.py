"""Adds the starting model's queries to a dense graph. They are best at everyday objects, and know nothing else."""

import onnx
from msgspec.structs import replace

from frcnn_tools.rpn.trunk import new_model, part_of, rename
from frcnn_tools.training.export import DENSE_HEAD, declare_level
from frcnn_tools.training.head import STRIDES
from frcnn_tools.training.int8 import GraphWriter

from .released import QUERY_DISTANCES, QUERY_SCORES

# The queries are a level of one cell.
MERGED_HEAD = replace(DENSE_HEAD, strides=(*STRIDES, 0))
_QUERY_WEIGHT_ELSEWHERE = 0.3
# The queries see an object even in a blank image. Scores count in full once the dense head's best is this much.
_EVIDENCE = 0.09


def merged(
    dense: onnx.ModelProto, released: onnx.ModelProto, weights: tuple[float, ...], photo: str, writer: GraphWriter
) -> onnx.ModelProto:
    """A graph that MERGED_HEAD describes. `photo` names the tensor of `writer` that `write_photo_share` gave.

    In a photo the queries lead, and each dense level counts by its weight. Elsewhere the dense head leads, with the
    roots of its scores, which reach the queries' threshold at about its own.
    """
    levels, one = range(len(STRIDES)), writer.constant(1)
    rename(dense.graph, {f"scores_{level}": f"dense_{level}" for level in levels})
    peak = writer.node("Max", *(writer.node("ReduceMax", f"dense_{level}", keepdims=0) for level in levels))
    evidence = writer.node("Min", writer.node("Div", peak, writer.constant(_EVIDENCE)), one)
    evidence = writer.node("Mul", evidence, evidence)
    in_photo, elsewhere = (writer.node("Mul", share, evidence) for share in (photo, writer.node("Sub", one, photo)))

    def weighted(tensor: str, weight: float) -> str:
        return writer.node("Mul", tensor, writer.constant(weight))

    for level, weight in zip(levels, weights, strict=True):
        plain = writer.node("Mul", f"dense_{level}", weighted(in_photo, weight))
        root = writer.node("Mul", writer.node("Sqrt", f"dense_{level}"), elsewhere)
        writer.node("Add", plain, root, output=f"scores_{level}")
    query_weight = writer.node("Add", in_photo, weighted(elsewhere, _QUERY_WEIGHT_ELSEWHERE))
    writer.node("Mul", QUERY_SCORES, query_weight, output=f"scores_{len(STRIDES)}")
    writer.node("Identity", QUERY_DISTANCES, output=f"distances_{len(STRIDES)}")

    # Both have the same trunk, which is kept once.
    kept = part_of(released, [QUERY_SCORES, QUERY_DISTANCES]).graph
    nodes = {node.output[0]: node for node in (*dense.graph.node, *kept.node, *writer.nodes)}
    constants = {item.name: item for item in (*dense.graph.initializer, *kept.initializer, *writer.weights)}
    model = new_model(list(nodes.values()), list(constants.values()))
    for level in range(len(MERGED_HEAD.strides)):
        declare_level(model, level)
    return model
