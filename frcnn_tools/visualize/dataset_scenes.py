"""Scenes of a dataset's annotations, with the findings of `frcnn check`."""

from functools import partial
from pathlib import Path

import numpy as np

from ..config import Config
from ..datasets.check import examine
from ..datasets.entry import Dataset, Entry
from ..datasets.load import validate
from ..datasets.open import require_images
from ..errors import counted
from .proposal_scenes import proposal_marks
from .scene import Picture, Scene, Section, View, annotation_marks, marks_of, photo


def _annotated(entry: Entry, names: tuple[str, ...], view: View) -> Picture:
    objects = entry.classes > 0
    marks = proposal_marks(entry.boxes[~objects], None, view)
    marks += annotation_marks(entry.boxes[objects], entry.classes[objects], entry.hard[objects], entry.dontcare, names)
    for finding in entry.findings:
        if finding.corners and np.isfinite(finding.corners).all():
            # An inverted box is drawn between the same two corners.
            corners = np.sort(np.reshape(finding.corners, (2, 2)), 0).reshape(1, 4)
            (mark,) = marks_of(finding.severity, corners, [finding.kind.replace("-", " ")])
            mark.detail = finding.message
            marks.append(mark)
    picture = photo(entry.image, entry.ignore_exif, (entry.width, entry.height), marks)
    # A bad image is one of the findings that the user came to see.
    picture.problem = None
    picture.facts += [
        counted(int(objects.sum()), "object"),
        *(f"{found.severity}: {found.message}" for found in entry.findings),
    ]
    return picture


def dataset_section(dataset: Dataset, view: View, workers: int | None) -> Section:
    """Images with errors come first, then those with warnings."""
    require_images(dataset)
    validate(dataset)
    ranked = []
    for position, entry in enumerate(examine(dataset, Config(), workers)):
        if not entry.flipped:
            errors, warnings = len(entry.errors), len(entry.findings) - len(entry.errors)
            caption = ", ".join(
                counted(count, noun) for count, noun in ((errors, "error"), (warnings, "warning")) if count
            )
            scene = Scene(str(entry.id), partial(_annotated, entry, dataset.classes, view), caption, position)
            ranked.append((-errors, -warnings, position, scene))
    notes = (
        [f"{counted(errors, 'error')} found; `frcnn check` lists them"]
        if (errors := -sum(row[0] for row in ranked))
        else []
    )
    scenes = [scene for *_, scene in sorted(ranked)[: view.limit]]
    return Section(
        Path(dataset.path).absolute().name, "annotations", scenes, len(ranked), worst_first=True, notes=notes
    )
