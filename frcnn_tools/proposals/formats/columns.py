"""The layout that the Detectron family shares: a pickled dict of lists, with an item in each for each image."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ...errors import FrcnnError
from ...files.pickles.read import PackedArray
from ...files.pickles.write import dump_pickle
from ..record import ProposalRecord, StoredProposals, ranked
from .rows import Row, needed
from .table import Stored


def has_columns(stored: Stored, *keys: str) -> bool:
    return isinstance(stored.unpickled, dict) and all(key in stored.unpickled for key in keys)


def read_columns(
    stored: Stored, ids_key: str, scores_key: str, load: Callable[[Any, Any, str], StoredProposals] = ranked
) -> Iterator[ProposalRecord]:
    """`load` takes an image's boxes, its scores or None, and how to name it in a message."""
    content = stored.unpickled
    keys = [ids_key, "boxes", scores_key] if scores_key in content else [ids_key, "boxes"]
    columns = [list(content[key]) for key in keys if isinstance(content.get(key), list | tuple | PackedArray)]
    if len(columns) < len(keys) or len(set(map(len, columns))) > 1:
        raise FrcnnError(f"{stored.path}: {' and '.join(keys)} must be lists of one length")
    for id, boxes, *scores in zip(*columns, strict=True):
        id = int(id) if isinstance(id, int | np.integer) else str(id)
        yield ProposalRecord(partial(load, boxes, scores[0] if scores else None, f"{stored.path}: image {id}"), id)


def write_columns(
    rows: Iterable[Row], file: BinaryIO, folder: str, ids_key: str, scores_key: str, **constants: int
) -> None:
    """All the boxes, then all the scores, then all the ids. The scores wait their turn on disk."""
    ids, counts = [], []

    def boxes_column() -> Iterator[np.ndarray]:
        for record, boxes, scores in rows:
            ids.append(needed(record.id, "id"))
            counts.append(len(scores))
            waiting.write(scores.astype(np.float32).tobytes())
            yield boxes
        waiting.seek(0)

    with tempfile.TemporaryFile(dir=folder) as waiting:
        scores_column = (np.frombuffer(waiting.read(4 * count), np.float32) for count in counts)
        dump_pickle({"boxes": boxes_column(), scores_key: scores_column, ids_key: ids, **constants}, file)
