"""Finds loose boxes: labels that the proposals treat as they treat labels whose edges were moved on purpose.

Axes: N labels under test, P proposals.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ...boxes import areas, best_match, blocks, clip, iou, sides
from ...datasets.entry import Dataset
from .evidence import Evidence
from .judge import Cases, Judge, logit
from .suspect import MIN_SCORE, Suspect, as_corners

# Between these IoUs, a proposal may be a better box for a label's object.
_RELATED_IOU, _TIGHT_IOU = 0.25, 0.75
# A proposal that another label fits this well is that label's.
_TAKEN_IOU = 0.6
# As a share of a proposal's side.
_EDGE_TOLERANCE = 0.06
_PLANTED_AN_IMAGE = 12
# So many imagined objects of the whole dataset's shapes steady the figures of a rare class.
_BORROWED_OBJECTS = 3


@cache
def _edge_moves() -> np.ndarray:
    """Moves (M, 4) of some of a box's edges, in or out, as shares of its sides. Each leaves an IoU of about a half."""
    random, unit = np.random.default_rng(0), np.array([[0, 0, 999, 999]])
    moves = random.uniform(-0.6, 0.6, (4000, 4)) * (random.random((4000, 4)) < 0.5)
    moves = moves[(moves[:, :2] - moves[:, 2:] < 1).all(1)]
    return np.asarray(moves[np.abs(iou(unit, unit + 1000 * moves)[0] - 0.5) < 0.15])


