"""Training losses. Axes: G objects, Q queries, K guesses a query, L dense locations."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from .network import STRIDES, Queries

POSITIVES_AN_OBJECT = 10


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of continuous boxes (..., 4), broadcast against each other."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    shared = area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared + 1e-9
    hull = area(a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])) + 1e-9
    return shared / union, shared / union - 1 + union / hull


def query_loss(queries: Queries, objects: list[Tensor], extent: Tensor) -> Tensor:
    """Matches queries one to one with each image's `objects` (G, 5): corners in pixels, then trust from 0 to 1."""
    total = torch.zeros(())
    for guesses, logits, choices, labelled in zip(*queries, objects, strict=True):
        truth, trust = labelled[:, :4] / extent, labelled[:, 4]
        with torch.no_grad():
            best = guesses[:, :1]
            cost = 2.5 * (best - truth).abs().sum(-1) - 2 * overlaps(best, truth)[1] - logits.sigmoid()[:, None]
            matched, targets = map(torch.from_numpy, linear_sum_assignment(cost))
        guesses, truth, trust = guesses[matched], truth[targets, None], trust[targets]
        iou, giou = overlaps(guesses, truth)
        quality = torch.zeros_like(logits).index_put((matched,), trust * iou[:, 0].detach())
        closest = giou.argmax(1)
        each = (
            2.5 * (guesses[:, 0] - truth[:, 0]).abs().sum(-1)
            - 2 * giou[:, 0]
            # Only the closest guess is pulled in, so the alternatives spread over the likely errors. Bad misses
            # are past their help.
            - 2 * iou[:, 0].detach() ** 2 * (closest > 0) * giou.gather(1, closest[:, None])[:, 0]
            + 0.1 * F.cross_entropy(choices[matched], closest, reduction="none")
        )
        total = total + (trust**2 * (each + 4)).sum()
        total = total + 0.5 * F.binary_cross_entropy_with_logits(logits, quality, reduction="sum")
    return total


def dense_loss(levels: list[tuple[Tensor, Tensor]], objects: list[Tensor]) -> Tensor:
    """Task-aligned assignment, quality focal loss and GIoU."""
    grids = []
    for (logits, _), stride in zip(levels, STRIDES, strict=True):
        y, x = torch.meshgrid(*((torch.arange(side) + 0.5) * stride for side in logits.shape[2:]), indexing="ij")
        grids.append(torch.stack([x, y, x, y], -1).flatten(0, 1))
    centres, outwards = torch.cat(grids), torch.tensor([-1.0, -1, 1, 1])
    all_logits, distances = (torch.cat([x.flatten(2) for x in maps], 2) for maps in zip(*levels, strict=True))
    all_boxes = centres + distances.transpose(1, 2) * outwards
    total = torch.zeros(())
    for logits, boxes, labelled in zip(all_logits[:, 0], all_boxes, objects, strict=True):
        quality = torch.zeros_like(logits)
        if len(labelled):
            truth, trust = labelled[:, None, :4], labelled[:, 4]
            with torch.no_grad():
                iou = overlaps(boxes, truth)[0]
                inside = ((truth - centres) * outwards).amin(-1) > 0
                alignment = logits.sigmoid().sqrt() * iou**6 * inside
                chosen = (alignment >= alignment.topk(POSITIVES_AN_OBJECT).values[:, -1:]) & (alignment > 0)
                owners = (iou * chosen).argmax(0)
                chosen &= owners == torch.arange(len(truth))[:, None]
                alignment *= chosen
                peak = trust * (iou * chosen).amax(1) / (alignment.amax(1) + 1e-30)
                quality = (alignment * peak[:, None]).sum(0)
            positive = quality > 0
            giou = overlaps(boxes[positive], truth[owners[positive], 0])[1]
            total = total + 2 * (quality[positive] * (1 - giou)).sum()
        focus = (logits.sigmoid() - quality) ** 2
        total = total + (focus * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")).sum()
    return total / 4
