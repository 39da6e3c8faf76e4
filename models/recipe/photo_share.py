"""Learns how much an image is like an everyday photo, which decides whose boxes a merged model trusts."""

from collections.abc import Sequence

import numpy as np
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

_PHOTOS, _IMAGES_A_KIND = 300, 12
_CALIBRATION_CELLS = 8
_WEIGHT_DECAY = 0.02


def _spread(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: max(1, len(samples) // count)][:count]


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
    trunk: Trunk, spec: Input, photos: Sequence[Sample], kinds: Sequence[Sequence[Sample]], writer: GraphWriter
) -> str:
    """Returns the name of a scalar from 0 to 1, which is a linear function of the trunk's mean features."""
    samples = [*_spread(photos, _PHOTOS), *(sample for kind in kinds for sample in _spread(kind, _IMAGES_A_KIND))]
    means, examples = [], []
    for sample in samples:
        stage = _last_stage(sample, trunk, spec)
        means.append(stage.mean((2, 3), keepdim=True))
        examples.append(F.interpolate(stage, _CALIBRATION_CELLS))
    layer = _logistic_regression(torch.cat(means), torch.from_numpy(np.arange(len(samples)) < _PHOTOS).float())
    # The mean commutes with the layer, which is cheapest as an int8 convolution before it.
    (logits,) = write_int8(nn.Sequential(layer), [Quantized(STAGES[-1], 1.0, 0)], [torch.cat(examples)], writer)
    values = writer.node("DequantizeLinear", logits.name, *writer.range_of(logits))
    return writer.node("Sigmoid", writer.node("ReduceMean", values, keepdims=0))
