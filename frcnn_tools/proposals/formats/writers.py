"""Writes proposals in each format, an image at a time."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from ...boxes import clip, sides, to_continuous
from ...errors import FrcnnError
from ...files.mat import write_cell_array
from ...files.pickles.write import Pairs, dump_pickle
from ...rpn.scores import scores_by_rank, strictly_falling
from ..record import ProposalRecord, load_validated
from .jsonl import encode_line

_Rows = Iterable[tuple[ProposalRecord, np.ndarray, np.ndarray]]
_SMALLEST_SCORE = 1e-7


def _need(value: Any, what: str) -> Any:
    if value is None:
        raise FrcnnError(f"this format needs each image's {what}, which the proposals lack; give --dataset DATASET")
    return value


def _write_jsonl(rows: _Rows, file: BinaryIO, path: Path) -> None:
    folder = os.path.realpath(path.parent)
    for record, boxes, scores in rows:
        _need(record.width or None, "path and size")
        file.write(encode_line(record, clip(boxes, record.width, record.height), scores, folder))


def _write_list(rows: _Rows, file: BinaryIO, path: Path) -> None:
    dump_pickle((boxes for _, boxes, _ in rows), file)


def _write_mat(rows: _Rows, file: BinaryIO, path: Path) -> None:
    try:
        write_cell_array(file, "boxes", (boxes[:, [1, 0, 3, 2]].astype(np.float64) + 1 for _, boxes, _ in rows))
    except OverflowError:
        raise FrcnnError(f"{path}: a MAT-file holds 4 GB at most; lower --top, or use another --format") from None


def _write_columns(rows: _Rows, file: BinaryIO, path: Path, scores_key: str, **constants: int) -> None:
    """All the boxes, then all the scores, then all the ids. The scores wait their turn on disk."""
    ids, counts = [], []

    def boxes_column() -> Iterator[np.ndarray]:
        for record, boxes, scores in rows:
            ids.append(_need(record.id, "id"))
            counts.append(len(scores))
            waiting.write(scores.astype(np.float32).tobytes())
            yield boxes
        waiting.seek(0)

    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        scores_column = (np.frombuffer(waiting.read(4 * count), np.float32) for count in counts)
        dump_pickle({"boxes": boxes_column(), scores_key: scores_column, "ids": ids, **constants}, file)


def _write_detectron(rows: _Rows, file: BinaryIO, path: Path) -> None:
    _write_columns(rows, file, path, "scores")


def _logits(scores: np.ndarray) -> np.ndarray:
    """Detectron2 sorts them again, in a way that reverses equal ones."""
    scores = scores.astype(np.float64).clip(_SMALLEST_SCORE, 1 - _SMALLEST_SCORE)
    return strictly_falling(np.log(scores / (1 - scores)))


def _write_detectron2(rows: _Rows, file: BinaryIO, path: Path) -> None:
    converted = ((record, to_continuous(boxes), _logits(scores)) for record, boxes, scores in rows)
    _write_columns(converted, file, path, "objectness_logits", bbox_mode=0)


def _write_mmdet(rows: _Rows, file: BinaryIO, path: Path) -> None:
    def items() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        seen: dict[str, str] = {}
        for record, boxes, scores in rows:
            image = _need(record.image, "file name")
            key = "/".join(image.replace(os.sep, "/").split("/")[-2:])
            if seen.setdefault(key, image) != image:
                raise FrcnnError(f"MMDetection would know both {seen[key]} and {image} as {key}; rename a folder")
            yield key, {"bboxes": to_continuous(boxes), "scores": scores}

    dump_pickle(Pairs(items()), file)


def _write_coco(rows: _Rows, file: BinaryIO, path: Path) -> None:
    separator = b""
    file.write(b"[")
    for record, boxes, scores in rows:
        image_id = _need(record.id, "id")
        xywh = np.concatenate([boxes[:, :2], sides(boxes)], 1).astype(np.float64).round(2).tolist()
        results = [
            {"image_id": image_id, "category_id": 1, "bbox": bbox, "score": score}
            for bbox, score in zip(xywh, scores, strict=True)
        ]
        if results:
            file.write(separator + orjson.dumps(results, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1])
            separator = b",\n"
    file.write(b"]\n")


_WRITERS: dict[str, Callable[[_Rows, BinaryIO, Path], None]] = {
    "jsonl": _write_jsonl,
    "py-faster-rcnn": _write_list,
    "mat": _write_mat,
    "detectron": _write_detectron,
    "detectron2": _write_detectron2,
    "mmdet": _write_mmdet,
    "coco": _write_coco,
}


def write_proposals(
    records: Iterable[ProposalRecord], format: str, file: BinaryIO, path: Path, top: int | None = None
) -> int:
    """Writes to the open `file`, which will become `path`. Returns the number of images."""
    count = 0

    def rows() -> _Rows:
        nonlocal count
        for count, record in enumerate(records, 1):
            boxes, scores = load_validated(record, record.image or record.id or f"image {count}")
            yield record, boxes[:top], (scores_by_rank(len(boxes)) if scores is None else scores)[:top]

    _WRITERS[format](rows(), file, path)
    return count
