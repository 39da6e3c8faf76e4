"""Scenes of proposals against ground truth. Axes: G objects, C changes of the matching (see `match_changes`)."""

import heapq
import math
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..boxes import SIZES, size_groups
from ..datasets.entry import Dataset, Entry
from ..datasets.rules import error_lines
from ..errors import counted
from ..proposals.join import join_proposals, require_same_sizes
from ..proposals.recall import THRESHOLDS, is_counted
from ..proposals.record import ProposalRecord, load_validated
from .dataset_scenes import add_findings, dataset_notes, scene_name
from .marks import Mark, annotation_marks, class_name, marks_of
from .matches import match_changes
from .proposal_scenes import kept_proposals, proposal_picture
from .scene import Note, Picture, RecallTable, Scene, Section, View, note_of

FOUND_FROM_IOU = float(THRESHOLDS[0])
# A match below this is mostly some far larger thing that the object lies in. Such boxes would bury the picture.
_DRAWN_FROM_IOU = 0.1
_NEVER = math.inf


class _Matched(NamedTuple):
    """An image with its matching."""

    weight: tuple[float, ...]
    position: int
    changes: np.ndarray  # (C, 4)
    steps: array  # type: ignore[type-arg]  # its rows of RecallTable.steps


def _shown_iou(iou: float) -> float:
    """Two decimals, or three where a miss would otherwise read 0.50."""
    rounded = round(iou, 2)
    return math.floor(iou * 1000) / 1000 if iou < FOUND_FROM_IOU <= rounded else rounded


def _iou_text(iou: float) -> str:
    return f"IoU {_shown_iou(iou):.3f}".removesuffix("0")


def _object_marks(entry: Entry, names: Sequence[str], changes: np.ndarray, picture: Picture) -> list[Mark]:
    """For each object and each stretch of the sliders over which its match stays, the object and the match."""
    rows = is_counted(entry)
    objects = marks_of("miss", entry.boxes[rows])
    classes = entry.classes[rows].tolist()
    latest: list[tuple[Mark, ...]] = []
    for mark, number, size in zip(objects, classes, size_groups(entry.boxes[rows]).tolist(), strict=True):
        name = class_name(names, number)
        mark.label, mark.detail = f"MISSED {name} {_iou_text(0)}", "no proposal counts for it"
        mark.groups = (f"class:{name}", f"size:{SIZES[size]}")
        latest.append((mark,))
    marks, chosen = list(objects), changes[:, 2].astype(int)
    scores = [None] * len(chosen) if picture.scores is None else picture.scores[chosen].tolist()
    matches = marks_of("match", picture.boxes[chosen])
    for (kept, row, proposal, iou), match, score in zip(changes.tolist(), matches, scores, strict=True):
        kept, row = int(kept), int(row)
        first, name = objects[row], f"{class_name(names, classes[row])} {_iou_text(iou)}"
        place = f"rank {int(proposal) + 1}" + ("" if score is None else f", score {score:.3f}")
        layer, label = ("miss", f"MISSED {name}") if iou < FOUND_FROM_IOU else ("truth", name)
        mark = Mark(layer, first.box, label, f"best: {place}", iou, since=kept, groups=first.groups)
        match.detail, match.since = f"for {name}: {place}", kept
        match.order, match.faint = -iou, layer == "miss"
        for earlier in latest[row]:
            earlier.until = kept
        latest[row] = (mark, match) if iou >= _DRAWN_FROM_IOU else (mark,)
        marks += latest[row]
    return marks


def _picture(
    record: ProposalRecord | None, entry: Entry, names: Sequence[str], changes: np.ndarray, most: int | None
) -> Picture:
    given, size = record or ProposalRecord(), (entry.width, entry.height)
    picture = proposal_picture(given, entry.image or given.image, entry.ignore_exif, size, most)
    if record is None:
        picture.notes = [Note("the proposals file does not have this image, so its objects count as missed", "warning")]
    hard = (entry.classes > 0) & entry.hard
    picture.marks = annotation_marks(entry.boxes[hard], entry.classes[hard], entry.hard[hard], entry.dontcare, names)
    picture.marks += _object_marks(entry, names, changes, picture)
    picture.notes.append(Note(counted(int(is_counted(entry).sum()), "object")))
    add_findings(picture, entry)
    return picture


