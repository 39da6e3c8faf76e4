"""The dense head: a small feature pyramid that gives a few scored boxes, of different shapes, at each location.

Axes: B images, C channels, H and W the grid, A boxes a cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A distance is (exp(output) - EDGE_SLACK) x stride, so that a thin box need not hold the middle of its cell.
EDGE_SLACK = 0.5
MAX_LOG_DISTANCE = 6.0
_FIVE_RATIOS = (0.19, 0.47, 1, 2.15, 5.3)


class Level(NamedTuple):
    stride: int
    width: int
    dilations: tuple[int, ...]  # of its 3 x 3 convolutions
    # A cell has a box for each size and ratio, so that it can offer both a part and the whole.
    sizes: tuple[float, ...]
    ratios: tuple[float, ...]

    @property
    def shapes(self) -> np.ndarray:
        """The typical width and height (A, 2) of each box, in pixels."""
        return np.array([(size / ratio**0.5, size * ratio**0.5) for size in self.sizes for ratio in self.ratios])


LEVELS = (
    Level(4, 32, (1, 1), (16,), (1,)),
    Level(8, 64, (1, 1), (32,), (0.44, 1, 2.3)),
    Level(16, 96, (1, 2, 1), (64,), _FIVE_RATIOS),
    Level(32, 96, (1, 2, 1, 3), (108, 152), _FIVE_RATIOS),
    Level(64, 96, (1, 1), (205, 305, 460), _FIVE_RATIOS),
)


class Lateral(nn.Conv2d):
    """A 1 x 1 convolution that learns as if its input were standardised, at the cost of scaling only its weights."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)
        self.mean, self.std = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))

    def measure(self, levels: Tensor) -> None:
        """Takes the statistics of `levels` (B, C, H, W)."""
        std, mean = torch.std_mean(levels.float(), (0, 2, 3))
        # A channel that is quiet in these few images may not be in others.
        self.mean.data, self.std.data = mean, std + 0.3 * std.mean() + 1

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that apply to the levels as they are."""
        assert self.bias is not None
        weight = self.weight / self.std[:, None, None]
        return weight, self.bias - (weight.flatten(1) * self.mean).sum(1)

    def unfold(self, weight: Tensor, bias: Tensor) -> None:
        """The inverse of `folded`."""
        assert self.bias is not None
        self.weight.data = weight * self.std[:, None, None]
        self.bias.data = bias + weight.flatten(1) @ self.mean

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(input, *self.folded())


def _tower(level: Level) -> nn.Sequential:
    layers: list[nn.Module] = [nn.ReLU()]
    for dilation in level.dilations:
        layers += [nn.Conv2d(level.width, level.width, 3, padding=dilation, dilation=dilation), nn.ReLU()]
    return nn.Sequential(*layers)


def _output(level: Level) -> nn.Linear:
    """A logits, then 4A log distances. Each box starts out unlikely, and of its typical shape."""
    layer = nn.Linear(level.width, 5 * len(level.shapes))
    nn.init.normal_(layer.weight, std=0.01)
    distances = np.log(np.tile(level.shapes, 2) / 2 / level.stride + EDGE_SLACK)
    layer.bias.data = torch.tensor([*[-4.5] * len(distances), *distances.ravel()], dtype=torch.float32)
    return layer


class Pyramid(nn.Module):
    """All of the head that runs in int8."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        widths = [level.width for level in LEVELS]
        self.pool, self.enlarge = nn.MaxPool2d(2, ceil_mode=True), nn.Upsample(scale_factor=2.0)
        self.laterals = nn.ModuleList(map(Lateral, [*channels, channels[-1]], widths))
        self.towers = nn.ModuleList(map(_tower, LEVELS))
        self.handovers = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in range(3))

    def lateral_inputs(self, stages: Sequence[Tensor]) -> list[Tensor]:
        return [*stages, self.pool(stages[-1])]

    def forward(self, stage_1: Tensor, stage_2: Tensor, stage_3: Tensor) -> list[Tensor]:
        """A map (B, width, H, W) for each of LEVELS."""
        inputs = self.lateral_inputs([stage_1, stage_2, stage_3])
        maps = [self.towers[3](self.laterals[3](inputs[3]))]
        maps.append(self.towers[4](self.pool(maps[0])))
        for level in (2, 1, 0):
            from_above = self.enlarge(self.handovers[level](maps[0]))
            maps.insert(0, self.towers[level](self.laterals[level](inputs[level]) + from_above))
        return maps


class DenseHead(nn.Module):
    def __init__(self, stages: Sequence[Tensor]) -> None:
        """`stages` are the trunk's maps (B, C, H, W) for some training images."""
        super().__init__()
        self.pyramid = Pyramid([stage.shape[1] for stage in stages])
        self.outputs = nn.ModuleList(map(_output, LEVELS))
        inputs = self.pyramid.lateral_inputs([stage.float() for stage in stages])
        for lateral, levels in zip(self.laterals, inputs, strict=True):
            lateral.measure(levels)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu" if layer.kernel_size[0] > 1 else "linear")

    @property
    def laterals(self) -> list[Lateral]:
        return [layer for layer in self.modules() if isinstance(layer, Lateral)]

    def forward(self, stages: Sequence[Tensor]) -> list[Tensor]:
        """For each level, float32 (B, H, W, A, 5): a logit, then log distances to the left, top, right and bottom."""
        levels = []
        for output, features in zip(self.outputs, self.pyramid(*stages), strict=True):
            with torch.autocast(features.device.type, enabled=False):
                values = output(features.permute(0, 2, 3, 1).float())
            logits, distances = values.tensor_split([values.shape[-1] // 5], -1)
            levels.append(torch.cat([logits[..., None], distances.unflatten(-1, (-1, 4))], -1))
        return levels
