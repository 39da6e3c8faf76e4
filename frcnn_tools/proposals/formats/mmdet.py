"""MMDetection 3's pickle: continuous `bboxes` and their `scores`, under the end of each image's path."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ...boxes import from_continuous, to_continuous
from ...errors import FrcnnError
from ...files.pickles.write import Pairs, dump_pickle
from ..record import ProposalRecord, StoredProposals, ranked
from .rows import Row, needed
from .table import Stored


def recognises(stored: Stored) -> bool:
    content = stored.unpickled
    return isinstance(content, dict) and all(isinstance(item, dict) and "bboxes" in item for item in content.values())


def _load(item: Mapping[str, Any], where: str) -> StoredProposals:
    boxes, scores = ranked(item["bboxes"], item.get("scores"), where)
    return StoredProposals(from_continuous(boxes), scores)


def read(stored: Stored) -> Iterator[ProposalRecord]:
    for name, item in stored.unpickled.items():
        yield ProposalRecord(partial(_load, item, f"{stored.path}: {name}"), image=str(name))


def _items(rows: Iterable[Row]) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    owners: dict[str, str] = {}
    for record, boxes, scores in rows:
        image = needed(record.image, "file name")
        key = "/".join(image.replace(os.sep, "/").split("/")[-2:])
        if owners.setdefault(key, image) != image:
            raise FrcnnError(f"MMDetection would know both {owners[key]} and {image} as {key}; rename a folder")
        yield key, {"bboxes": to_continuous(boxes), "scores": scores}


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    dump_pickle(Pairs(_items(rows)), file)
