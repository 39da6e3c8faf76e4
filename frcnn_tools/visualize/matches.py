"""How the matching that `recall` counts changes as proposals are added, best first. The sliders move through it.

Axes: G objects, P proposals, C changes.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..boxes import blocks, iou

# The first few proposals raise the objects' IoUs so far that few of the later ones need a look.
_FIRST_BLOCKS = (0, 24)


def _blocks(objects: int, proposals: int) -> Iterator[tuple[int, int]]:
    starts = {*_FIRST_BLOCKS, *(block.start for block in blocks(proposals, objects))}
    return pairwise([*sorted(start for start in starts if start < proposals), proposals])


def match_changes(objects: np.ndarray, proposals: np.ndarray) -> np.ndarray:
    """Rows (C, 4), in order: a number of proposals kept, and an object with its proposal and IoU from there on.

    A new proposal goes to the object that it fits best among those that it would improve, and the proposal that it
    displaces does the same. That keeps the matching equal to `match_objects`'s, and no object's IoU ever falls.
    """
    ious, holders = [0.0] * len(objects), [-1] * len(objects)
    # For each proposal, the objects that it may yet improve, with the best last: the IoU and the negated object.
    choices: dict[int, list[tuple[float, int]]] = {}
    changes: dict[tuple[int, int], tuple[int, int, int, float]] = {}
    for start, stop in _blocks(len(objects), len(proposals) if len(objects) else 0):
        overlaps = iou(objects, proposals[start:stop]).T
        columns, rows = np.nonzero(overlaps > ious)
        newcomers = (columns + start).tolist()
        for proposal, row, overlap in zip(newcomers, rows.tolist(), overlaps[columns, rows].tolist(), strict=True):
            choices.setdefault(proposal, []).append((overlap, -row))
        for newcomer in dict.fromkeys(newcomers):
            choices[newcomer].sort()
            proposal = newcomer
            while proposal >= 0 and choices[proposal]:
                overlap, negated_row = choices[proposal].pop()
                row = -negated_row
                if overlap > ious[row] or (overlap == ious[row] and proposal < holders[row]):
                    changes[newcomer, row] = (newcomer + 1, row, proposal, overlap)
                    ious[row], holders[row], proposal = overlap, proposal, holders[row]
    return np.array(list(changes.values())).reshape(-1, 4)
