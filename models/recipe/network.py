"""The proposal network: DETR's queries for whole objects, and a dense pyramid for small and crowded ones.

Axes: B images, Q queries, K guesses a query, L dense locations, C channels.
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .detr import MEAN_BGR, WIDTH, Decoder, Trunk

STRIDES = (8, 16, 32)
# A query's best box comes with alternatives for the edges that it is unsure of.
GUESSES = 9
# Errors are larger on new images than on those trained on. Chosen on the held-out images.
ALTERNATIVE_SPREAD = 1.3
_GREY = 116.0


class Queries(NamedTuple):
    boxes: Tensor  # (B, Q, K, 4) corners as fractions of the image; guess 0 is the best box
    logits: Tensor  # (B, Q) that the best box is on an object
    choice_logits: Tensor  # (B, Q, K) that each guess is the closest


class QueryHead(nn.Module):
    """Corrects each query's box and score, and adds its alternatives."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1 + 5 * GUESSES)
        nn.init.zeros_(self.output.weight)
        # Alternatives start one to each side of each edge; were they equal, one would win every time.
        shifts = torch.cat([torch.zeros(1, 4), 0.6 * torch.eye(4), -0.6 * torch.eye(4)])
        self.output.bias.data = torch.cat([torch.zeros(1 + GUESSES), shifts.flatten()])

    def forward(self, features: Tensor, boxes: Tensor, logits: Tensor) -> Queries:
        score, choices, shifts = self.output(self.hidden(features).relu()).split([1, GUESSES, 4 * GUESSES], -1)
        sizes = (boxes[..., 2:] - boxes[..., :2]).detach()
        shifts = 0.1 * shifts.unflatten(-1, (GUESSES, 4)) * torch.cat([sizes, sizes], -1)[:, :, None]
        best = boxes[:, :, None] + shifts[:, :, :1]
        return Queries(torch.cat([best, best.detach() + shifts[:, :, 1:]], 2), logits + score[..., 0], choices)


def _convolution(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs))


class DenseHead(nn.Module):
    """One box a location, at each of STRIDES."""

    def __init__(self, inputs: list[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(_convolution(channels, width, 1) for channels in inputs)
        self.towers = nn.ModuleList(
            nn.Sequential(_convolution(width, width, 3), nn.ReLU(), _convolution(width, width, 3), nn.ReLU())
            for _ in inputs
        )
        self.outputs = nn.ModuleList(outputs := [nn.Conv2d(width, 5, 1) for _ in inputs])
        for output in outputs:
            nn.init.normal_(output.weight, std=0.01)
            output.bias = nn.Parameter(torch.tensor([-4.0, 1, 1, 1, 1]))

    def forward(self, maps: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """For each level, logits (B, 1, H, W) and distances (B, 4, H, W) in pixels to the box's edges."""
        levels: list[tuple[Tensor, Tensor]] = []
        above = None
        for index in reversed(range(len(maps))):
            merged = self.laterals[index](maps[index])
            if above is not None:
                merged = merged + F.interpolate(above, scale_factor=2.0)
            above = self.towers[index](merged)
            with torch.autocast("cpu", enabled=False):
                output = self.outputs[index](above.float())
            levels.insert(0, (output[:, :1], output[:, 1:].clamp(max=6).exp() * STRIDES[index]))
        return levels


class Network(nn.Module):
    def __init__(self, trunk: Trunk, decoder: Decoder, dense_width: int) -> None:
        super().__init__()
        self.trunk, self.decoder, self.query_head = trunk, decoder, QueryHead()
        self.dense_head = DenseHead([len(stage[0].conv3.weight) for stage in trunk.stages[1:3]] + [WIDTH], dense_width)

    def forward(
        self, images: Tensor, mean: tuple[float, ...] = MEAN_BGR
    ) -> tuple[Queries, list[tuple[Tensor, Tensor]]]:
        """`images` is uint8 BGR (B, H, W, 3), with sides that are multiples of 32."""
        maps = self.trunk((images.float() - torch.tensor(mean)).permute(0, 3, 1, 2))
        decoded = self.decoder(maps[-1])
        with torch.autocast("cpu", enabled=False):
            queries = self.query_head(*decoded)
        return queries, self.dense_head(maps)


class HeadGraph(nn.Module):
    """The network as `frcnn` runs it: a score map and a distance map a level, the queries being a 1 x 1 level."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        # Subtracting one number is ten times as fast as subtracting three; the stem's bias takes the difference.
        stem = self.network.trunk.stem[0]
        stem.bias.data += stem.weight.data.sum((2, 3)) @ (_GREY - torch.tensor(MEAN_BGR))

    def forward(self, image: Tensor) -> list[Tensor]:
        queries, levels = self.network(image, (_GREY,))
        # Focal loss inflates low scores; squared, they compare with the queries'.
        maps = [x for logits, distances in levels for x in (logits.sigmoid() ** 2, distances)]
        shares = torch.cat([torch.ones(1, 100, 1), queries.choice_logits.softmax(-1)[..., 1:]], -1)
        scores = queries.logits.sigmoid()[..., None] * shares
        best = queries.boxes[:, :, :1]
        boxes = best + ALTERNATIVE_SPREAD * (queries.boxes - best)
        # Seen from the origin, the distances to the left and top edges are negative.
        extent = torch._shape_as_tensor(image)[[2, 1, 2, 1]] * torch.tensor([-1.0, -1.0, 1.0, 1.0])
        return [*maps, scores.reshape(1, -1, 1, 1), (boxes * extent).reshape(1, -1, 1, 1)]
