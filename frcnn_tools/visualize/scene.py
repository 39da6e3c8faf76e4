"""What a gallery is made of: a section for each PATH, and in it a scene for each image."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from .marks import Mark
from .photos import Photo

Level = Literal["info", "warning", "error"]
_MOST_DETAILS = 100


class View(NamedTuple):
    limit: int | None = None
    top: int | None = None
    min_score: float = 0.0

    def kept(self, count: int, scores: np.ndarray | None) -> int:
        """How many of an image's `count` proposals pass. A `min_score` of 0 passes all, as scores may be logits."""
        if scores is not None and self.min_score:
            count = int(np.count_nonzero(scores >= np.float32(self.min_score)))
        return min(count, self.top or count)


class Note(NamedTuple):
    """A line about a scene or a section. On the page, a section's note opens to show its `details`."""

    text: str
    level: Level = "info"
    details: tuple[str, ...] = ()


def note_of(text: str, level: Level, details: Sequence[str]) -> Note:
    more = [f"and {len(details) - _MOST_DETAILS:,} more"] if len(details) > _MOST_DETAILS else []
    return Note(text, level, (*details[:_MOST_DETAILS], *more))


@dataclass
class Picture:
    """A scene, loaded. Axes: P proposals."""

    photo: Photo
    marks: list[Mark] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))  # (P, 4), best first
    scores: np.ndarray | None = None  # (P,)
    problem: str | None = None  # why it cannot be drawn as it should be


@dataclass(slots=True)
class Scene:
    name: str
    load: Callable[[], Picture]
    position: int  # in its file
    image: str | None = None  # its path, where that is known
    caption: str = ""
    level: Level = "info"
    weight: tuple[float, ...] = ()  # the heaviest is the worst


class RecallTable(msgspec.Struct):
    """What the page needs to follow its sliders. Axes: G objects of the whole dataset, S steps of the scenes."""

    classes: list[str]
    sizes: list[str]
    # (G, 5): its image's position, class, size, and the rank and score of the proposal from which on it is found
    objects: np.ndarray
    # (S, 5): an image's position, a proposal's rank and score, and from there on the worst IoU, exact and as shown
    steps: np.ndarray


@dataclass
class Section:
    """The scenes of one PATH."""

    title: str
    kind: Literal["proposals", "recall", "minibatch", "annotations", "audit"]  # goes into the pictures' file names
    scenes: list[Scene]
    total: int
    inputs: Iterable[str | None]  # the files that it is read from
    worst_first: str | None = None  # the page's name for the order of the weights, if they count
    notes: list[Note] = field(default_factory=list)
    recall: RecallTable | None = None
    most_proposals: int = 0  # of an image, if some that has no scene may have more
    problems: list[str] = field(default_factory=list)  # of the scenes that could not be drawn
