"""What every format's writer is given."""

from typing import NamedTuple, TypeVar

import numpy as np

from ...errors import FrcnnError
from ..record import ProposalRecord

T = TypeVar("T")


class Row(NamedTuple):
    record: ProposalRecord
    boxes: np.ndarray  # (N, 4), valid and best first
    scores: np.ndarray  # (N,)


def needed(value: T | None, what: str) -> T:
    if value is None:
        raise FrcnnError(f"this format needs each image's {what}, which the proposals lack; give --dataset DATASET")
    return value
