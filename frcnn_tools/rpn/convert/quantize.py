"""Turns a float ONNX graph into an int8 one."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from ...errors import FrcnnError
from ...files.images import read_reduced
from ..net import Net
from ..session import is_quantized, runtime_message
from ..tiling import own_grids
from .onnx_files import load_graph, stamp

_PASSES_MAPS_ON = {"Relu", "Clip", "MaxPool", "Add", "Resize"}


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, net: Net, images: Iterable[str]) -> None:
        self._net, self._images = net, iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (path := next(self._images, None)) is None:
            return None
        pixels, header = read_reduced(path, False, self._net.scale_needed)
        size = (header.width, header.height)
        # A model that would tile the image is shown the middle tile.
        tiles = own_grids(self._net.description.input, *size)[0].tiles
        middle = tiles[len(tiles) // 2]
        return self._net.feeds(middle.crop(pixels, size), middle.size)[0]


def _upstream_of(graph: onnx.GraphProto, *operators: str) -> list[onnx.NodeProto]:
    """The nodes whose output reaches one of these operators."""
    needed: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in operators or needed.intersection(node.output):
            needed.update(node.input)
    return [node for node in graph.node if node.output[0] in needed]


def inner_layers(graph: onnx.GraphProto) -> tuple[list[onnx.NodeProto], list[onnx.NodeProto]]:
    """The convolutions with the nodes between them, and the linear layers of any transformer.

    The last layers of each head stay in float: 256 levels are too few for scores and box offsets.
    """
    maps: set[str] = set()
    body = []
    for node in _upstream_of(graph, "Conv", "MatMul"):
        operands = node.input if node.op_type == "Add" else node.input[:1]
        if node.op_type == "Conv" or (node.op_type in _PASSES_MAPS_ON and maps.issuperset(operands)):
            maps.update(node.output)
            body.append(node)
    return body, [node for node in _upstream_of(graph, "LayerNormalization") if node.op_type == "MatMul"]


def _fold_constants(source: Path, target: Path) -> onnx.ModelProto:
    """Also folds normalisation layers into their convolutions, without which they would stay in float."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    model = load_graph(target)
    # The quantiser picks nodes by name, and exporters leave names empty or equal.
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
    return model


def quantize_model(net: Net, images: Sequence[str]) -> onnx.ModelProto:
    """Convolutions get fixed ranges, measured on `images`; linear layers measure theirs as they run."""
    if is_quantized(net.path):
        raise FrcnnError(f"{net.path} is quantised already")
    # 7-bit weights: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which 8-bit weights would overflow.
    weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    # The calibrator also averages tensors that stay in float, and RT-DETR fills one with the largest float.
    with tempfile.TemporaryDirectory() as folder, np.errstate(over="ignore"):
        path = Path(folder, "model.onnx")
        model = _fold_constants(net.path, path)
        body, linear = ([node.name for node in nodes] for nodes in inner_layers(model.graph))
        if not body:
            raise FrcnnError(f"{net.path} has no convolutions to quantise before its output layers")
        onnx.save(model, path)
        try:
            quantization.quantize_static(
                path,
                path,
                _Feeds(net, images),
                quant_format=quantization.QuantFormat.QOperator,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_quantize=body,
                # The mean of each image's extremes, so that one spike does not take most of the levels.
                extra_options={"CalibMovingAverage": True},
                **weights,
            )
            if linear:
                options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
                quantization.quantize_dynamic(
                    path, path, ["MatMul"], nodes_to_quantize=linear, extra_options=options, **weights
                )
        except FrcnnError:
            raise
        except Exception as error:
            raise FrcnnError(f"{net.path}: ONNX Runtime cannot quantise it: {runtime_message(error)}") from None
        model = load_graph(path)
    del model.graph.value_info[:]
    return stamp(model, net.description)
