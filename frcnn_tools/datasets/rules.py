"""The rules that every command applies: what is tidied, and what would poison training."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import limits
from ..boxes import clip
from ..errors import FrcnnError, ImageError, counted
from ..files.images import read_header, verify_image
from ..files.pictures import PassedOver
from .entry import Dataset, Entry
from .findings import NO_OBJECTS, Finding, Severity

SLACK_PIXELS = 2
SLACK_FRACTION = 0.01
# So that a wrong proposals file does not make ten million findings.
_PROPOSALS_NAMED_AN_IMAGE = 3
_ERRORS_SHOWN = 10
_UNKNOWN_SIDE = 2**24


def report_bad_image(entry: Entry, error: ImageError) -> None:
    """An image is reported once, for the first fault that is found."""
    if not _has_image(entry):
        return
    if os.path.exists(entry.image_path):
        entry.report("bad-image", str(error).removeprefix(f"{entry.image}: "))
    else:
        entry.report("missing-image", "the image is missing; if the images are elsewhere, give --images DIR")


def _has_image(entry: Entry) -> bool:
    return entry.image is not None and not any(found.kind in ("bad-image", "missing-image") for found in entry.findings)


def _exif_hint(entry: Entry) -> str:
    try:
        if not read_header(entry.image_path).turned:
            return ""
    except ImageError:
        return ""
    return f" by EXIF rotation; try {'without' if entry.ignore_exif else 'with'} --ignore-exif"


def measure_image(entry: Entry, adjusted: Counter[str], passed_over: PassedOver | None = None) -> None:
    """Takes the entry's size from its image's header, and reports an annotated size that disagrees."""
    if not _has_image(entry):
        return
    try:
        header = read_header(entry.image_path, entry.ignore_exif)
    except ImageError as error:
        report_bad_image(entry, error)
        return
    if passed_over and not entry.flipped:
        passed_over.add_frames(entry.image_path, header.frames)
    width, height = header.width, header.height
    if entry.width in (0, width) and entry.height in (0, height):
        if not (entry.width and entry.height):
            adjusted["sizes that were 0 or absent, read from the image"] += 1
        entry.width, entry.height = width, height
        return
    message = f"annotated as {entry.width} x {entry.height}, but the file is {width} x {height}"
    if (entry.width, entry.height) == (height, width):
        message += f"; it looks like width and height were swapped{_exif_hint(entry)}"
    entry.report("size-mismatch", message)


def find_damage(entry: Entry) -> ImageError | None:
    """Decodes the image, since its header does not show that it is truncated or damaged."""
    try:
        if _has_image(entry) and not entry.flipped:
            verify_image(entry.image_path)
    except ImageError as error:
        return error
    return None


def _diagnose(box: Sequence[float], entry: Entry, limit: np.ndarray) -> tuple[str, str]:
    x1, y1, x2, y2 = box
    if not np.isfinite(box).all():
        return "non-finite-box", "is not four finite numbers"
    if x2 < x1 or y2 < y1:
        problem = f"is inverted ({'x2 < x1' if x2 < x1 else 'y2 < y1'})"
        if min(box) >= -1 and x1 + x2 <= limit[0] and y1 + y2 <= limit[1]:
            problem += "; it looks like x y w h read as corners"
        return "inverted-box", problem
    problem = f"lies outside the {f'{entry.width} x {entry.height} ' if entry.width else ''}image"
    if entry.width and min(box) >= -1 and x2 <= limit[1] and y2 <= limit[0] and (hint := _exif_hint(entry)):
        problem += f"; it looks like width and height were swapped{hint}"
    elif entry.width and min(x2 / entry.width, y2 / entry.height) > 4:
        problem += "; it looks like pixels read as fractions of the image"
    elif min(box) >= 0 and 2 * x1 < x2 <= x1 + limit[0] and 2 * y1 < y2 <= y1 + limit[1] and max(x1, y1) > 0:
        problem += "; if the file holds x y w h, corners may have been written there"
    return "box-outside-image", problem


def _tidy(entry: Entry, adjusted: Counter[str], dontcare: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes with small overshoots clipped, the indices of the bad ones, and the highest x and y allowed."""
    boxes = entry.dontcare if dontcare else entry.boxes
    # Where the two sizes disagree, that is the error, and neither can judge a box.
    known = entry.width and entry.height and not any(found.kind == "size-mismatch" for found in entry.findings)
    size = np.array([entry.width, entry.height] * 2) if known else np.full(4, _UNKNOWN_SIDE)
    slack = np.maximum(SLACK_PIXELS, SLACK_FRACTION * (size if known else np.nan_to_num(boxes).max(initial=0)))
    limit = size - 1 + slack
    inside = ((boxes >= -slack) & (boxes <= limit)).all(1)
    if entry.origin:
        # The bounds of a circle or a turned box may cross the edge by far, so their centre is what counts.
        rows = entry.origin.derived_rows(dontcare)
        with np.errstate(all="ignore"):
            centres = (boxes[rows, :2] + boxes[rows, 2:]) / 2
        inside[rows] |= ((centres >= 0) & (centres < size[:2])).all(1)
    good = inside & (boxes[:, 2:] >= boxes[:, :2]).all(1)
    tidied = np.where(good[:, None], clip(boxes, *size[:2]), boxes)
    adjusted["boxes slightly over the edge (or a 0 in a 1-based format), clipped"] += int(
        (tidied[good] != boxes[good]).any(1).sum()
    )
    return tidied, np.flatnonzero(~good), limit


