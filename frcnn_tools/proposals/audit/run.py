"""Audits a dataset: gets each image's proposals, and ranks the places where they and the labels disagree."""

import os
from collections.abc import Callable

import numpy as np

from ...boxes import best_match, to_continuous
from ...datasets.entry import Dataset
from ...files.paths import StrPath
from ...rpn.net import load_model
from ...rpn.nms import nms
from ...rpn.proposer import Proposer
from ...rpn.scores import scores_by_rank
from ..generate import imdb_proposals
from ..join import join_proposals
from .suspect import Suspect


def audit_dataset(
    dataset: Dataset,
    net: Proposer | None = None,
    proposals: StrPath | None = None,
    workers: int | None = None,
    on_image: Callable[[], object] = lambda: None,
) -> list[Suspect]:
    """Likely unlabelled objects and loose boxes, likeliest first. Entries with errors are left out.

    The boxes come from the `proposals` file, or else from `net`, or else from the default model.
    """
    entries = [entry for entry in dataset.plain if not entry.errors]
    if proposals:
        records = dict(zip(dataset.plain, join_proposals(os.fspath(proposals), dataset), strict=True))
        entries = [entry for entry in entries if records[entry]]
        results = (record.load() for entry in entries if (record := records[entry]))
    else:
        results = imdb_proposals(net or load_model(), entries, 100, workers=workers)
    suspects = []
    for entry, (boxes, scores) in zip(entries, results, strict=True):
        scores = scores_by_rank(len(boxes)) if scores is None else scores
        rows = np.flatnonzero(entry.classes)
        overlaps, nearest = best_match(boxes, entry.boxes[rows])
        for index in nms(to_continuous(boxes), 0.4, 20):
            corners, score = tuple(boxes[index].astype(float).round(1).tolist()), round(float(scores[index]), 4)
            if score > 0.2 and overlaps[index] < 0.3:
                suspects.append(Suspect("unlabelled-object", entry, corners, score))
            elif score > 0.2 and overlaps[index] < 0.65:
                row = rows[nearest[index]]
                labelled, name = tuple(entry.boxes[row].tolist()), dataset.classes[entry.classes[row]]
                suspects.append(Suspect("loose-box", entry, corners, score, labelled, name))
        on_image()
    return sorted(suspects, key=lambda suspect: -suspect.score)
