"""One image's boxes as a reader parsed them, and the entries that are built from those."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .. import limits
from ..boxes import as_boxes, from_continuous
from .classes import tidy_name
from .entry import NO_BOXES, Entry
from .findings import Citation, Finding, Notation, Origin, WrittenBoxes

Point = Sequence[float]
_HARD, _DERIVED, _CONTINUOUS = 1, 2, 4


def bounds(points: Iterable[Point]) -> list[float]:
    """x1 y1 x2 y2 round the points; NaN if there are none or one is not finite, which the rules then name."""
    xs, ys = [], []
    for x, y in points:
        xs.append(x)
        ys.append(y)
    return [min(xs), min(ys), max(xs), max(ys)] if xs and math.isfinite(sum(xs) + sum(ys)) else [math.nan] * 4


def rotated_bounds(
    corners: Sequence[float], degrees: float, pivot: Point | None = None, inclusive: bool = False
) -> list[float]:
    """The bounds of a box turned clockwise about `pivot`, or about its centre."""
    x1, y1, x2, y2 = corners
    x2, y2 = x2 + inclusive, y2 + inclusive
    x, y = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    angle = math.radians(degrees) if math.isfinite(degrees) else math.nan
    # Rounded so that a quarter turn is exact.
    cos, sin = round(math.cos(angle), 12), round(math.sin(angle), 12)
    offsets = [(corner_x - x, corner_y - y) for corner_x in (x1, x2) for corner_y in (y1, y2)]
    x1, y1, x2, y2 = bounds((x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in offsets)
    return [x1, y1, x2 - inclusive, y2 - inclusive]


def ellipse_bounds(x: float, y: float, radius_x: float, radius_y: float, degrees: float) -> list[float]:
    angle = math.radians(degrees) if math.isfinite(degrees) else math.nan
    half_width = math.hypot(radius_x * math.cos(angle), radius_y * math.sin(angle))
    half_height = math.hypot(radius_x * math.sin(angle), radius_y * math.cos(angle))
    return [x - half_width, y - half_height, x + half_width, y + half_height]


def image_size(width: float | None, height: float | None) -> tuple[int, int]:
    """0 stands for a side that is not given."""
    width, height = width or 0, height or 0
    if not (0 <= width <= limits.MAX_IMAGE_PIXELS and 0 <= height <= limits.MAX_IMAGE_PIXELS):
        raise ValueError(f"its size is given as {width:g} x {height:g}, which no image can be")
    return round(width), round(height)


@dataclass(slots=True)
class Labels:
    """What `file` says of one image."""

    file: str
    continuous: bool  # whether a box's width is x2 - x1; otherwise corners are inclusive. Both are 0-based.
    place: str | None = None  # of the image, in a file that holds several
    image_name: str = ""  # as the file gives it
    split: str = ""  # in a file that holds several
    size: tuple[int, int] = (0, 0)
    names: list[str] = field(default_factory=list)  # empty for a don't-care area
    corners: "array[float]" = field(default_factory=lambda: array("d"))  # four for each name
    written: "array[float]" = field(default_factory=lambda: array("d"))  # likewise
    places: "array[int]" = field(default_factory=lambda: array("q"))
    flags: bytearray = field(default_factory=bytearray)
    findings: tuple[Finding, ...] = ()
    adjusted: tuple[str, ...] = ()  # each is counted in `Dataset.adjusted`

    def add(
        self,
        name: str,
        corners: Sequence[float],
        place: int,
        written: Sequence[float] | None,
        hard: bool = False,
        dontcare: bool = False,
    ) -> None:
        """`written` is the file's own four numbers, or None where `corners` are the bounds of another shape.

        Raises ValueError for an empty name.
        """
        if not (name := tidy_name(name)):
            raise ValueError("it has no class name")
        self.names.append("" if dontcare else name)
        self.corners.extend(corners)
        self.written.extend(written or corners)
        self.places.append(place)
        self.flags.append(_HARD * hard | _DERIVED * (not written) | _CONTINUOUS * self.continuous)

    def report(self, problem: str, place: str | None = None) -> None:
        """One bad row is one finding; the other rows stay."""
        self.findings += (Finding("bad-annotation", problem, citation=Citation(self.file, place or self.place)),)

    def pass_over(self, shape: str) -> None:
        self.adjusted += (f"shapes that are no box ({shape}), passed over",)

    def set_size(self, width: float | None, height: float | None) -> None:
        try:
            self.size = image_size(width, height)
        except ValueError as error:
            self.report(str(error))


def attach_boxes(
    entries: Sequence[Entry],
    owners: np.ndarray,
    boxes: np.ndarray,
    classes: np.ndarray,
    hard: np.ndarray,
    written: WrittenBoxes,
) -> None:
    """Hands each of N rows to the entry that `owners` (N,) gives, or to none for -1. Class 0 is a don't-care area.

    The entries' origins must point to `written`.
    """
    # Sorted so that each image's objects, and then its don't-care areas, are one slice.
    keys = 2 * owners + (classes == 0)
    order = np.argsort(keys, kind="stable")
    starts = np.searchsorted(keys[order], np.arange(2 * len(entries) + 1))
    boxes, classes, hard = boxes[order], classes[order], hard[order]
    written.index_by_entry(order, starts)
    for position, entry in enumerate(entries):
        first, middle, end = starts[2 * position : 2 * position + 3].tolist()
        entry.boxes, entry.classes, entry.hard = boxes[first:middle], classes[first:middle], hard[first:middle]
        entry.dontcare = boxes[middle:end] if end > middle else NO_BOXES


class EntryBuilder:
    """Collects many images' labels in shared arrays."""

    def __init__(self, notation: Notation) -> None:
        self.entries: list[Entry] = []
        self.spellings = Counter[str]()  # of class names
        self.adjusted = Counter[str]()
        self._written = WrittenBoxes(notation)
        self._all = Labels("", False)
        self._counts = array("q")

    def count_names(self, labels: Labels) -> None:
        """For an image of a split that was not chosen, whose classes count all the same."""
        self.spellings.update(filter(None, labels.names))

    def add(self, image_id: str | int, image: str, labels: Labels) -> Entry:
        self.count_names(labels)
        self.adjusted.update(labels.adjusted)
        for column in ("names", "corners", "written", "places", "flags"):
            getattr(self._all, column).extend(getattr(labels, column))
        self._counts.append(len(labels.names))
        entry = Entry.empty(image_id, image)
        entry.width, entry.height = labels.size
        entry.findings = labels.findings
        entry.origin = Origin(labels.file, labels.place, self._written, len(self.entries)) if labels.file else None
        self.entries.append(entry)
        return entry

    def finish(self, numbers: Mapping[str, int]) -> list[Entry]:
        """`numbers` gives the class of each spelling."""
        labels, written = self._all, self._written
        flags, corners = np.frombuffer(labels.flags, np.uint8), np.frombuffer(labels.corners).reshape(-1, 4)
        boxes = np.where((flags & _CONTINUOUS > 0)[:, None], from_continuous(corners), as_boxes(corners))
        classes = np.fromiter((numbers[name] if name else 0 for name in labels.names), np.int32, len(flags))
        written.places, written.derived = np.frombuffer(labels.places, np.int64), flags & _DERIVED > 0
        written.numbers = np.frombuffer(labels.written).reshape(-1, 4)
        owners = np.repeat(np.arange(len(self.entries)), np.frombuffer(self._counts, np.int64))
        attach_boxes(self.entries, owners, boxes, classes, flags & _HARD > 0, written)
        return self.entries
