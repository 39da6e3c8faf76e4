"""A likely fault in a dataset's labels."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ...datasets.entry import Entry

Kind = Literal["unlabelled-object", "loose-box"]
Corners = tuple[float, ...]
# Below this, a place is not worth listing.
MIN_SCORE = 0.02


def as_corners(box: np.ndarray) -> Corners:
    return tuple(box.astype(np.float64).round(2).tolist())


def _shown(corners: Corners) -> str:
    return f"[{', '.join(f'{value:.0f}' for value in corners)}]"


class Suspect(NamedTuple):
    """Corners are x1 y1 x2 y2, 0-based and inclusive."""

    kind: Kind
    entry: Entry
    corners: Corners  # the box that we would draw
    score: float  # from 0 to 1; it ranks suspects, and is no probability
    labelled: Corners | None = None  # the loose box, as the dataset has it
    class_name: str | None = None  # the loose box's class

    @property
    def message(self) -> str:
        if self.labelled is None:
            return f"{_shown(self.corners)} may be an unlabelled object"
        return f"the {self.class_name} at {_shown(self.labelled)} may be loose; we would draw {_shown(self.corners)}"

    def as_json(self) -> dict[str, Any]:
        """A row of `suspects` in `frcnn check --audit --json`."""
        return {
            "kind": self.kind,
            "image": self.entry.name,
            "id": self.entry.id,
            "corners": list(self.corners),
            "score": self.score,
            "labelled": self.labelled and list(self.labelled),
            "class": self.class_name,
            "message": self.message,
        }
