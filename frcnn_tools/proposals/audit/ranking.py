"""Ranks the suspects of a stream of images. It learns from the first of them, and keeps no others in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from ...boxes import to_continuous
from ...datasets.entry import Dataset
from ...rpn.nms import nms
from .evidence import Evidence
from .loose import LooseBoxes
from .suspect import Suspect
from .unlabelled import UnlabelledObjects

# About 1,500 everyday photos.
_CANDIDATES_TO_LEARN_FROM = 40_000
_SAME_SUSPECT_IOU = 0.4


def _take_sample(stream: Iterator[Evidence]) -> list[Evidence]:
    sample, candidates = [], 0
    while candidates < _CANDIDATES_TO_LEARN_FROM and (evidence := next(stream, None)):
        sample.append(evidence)
        candidates += len(evidence.candidates)
    return sample


def _best_first(suspects: Iterable[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.entry.name, suspect.corners))


def _one_for_each_object(suspects: list[Suspect]) -> list[Suspect]:
    """A loose box's object, for one, can also look unlabelled."""
    corners = to_continuous(np.array([suspect.corners for suspect in suspects], np.float32).reshape(-1, 4))
    return [suspects[row] for row in nms(corners, _SAME_SUSPECT_IOU, len(suspects))]


def rank_suspects(images: Iterable[Evidence], dataset: Dataset) -> list[Suspect]:
    """Likeliest first. The images should come in a random order."""
    stream = (evidence for evidence in images if len(evidence.boxes))
    if not (sample := _take_sample(stream)):
        return []
    unlabelled, loose = UnlabelledObjects(sample), LooseBoxes(sample, dataset)
    suspects = []
    for evidence in chain(sample, stream):
        suspects += _one_for_each_object(_best_first(chain(unlabelled.suspects(evidence), loose.suspects(evidence))))
    return [suspect._replace(score=round(suspect.score, 4)) for suspect in _best_first(suspects)]