class _Matcher:
    """Matches image after image, and gathers the rows of RecallTable.objects."""

    def __init__(self, view: View) -> None:
        self._view = view
        # Without --top, every proposal counts.
        self.most = kept_proposals(view) if view.top else None
        self.objects = array("f")
        self.most_proposals = 0

    def match(self, position: int, entry: Entry, record: ProposalRecord | None) -> _Matched:
        boxes, scores = load_validated(record or ProposalRecord(), entry.name)
        boxes, rows = boxes[: self.most], is_counted(entry)
        objects, kept = entry.boxes[rows], self._view.kept(len(boxes), scores)
        self.most_proposals = max(self.most_proposals, len(boxes))
        changes = match_changes(objects, boxes)
        ranks = changes[:, 0].astype(int)
        rank_scores = [math.inf] * len(ranks) if scores is None else scores[ranks - 1].tolist()

        ious, at_first = [0.0] * len(objects), [0.0] * len(objects)
        found_from, steps, worst = [(_NEVER, 0.0)] * len(objects), array("f"), 0.0
        for (rank, number, _, iou), score in zip(changes.tolist(), rank_scores, strict=True):
            row = int(number)
            before, ious[row] = ious[row], iou
            if rank <= kept:
                at_first[row] = iou
            if before < FOUND_FROM_IOU <= iou:
                found_from[row] = (rank, score)
            if before == worst and (lowest := min(ious)) > worst:
                worst = lowest
                steps.extend((position, rank, score, worst, _shown_iou(worst)))
        for number, size, found in zip(entry.classes[rows].tolist(), size_groups(objects), found_from, strict=True):
            self.objects.extend((position, number, size, *found))
        misses = sum(iou < FOUND_FROM_IOU for iou in at_first)
        weight = (record is not None, -min(at_first, default=math.inf), misses, -position)
        return _Matched(weight, position, changes, steps)


def _left_out_notes(path: Path, entries: Sequence[Entry], records: Sequence[ProposalRecord | None]) -> Iterator[Note]:
    if absent := [entry.name for entry, record in zip(entries, records, strict=True) if record is None]:
        text = f"{path} has no proposals for {counted(len(absent), 'image')}, whose objects count as missed"
        yield note_of(text, "warning", absent)
    if lines := error_lines(entries):
        yield note_of(f"left out {counted(len(lines), 'bad annotation')}, which `frcnn check` lists", "warning", lines)


def recall_section(path: Path, dataset: Dataset, view: View) -> Section:
    """The images with the worst-covered objects. Those that were never proposed on say nothing, and come last."""
    entries, records = dataset.plain, join_proposals(path, dataset)
    require_same_sizes(records, entries)
    matcher = _Matcher(view)
    matched = map(matcher.match, range(len(entries)), entries, records)
    scenes, steps = [], array("f")
    for image in heapq.nlargest(view.limit or len(entries), matched, key=lambda image: image.weight):
        entry, record = entries[image.position], records[image.position]
        load = partial(_picture, record, entry, dataset.classes, image.changes, matcher.most)
        scene = Scene(scene_name(entry), load, image.position, entry.image or (record.image if record else None))
        if record is None:
            scene.caption, scene.level, scene.weight = "never proposed on", "warning", (-1,)
        elif entry.errors:
            scene.caption, scene.level = f"{counted(len(entry.errors), 'annotation')} left out", "warning"
        scenes.append(scene)
        steps += image.steps
    table = RecallTable(list(dataset.classes), list(SIZES), np.array(matcher.objects), np.array(steps))
    notes = [*_left_out_notes(path, entries, records), *dataset_notes(dataset)]
    inputs = chain([str(path)], dataset.input_files())
    return Section(
        path.name, "recall", scenes, len(entries), inputs, "Worst first", notes, table, matcher.most_proposals
    )
