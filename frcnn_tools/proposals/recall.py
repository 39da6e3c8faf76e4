"""Recall of a dataset's objects by proposals. Axes: G objects, P proposals."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ..boxes import SIZES, iou, neighbourhoods, size_groups, validated_boxes
from ..datasets.entry import Dataset, Entry
from ..errors import FrcnnError, SettingError, counted
from ..rpn.proposer import Proposals
from .record import ranked, split_pair

THRESHOLDS = np.arange(50, 100, 5) / 100
DEFAULT_TOPS = (10, 100, 300)


class RecallFigures(TypedDict):
    """Shares from 0 to 1, for one number of proposals an image. A figure over no objects is None."""

    ar: float | None
    recall: list[float | None]  # at each of THRESHOLDS
    objects: int
    ar_small: float | None
    objects_small: int
    ar_medium: float | None
    objects_medium: int
    ar_large: float | None
    objects_large: int
    classes: NotRequired[dict[str, "RecallFigures"]]  # on request; only classes that have objects


class Matching(NamedTuple):
    """The proposal that counts for each object."""

    ious: np.ndarray  # (G,) float64; 0 where it has none
    proposals: np.ndarray  # (G,) indices; -1 where it has none


def is_counted(entry: Entry) -> np.ndarray:
    """bool (N,), for the entry's rows. Difficult objects are left out, and crowds are not objects."""
    return np.asarray((entry.classes > 0) & ~entry.hard)


def counted_objects(entry: Entry) -> np.ndarray:
    """Boxes (G, 4)."""
    return np.asarray(entry.boxes[is_counted(entry)])


# An object's best free proposal: the negated IoU, so that a heap gives the highest first, the object and the proposal.
_Pair = tuple[float, int, int]


def _take_best_pairs(pairs: list[_Pair], objects: np.ndarray, proposals: np.ndarray, least_iou: float) -> Matching:
    ious, chosen = np.zeros(len(objects)), np.full(len(objects), -1)
    free, left = np.ones(len(proposals), bool), len(proposals)
    heapq.heapify(pairs)
    while pairs and left:
        negated, row, column = heapq.heappop(pairs)
        if negated == 0 or -negated < least_iou:
            break
        if free[column]:
            ious[row], chosen[row], free[column] = -negated, column, False
            left -= 1
        else:
            remaining = iou(objects[row : row + 1], proposals)[0] * free
            heapq.heappush(pairs, (-float(remaining.max()), row, int(remaining.argmax())))
    return Matching(ious, chosen)


def _match_at(objects: np.ndarray, proposals: np.ndarray, tops: Sequence[int], least_iou: float) -> list[Matching]:
    """A matching for each of `tops`, without ever holding all G x P overlaps."""
    pairs: list[list[_Pair]] = [[] for _ in tops]
    for rows, columns in neighbourhoods(objects, proposals[: max(tops)]):
        overlaps = iou(objects.take(rows, 0), proposals.take(columns, 0))
        for found, count in zip(pairs, columns.searchsorted(tops).tolist(), strict=True):
            if count:
                best = overlaps[:, :count]
                found += zip((-best.max(1)).tolist(), rows.tolist(), columns[best.argmax(1)].tolist(), strict=True)
    return [
        _take_best_pairs(found, objects, proposals[:top], least_iou) for found, top in zip(pairs, tops, strict=True)
    ]


def match_objects(objects: np.ndarray, proposals: np.ndarray) -> Matching:
    """Takes the pair of object (G, 4) and proposal (P, 4) with the highest IoU repeatedly, each box once."""
    return _match_at(objects, proposals, [len(proposals)], 0)[0]


def _mean(values: np.ndarray) -> float | None:
    return round(float(values.mean()), 6) if values.size else None


