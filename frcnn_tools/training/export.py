"""Joins a trained head to its trunk as one int8 graph, and takes a head back out of such a graph."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor

from ..rpn.description import Head
from ..rpn.trunk import STAGES, Quantized, Trunk, constants_of, new_model
from .head import EDGE_SLACK, LEVELS, MAX_LOG_DISTANCE, DenseHead, Lateral
from .int8 import GraphWriter, read_convolutions, write_int8

DENSE_HEAD = Head(strides=tuple(level.stride for level in LEVELS), scores="probabilities")
_PREFIX = "head"


def _write_outputs(level: int, features: Quantized, head: DenseHead, writer: GraphWriter) -> None:
    """These stay in float: 256 levels are too few for scores and distances."""
    layer = head.get_submodule(f"outputs.{level}")
    weight, bias = (layer.get_parameter(name).detach().numpy() for name in ("weight", "bias"))
    x = writer.node("Transpose", features.name, perm=[0, 2, 3, 1])
    x = writer.node("DequantizeLinear", x, *writer.range_of(features))
    x = writer.node("MatMul", x, writer.constant(weight.T, name=f"outputs.{level}.weight"))
    # Arithmetic over a short last axis is slow.
    x = writer.node("Transpose", x, perm=[0, 3, 1, 2])
    x = writer.node("Add", x, writer.constant(bias[:, None, None], name=f"outputs.{level}.bias"))

    def channels(start: int, end: int) -> str:
        return writer.node("Slice", x, *(writer.constant([value], np.int64) for value in (start, end, 1)))

    count = len(LEVELS[level].shapes)
    # The focal loss leaves low scores too high, and squaring them undoes that.
    score = writer.node("Sigmoid", channels(0, count))
    writer.node("Mul", score, score, output=f"scores_{level}")
    logs = writer.node("Clip", channels(count, 5 * count), "", writer.constant(MAX_LOG_DISTANCE))
    cells = writer.node("Sub", writer.node("Exp", logs), writer.constant(EDGE_SLACK))
    writer.node("Mul", cells, writer.constant(LEVELS[level].stride), output=f"distances_{level}")


def declare_level(model: onnx.ModelProto, level: int) -> None:
    for name in (f"scores_{level}", f"distances_{level}"):
        model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, None, None]))


def export_model(trunk: Trunk, head: DenseHead, stages: Sequence[Tensor]) -> onnx.ModelProto:
    """A graph that DENSE_HEAD describes. `stages` are the trunk's maps (B, C, H, W) for some training images."""
    writer = GraphWriter(_PREFIX)
    # The head reads the trunk's levels as they are.
    inputs = [Quantized(name, 1.0, 0) for name in STAGES]
    for level, features in enumerate(write_int8(head.pyramid, inputs, [stage.float() for stage in stages], writer)):
        _write_outputs(level, features, head, writer)
    model = new_model([*trunk.model.graph.node, *writer.nodes], [*trunk.model.graph.initializer, *writer.weights])
    for level in range(len(LEVELS)):
        declare_level(model, level)
    return model


def has_head(model: onnx.ModelProto) -> bool:
    """Whether `import_head` can take this graph."""
    return any(item.name == f"{_PREFIX}.outputs.{len(LEVELS) - 1}.weight" for item in model.graph.initializer)


def import_head(model: onnx.ModelProto, stages: Sequence[Tensor]) -> DenseHead:
    """The head of a graph that `export_model` made, ready to learn from images whose maps are like `stages`."""
    layers, constants = read_convolutions(model, _PREFIX), constants_of(model)
    head = DenseHead(stages)
    for name, (weight, bias) in layers.items():
        layer = head.pyramid.get_submodule(name)
        if isinstance(layer, Lateral):
            layer.unfold(weight, bias)
        else:
            layer.load_state_dict({"weight": weight, "bias": bias})
    for level, output in enumerate(head.outputs):
        weight, bias = (torch.tensor(constants[f"{_PREFIX}.outputs.{level}.{kind}"]) for kind in ("weight", "bias"))
        output.load_state_dict({"weight": weight.T, "bias": bias.ravel()})
    return head
