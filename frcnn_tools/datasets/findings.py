"""What is wrong with a dataset, and where in its files to mend it."""

from array import array
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]
Subject = Literal["box", "proposal", "don't-care area"]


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

    @property
    def message(self) -> str:
        """The problem, and where to mend it."""
        return f"{self.problem} ({self.citation})" if self.citation else self.problem


def show_number(value: float) -> str:
    """With every digit that a file gave, and no `.0`."""
    return repr(value).removesuffix(".0")


@dataclass(slots=True)
class WrittenBoxes:
    """Every box of a dataset as its file has it, in 40 bytes a box."""

    place_format: str  # such as "line {}"
    numbers_format: str  # such as "bbox [{}, {}, {}, {}]"
    places: "array[int]" = field(default_factory=lambda: array("q"))
    numbers: "array[float]" = field(default_factory=lambda: array("d"))  # four a box
    # For the few rows that the formats do not fit, such as a polygon: a place, and numbers or None.
    exceptions: dict[int, tuple[str, str | None]] = field(default_factory=dict)

    def cite(self, file: str, row: int) -> Citation:
        if row in self.exceptions:
            return Citation(file, *self.exceptions[row])
        numbers = map(show_number, self.numbers[4 * row : 4 * row + 4])
        return Citation(file, self.place_format.format(self.places[row]), self.numbers_format.format(*numbers))


class Origin(NamedTuple):
    """Where an entry was annotated. Its objects, then its don't-care areas, are consecutive rows of `boxes`."""

    file: str
    boxes: WrittenBoxes
    first_object: int
    first_dontcare: int
    place: str | None = None  # of the image, in a file that holds several; `{}` stands for the entry's id