def _figures(found: np.ndarray, sizes: np.ndarray) -> RecallFigures:
    """`found` is bool (G, thresholds), and `sizes` (G,) indexes SIZES."""
    small, medium, large = (found[sizes == size] for size in range(len(SIZES)))
    return RecallFigures(
        ar=_mean(found),
        recall=[_mean(column) for column in found.T],
        objects=len(found),
        ar_small=_mean(small),
        objects_small=len(small),
        ar_medium=_mean(medium),
        objects_medium=len(medium),
        ar_large=_mean(large),
        objects_large=len(large),
    )


def _rows_by_class(classes: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    order = np.argsort(classes, kind="stable")
    numbers, starts = np.unique(classes[order], return_index=True)
    found: dict[str, np.ndarray] = {}
    for number, rows in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True):
        name = names[number] if number < len(names) else str(number)
        found[f"{name} ({number})" if name in found else name] = rows
    return found


def _paired(proposals: Iterable[Any], entries: Iterable[Entry]) -> Iterator[tuple[np.ndarray, Entry]]:
    if not (isinstance(proposals, Iterable) and isinstance(entries, Iterable)) or isinstance(proposals, str):
        raise FrcnnError("evaluate_recall takes the boxes of each image, and a roidb; for files, use measure_recall")
    entries = list(entries)
    if not all(isinstance(entry, Entry) for entry in entries):
        raise FrcnnError("evaluate_recall's second argument is what load_roidb returns, or some of its entries")
    plain, count = [entry for entry in entries if not entry.flipped], 0
    for count, item in enumerate(proposals, 1):
        if count > len(plain):
            raise FrcnnError(f"there are proposals for more than the roidb's {counted(len(plain), 'image')}")
        entry = plain[count - 1]
        where, (boxes, scores) = f"the proposals for {entry.name}", split_pair(item)
        yield validated_boxes(boxes if scores is None else ranked(boxes, scores, where).boxes, where), entry
    if count < len(plain):
        raise FrcnnError(f"there are proposals for {counted(count, 'image')}, but the roidb has {len(plain):,}")


def evaluate_recall(
    boxes: Iterable[Proposals | ArrayLike],
    entries: Iterable[Entry],
    tops: Sequence[int] = DEFAULT_TOPS,
    *,
    by_class: bool = False,
    classes: Sequence[str] = (),
) -> dict[int, RecallFigures]:
    """`frcnn recall --json`'s figures for each of `tops`.

    `boxes` has each plain entry's boxes (P, 4), best first, or its `(boxes, scores)` in any order. `by_class` adds each
    class's figures under "classes", named by `classes` (the background first), or else by `entries`, a Dataset.
    """
    tops = list(tops) if isinstance(tops, Iterable) else []
    if not tops or not all(isinstance(top, Integral) and top > 0 for top in tops):
        raise SettingError("tops is a list of whole numbers from 1, such as [100, 300]")
    all_objects, all_classes = [np.zeros((0, 4), np.float32)], [np.zeros(0, np.int32)]
    ious = [[np.zeros(0)] for _ in tops]
    for proposals, entry in _paired(boxes, entries):
        rows = is_counted(entry)
        all_objects.append(entry.boxes[rows])
        all_classes.append(entry.classes[rows])
        # Pairs below the lowest threshold are taken last, so they change no figure.
        for parts, matching in zip(ious, _match_at(all_objects[-1], proposals, tops, THRESHOLDS[0]), strict=True):
            parts.append(matching.ious)

    sizes = size_groups(np.concatenate(all_objects))
    names = classes or (entries.classes if isinstance(entries, Dataset) else ())
    class_rows = _rows_by_class(np.concatenate(all_classes), names) if by_class else {}
    figures = {}
    for top, parts in zip(tops, ious, strict=True):
        found = np.concatenate(parts)[:, None] >= THRESHOLDS
        figures[int(top)] = _figures(found, sizes)
        if by_class:
            figures[top]["classes"] = {name: _figures(found[rows], sizes[rows]) for name, rows in class_rows.items()}
    return figures
