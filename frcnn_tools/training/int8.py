"""Writes a PyTorch module as int8 ONNX nodes that can follow on from an int8 trunk."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, fx, nn

from ..rpn.trunk import Quantized
from .head import Lateral

# 7-bit weights: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63


class GraphWriter:
    """Collects nodes and constants, under names that start with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, values: Any, dtype: type = np.float32, name: str | None = None) -> str:
        name = f"{self._prefix}.{name or f'c{len(self.weights)}'}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"{self._prefix}.t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def range_of(self, tensor: Quantized) -> tuple[str, str]:
        return self.constant(tensor.scale), self.constant(tensor.zero, np.uint8)


def _doubled(name: str, channels: int, writer: GraphWriter) -> str:
    """Repeats each cell of an NCHW map. Resize does that a byte at a time, and several times as slowly."""
    cells = writer.node("Transpose", name, perm=[0, 2, 3, 1])
    for kind, numbers in (
        ("Tile", [1, 1, 1, 2]),  # (1, H, W, 2C)
        ("Reshape", [-1, 1, 0, 0]),
        ("Tile", [1, 2, 1, 1]),  # (H, 2, W, 2C)
        ("Reshape", [1, -1, 0, 0]),
        ("Reshape", [0, 0, -1, channels]),  # (1, 2H, 2W, C)
    ):
        cells = writer.node(kind, cells, writer.constant(numbers, np.int64))
    return writer.node("Transpose", cells, perm=[0, 3, 1, 2])


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, Lateral) or super().is_leaf_module(m, module_qualified_name)


class _Quantizer(fx.Interpreter):
    """Runs the module on calibration data, and writes each layer with the range that its output had."""

    def __init__(self, module: nn.Module, inputs: Sequence[Quantized], writer: GraphWriter) -> None:
        super().__init__(module, graph=_Tracer().trace(module))
        self._inputs, self._writer = iter(inputs), writer
        self._tensors: dict[Any, Quantized] = {}
        self.outputs: list[Quantized] = []

    def _layer(self, node: fx.Node) -> Any:
        return self.fetch_attr(str(node.target)) if node.op == "call_module" else node.target

    def _measure(self, node: fx.Node, values: Tensor) -> Quantized:
        """A range that starts at 0 does the work of a ReLU."""
        lowest, highest = (
            extreme.quantile(0.75).item() for extreme in (-values.amin((1, 2, 3)), values.amax((1, 2, 3)))
        )
        below = 0.0 if all(isinstance(self._layer(user), nn.ReLU) for user in node.users) else max(lowest, 0.0)
        scale = (max(highest, 1e-3) + below) / 255
        return Quantized("", scale, round(below / scale))

    def _convolution(self, name: str, layer: nn.Conv2d, source: Quantized, target: Quantized) -> str:
        parameters: Any = layer.folded() if isinstance(layer, Lateral) else (layer.weight, layer.bias)
        weight, bias = (values.detach().numpy() for values in parameters)
        scales = np.maximum(np.abs(weight).max((1, 2, 3)), 1e-6) / _LARGEST_WEIGHT
        writer = self._writer
        return writer.node(
            "QLinearConv",
            *(source.name, *writer.range_of(source)),
            writer.constant(np.round(weight / scales[:, None, None, None]), np.int8, f"{name}.weight"),
            *(writer.constant(scales), writer.constant(np.zeros(len(scales)), np.int8), *writer.range_of(target)),
            writer.constant(np.round(bias / (scales * source.scale)), np.int32),
            strides=layer.stride,
            pads=[*layer.padding, *layer.padding],
            dilations=layer.dilation,
        )

    def _write(self, node: fx.Node, values: Tensor) -> Quantized:
        writer, layer, sources = self._writer, self._layer(node), [self._tensors[item] for item in node.args]
        first = sources[0]
        if isinstance(layer, nn.ReLU):
            return first
        if isinstance(layer, nn.MaxPool2d):
            size, stride, pads = [layer.kernel_size] * 2, [layer.stride] * 2, [layer.padding] * 4
            ceil = int(layer.ceil_mode)
            name = writer.node("MaxPool", first.name, kernel_shape=size, strides=stride, pads=pads, ceil_mode=ceil)
            return first._replace(name=name)
        if isinstance(layer, nn.Upsample) and layer.scale_factor == 2:
            return first._replace(name=_doubled(first.name, values.shape[1], writer))
        target = self._measure(node, values)
        if isinstance(layer, nn.Conv2d):
            return target._replace(name=self._convolution(str(node.target), layer, first, target))
        assert layer is operator.add
        operands = [name for source in sources for name in (source.name, *writer.range_of(source))]
        return target._replace(
            name=writer.node("QLinearAdd", *operands, *writer.range_of(target), domain="com.microsoft")
        )

    def run_node(self, n: fx.Node) -> Any:
        values = super().run_node(n)
        if n.op == "output":
            self.outputs = [self._tensors[item] for item in n.all_input_nodes]
        else:
            self._tensors[n] = next(self._inputs) if n.op == "placeholder" else self._write(n, values)
        return values


def write_int8(
    module: nn.Module, inputs: Sequence[Quantized], examples: Sequence[Tensor], writer: GraphWriter
) -> list[Quantized]:
    """Returns the module's outputs. `examples` (B, C, H, W) are true values of the inputs, to measure ranges on."""
    quantizer = _Quantizer(module, inputs, writer)
    with torch.no_grad():
        quantizer.run(*examples)
    return quantizer.outputs


def read_convolutions(model: onnx.ModelProto, prefix: str) -> dict[str, tuple[Tensor, Tensor]]:
    """The float weight and bias of each convolution that `write_int8` wrote under `prefix`, by the layer's name."""
    constants = {item.name: item for item in model.graph.initializer}
    layers = {}
    for node in model.graph.node:
        if node.op_type == "QLinearConv" and node.input[3].startswith(f"{prefix}."):
            source_scale, weight, scales, bias = (
                torch.tensor(numpy_helper.to_array(constants[node.input[index]])) for index in (1, 3, 4, 8)
            )
            name = node.input[3].removeprefix(f"{prefix}.").removesuffix(".weight")
            layers[name] = (weight * scales[:, None, None, None], bias * scales * source_scale)
    return layers
