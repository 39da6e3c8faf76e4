"""VOC's photos, with model-labelled boxes so that things outside its twenty classes are not taught as background."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from frcnn_tools import Entry, imdb_proposals, load_model
from frcnn_tools.boxes import best_match, to_continuous
from frcnn_tools.training.views import Sample

from .released import TRUNKS_REVISION, released_file

_TEACHER_TOP = 100
_LEAST_SCORE = 0.15
_SAME_OBJECT_IOU = 0.45


def _with_detections(entry: Entry, detections: np.ndarray) -> Sample:
    """`detections` (N, 5) are boxes and scores, best first. A doubtful one is trusted less."""
    boxes, trust = entry.boxes, [1.0] * len(entry.boxes)
    for detection in detections[detections[:, 4] >= _LEAST_SCORE]:
        if best_match(detection[None, :4], boxes)[0][0] <= _SAME_OBJECT_IOU:
            boxes = np.vstack([boxes, detection[:4]])
            trust.append(min(0.9, 0.35 + detection[4]))
    # Difficult objects are small and crowded ones, which are worth learning.
    return Sample.of(entry)._replace(objects=np.column_stack([to_continuous(boxes), trust]), ignored=np.zeros((0, 4)))


def labelled_photos(entries: Sequence[Entry], work: Path) -> list[Sample]:
    cache = work / "teacher.npy"
    if not cache.exists():
        print(f"labelling {len(entries)} photos with the teacher", flush=True)
        found = imdb_proposals(load_model(released_file("accurate", TRUNKS_REVISION, work)), entries, _TEACHER_TOP)
        np.save(cache, [np.column_stack(proposals) for proposals in found])
    return [_with_detections(entry, detections) for entry, detections in zip(entries, np.load(cache), strict=True)]
