"""Scenes of a dataset's annotations, with the findings of `frcnn check`."""

import heapq
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..check import ProgressCallback
from ..config import Config
from ..datasets.check import examine
from ..datasets.entry import Dataset, Entry
from ..datasets.findings import Finding
from ..datasets.open import require_images
from ..datasets.rules import error_lines
from ..errors import counted
from .marks import Mark, annotation_marks
from .photos import read_photo
from .proposal_scenes import kept_proposals
from .scene import Level, Note, Picture, Scene, Section, View, note_of

_IMAGE_FINDINGS = ("bad-image", "missing-image")


def scene_name(entry: Entry) -> str:
    return entry.name if entry.id is None else str(entry.id)


def dataset_title(dataset: Dataset) -> str:
    return Path(dataset.path).resolve().name


def dataset_notes(dataset: Dataset) -> list[Note]:
    """What belongs to no image. A file can have any number of such errors, so they share a note."""
    notes = [note_of(each.message, "warning", each.files) for each in dataset.findings if each.severity == "warning"]
    if dataset.adjusted:
        notes.append(Note("adjusted: " + "; ".join(f"{what}: {count:,}" for what, count in dataset.adjusted.items())))
    errors = [error.message for error in dataset.errors]
    if len(errors) > 1:
        return [note_of(f"{len(errors):,} errors belong to no image, such as: {errors[0]}", "error", errors), *notes]
    return [*(Note(error, "error") for error in errors), *notes]


def _kind(finding: Finding) -> str:
    return finding.kind.replace("-", " ")


def add_findings(picture: Picture, entry: Entry) -> None:
    """A finding is a mark if it has a box that can be drawn, and else a note."""
    for finding in entry.findings:
        if finding.corners and np.isfinite(finding.corners).all():
            # An inverted box is drawn between the same two corners.
            box = np.sort(np.reshape(finding.corners, (2, 2)), 0).round(2).ravel().tolist()
            picture.marks.append(Mark(finding.severity, box, _kind(finding), finding.message))
        else:
            subject = f"{entry.name}: " if finding.kind in _IMAGE_FINDINGS else ""
            picture.notes.append(Note(subject + finding.message, finding.severity))


def annotated_picture(entry: Entry, names: Sequence[str]) -> Picture:
    objects = entry.classes > 0
    photo = read_photo(entry.image, entry.ignore_exif, (entry.width, entry.height), entry.boxes)
    marks = annotation_marks(entry.boxes[objects], entry.classes[objects], entry.hard[objects], entry.dontcare, names)
    return Picture(photo, marks, [Note(counted(int(objects.sum()), "object"))])


def _checked_picture(entry: Entry, names: Sequence[str], view: View) -> Picture:
    picture = annotated_picture(entry, names)
    picture.boxes = entry.boxes[entry.classes == 0][: kept_proposals(view)]
    # A bad image is no failure if it is one of the findings that the user came to see.
    if picture.photo.error and not any(finding.kind in _IMAGE_FINDINGS for finding in entry.findings):
        picture.problem = str(picture.photo.error)
    add_findings(picture, entry)
    return picture


def _weight(entry: Entry) -> tuple[int, int]:
    errors = len(entry.errors)
    return errors, len(entry.findings) - errors


def _caption(entry: Entry) -> str:
    """Such as '1 error (missing image), 2 warnings'. The kinds of the gravest findings are named, for the search."""
    errors, warnings = _weight(entry)
    parts = [counted(count, noun) for count, noun in ((errors, "error"), (warnings, "warning")) if count]
    if parts:
        parts[0] += f" ({', '.join(dict.fromkeys(map(_kind, entry.errors or entry.findings)))})"
    return ", ".join(parts)


def dataset_section(dataset: Dataset, view: View, workers: int | None, progress: ProgressCallback) -> Section:
    """The images with errors, then those with warnings."""
    require_images(dataset)
    for done, _ in enumerate(examine(dataset, Config(), workers), 1):
        progress("check", done, len(dataset))
    entries, scenes = dataset.plain, []
    for position, entry in heapq.nlargest(view.limit or len(entries), enumerate(entries), lambda row: _weight(row[1])):
        load = partial(_checked_picture, entry, dataset.classes, view)
        level: Level = "error" if entry.errors else "warning" if entry.findings else "info"
        scenes.append(Scene(scene_name(entry), load, position, entry.image, _caption(entry), level, _weight(entry)))
    notes = dataset_notes(dataset)
    if lines := error_lines(entries):
        notes.insert(0, note_of(f"{counted(len(lines), 'error')} found; `frcnn check` lists them", "error", lines))
    title = dataset_title(dataset)
    return Section(title, "annotations", scenes, len(entries), dataset.input_files(), "Worst first", notes)
