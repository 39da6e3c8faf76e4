"""Reads other tools' proposal files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ... import limits
from ...boxes import from_continuous, from_xywh
from ...errors import FrcnnError
from ...files.pickles.read import load_pickle
from ...files.text import parse_json, read_bytes
from ...rpn.scores import sigmoid
from ..record import Arrays, ProposalRecord, checked

_XYXY, _XYWH = 0, 1  # Detectron2's BoxMode


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    score: float = 1.0


def _best_first(boxes: np.ndarray, scores: np.ndarray | None) -> Arrays:
    assert scores is not None
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]


def _mat_arrays(cell: Any, where: str) -> Arrays:
    boxes, scores = checked(cell, None, where)
    return boxes[:, [1, 0, 3, 2]] - 1, scores


def read_mat(path: Path) -> Iterator[ProposalRecord]:
    from scipy.io import loadmat

    try:
        cells = loadmat(path, variable_names=["boxes"]).get("boxes")
    except NotImplementedError:
        raise FrcnnError(f"{path} is a MATLAB 7.3 file; save it again with -v7") from None
    except Exception as error:  # Damaged files raise almost anything.
        raise FrcnnError(f"{path}: not a readable MAT-file: {error}") from None
    if not isinstance(cells, np.ndarray) or cells.dtype != object:
        raise FrcnnError(f"{path}: expected a cell array named boxes, with one (N, 4) matrix for each image")
    return (
        ProposalRecord(partial(_mat_arrays, cell, f"{path}: cell {number}"))
        for number, cell in enumerate(cells.ravel(), 1)
    )


def _coco_arrays(results: list[_Result], where: str) -> Arrays:
    boxes, scores = checked([result.bbox for result in results], [result.score for result in results], where)
    return _best_first(from_xywh(boxes), scores)


def read_coco_results(path: Path) -> Iterator[ProposalRecord]:
    by_image = defaultdict(list)
    for result in parse_json(read_bytes(path, limits.MAX_JSON_BYTES), list[_Result], path, "a list of COCO results"):
        by_image[result.image_id].append(result)
    return (
        ProposalRecord(partial(_coco_arrays, results, f"{path}: image {id}"), id) for id, results in by_image.items()
    )


def _detectron2_arrays(boxes: Any, logits: Any, where: str, mode: int) -> Arrays:
    boxes, logits = checked(boxes, logits, where)
    boxes, logits = _best_first(from_xywh(boxes) if mode == _XYWH else from_continuous(boxes), logits)
    return boxes, sigmoid(np.asarray(logits))


def _mmdet_arrays(item: Mapping[str, Any], where: str) -> Arrays:
    boxes, scores = checked(item["bboxes"], item.get("scores"), where)
    return from_continuous(boxes), scores


def _read_detectron(content: Mapping[str, Any], path: Path) -> Iterator[ProposalRecord]:
    second = "objectness_logits" in content
    columns = [
        content.get("ids", content.get("indexes")),
        content["boxes"],
        content.get("objectness_logits", content.get("scores")),
    ]
    if not all(isinstance(column, list | tuple | np.ndarray) for column in columns) or len(set(map(len, columns))) != 1:
        raise FrcnnError(f"{path}: a Detectron file needs boxes, scores and ids, as lists of one length")
    mode = content.get("bbox_mode", _XYXY)
    if mode not in (_XYXY, _XYWH):
        raise FrcnnError(f"{path}: bbox_mode is {mode}; only absolute boxes (0 and 1) can be read")
    arrays = partial(_detectron2_arrays, mode=mode) if second else checked
    for id, boxes, scores in zip(*columns, strict=True):
        id = int(id) if isinstance(id, int | np.integer) else str(id)
        yield ProposalRecord(partial(arrays, boxes, scores, f"{path}: image {id}"), id)


def read_pickled(path: Path) -> Iterator[ProposalRecord]:
    """py-faster-rcnn's, Detectron's, Detectron2's and MMDetection's, told apart by their structure."""
    content = load_pickle(path, "a proposals file")
    if isinstance(content, list | np.ndarray) and not any(isinstance(item, dict) for item in content):
        return (
            ProposalRecord(partial(checked, boxes, None, f"{path}: item {index}"))
            for index, boxes in enumerate(content)
        )
    if isinstance(content, dict) and "boxes" in content:
        return _read_detectron(content, path)
    if isinstance(content, dict) and all(isinstance(item, dict) and "bboxes" in item for item in content.values()):
        return (
            ProposalRecord(partial(_mmdet_arrays, item, f"{path}: {name}"), image=str(name))
            for name, item in content.items()
        )
    raise FrcnnError(f"{path}: not a proposals file of py-faster-rcnn, Detectron, Detectron2 or MMDetection")
