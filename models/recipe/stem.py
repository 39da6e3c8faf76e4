"""Speeds up the int8 network's first convolution, and leaves every value that it gives the same.

ONNX Runtime's fast int8 kernel needs a multiple of four input channels, and an image has three. In an NHWC image, four
pixels in a row are already twelve channels of one; the two outputs that they start are likewise one of twice the depth.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_PIXELS = 4
_OUTPUTS = 2
# Where QLinearConv takes its weights, and then their scales, their zero points and the biases.
_WEIGHTS, _PER_FILTER = 3, (4, 5, 8)


def _grouped_weights(weights: np.ndarray) -> np.ndarray:
    """(2M, 12, 7, 3) from (M, 3, 7, 7) of stride 2 and padding 3, for a group of pixels and the one to each side."""
    # The first output's kernel starts three pixels before its group, so at pixel 1 of the twelve.
    spread = np.concatenate([np.pad(weights, [(0, 0)] * 3 + [(start, 5 - start)]) for start in (1, 3)])
    return spread.reshape(-1, 3, 7, 3, _PIXELS).transpose(0, 4, 1, 2, 3).reshape(-1, 3 * _PIXELS, 7, 3)


def _regroup(graph: onnx.GraphProto, source: str, target: str, channels: int) -> list[onnx.NodeProto]:
    """Gives an NCHW map this many channels a pixel. ONNX Runtime works in NHWC, and drops the transpositions."""
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, -1, channels]), f"{target}_shape"))
    return [
        helper.make_node("Transpose", [source], [f"{source}_nhwc"], perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", [f"{source}_nhwc", f"{target}_shape"], [f"{target}_rows"]),
        helper.make_node("Transpose", [f"{target}_rows"], [target], perm=[0, 3, 1, 2]),
    ]


def group_stem_pixels(graph: onnx.GraphProto) -> None:
    """The graph then needs an image whose width is a multiple of four."""
    nodes, constants = list(graph.node), {item.name: item for item in graph.initializer}
    position, stem = next((index, node) for index, node in enumerate(nodes) if node.op_type == "QLinearConv")
    filters = constants[stem.input[_WEIGHTS]].dims[0]
    for index in (_WEIGHTS, *_PER_FILTER):
        constant = constants[stem.input[index]]
        values = numpy_helper.to_array(constant)
        grouped = _grouped_weights(values) if index == _WEIGHTS else np.tile(values, _OUTPUTS)
        constant.CopyFrom(numpy_helper.from_array(grouped, constant.name))
    nodes[position : position + 1] = [
        *_regroup(graph, stem.input[0], "stem_input", 3 * _PIXELS),
        helper.make_node("QLinearConv", ["stem_input", *stem.input[1:]], ["stem"], strides=[2, 1], pads=[3, 1, 3, 1]),
        *_regroup(graph, "stem", stem.output[0], filters),
    ]
    del graph.node[:]
    graph.node.extend(nodes)
