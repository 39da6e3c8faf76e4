"""Turns an int8 graph back into float, for CUDA, which has no kernels for ONNX Runtime's integer operators.

Each tensor keeps its name, and holds the real numbers that its integers stood for.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Inputs come as (tensor, scale, zero point), and the output's scale and zero point follow them.
_OPERANDS = {
    "QLinearAdd": 2,
    "QLinearMul": 2,
    "QLinearMatMul": 2,
    "QLinearSigmoid": 1,
    "QLinearLeakyRelu": 1,
    "QLinearAveragePool": 1,
    "QLinearGlobalAveragePool": 1,
}
# These only move values about, whatever their type.
_MOVES_VALUES = {
    "MaxPool",
    "Resize",
    "Tile",
    "Reshape",
    "Transpose",
    "Split",
    "Slice",
    "Squeeze",
    "Unsqueeze",
    "Identity",
}


def _attributes(node: onnx.NodeProto) -> dict[str, object]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute if item.name != "channels_last"}


def _along(values: np.ndarray, axis: int, rank: int) -> np.ndarray:
    """One value, or one for each channel on `axis`, in a shape that broadcasts."""
    return values.reshape([-1] + [1] * (rank - 1 - axis % rank)) if values.size > 1 else values.reshape(())


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []
        # The scale and zero point by which each tensor that is now float was turned from levels into real numbers.
        self._now_float: dict[str, tuple[float, float]] = {}

    def _constant(self, values: np.ndarray | float) -> str:
        name = f"float/constant{len(self.constants)}"
        self.constants[name] = np.asarray(values, np.float32)
        return name

    def _add(self, operator: str, inputs: Sequence[str], output: str | None = None, **attributes: object) -> str:
        output = output or f"float/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def _zero(self, name: str) -> np.ndarray:
        return self.constants[name] if name else np.zeros((), np.uint8)

    def _real(self, name: str, scale: str, zero: str = "", axis: int = 0) -> str:
        """The float tensor that an integer one stands for. With no `scale`, only its zero point is taken off."""
        if name in self._now_float and scale not in self.constants:
            return name
        step, offset = self.constants[scale] if scale else np.ones(()), self._zero(zero).astype(np.float32)
        if name in self.constants:
            values = self.constants[name]
            return self._constant((values - _along(offset, axis, values.ndim)) * _along(step, axis, values.ndim))
        if self._now_float.get(name) == (step.item(), offset.item()):
            return name
        # These are integers that no operator made, such as pixels, or levels that a head reads by a scale of its own.
        tensor = name if name in self._now_float else self._add("Cast", [name], to=onnx.TensorProto.FLOAT)
        own_step, own_offset = self._now_float.get(name, (1, 0))
        scaled = self._add("Mul", [tensor, self._constant(step / own_step)])
        return self._add("Add", [scaled, self._constant((own_offset - offset) * step)])

    def _saturate(self, name: str, output: str, scale: str, zero: str = "") -> None:
        """The integers' range is more than rounding: the quantiser folds each ReLU into it."""
        step, offset = self.constants[scale].item(), self._zero(zero)
        bounds = np.iinfo(offset.dtype)
        low, high = (self._constant((end - offset.item()) * step) for end in (bounds.min, bounds.max))
        self._now_float[self._add("Clip", [name, low, high], output)] = (step, offset.item())

    def _convolution(self, node: onnx.NodeProto) -> None:
        names = list(node.input)
        inputs = [self._real(*names[:3]), self._real(*names[3:6])]
        if any(names[8:]):
            inputs.append(
                self._constant(self.constants[names[8]] * self.constants[names[1]] * self.constants[names[4]])
            )
        self._saturate(self._add("Conv", inputs, **_attributes(node)), node.output[0], *names[6:8])  # type: ignore[arg-type]

    def _operands(self, names: Sequence[str]) -> list[str]:
        return [self._real(names[start], names[start + 1], names[start + 2], -1) for start in range(0, len(names), 3)]

    def rewrite(self, node: onnx.NodeProto) -> None:
        operator, names, output = node.op_type, [*node.input, ""], node.output[0]
        if operator == "Constant" and node.attribute[0].name == "value":
            self.constants[output] = numpy_helper.to_array(node.attribute[0].t)
        elif operator == "QuantizeLinear":
            self._saturate(names[0], output, *names[1:3])
        elif operator == "DequantizeLinear":
            axis = next((item.i for item in node.attribute if item.name == "axis"), 1)
            self._add("Identity", [self._real(names[0], names[1], names[2], axis)], output)
        elif operator == "QLinearConv":
            self._convolution(node)
        elif operator == "QLinearConcat":
            joined = self._add("Concat", self._operands(names[2:-1]), None, **_attributes(node))
            self._saturate(joined, output, *names[:2])
        elif operator in _OPERANDS:
            end = 3 * _OPERANDS[operator]
            result = self._add(operator.removeprefix("QLinear"), self._operands(names[:end]), None, **_attributes(node))
            self._saturate(result, output, *names[end : end + 2])
        elif operator == "DynamicQuantizeLinear":
            # With a scale of 1, the nodes that follow apply only the weights' scale.
            self._now_float[self._add("Identity", names[:1], output)] = (1, 0)
            self._add("Identity", [self._constant(1)], node.output[1])
        elif operator in ("MatMulInteger", "ConvInteger"):
            zeros, axis = [*names, ""][2:4], -1 if operator == "MatMulInteger" else 0
            operands = [self._real(name, "", zero, axis) for name, zero in zip(names, zeros, strict=False)]
            self._add(operator.removesuffix("Integer"), operands, output, **_attributes(node))
        else:
            if operator in _MOVES_VALUES and names[0] in self._now_float:
                self._now_float |= dict.fromkeys(node.output, self._now_float[names[0]])
            elif operator != "Shape" and self._now_float.keys() & names:
                raise ValueError(f"its int8 operator {operator} has no float form here; give --model a float model")
            self.nodes.append(node)


def dequantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes the model in place. Raises ValueError for an integer operator that it does not know."""
    graph, rewriter = model.graph, _Rewriter(model.graph)
    for node in graph.node:
        rewriter.rewrite(node)
    used = {name for node in rewriter.nodes for name in node.input}
    # Branches may read constants too, and those are never the integer weights.
    unused = {name for node in graph.node for name in node.input} - used
    constants = [
        numpy_helper.from_array(values, name) for name, values in rewriter.constants.items() if name not in unused
    ]
    model.graph.CopyFrom(helper.make_graph(rewriter.nodes, graph.name, graph.input, graph.output, constants))
    return model
