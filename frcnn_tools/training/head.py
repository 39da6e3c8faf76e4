"""The dense head: a small feature pyramid that gives one score and one box at each location.

Axes: B images, C channels, H and W the grid.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STRIDES = (4, 8, 16, 32)
WIDTHS = (32, 64, 64, 96)
# Of each level's 3 x 3 convolutions. The coarsest level is cheap, and has to see the largest objects whole.
_DILATIONS = ((1,), (1, 1), (1, 1), (1, 2, 1, 3))
# A distance is (exp(output) - EDGE_SLACK) x stride, so that a thin box need not hold the middle of its cell.
EDGE_SLACK = 0.5
MAX_LOG_DISTANCE = 6.0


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


def _tower(width: int, dilations: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = [nn.ReLU()]
    for dilation in dilations:
        layers += [nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation), nn.ReLU()]
    return nn.Sequential(*layers)


class Pyramid(nn.Module):
    """All of the head that runs in int8."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.pool, self.enlarge = nn.MaxPool2d(2), nn.Upsample(scale_factor=2.0)
        self.laterals = nn.ModuleList(map(Lateral, [*channels, channels[-1]], widths))
        self.towers = nn.ModuleList(map(_tower, widths, _DILATIONS))
        self.handovers = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in range(3))

    def forward(self, stage_1: Tensor, stage_2: Tensor, stage_3: Tensor) -> list[Tensor]:
        """A map (B, width, H, W) for each of STRIDES."""
        maps = [self.towers[3](self.laterals[3](self.pool(stage_3)))]
        for level, stage in ((2, stage_3), (1, stage_2), (0, stage_1)):
            from_above = self.enlarge(self.handovers[level](maps[0]))
            maps.insert(0, self.towers[level](self.laterals[level](stage) + from_above))
        return maps


class DenseHead(nn.Module):
    def __init__(self, stages: Sequence[Tensor], widths: Sequence[int] = WIDTHS) -> None:
        """`stages` are the trunk's maps (B, C, H, W) for some training images."""
        super().__init__()
        self.pyramid = Pyramid([stage.shape[1] for stage in stages], widths)
        self.outputs = nn.ModuleList(nn.Linear(width, 5) for width in widths)
        laterals = [layer for layer in self.modules() if isinstance(layer, Lateral)]
        for lateral, stage in zip(laterals, [*stages, self.pyramid.pool(stages[-1].float())], strict=True):
            lateral.measure(stage)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu" if layer.kernel_size[0] > 1 else "linear")
            elif isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.01)
                layer.bias.data = torch.tensor([-4.0, 1, 1, 1, 1])

    def forward(self, stages: Sequence[Tensor]) -> list[Tensor]:
        """For each level, float32 (B, H, W, 5): a logit, then log distances to the left, top, right and bottom."""
        maps = self.pyramid(*stages)
        with torch.autocast(maps[0].device.type, enabled=False):
            return [output(x.permute(0, 2, 3, 1).float()) for output, x in zip(self.outputs, maps, strict=True)]
