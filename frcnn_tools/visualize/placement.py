"""Chooses each label's spot on its box. The page uses these spots too, and only hides a label that has no room."""

from collections.abc import Iterable
from typing import NamedTuple

from .marks import Spot

# Outside the box where there is room, so that the object stays in view.
SPOTS = (
    Spot(0, 0, 0, 1),  # above
    Spot(1, 0, 1, 1),
    Spot(0, 1, 0, 0),  # below
    Spot(1, 1, 1, 0),
    Spot(0, 0, 0, 0),  # inside
    Spot(1, 0, 1, 0),
    Spot(0, 1, 0, 1),
    Spot(1, 1, 1, 1),
    Spot(1, 0, 0, 0),  # beside
    Spot(0, 0, 1, 0),
)
# In labels' heights. A label would hide much of a box that is narrower or lower than this.
SMALL_BOX = 3


class Rectangle(NamedTuple):
    """Pixels of a picture. `right` and `bottom` are the first that lie outside."""

    left: int
    top: int
    right: int
    bottom: int


class Placement(NamedTuple):
    spot: Spot
    area: Rectangle


class LabelPlacer:
    """Places labels one by one, each clear of those before it, of its own box if small, and of small urgent boxes."""

    def __init__(self, width: int, height: int, label_height: int, urgent: Iterable[Rectangle]) -> None:
        self._width, self._height, self._label_height = width, height, label_height
        self._urgent = [box for box in urgent if self._is_small(box)]
        self._labels: list[Rectangle] = []

    def _is_small(self, box: Rectangle) -> bool:
        return min(box.right - box.left, box.bottom - box.top) < SMALL_BOX * self._label_height

    def _free_spot(self, box: Rectangle, length: int, obstacles: list[Rectangle]) -> Placement | None:
        for spot in SPOTS:
            left = (box.right if spot.box_x else box.left) - spot.label_x * length
            top = (box.bottom if spot.box_y else box.top) - spot.label_y * self._label_height
            left = max(0, min(left, self._width - length))
            right, bottom = left + length, top + self._label_height
            if top < 0 or bottom > self._height:
                continue
            if not any(x1 < right and left < x2 and y1 < bottom and top < y2 for x1, y1, x2, y2 in obstacles):
                return Placement(spot, Rectangle(left, top, right, bottom))
        return None

    def place(self, box: Rectangle, length: int) -> Placement | None:
        """For a label `length` pixels long. None if no spot is free."""
        own, length = [box] if self._is_small(box) else [], min(length, self._width)
        placement = self._free_spot(box, length, own + self._labels + self._urgent)
        # The first label is the most important, and shows even in a crowd.
        if not (placement or self._labels):
            placement = self._free_spot(box, length, own)
        if placement:
            self._labels.append(placement.area)
        return placement
