"""Turns a float ONNX graph into an int8 one, and measures what that gains and costs."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from ...boxes import best_match
from ...errors import FrcnnError
from ...files.images import read_reduced
from ...timer import Stages
from ..net import Net
from ..proposer import DEFAULT_TOP
from ..session import runtime_message
from .onnx_files import load_graph, stamp

_PASSES_MAPS_ON = {"Relu", "Clip", "MaxPool", "Add", "Resize"}
COMPARED_TOP = 100
COMPARED_IOU = 0.7


class Comparison(NamedTuple):
    float_seconds: float  # in the network, for each image
    int8_seconds: float
    agreement: float  # the share of the float model's best COMPARED_TOP boxes that int8 finds at COMPARED_IOU
    mean_iou: float


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, net: Net, images: Iterable[str]) -> None:
        self._net, self._images = net, iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (path := next(self._images, None)) is None:
            return None
        pixels, header = read_reduced(path, False, self._net.scale_needed)
        return self._net.feeds(pixels, (header.width, header.height))[0]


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
    if net.is_quantized:
        raise FrcnnError(f"{net.path} is quantised already")
    # 7-bit weights: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which 8-bit weights would overflow.
    weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    with tempfile.TemporaryDirectory() as folder:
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


def compare(original: Net, quantized: Net, images: Sequence[str]) -> Comparison:
    seconds, overlaps = [], []
    for path in images:
        pixels, header = read_reduced(path, False, original.scale_needed)
        times = Stages(), Stages()
        wanted, found = (
            net.propose(pixels, (header.width, header.height), top, stages).boxes
            for net, top, stages in zip((original, quantized), (COMPARED_TOP, DEFAULT_TOP), times, strict=True)
        )
        seconds.append([stages["network"] for stages in times])
        overlaps.append(best_match(wanted, found)[0])
    best = np.concatenate(overlaps) if sum(map(len, overlaps)) else np.ones(1)
    float_seconds, int8_seconds = np.median(seconds, 0)
    return Comparison(float_seconds, int8_seconds, float((best >= COMPARED_IOU).mean()), float(best.mean()))
