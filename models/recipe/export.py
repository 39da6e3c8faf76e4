"""Writes a trained network as a self-describing head graph, in float and in int8."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch

from frcnn_tools.rpn.convert.onnx_files import stamp
from frcnn_tools.rpn.convert.quantize import quantize_model
from frcnn_tools.rpn.convert.torch_export import export_module
from frcnn_tools.rpn.description import Description, Head, Input, Selection
from frcnn_tools.rpn.net import load_model

from .network import STRIDES, HeadGraph, Network
from .stem import group_stem_pixels

# Chosen on the held-out images.
SELECTION = Selection(pre_nms_top=3000, nms=((0.7, 1.0), (0.8, 0.6), (0.93, 0.1)), min_size=2)


def input_spec(short_side: int) -> Input:
    """DETR's queries stretch with the image, so a long one is also run in parts."""
    return Input(
        layout="nhwc",
        dtype="uint8",
        mean=(0, 0, 0),
        short_side=short_side,
        max_side=3 * short_side,
        resize="multiple",
        size_multiple=32,
        max_aspect=2.2,
    )


def shorten_names(graph: onnx.GraphProto) -> None:
    """The exporter's names would be 2% of the file, and slow its loading."""
    names = {item.name: item.name for item in graph.input} | {"": ""}
    for level, (scores, distances) in enumerate(zip(graph.output[::2], graph.output[1::2], strict=True)):
        names |= {scores.name: f"scores_{level}", distances.name: f"distances_{level}"}
    for item in (*graph.initializer, *graph.output):
        item.name = names.setdefault(item.name, f"t{len(names)}")
    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        for ends in (node.input, node.output):
            ends[:] = [names.setdefault(name, f"t{len(names)}") for name in ends]


def export(network: Network, short_side: int, calibration: Sequence[str], float_path: Path, int8_path: Path) -> None:
    head = Head(strides=(*STRIDES, 0), scores="probabilities")
    description = Description(input=input_spec(short_side), head=head, selection=SELECTION)
    example = torch.zeros(1, short_side, short_side + 96, 3, dtype=torch.uint8)
    onnx.save(stamp(export_module(HeadGraph(network), example, (1, 2)), description), float_path)
    model = quantize_model(load_model(float_path), calibration)
    group_stem_pixels(model.graph)
    shorten_names(model.graph)
    onnx.save(model, int8_path)
