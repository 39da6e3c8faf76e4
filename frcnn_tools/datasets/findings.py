"""What is wrong with a dataset, and where in its files to mend it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Severity = Literal["error", "warning"]
Subject = Literal["box", "proposal", "don't-care area"]
# The one error about a dataset that leaving something out cannot mend.
NO_OBJECTS = "no-objects"


class Citation(NamedTuple):
    """A place in an annotation file."""

    file: str
    place: str | None = None  # such as "line 3" or "annotation id 17"
    written: str | None = None  # the numbers as the file has them

    def __str__(self) -> str:
        return self.file + (f", {self.place}" if self.place else "") + (f": {self.written}" if self.written else "")


@dataclass(frozen=True, slots=True)
class Finding:
    """Something wrong with a dataset, an image or, if `box` is set, that box of it, counted from 1."""

    kind: str
    problem: str
    severity: Severity = "error"
    subject: Subject | None = None  # what `box` counts
    box: int | None = None
    corners: tuple[float, ...] | None = None  # 0-based and inclusive
    citation: Citation | None = None
    files: tuple[str, ...] = ()  # all of those that `problem` counts

    @property
    def message(self) -> str:
        """The problem, and where to mend it."""
        if self.citation and self.kind == "bad-annotation":
            return ": ".join(filter(None, [*self.citation, self.problem]))
        return f"{self.problem} ({self.citation})" if self.citation else self.problem


class Notation(NamedTuple):
    """How a format's boxes are cited."""

    place: str  # such as "line {}"
    numbers: str  # such as "bbox [{}, {}, {}, {}]"


class WrittenBoxes:
    """N boxes as their files have them. Many entries share one, so that a box costs 45 bytes."""

    places: np.ndarray  # (N,) int64
    numbers: np.ndarray  # (N, 4) float64
    derived: np.ndarray  # (N,) bool: the box is the bounds of another shape, and has no four numbers of its own

    def __init__(self, notation: Notation) -> None:
        self.notation = notation

    def index_by_entry(self, order: np.ndarray, starts: np.ndarray) -> None:
        """`order` (N,) sorts the rows. Entry i's objects then start at `starts[2 * i]`; its don't-care areas follow."""
        self._order, self._starts = order.astype(np.int32), starts

    def rows_of(self, entry: int, dontcare: bool) -> np.ndarray:
        """The rows of one entry's objects, or of its don't-care areas."""
        return self._order[self._starts[2 * entry + dontcare] : self._starts[2 * entry + dontcare + 1]]

    def cite(self, file: str, row: int) -> Citation:
        numbers = (repr(value).removesuffix(".0") for value in self.numbers[row].tolist())
        written = None if self.derived[row] else self.notation.numbers.format(*numbers)
        return Citation(file, self.notation.place.format(self.places[row]), written)


class Origin(NamedTuple):
    """Where an entry was annotated."""

    file: str
    place: str | None  # of the image, in a file that holds several; `{}` stands for the entry's id
    boxes: WrittenBoxes
    position: int  # among the entries that share `boxes`

    def cite_box(self, number: int, dontcare: bool = False) -> Citation:
        """`number` counts the objects, or the don't-care areas, from 1."""
        return self.boxes.cite(self.file, self.boxes.rows_of(self.position, dontcare)[number - 1])

    def derived_rows(self, dontcare: bool = False) -> np.ndarray:
        """Indices of the objects, or of the don't-care areas, that are the bounds of another shape."""
        return np.flatnonzero(self.boxes.derived[self.boxes.rows_of(self.position, dontcare)])
