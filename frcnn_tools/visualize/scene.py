"""What is drawn. The pictures and the gallery both draw these same marks, in these same layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from ..errors import ImageError
from ..files.images import read_reduced

DEFAULT_DRAWN = 10
MAX_PHOTO_SIDE = 1600


class Layer(msgspec.Struct):
    title: str
    color: str
    dashed: bool = False
    thin: bool = False


# Okabe and Ito's colours, which colour-blind people can tell apart; line styles set neighbours apart too. Bottom first.
LAYERS = {
    "padding": Layer("padding", "#ffffff", dashed=True, thin=True),
    "background": Layer("background", "#56b4e9", thin=True),
    "dontcare": Layer("don't care", "#bbbbbb", dashed=True),
    "proposal": Layer("proposals", "#56b4e9"),
    "foreground": Layer("foreground", "#e69f00", thin=True),
    "match": Layer("best match", "#f0e442", dashed=True),
    "hard": Layer("hard", "#cc79a7", dashed=True),
    "truth": Layer("ground truth", "#00c08b"),
    "target": Layer("decoded targets", "#ffffff", dashed=True, thin=True),
    "miss": Layer("missed", "#ff6a1f"),
    "warning": Layer("warnings", "#f0e442", dashed=True),
    "error": Layer("errors", "#ff6a1f"),
}


class Mark(msgspec.Struct, omit_defaults=True):
    layer: str
    box: list[float]  # inclusive, in the scene's pixels
    label: str = ""
    detail: str = ""
    rank: int = 0  # of a proposal, from 1
    score: float | None = None
    faint: bool = False  # drawn thin, whatever its layer


def marks_of(layer: str, boxes: np.ndarray, labels: Sequence[str] | None = None) -> list[Mark]:
    corners = boxes.astype(np.float64).round(2).tolist()
    return [Mark(layer, box, label) for box, label in zip(corners, labels or [""] * len(boxes), strict=True)]


def annotation_marks(
    boxes: np.ndarray, classes: np.ndarray, hard: np.ndarray, dontcare: np.ndarray, names: Sequence[str]
) -> list[Mark]:
    """Ground truth (G, 4) with its classes (G,) and flags (G,), and don't-care areas (D, 4)."""
    marks = marks_of("dontcare", dontcare, ["" if index else "don't care" for index in range(len(dontcare))])
    for layer, rows, suffix in (("truth", ~hard, ""), ("hard", hard, " (hard)")):
        marks += marks_of(layer, boxes[rows], [class_name(names, number) + suffix for number in classes[rows]])
    return marks


def class_name(names: Sequence[str], number: float) -> str:
    return names[int(number)] if 0 <= number < len(names) else f"class {number:g}"


@dataclass
class Picture:
    pixels: np.ndarray  # uint8 BGR (H, W, 3), perhaps smaller than `size`
    size: tuple[int, int]
    marks: list[Mark]
    facts: list[str] = field(default_factory=list)
    problem: str | None = None


def photo(path: str | None, ignore_exif: bool, size: tuple[int, int], marks: list[Mark]) -> Picture:
    """Without a readable image, the marks go on a grey ground of `size`, or one that holds them."""
    try:
        if path is None:
            raise ImageError("the image is not named; give --image-list and --images")
        pixels, header = read_reduced(path, ignore_exif, lambda width, height: MAX_PHOTO_SIDE / max(width, height))
    except ImageError as error:
        if not all(size):
            far = np.array([[480, 360], *(mark.box[2:] for mark in marks)]).max(0).clip(0, 1e5)
            size = (int(far[0]) + 1, int(far[1]) + 1)
        return Picture(np.full((1, 1, 3), 72, np.uint8), size, marks, problem=str(error))
    return Picture(pixels, (header.width, header.height), marks)


class Scene(NamedTuple):
    name: str
    load: Callable[[], Picture]
    caption: str = ""
    position: int = 0  # in its file


@dataclass
class Section:
    """The scenes of one PATH."""

    title: str
    kind: str  # goes into the pictures' file names
    scenes: list[Scene]
    total: int
    worst_first: bool = False
    notes: list[str] = field(default_factory=list)


class View(NamedTuple):
    limit: int | None = None
    top: int | None = None
    min_score: float = 0.0