def _loosened(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Some labels' rows (N,), and those labels (N, 4) with their edges moved."""
    random = np.random.default_rng(evidence.number)
    plain = np.flatnonzero(~evidence.hard)
    rows = random.choice(plain, _PLANTED_AN_IMAGE if len(plain) else 0)
    labels = evidence.labels[rows]
    moved = clip(labels + random.choice(_edge_moves(), len(rows)) * np.tile(sides(labels), 2), *evidence.size)
    moved[:, 2:] = np.maximum(moved[:, 2:], moved[:, :2])
    # The image's border undoes some moves.
    loose = iou(moved, labels).diagonal() < 0.65
    return rows[loose], moved[loose]


def _shapes(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The logs (N, 2) of each box's aspect ratio and of its size against the image's."""
    width, height = sides(boxes).T
    return np.asarray(np.log(np.column_stack([width / height, np.sqrt(areas(boxes) / np.prod(size))])))


class _ClassShapes:
    def __init__(self, sample: Sequence[Evidence], class_count: int) -> None:
        shapes = np.concatenate([_shapes(evidence.labels, evidence.size) for evidence in sample])
        classes = np.concatenate([evidence.classes for evidence in sample])

        def by_class(values: np.ndarray) -> np.ndarray:
            sums = np.tile(_BORROWED_OBJECTS * values.sum(0) / max(len(values), 1), (class_count, 1))
            np.add.at(sums, classes, values)
            return np.asarray(sums / (np.bincount(classes, minlength=class_count)[:, None] + _BORROWED_OBJECTS))

        self._mean = by_class(shapes)
        self._spread = np.sqrt(np.maximum(by_class(shapes**2) - self._mean**2, 0)) + 0.02

    def oddness(self, shapes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How unusual (N, 2) each shape is for its class."""
        return np.asarray(np.log1p(((shapes - self._mean[classes]) / self._spread[classes]) ** 2 / 2))


class LooseBoxes:
    def __init__(self, sample: Sequence[Evidence], dataset: Dataset) -> None:
        """Learns from `sample`, in which every image has a proposal."""
        self._names, self._shapes = dataset.classes, _ClassShapes(sample, dataset.num_classes)
        self._judge = Judge([self._cases(evidence, *_loosened(evidence))[0] for evidence in sample])

    def _features(
        self, evidence: Evidence, rows: np.ndarray, labels: np.ndarray, claims: tuple[np.ndarray, np.ndarray]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """For `labels` (N, 4), each in the place of one of the `rows` (N,); and each one's rival (N, 4).

        The rival is the box that we would draw: the best proposal near the label that is not another label's.
        """
        boxes, scores = evidence.boxes, evidence.scores
        overlaps, (claim, claimant) = iou(labels, boxes), claims
        taken = (claimant != rows[:, None]) & (claim >= np.maximum(overlaps, _TAKEN_IOU))
        nearby = scores * (~taken & (overlaps > _RELATED_IOU))
        rivals = (np.arange(len(rows)), (nearby * np.minimum(overlaps, 0.45)).argmax(1))
        rival_boxes, rival_logit = boxes[rivals[1]], logit(nearby[rivals])
        misfits = ((0.8 - overlaps) / 0.2).clip(0, 1)
        misfit = misfits[rivals]
        # A label is seldom wrong on every side, so its object's proposal shares some of its edges.
        gaps = np.abs(labels[:, None] - boxes) / np.tile(sides(boxes), 2)
        same_edge = np.exp(-gaps / _EDGE_TOLERANCE)
        shared_edges = same_edge.sum(2)
        shapes = _shapes(labels, evidence.size)
        odd = self._shapes.oddness(shapes, evidence.classes[rows])
        rival_odd = self._shapes.oddness(_shapes(rival_boxes, evidence.size), evidence.classes[rows])
        return {
            "rival's logit": rival_logit,
            "rival's score": nearby[rivals],
            "rival's overlap": overlaps[rivals],
            "rival's other label": (claim * (claimant != rows[:, None]))[rivals],
            "misfit": misfit,
            "confident misfit": misfit * rival_logit,
            "shared edges": shared_edges[rivals],
            "misfit with shared edges": misfit * shared_edges[rivals],
            "widest gap": np.minimum(gaps[rivals].max(1), 0.6),
            "best near miss": np.log((nearby * misfits * (shared_edges / 3) ** 3).max(1) + 1e-3),
            "worst edge's support": np.log((same_edge * (scores * overlaps**2)[..., None]).max(1).min(1) + 1e-3),
            "rival's size": np.log(areas(rival_boxes) / areas(labels)).clip(-1, 1),
            "rival's rank": np.log1p(rivals[1]),
            "close support": np.log((scores * overlaps**8).max(1) + 1e-3),
            "rough support": np.log((scores * overlaps**3).max(1) + 1e-3),
            "best overlap": overlaps.max(1),
            "mean overlap": (nearby**2 * overlaps).sum(1) / ((nearby**2).sum(1) + 1e-9),
            "odd aspect": odd[:, 0],
            "odd size": odd[:, 1],
            "rival's odd aspect": rival_odd[:, 0],
            "rival's odd size": rival_odd[:, 1],
            "size": shapes[:, 1],
            "hard": evidence.hard[rows],
            "labels": np.full(len(rows), np.log1p(len(evidence.labels))),
        }, rival_boxes

    def _cases(
        self, evidence: Evidence, moved_rows: np.ndarray, moved: np.ndarray
    ) -> tuple[Cases, np.ndarray, np.ndarray]:
        """The image's labels and then the moved ones; their rivals (N, 4); and whether (N,) each rival differs."""
        rows = np.concatenate([np.arange(len(evidence.labels)), moved_rows])
        labels, claims = np.concatenate([evidence.labels, moved]), best_match(evidence.boxes, evidence.labels)
        parts = [
            self._features(evidence, rows[block], labels[block], claims)
            for block in blocks(max(len(rows), 1), evidence.boxes.size)
        ]
        features = {name: np.concatenate([part[0][name] for part in parts]) for name in parts[0][0]}
        guess = np.log(features["rival's score"] * features["misfit"] + 1e-3) - features["close support"] - 2
        cases = Cases(guess, np.column_stack([*features.values()]), np.arange(len(rows)) >= len(evidence.labels))
        differs = (features["rival's score"] > 0) & (features["rival's overlap"] < _TIGHT_IOU)
        return cases, np.concatenate([part[1] for part in parts]), differs

    def suspects(self, evidence: Evidence) -> Iterator[Suspect]:
        cases, rivals, differs = self._cases(evidence, np.zeros(0, int), evidence.labels[:0])
        scores = self._judge(cases)
        for row in np.flatnonzero(differs & (scores >= MIN_SCORE)):
            labelled, name = as_corners(evidence.labels[row]), self._names[evidence.classes[row]]
            yield Suspect("loose-box", evidence.entry, as_corners(rivals[row]), float(scores[row]), labelled, name)
