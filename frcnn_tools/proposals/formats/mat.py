"""Selective Search's MAT-files: `boxes`, a cell array of 1-based y1 x1 y2 x2 matrices, and perhaps `images`."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...datasets.locate import image_stem
from ...errors import FrcnnError
from ...files.mat import read_cell_array, variable_names, write_cell_array
from ..record import ProposalRecord, StoredProposals, ranked
from .rows import Row
from .table import Stored

_SWAP_X_AND_Y = [1, 0, 3, 2]


def recognises(stored: Stored) -> bool:
    return stored.start.startswith(b"MATLAB")


def _load(cell: Any, where: str) -> StoredProposals:
    boxes, scores = ranked(cell, None, where)
    return StoredProposals(boxes[:, _SWAP_X_AND_Y] - 1, scores)


def _name(item: Any, path: Path) -> str | int:
    """An item of `images`, which may be a cell array, a matrix of padded text, or a row of numbers."""
    match np.ravel(item).tolist():
        case [str(text)]:
            return text.rstrip()
        case [int() | float() as number] if float(number).is_integer():
            return int(number)
    raise FrcnnError(f"{path}: `images` must hold a name or a whole number for each image")


def _names(path: Path) -> list[str | int]:
    from scipy.io import loadmat

    try:
        images = loadmat(path, appendmat=False, variable_names=["images"])["images"]
    except Exception as error:  # Damaged files raise almost anything.
        raise FrcnnError(f"{path}: its `images` cannot be read: {error}") from None
    return [_name(item, path) for item in np.ravel(images, "F")]


def _compact(matrix: np.ndarray) -> np.ndarray:
    """In about the room that it takes in a compressed file."""
    with np.errstate(over="ignore", invalid="ignore"):
        whole = matrix.astype(np.uint16)
        return whole if (whole == matrix).all() else matrix.astype(np.float32)


def read(stored: Stored) -> Iterator[ProposalRecord]:
    path = stored.path
    if stored.start.startswith(b"MATLAB 7.3"):
        raise FrcnnError(f"{path} is a MATLAB 7.3 file; save it again with -v7")
    try:
        with open(path, "rb") as file:
            cells = list(map(_compact, read_cell_array(file, "boxes")))
            names = _names(path) if "images" in variable_names(file) else []
    except ValueError as error:
        raise FrcnnError(f"{path}: expected a MAT-file with a matrix of boxes for each image, but {error}") from None
    if names and len(names) != len(cells):
        raise FrcnnError(f"{path}: `images` names {len(names):,} images, but `boxes` has {len(cells):,} cells")
    for index, cell in enumerate(cells):
        load, name = partial(_load, cell, f"{path}: cell {index + 1}"), names[index] if names else None
        if isinstance(name, str) and image_stem(name) != name:
            yield ProposalRecord(load, image_stem(name), name)
        else:
            yield ProposalRecord(load, name)


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    try:
        write_cell_array(file, "boxes", (row.boxes[:, _SWAP_X_AND_Y].astype(np.float64) + 1 for row in rows))
    except OverflowError:
        raise FrcnnError("MATLAB reads 2 GiB a variable at most; lower --top, or use another --format") from None
