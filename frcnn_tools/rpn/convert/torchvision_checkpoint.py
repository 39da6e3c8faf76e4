"""Exports the backbone and RPN head of a torchvision Faster, Mask or Keypoint R-CNN checkpoint. Needs PyTorch."""

import argparse
import re
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.rpn import RPNHead

from ...errors import FrcnnError
from .torch_export import export_module

_MARKER = "rpn.head.cls_logits.weight"
# By whether blocks have three convolutions, and by the number of blocks in the third stage.
_RESNETS = {
    (False, 2): "resnet18",
    (False, 6): "resnet34",
    (True, 6): "resnet50",
    (True, 23): "resnet101",
    (True, 36): "resnet152",
}


class _Heads(nn.Module):
    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.rpn = backbone, nn.ModuleDict({"head": head})

    def forward(self, image: Tensor) -> list[Tensor]:
        scores, deltas = self.rpn["head"](list(self.backbone(image).values()))
        return [*scores, *deltas]


def _find_weights(content: Any) -> dict[str, Tensor] | None:
    """Training scripts nest the weights under a key, and wrappers prefix their names."""
    if not isinstance(content, dict):
        return None
    if marker := next((key for key in content if str(key).endswith(_MARKER)), None):
        prefix = marker.removesuffix(_MARKER)
        wanted = (f"{prefix}backbone.", f"{prefix}rpn.head.")
        return {key.removeprefix(prefix): value for key, value in content.items() if str(key).startswith(wanted)}
    return next(filter(None, map(_find_weights, content.values())), None)


def _load_weights(path: Path) -> dict[str, Tensor]:
    try:
        # torchvision's reference scripts save their arguments beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(path, "cpu", weights_only=True)
    except Exception:  # Damaged and refused pickles raise almost anything.
        raise FrcnnError(
            f"{path}: not an ONNX file, nor a checkpoint of plain weights. Anything else could run code when loaded; "
            "save it with torch.save(model.state_dict(), FILE). For a YOLO, export ONNX and give --preset yolo"
        ) from None
    weights = _find_weights(content)
    if weights is None:
        raise FrcnnError(f"{path}: not a torchvision R-CNN checkpoint: it has no {_MARKER}")
    return weights


def _count(weights: dict[str, Tensor], pattern: str) -> int:
    return len({match[1] for key in weights if (match := re.match(pattern, key))})


def _backbone(weights: dict[str, Tensor], path: Path) -> tuple[nn.Module, str]:
    """The backbone that the weights' names and shapes describe, and its usual preset."""
    laterals = [
        value for key, value in weights.items() if re.fullmatch(r"backbone\.fpn\.inner_blocks\.\d+(\.0)?\.weight", key)
    ]
    resnet = _RESNETS.get(
        ("backbone.body.layer1.0.conv3.weight" in weights, _count(weights, r"backbone\.body\.layer3\.(\d+)\."))
    )
    if resnet and len(laterals) == 4:
        body, layers, preset = models.get_model(resnet), [f"layer{stage}" for stage in range(1, 5)], "torchvision"
    elif "backbone.body.16.0.weight" in weights and len(laterals) == 2:
        body, layers, preset = models.mobilenet_v3_large().features, ["13", "16"], "torchvision-mobilenet"
    else:
        raise FrcnnError(
            f"{path}: its backbone is not a ResNet or MobileNetV3-Large with an FPN. Export the detector with "
            "torch.onnx.export, and import that file"
        )
    norm = nn.BatchNorm2d if "backbone.fpn.inner_blocks.0.1.running_mean" in weights else None
    outputs = {layer: str(index) for index, layer in enumerate(layers)}
    widths = [lateral.shape[1] for lateral in laterals]
    return BackboneWithFPN(body, outputs, widths, len(laterals[0]), norm_layer=norm), preset


def export_checkpoint(path: Path, norm_eps: float) -> tuple[onnx.ModelProto, str]:
    """The head graph, and the preset that its architecture usually has."""
    weights = _load_weights(path)
    backbone, preset = _backbone(weights, path)
    anchors, width = weights[_MARKER].shape[:2]
    heads = _Heads(backbone, RPNHead(width, anchors, max(1, _count(weights, r"rpn\.head\.conv\.(\d+)\.")))).eval()
    for layer in heads.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eps = norm_eps
    try:
        # As a plain dict the weights have no version, so torchvision accepts both its old and its new names.
        heads.load_state_dict(weights)
    except RuntimeError as error:
        raise FrcnnError(
            f"{path}: its weights do not fit a {preset} model: {' '.join(str(error).split())[:300]}"
        ) from None
    return export_module(heads, torch.zeros(1, 3, 128, 160), (2, 3)), preset
