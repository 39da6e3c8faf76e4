"""Runs inner parts of a model, such as its trunk: the first three stages of its backbone, in int8."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from .session import start_session

# A model can be trained from if its maps at strides 4, 8 and 16 have these names.
STAGES = ("stage_1", "stage_2", "stage_3")
# What the queries of a bundled model give: their boxes, and for Q of them, class logits and embeddings (1, Q, D).
QUERIES = ("query_scores", "distances_5", "query_logits", "query_embeddings")


class Quantized(NamedTuple):
    """A uint8 NCHW tensor of a graph. Its true values are (level - zero) x scale."""

    name: str
    scale: float
    zero: int


def constants_of(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {item.name: numpy_helper.to_array(item) for item in model.graph.initializer}


def rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
    for item in (*graph.initializer, *graph.output):
        item.name = names.get(item.name, item.name)


def part_of(model: onnx.ModelProto, tensors: Iterable[str]) -> onnx.ModelProto:
    """The nodes and weights that these tensors need. It has no outputs yet."""
    needed, nodes = set(tensors), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(node.input)
    weights = [item for item in model.graph.initializer if item.name in needed]
    return new_model(nodes[::-1], weights)


def new_model(nodes: Sequence[onnx.NodeProto], weights: Sequence[onnx.TensorProto]) -> onnx.ModelProto:
    """A graph whose input is `image`, uint8 BGR (1, H, W, 3)."""
    image = helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, [1, "height", "width", 3])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(helper.make_graph(nodes, "rpn", [image], [], weights), opset_imports=opsets, ir_version=8)


def session_for(
    model: onnx.ModelProto, maps: Sequence[str], others: Sequence[str] = ()
) -> onnxruntime.InferenceSession:
    """Gives inner tensors, on one thread: uint8 `maps` as (1, H, W, C), and then `others`, which are float."""
    part = part_of(model, [*maps, *others])
    for name in maps:
        part.graph.node.append(helper.make_node("Transpose", [name], [f"{name}_nhwc"], perm=[0, 2, 3, 1]))
        part.graph.output.append(helper.make_tensor_value_info(f"{name}_nhwc", onnx.TensorProto.UINT8, None))
    part.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in others)
    return start_session(part.SerializeToString())


class Trunk:
    """Safe to call from several threads."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self._session = part_of(model, STAGES), session_for(model, STAGES)

    def __call__(self, images: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Each stage's uint8 levels (B, h, w, C), for B images (H, W, 3) whose sides are multiples of 32."""
        each = [self._session.run(None, {"image": np.ascontiguousarray(image)[None]}) for image in images]
        return [np.concatenate(maps) for maps in zip(*each, strict=True)]
