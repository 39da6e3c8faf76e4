"""A trunk that has seen no boxes: the first three stages of a ResNet-18 that was trained on ImageNet's classes."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import FrcnnError
from ..rpn.trunk import STAGES, Quantized, new_model, rename
from .int8 import GraphWriter, write_int8
from .views import GREY

REPOSITORY = "timm/resnet18.a1_in1k"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_MEAN_BGR, _STD_BGR = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)
_Weights = dict[str, Tensor]


def _convolution(weights: _Weights, name: str, norm: str, stride: int) -> nn.Conv2d:
    """With its batch normalisation folded in."""
    gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    outputs, inputs, size, _ = weights[f"{name}.weight"].shape
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    layer.load_state_dict({"weight": weights[f"{name}.weight"] * gain[:, None, None, None], "bias": bias})
    return layer


class _Block(nn.Module):
    def __init__(self, weights: _Weights, name: str) -> None:
        super().__init__()
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        first = _convolution(weights, f"{name}.conv1", f"{name}.bn1", stride)
        self.residual = nn.Sequential(first, nn.ReLU(), _convolution(weights, f"{name}.conv2", f"{name}.bn2", 1))
        self.shortcut, self.relu = nn.Sequential(), nn.ReLU()
        if stride == 2:
            self.shortcut.append(_convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride))

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.relu(self.residual(x) + self.shortcut(x))
        return output


class _ResNet(nn.Module):
    """Takes BGR pixels less GREY."""

    def __init__(self, weights: _Weights) -> None:
        super().__init__()
        first = _convolution(weights, "conv1", "bn1", 2)
        assert first.bias is not None
        first.weight.data = first.weight.data.flip(1) / torch.tensor(_STD_BGR)[:, None, None]
        first.bias.data += first.weight.data.sum((2, 3)) @ (GREY - torch.tensor(_MEAN_BGR))
        self.stem = nn.Sequential(first, nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(weights, f"layer{stage}.0"), _Block(weights, f"layer{stage}.1")) for stage in (1, 2, 3)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def imagenet_graph(images: Sequence[np.ndarray]) -> onnx.ModelProto:
    """Fetches the weights, and quantises them on `images` (H, W, 3), which have one size."""
    try:
        weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # The hub's errors, and those of its HTTP client.
        raise FrcnnError(f"--from imagenet could not fetch {REPOSITORY}: {' '.join(str(error).split())}") from None
    writer = GraphWriter("resnet")
    pixels = Quantized(writer.node("Transpose", "image", perm=[0, 3, 1, 2]), 1.0, GREY)
    examples = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).float() - GREY
    stages = write_int8(_ResNet(weights), [pixels], [examples], writer)
    model = new_model(writer.nodes, writer.weights)
    rename(model.graph, {stage.name: name for stage, name in zip(stages, STAGES, strict=True)})
    return model
