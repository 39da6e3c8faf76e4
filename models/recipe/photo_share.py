"""Learns how much an image is like an everyday photo, which decides whose boxes a merged model trusts."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from frcnn_tools.files.images import resize_smoothly
from frcnn_tools.rpn.description import Input
from frcnn_tools.rpn.preprocess import resized_size
from frcnn_tools.rpn.trunk import STAGES, Quantized, Trunk
from frcnn_tools.training.head import Lateral
from frcnn_tools.training.int8 import GraphWriter, write_int8
from frcnn_tools.training.loop import as_maps
from frcnn_tools.training.views import Sample

from .mix import spread

_PHOTOS, _IMAGES_A_KIND = 400, 6
_CALIBRATION_CELLS = 8
_WEIGHT_DECAY = 0.02
# Weight decay leaves the logits timid, and a mix of two rankings is worse than the right one.
_SHARPNESS = 2


def _last_stage(sample: Sample, trunk: Trunk, spec: Input) -> Tensor:
    """(1, C, H, W)."""
    pixels = sample.read(spec.short_side / min(sample.size)).pixels
    return as_maps(trunk([resize_smoothly(pixels, resized_size(spec, *sample.size))]))[-1].float()


def _logistic_regression(means: Tensor, is_photo: Tensor) -> Lateral:
    """`means` is (N, C, 1, 1), and `is_photo` (N,)."""
    layer = Lateral(means.shape[1], 1)
    layer.measure(means)
    nn.init.zeros_(layer.weight)
    layer.get_parameter("bias").data.zero_()
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def measure_loss() -> Tensor:
        optimizer.zero_grad()
        loss = F.binary_cross_entropy_with_logits(layer(means).ravel(), is_photo)
        loss = loss + _WEIGHT_DECAY * layer.weight.square().sum()
        loss.backward()
        return loss

    optimizer.step(measure_loss)
    return layer


def write_photo_share(
    trunk: Trunk,
    spec: Input,
    photos: Sequence[Sample],
    kinds: Sequence[Sequence[Sample]],
    odds: float,
    writer: GraphWriter,
) -> str:
    """Returns the name of a scalar from 0 to 1, which is a linear function of the trunk's mean features.

    The odds of a photo are multiplied by `odds`.
    """
    photos, others = spread(photos, _PHOTOS), [sample for kind in kinds for sample in spread(kind, _IMAGES_A_KIND)]
    means, examples = [], []
    for sample in (*photos, *others):
        stage = _last_stage(sample, trunk, spec)
        means.append(stage.mean((2, 3), keepdim=True))
        examples.append(F.interpolate(stage, _CALIBRATION_CELLS))
    layer = _logistic_regression(torch.cat(means), torch.tensor([1.0] * len(photos) + [0.0] * len(others)))
    # The mean commutes with the layer, which is cheapest as an int8 convolution before it.
    (logits,) = write_int8(nn.Sequential(layer), [Quantized(STAGES[-1], 1.0, 0)], [torch.cat(examples)], writer)
    values = writer.node("DequantizeLinear", logits.name, *writer.range_of(logits))
    logit = writer.node("Mul", writer.node("ReduceMean", values, keepdims=0), writer.constant(_SHARPNESS))
    return writer.node("Sigmoid", writer.node("Add", logit, writer.constant(math.log(odds))))
