"""Exports a PyTorch module as an ONNX graph that takes any image size. Needs PyTorch."""

import io
import warnings

import onnx
import torch


def export_module(module: torch.nn.Module, example: torch.Tensor, size_axes: tuple[int, int]) -> onnx.ModelProto:
    """`size_axes` are the example's height and width axes."""
    stream = io.BytesIO()
    # The tracing exporter needs no further package and takes seconds, but warns of much that does not apply.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            (example,),
            stream,  # type: ignore[arg-type]
            input_names=["image"],
            dynamic_axes={"image": dict(zip(size_axes, ("height", "width"), strict=True))},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(stream.getvalue())
