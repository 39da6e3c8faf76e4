"""COCO's results: one JSON list, with an object for each box."""

import json
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import msgspec
import numpy as np

from ...boxes import from_xywh, sides
from ..record import ProposalRecord, StoredProposals, ranked
from .json_list import read_in_parts
from .numbers import short_floats
from .rows import Row, needed
from .table import Stored


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    score: float = 1.0


class _Written(msgspec.Struct, gc=False):
    image_id: msgspec.Raw
    category_id: int
    bbox: list[float]
    score: float


def recognises(stored: Stored) -> bool:
    return stored.start.startswith(b"[")


def _load(boxes: np.ndarray, scores: np.ndarray, rows: np.ndarray, where: str) -> StoredProposals:
    return ranked(from_xywh(boxes[rows]), scores[rows], where)


def read(stored: Stored) -> Iterator[ProposalRecord]:
    numbers: dict[int | str, int] = {}
    owners, boxes, scores = array("i"), array("f"), array("f")
    for results in read_in_parts(stored.path, _Result, "a list of COCO results"):
        owners.fromlist([numbers.setdefault(result.image_id, len(numbers)) for result in results])
        boxes.fromlist(list(chain.from_iterable([result.bbox for result in results])))
        scores.fromlist([result.score for result in results])
    ends = np.bincount(np.asarray(owners)).cumsum()
    by_image = np.split(np.argsort(np.asarray(owners), kind="stable"), ends)
    load = partial(_load, np.asarray(boxes).reshape(-1, 4), np.asarray(scores))
    return (
        ProposalRecord(partial(load, rows, f"{stored.path}: image {id}"), id)
        for id, rows in zip(numbers, by_image[:-1], strict=True)
    )


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    separator = b""
    file.write(b"[")
    for record, boxes, scores in rows:
        image_id = msgspec.Raw(json.dumps(needed(record.id, "id")))
        xywh = np.concatenate([boxes[:, :2], sides(boxes)], 1).astype(np.float64).round(2).tolist()
        results = [_Written(image_id, 1, bbox, score) for bbox, score in zip(xywh, short_floats(scores), strict=True)]
        if results:
            file.write(separator + msgspec.json.encode(results)[1:-1])
            separator = b",\n"
    file.write(b"]\n")
