"""Marks, which are boxes with a layer and a label. The pictures and the page both draw these same marks."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

DEFAULT_DRAWN = 10
# Of the image's best score. Long shots would otherwise hide the boxes that the model believes in.
FAINT_BELOW = 0.2


class Layer(msgspec.Struct, frozen=True):
    title: str
    color: str
    width: int = 2  # of the line
    dashed: bool = False
    opacity: float = 1
    listed: bool = True  # under the picture
    urgent: bool = False  # what the user came to see, which no label may cover


# Okabe and Ito's colours, which colour-blind people can tell apart; line styles set neighbours apart too. Bottom first.
LAYERS = {
    "padding": Layer("padding", "#ffffff", 1, dashed=True, listed=False),
    "background": Layer("background", "#56b4e9", 1, listed=False),
    "negative": Layer("negative anchors", "#56b4e9", 1, opacity=0.4, listed=False),
    "dontcare": Layer("don't care", "#bbbbbb", dashed=True),
    "proposal": Layer("proposals", "#56b4e9"),
    "foreground": Layer("foreground", "#e69f00", 1, listed=False),
    "positive": Layer("positive anchors", "#e69f00", listed=False),
    # Wide and underneath, so that a right target is a halo round its object, and hides nothing.
    "target": Layer("decoded targets", "#ffffff", 7, listed=False),
    "match": Layer("best match", "#f0e442", dashed=True, listed=False),
    "hard": Layer("hard", "#cc79a7", dashed=True),
    "truth": Layer("ground truth", "#00c08b"),
    "loose": Layer("loose boxes", "#ff6a1f", listed=False),
    "suspect": Layer("we would draw", "#f0e442", dashed=True, urgent=True),
    "miss": Layer("missed", "#ff6a1f", urgent=True),
    "warning": Layer("warnings", "#f0e442", dashed=True),
    "error": Layer("errors", "#ff5c73", urgent=True),
}
_DEPTHS = {name: depth for depth, name in enumerate(LAYERS)}


class Spot(NamedTuple):
    """Where a label goes: a point of its box, and the point of the label that lies on it, as fractions of each."""

    box_x: int
    box_y: int
    label_x: int
    label_y: int


class Mark(msgspec.Struct, omit_defaults=True):
    layer: str
    box: list[float]  # inclusive, in the scene's pixels
    label: str = ""
    detail: str = ""
    order: float = 0  # within a layer, the lowest is labelled and listed first
    faint: bool = False  # drawn thin, whatever its layer
    # The mark holds while at least `since` of the image's proposals are kept, and fewer than `until`, if that is set.
    since: int = 0
    until: int = 0
    groups: tuple[str, ...] = ()  # the recall figures that count it
    spot: Spot | None = None

    def holds_with(self, kept: int) -> bool:
        return self.since <= kept and not 0 < self.until <= kept


def by_priority(marks: Sequence[Mark]) -> list[Mark]:
    """The most important first. They are drawn in the reverse order."""
    return sorted(marks, key=lambda mark: (-_DEPTHS[mark.layer], mark.order))


def marks_of(layer: str, boxes: np.ndarray, labels: Sequence[str] | None = None) -> list[Mark]:
    corners = boxes.astype(np.float64).round(2).tolist()
    return [Mark(layer, box, label) for box, label in zip(corners, labels or [""] * len(boxes), strict=True)]


def class_name(names: Sequence[str], number: float) -> str:
    return names[int(number)] if 0 <= number < len(names) else f"class {number:g}"


def annotation_marks(
    boxes: np.ndarray, classes: np.ndarray, hard: np.ndarray, dontcare: np.ndarray, names: Sequence[str]
) -> list[Mark]:
    """Ground truth (G, 4) with its classes (G,) and flags (G,), and don't-care areas (D, 4)."""
    marks = marks_of("truth", boxes, [class_name(names, number) for number in classes.tolist()])
    for mark, is_hard in zip(marks, hard.tolist(), strict=True):
        if is_hard:
            mark.layer, mark.label = "hard", f"{mark.label} (hard)"
    if len(dontcare):
        marks += marks_of("dontcare", dontcare, ["" if index else "don't care" for index in range(len(dontcare))])
    return marks


def proposal_marks(boxes: np.ndarray, scores: np.ndarray | None) -> list[Mark]:
    """Of boxes (P, 4) and scores (P,), best first. The page makes its own from the arrays, as its sliders move."""
    if scores is None:
        return marks_of("proposal", boxes, [f"#{rank}" for rank in range(1, len(boxes) + 1)])
    marks, values = marks_of("proposal", boxes), scores.tolist()
    for mark, score in zip(marks, values, strict=True):
        mark.faint = score < FAINT_BELOW * values[0]
        if not mark.faint:
            mark.label = f"{score:.3f}" if score < 0.01 else f"{score:.2f}"
    return marks
