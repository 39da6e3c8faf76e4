"""Cuts the backbone and RPN heads out of a whole detector's graph, by structure: exporters' names are numbers."""

from collections import defaultdict
from collections.abc import Iterable

import onnx

from ...errors import FrcnnError

# What follows a convolution inside a backbone. A head's outputs go straight to reshaping or scoring.
_CONTINUES_A_BACKBONE = {
    "Add",
    "BatchNormalization",
    "Clip",
    "Conv",
    "HardSwish",
    "InstanceNormalization",
    "LeakyRelu",
    "Mul",
    "PRelu",
    "Relu",
    "Sum",
}


def _output_channels(graph: onnx.GraphProto) -> dict[str, int]:
    """The first dimension of each constant, which for a convolution's weights is its number of outputs."""
    channels = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].t.dims:
            channels[node.output[0]] = node.attribute[0].t.dims[0]
        elif node.op_type in ("Identity", "Cast", "DequantizeLinear") and node.input[0] in channels:
            channels[node.output[0]] = channels[node.input[0]]
    return channels


def find_heads(graph: onnx.GraphProto) -> list[tuple[str, str]]:
    """The score and delta maps of each level: two last convolutions of one input, with A (or 2A) and 4A channels."""
    channels, readers = _output_channels(graph), defaultdict(set)
    for node in graph.node:
        for name in node.input:
            readers[name].add(node.op_type)
    by_input = defaultdict(list)
    for node in graph.node:
        if node.op_type == "Conv" and node.input[1] in channels and not readers[node.output[0]] & _CONTINUES_A_BACKBONE:
            by_input[node.input[0]].append((channels[node.input[1]], node.output[0]))
    heads = []
    for pair in by_input.values():
        if len(pair) == 2:
            (few, scores), (many, deltas) = sorted(pair)
            if many % 4 == 0 and many in (2 * few, 4 * few):
                heads.append((scores, deltas))
    return heads


def _reads(node: onnx.NodeProto) -> Iterable[str]:
    """Includes what the node's branches read from outside."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def _ancestors(
    graph: onnx.GraphProto, outputs: Iterable[str], stop: str | None = None
) -> tuple[list[onnx.NodeProto], set[str]]:
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if stop not in node.output and needed.intersection(node.output):
            nodes.append(node)
            needed.update(_reads(node))
    return nodes[::-1], needed


def cut_heads(model: onnx.ModelProto, where: object, from_first_convolution: bool) -> onnx.ModelProto:
    """A graph that ends in raw NCHW maps. `from_first_convolution` also cuts off any resizing and normalising."""
    graph = model.graph
    outputs = [name for pair in find_heads(graph) for name in pair]
    if not outputs:
        raise FrcnnError(
            f"{where}: no RPN heads found. They are two float convolutions of one feature map, with A or 2A score "
            "channels and 4A delta channels"
        )
    nodes, needed = _ancestors(graph, outputs)
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [item for item in graph.input if item.name in needed - constants]
    if from_first_convolution:
        start = next(node.input[0] for node in nodes if node.op_type == "Conv")
        nodes, needed = _ancestors(graph, outputs, start)
        if any(item.name in needed and item.name != start for item in inputs):
            raise FrcnnError(f"{where}: its RPN heads depend on more than the image, so they cannot be cut out")
        inputs = [onnx.helper.make_tensor_value_info(start, onnx.TensorProto.FLOAT, [1, 3, "height", "width"])]
    maps = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, None, None]) for name in outputs]
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    cut = onnx.helper.make_graph(nodes, "rpn", inputs, maps, weights)
    # Before IR version 4, weights had to be listed as inputs too.
    return onnx.helper.make_model(
        cut, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4), functions=model.functions
    )
