"""Finds objects that have no label: proposals that are like those which a deleted label would leave behind.

Axes: C candidates, G labels.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ...boxes import areas, best_match, blocks, iou, sides
from .evidence import SAME_OBJECT_IOU, Evidence
from .judge import Cases, Judge, logit
from .likeness import Likeness
from .suspect import MIN_SCORE, Suspect, as_corners

_EDGE_PIXELS = 3
# A label accounts for every candidate that overlaps it by the first IoU, and for one that does by the second.
_COPY_IOU, _LOOSE_IOU = 0.65, 0.35
# A candidate shows something of its own if its IoU with each label, and its share inside each, are under these.
_APART_IOU, _PART_SHARE = 0.3, 0.7
# Of each side. The cost of the likeness grows with the cube of this.
_MOST_EXAMPLES = 1200


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair (N, M): the IoU, the share of the box that is inside the other, and the reverse."""
    overlaps, own, theirs = iou(boxes, others), areas(boxes)[:, None], areas(others)
    shared = overlaps / (1 + overlaps) * (own + theirs)
    return overlaps, shared / own, shared / theirs


def _resemblances(boxes: np.ndarray, others: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For each pair (N, M), from 0 to 1: how alike their sides are, and the same if they also lie near each other."""
    shapes = cdist(np.log(sides(boxes)), np.log(sides(others)), "sqeuclidean")
    places = cdist(*((each[:, :2] + each[:, 2:]) / 2 / size for each in (boxes, others)), "sqeuclidean")
    return np.exp(-4 * shapes), np.exp(-4 * shapes - 20 * places)


def _roles(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The label (C,) whose object each candidate shows, or -1; and whether (C,) no label accounts for it.

    Each label accounts for the one candidate that suits it best, even if the label is loose. So a rider is not taken
    for the bicycle that has a label and a proposal of its own.
    """
    boxes, scores = evidence.boxes[evidence.candidates], evidence.scores[evidence.candidates]
    overlaps, nearest = best_match(boxes, evidence.labels)
    owners, free = np.full(len(boxes), -1), overlaps < _COPY_IOU
    for rows in blocks(len(evidence.labels), len(boxes)):
        pairs = iou(evidence.labels[rows], boxes)
        fits = scores * pairs**2 * (pairs > _LOOSE_IOU)
        labels = np.flatnonzero(fits.any(1))
        chosen, labels = fits[labels].argmax(1), labels + rows.start
        free[chosen] = False
        shown = (nearest[chosen] == labels) & (overlaps[chosen] >= SAME_OBJECT_IOU)
        owners[chosen[shown]] = labels[shown]
    return owners, free


def _among_proposals(evidence: Evidence) -> dict[str, np.ndarray]:
    boxes, scores = evidence.boxes[evidence.candidates], evidence.scores[evidence.candidates]
    overlaps, inside, holds = _overlaps(boxes, boxes)
    better = np.tri(len(boxes), k=-1)
    with_all = iou(boxes, evidence.boxes)
    # Less the candidate's own vote.
    votes = with_all**4 @ evidence.scores - scores
    rivals = with_all * (with_all < _COPY_IOU)
    width, height = sides(boxes).T
    log_size = np.log(width * height / np.prod(evidence.size)) / 2
    margins = np.concatenate([boxes[:, :2], evidence.size - boxes[:, 2:] - 1], 1)
    return {
        "logit": logit(scores),
        "score": scores,
        "rank": np.log1p(np.arange(len(boxes))),
        "beside the best": np.log((scores + 1e-3) / (scores[:1] + 1e-3)),
        "part of a better one": (inside * better * scores).max(1, initial=0),
        "group of better ones": (holds * better * scores).max(1, initial=0),
        "overlaps a better one": (overlaps * better).max(1, initial=0),
        "agreement": np.log(votes / (scores + 1e-3) + 0.01),
        "rivals": np.log(rivals**2 @ evidence.scores + 0.01),
        "best rival": (rivals * evidence.scores).max(1, initial=0),
        "size": log_size,
        "size squared": (log_size + 2) ** 2,
        "slenderness": np.abs(np.log(width / height)),
        "at the edge": (margins < _EDGE_PIXELS).any(1),
    }


def _among_labels(evidence: Evidence, owners: np.ndarray) -> dict[str, np.ndarray]:
    """Each candidate's own label is left out, as if it had been deleted."""
    boxes, labels = evidence.boxes[evidence.candidates], evidence.labels
    closest = np.zeros((5, len(boxes)))
    for rows in blocks(len(boxes), len(labels)):
        pairs = np.stack([*_overlaps(boxes[rows], labels), *_resemblances(boxes[rows], labels, evidence.size)])
        closest[:, rows] = (pairs * (owners[rows, None] != np.arange(len(labels)))).max(2, initial=0)
    overlap, inside, holds, same_shape, same_shape_nearby = closest
    others = len(labels) - (owners >= 0)
    return {
        "overlaps a label": overlap,
        "overlaps a label much": overlap**2,
        "inside a label": inside,
        "wholly inside a label": inside**4,
        "holds a label": holds,
        "shape of a label": same_shape,
        "shape of a nearby label": same_shape_nearby,
        "no other label": others == 0,
        "other labels": np.log1p(others),
    }


def _examples(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates (C,) show a labelled object, and which (C,) show something else, and not a part of one."""
    owners, free = _roles(evidence)
    near = _among_labels(evidence, owners)
    return owners >= 0, free & (near["overlaps a label"] < _APART_IOU) & (near["inside a label"] < _PART_SHARE)


def _fit_likenesses(sample: Sequence[Evidence]) -> list[Likeness]:
    """One for each look, on labelled candidates from all over the sample, and as many of the most confident others."""
    is_labelled, is_other = map(np.concatenate, zip(*map(_examples, sample), strict=True))
    scores = np.concatenate([evidence.scores[evidence.candidates] for evidence in sample])
    images = np.concatenate([np.full(len(evidence.candidates), evidence.number) for evidence in sample])
    labelled, others = np.random.default_rng(0).permutation(np.flatnonzero(is_labelled)), np.flatnonzero(is_other)
    count = min(len(labelled), _MOST_EXAMPLES)
    rows = np.concatenate([labelled[:count], others[np.argsort(-scores[others], kind="stable")][:count]])
    by_look = zip(*(evidence.looks for evidence in sample), strict=True)
    return [Likeness(np.concatenate(looks)[rows], is_labelled[rows], images[rows]) for looks in by_look]


class UnlabelledObjects:
    def __init__(self, sample: Sequence[Evidence]) -> None:
        """Learns from `sample`, in which every image has a proposal."""
        self._likenesses = _fit_likenesses(sample)
        self._judge = Judge([self._cases(evidence)[0] for evidence in sample])

    def _cases(self, evidence: Evidence) -> tuple[Cases, np.ndarray]:
        """The cases, and their boxes (N, 4)."""
        owners, free = _roles(evidence)
        boxes = evidence.boxes[evidence.candidates]
        features = _among_proposals(evidence) | _among_labels(evidence, owners)
        shown = owners >= 0
        neighbours = owners[:, None] != owners[shown]
        for number, (likeness, looks) in enumerate(zip(self._likenesses, evidence.looks, strict=True)):
            directions = likeness.directions(looks)
            alike = directions @ directions[shown].T * neighbours
            # Scaled to a spread of about 1, like the other features.
            features[f"likeness {number}"] = 4 * likeness(directions, evidence.number)
            features[f"like a labelled neighbour {number}"] = 3 * alike.max(1, initial=0)
        # Where the labelled objects get low scores, an overlooked one does too.
        features["neighbours' logit"] = neighbours @ features["logit"][shown] / (neighbours.sum(1) + 1)
        cared_for = _overlaps(boxes, evidence.entry.dontcare)[1].sum(1) <= 0.5
        rows = np.flatnonzero(np.isin(owners, np.flatnonzero(~evidence.hard)) | (free & cared_for))
        guess = features["logit"] - 2 * features["inside a label"]
        return Cases(guess[rows], np.column_stack([*features.values()])[rows], shown[rows]), boxes[rows]

    def suspects(self, evidence: Evidence) -> Iterator[Suspect]:
        cases, boxes = self._cases(evidence)
        scores = self._judge(cases)
        for row in np.flatnonzero(~cases.planted & (scores >= MIN_SCORE)):
            yield Suspect("unlabelled-object", evidence.entry, as_corners(boxes[row]), float(scores[row]))
