"""Scenes of a proposals file, alone or against ground truth."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from ..boxes import best_match
from ..datasets.entry import Dataset, DatasetOptions, Entry
from ..datasets.locate import ImageFinder
from ..errors import FrcnnError, counted
from ..proposals.formats.table import read_proposals
from ..proposals.join import join_proposals, require_same_sizes
from ..proposals.recall import counted_objects
from ..proposals.record import ProposalRecord, load_validated
from .scene import Mark, Picture, Scene, Section, View, annotation_marks, class_name, marks_of, photo

MISSED_BELOW_IOU = 0.5
# The gallery's slider goes this far, or as far as --top.
_KEPT_PROPOSALS = 2000
# Of the image's best score. Long shots would otherwise hide the boxes that the model believes in.
_FAINT_BELOW = 0.2


def proposal_marks(boxes: np.ndarray, scores: np.ndarray | None, view: View) -> list[Mark]:
    marks = marks_of("proposal", boxes[: max(_KEPT_PROPOSALS, view.top or 0)])
    for index, mark in enumerate(marks):
        mark.rank = index + 1
        mark.score = None if scores is None else round(float(scores[index]), 5)
        mark.faint = scores is not None and bool(scores[index] < _FAINT_BELOW * scores[0])
        if not mark.faint:
            mark.label = f"#{mark.rank}" if scores is None else f"{mark.score:.2f}"
    return marks


def _alone(record: ProposalRecord, image: str, ignore_exif: bool, view: View) -> Picture:
    boxes, scores = load_validated(record, image)
    ignore_exif = ignore_exif or bool((record.meta or {}).get("ignore_exif"))
    picture = photo(image, ignore_exif, (record.width, record.height), proposal_marks(boxes, scores, view))
    picture.facts.append(counted(len(boxes), "proposal"))
    if record.width and picture.size != (record.width, record.height):
        picture.problem = f"{image}: its proposals are for {record.width} x {record.height}, not its size"
    return picture


def proposals_section(path: Path, options: DatasetOptions, view: View) -> Section:
    scenes, total, finder = [], 0, ImageFinder()
    for total, record in enumerate(read_proposals(path), 1):
        if view.limit is None or total <= view.limit:
            name = record.image or (None if record.id is None else str(record.id))
            if name is None or not (options.images or os.path.isabs(name)):
                raise FrcnnError(
                    f"{path} does not say where its images are; give --gt DATASET"
                    + (" or --images DIR" if name else "")
                )
            image = finder.repair(options.images, name) if options.images else name
            load = partial(_alone, record, image, options.ignore_exif, view)
            scenes.append(Scene(name if record.id is None else str(record.id), load, position=total))
    return Section(path.name, "proposals", scenes, total)


def _cover(
    record: ProposalRecord, entry: Entry, view: View
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
    """The boxes and scores, then each counted object's best IoU (G,) and the proposal (G,) that has it."""
    boxes, scores = load_validated(record, entry.name)
    usable = len(boxes) if scores is None else int((scores >= view.min_score).sum())
    return boxes, scores, *best_match(counted_objects(entry), boxes[:usable][: view.top])


def _against_truth(record: ProposalRecord, entry: Entry, names: tuple[str, ...], view: View) -> Picture:
    boxes, scores, overlaps, best = _cover(record, entry, view)
    hard = (entry.classes > 0) & entry.hard
    marks = proposal_marks(boxes, scores, view)
    marks += annotation_marks(entry.boxes[hard], entry.classes[hard], entry.hard[hard], entry.dontcare, names)
    facts = []
    objects = marks_of("truth", counted_objects(entry))
    classes = entry.classes[(entry.classes > 0) & ~entry.hard]
    for index in np.argsort(overlaps, kind="stable"):
        mark, name, overlap = objects[index], class_name(names, classes[index]), overlaps[index]
        missed = overlap < MISSED_BELOW_IOU
        mark.layer = "miss" if missed else "truth"
        mark.label = f"{'MISSED ' if missed else ''}{name} IoU {overlap:.2f}"
        mark.detail = f"best proposal: rank {best[index] + 1}" if overlap else "no proposal touches it"
        marks.append(mark)
        facts.append(f"{mark.label}; {mark.detail}")
        if overlap:
            (match,) = marks_of("match", boxes[best[index]][None])
            score = "" if scores is None else f", score {scores[best[index]]:.3f}"
            match.detail = f"for {name}: IoU {overlap:.2f}, rank {best[index] + 1}{score}"
            marks.append(match)
    ignore_exif = entry.ignore_exif or bool((record.meta or {}).get("ignore_exif"))
    picture = photo(entry.image or record.image, ignore_exif, (entry.width, entry.height), marks)
    picture.facts += [f"{counted(len(boxes), 'proposal')}, {counted(len(objects), 'object')}", *facts]
    return picture


def recall_section(path: Path, dataset: Dataset, view: View) -> Section:
    """Sorted by each image's worst-covered object, so that the first N images hold the N worst objects."""
    entries, found = dataset.plain, join_proposals(path, dataset)
    require_same_sizes(found, entries)
    ranked = []
    for position, (entry, record) in enumerate(zip(entries, found, strict=True)):
        record = record or ProposalRecord()
        overlaps = _cover(record, entry, view)[2]
        worst, misses = float(overlaps.min(initial=2)), int((overlaps < MISSED_BELOW_IOU).sum())
        caption = f"worst IoU {worst:.2f}" + (f", {misses} missed" if misses else "") if len(overlaps) else "no objects"
        name = entry.name if entry.id is None else str(entry.id)
        scene = Scene(name, partial(_against_truth, record, entry, dataset.classes, view), caption, position)
        ranked.append((worst, -misses, position, scene))
    notes = (
        [f"warning: {path} has no proposals for {counted(absent, 'image')}"] if (absent := found.count(None)) else []
    )
    if bad := sum(len(entry.errors) for entry in entries):
        notes.append(f"warning: left out {counted(bad, 'bad annotation')}, which `frcnn check` lists")
    scenes = [scene for *_, scene in sorted(ranked)[: view.limit]]
    return Section(path.name, "recall", scenes, len(entries), worst_first=True, notes=notes)