def _plainly_fine(boxes: np.ndarray, entry: Entry) -> bool:
    """A quick test that spares most images the rules. NaN fails it."""
    x1, y1, x2, y2 = boxes.T
    inside = (x2 <= (entry.width or _UNKNOWN_SIDE) - 1) & (y2 <= (entry.height or _UNKNOWN_SIDE) - 1)
    return bool(boxes.min() >= 0 and (inside & (x1 <= x2) & (y1 <= y2)).all())


def box_numbers(entry: Entry) -> np.ndarray:
    """Each row's number (N,) among the objects or among the proposals, from 1. Bad boxes still count once gone."""
    numbers = np.zeros(len(entry.classes), int)
    for subject, rows in (("box", entry.classes > 0), ("proposal", entry.classes == 0)):
        gone = [error.box - 1 for error in entry.errors if error.subject == subject and error.box]
        numbers[rows] = np.delete(np.arange(np.count_nonzero(rows) + len(gone)), gone) + 1
    return numbers


def box_finding(
    entry: Entry, row: int, number: int, classes: Sequence[str], kind: str, problem: str, severity: Severity = "error"
) -> Finding:
    """A finding about row `row`, whose number `box_numbers` gives."""
    corners, origin = tuple(entry.boxes[row].tolist()), entry.origin
    if not entry.classes[row]:
        return Finding(kind, f"proposal {number} {_show(corners)} {problem}", severity, "proposal", number, corners)
    citation = origin and origin.cite_box(number)
    shown = "" if citation and citation.written else f" {_show(corners)}"
    problem = f"box {number} ({classes[entry.classes[row]]}){shown} {problem}"
    return Finding(kind, problem, severity, "box", number, corners, citation)


def _dontcare_finding(entry: Entry, row: int, kind: str, problem: str) -> Finding:
    corners, origin = tuple(entry.dontcare[row].tolist()), entry.origin
    citation = origin and origin.cite_box(row + 1, dontcare=True)
    shown = "" if citation and citation.written else f" {_show(corners)}"
    problem = f"don't-care area {row + 1}{shown} {problem}"
    return Finding(kind, problem, "error", "don't-care area", row + 1, corners, citation)


def _show(corners: Sequence[float]) -> str:
    return f"[{', '.join(f'{round(value, 2):g}' for value in corners)}]"


def tidy_boxes(entry: Entry, classes: Sequence[str], adjusted: Counter[str]) -> None:
    """Clips small overshoots. Bad boxes are reported and taken out, so that what remains is safe to compute with."""
    objects = np.count_nonzero(entry.classes) + len(entry.dontcare)
    for count, limit, what in (
        (objects, limits.MAX_OBJECTS, "objects"),
        (np.count_nonzero(entry.classes == 0), limits.MAX_PROPOSALS, "proposals"),
    ):
        if count > limit:
            entry.report("too-many-boxes", f"{count:,} {what} are over the limit of {limit:,} an image")
            entry.keep_rows(np.zeros(0, int))
            entry.dontcare = entry.dontcare[:0]
            return
    if len(entry.boxes) and not _plainly_fine(entry.boxes, entry):
        entry.boxes, bad, highest = _tidy(entry, adjusted)
        if len(bad):
            proposals = bad[entry.classes[bad] == 0]
            numbers, found = box_numbers(entry).tolist(), []
            for row in (*bad[entry.classes[bad] > 0], *proposals[:_PROPOSALS_NAMED_AN_IMAGE]):
                kind, problem = _diagnose(entry.boxes[row].tolist(), entry, highest)
                found.append(box_finding(entry, row, numbers[row], classes, kind, problem))
            entry.findings += tuple(found)
            if len(proposals) > _PROPOSALS_NAMED_AN_IMAGE:
                entry.report("bad-proposals", f"{len(proposals):,} of its proposals are bad in all")
            entry.keep_rows(np.delete(np.arange(len(entry.boxes)), bad))
    if len(entry.dontcare) and not _plainly_fine(entry.dontcare, entry):
        areas, bad, highest = _tidy(entry, adjusted, dontcare=True)
        entry.findings += tuple(
            _dontcare_finding(entry, row, *_diagnose(areas[row].tolist(), entry, highest)) for row in bad.tolist()
        )
        entry.dontcare = np.delete(areas, bad, 0)


def error_lines(entries: Sequence[Entry]) -> list[str]:
    """For a whole dataset, the errors that belong to no image come first."""
    general = entries.errors if isinstance(entries, Dataset) else []
    return [
        *(error.message for error in general),
        *(f"{entry.name}: {error.message}" for entry in entries for error in entry.errors),
    ]


def remove_bad(dataset: Dataset, drop: bool) -> None:
    """Moves entries with errors, and their mirrored twins, to `dataset.dropped`; without `drop`, raises instead."""
    bad = [entry for entry in dataset.entries if entry.errors]
    droppable = len(bad) < len(dataset) and not any(error.kind == NO_OBJECTS for error in dataset.errors)
    if (bad or dataset.errors) and not (drop and droppable):
        lines = error_lines(dataset)
        more = [f"and {len(lines) - _ERRORS_SHOWN:,} more"] if len(lines) > _ERRORS_SHOWN else []
        advice = ", and --drop-bad leaves those entries out" if droppable else ""
        raise FrcnnError(
            "\n  ".join([f"{dataset.path} has {counted(len(lines), 'error')}:", *lines[:_ERRORS_SHOWN], *more])
            + f"\n`frcnn check` lists every problem{advice}."
        )
    images = {entry.image for entry in bad}
    dataset.dropped = bad
    dataset.entries = [entry for entry in dataset.entries if entry.image not in images]
    # The rows that these name were never read, so they are dropped too.
    dataset.findings = [replace(finding, severity="warning") for finding in dataset.findings]
