"""What every proposal method offers, and what it returns."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..timer import Stages
from .description import Selection

DEFAULT_TOP = 300


class Proposals(NamedTuple):
    """One image's boxes, best first."""

    boxes: np.ndarray  # (N, 4) float32
    scores: np.ndarray  # (N,) float32, from 0 to 1


class Proposer(Protocol):
    """What the pipeline needs from a proposal method."""

    @property
    def meta(self) -> dict[str, Any]:
        """All that affects the result."""

    @property
    def selection(self) -> Selection:
        """How its candidates become proposals."""

    @property
    def keeps_scale(self) -> bool:
        """Whether it resizes every image by one factor, and not to one size."""

    def shrink_factor(self, width: int, height: int) -> float:
        """How many times smaller it sees an image of this size, at its closest."""

    def scale_needed(self, width: int, height: int) -> float:
        """How far an image of this size may be shrunk while decoding."""

    def candidates(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> Proposals:
        """What `propose` chooses from, before NMS, so that tiles can be merged first."""

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        """Boxes (N, 4) in an image of the full `size` (width, height), and scores (N,), best first."""

    def single_threaded(self) -> "Proposer":
        """For running several images side by side."""
