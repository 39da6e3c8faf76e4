"""What a user would write without frcnn, and our library. Each returns seconds an item, after warming up."""

import pickle
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import onnxruntime

import frcnn_tools
from frcnn_tools.boxes import encode, iou, mirror
from frcnn_tools.config import PIXEL_MEANS
from frcnn_tools.files.images import original_scale
from frcnn_tools.rpn.preprocess import resized_size
from frcnn_tools.runs.parallel import ordered_map, usable_cpus


def paths(listing: str) -> list[str]:
    return Path(listing).read_text().splitlines()


def read(path: str) -> np.ndarray:
    return np.asarray(cv2.imread(path))


def seconds_each(work: Callable[[Any], object], items: Sequence[Any], threads: int = 1) -> float:
    work(items[0])
    return seconds_to_drain(ordered_map(work, items, threads, in_bursts=True) if threads > 1 else map(work, items))


def seconds_to_drain(results: Iterable[object]) -> float:
    started = time.perf_counter()
    count = sum(1 for _ in results)
    return (time.perf_counter() - started) / count


def plain_blob(path: str, flipped: bool = False) -> tuple[np.ndarray, float]:
    image = read(path)
    values = (image[:, ::-1] if flipped else image).astype(np.float32)
    values -= np.array(PIXEL_MEANS, np.float32)
    scale = original_scale(image.shape[1], image.shape[0], 600, 1000)
    return cv2.resize(values, None, fx=scale, fy=scale)[None], scale


def vgg16(listing: str, model: str) -> float:
    """On all cores, and with no proposal layer, which flatters it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cpus()
    session = onnxruntime.InferenceSession(model, options)
    return seconds_each(
        lambda path: session.run(None, {"image": plain_blob(path)[0].transpose(0, 3, 1, 2)}), paths(listing)
    )


def selective_search(listing: str) -> float:
    def search(path: str) -> object:
        method = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        method.setBaseImage(read(path))
        method.switchToSelectiveSearchFast()
        return method.process()

    return seconds_each(search, paths(listing))


def network_alone(listing: str, tile: str = "0") -> float:
    """On the very inputs that `propose` gives it, recorded beforehand. A long or tiled image has several."""
    net, images, run = frcnn_tools.load_model(threads=1), paths(listing), onnxruntime.InferenceSession.run
    with mock.patch.object(onnxruntime.InferenceSession, "run", autospec=True, side_effect=run) as recorder:
        for path in images:
            frcnn_tools.im_proposals(net, path, tile=int(tile) or None)
    calls = recorder.call_args_list
    each = seconds_each(lambda call: len(run(*call.args, **call.kwargs)), calls, usable_cpus())
    return each * len(calls) / len(images)


def full_decode(listing: str, together: str) -> float:
    """One image after another with the network on all cores or, as frcnn does, an image on each core."""
    threads = usable_cpus() if together == "together" else 1
    net = frcnn_tools.load_model(threads=usable_cpus() // threads)

    def propose(path: str) -> object:
        image = read(path)
        return frcnn_tools.im_proposals(
            net, cv2.resize(image, resized_size(net.description.input, *image.shape[1::-1]))
        )

    return seconds_each(propose, paths(listing), threads)


def our_library(listing: str, together: str) -> float:
    net, images = frcnn_tools.load_model(), paths(listing)
    if together == "together":
        return seconds_to_drain(frcnn_tools.imdb_proposals(net, images))
    return seconds_each(lambda path: frcnn_tools.im_proposals(net, path), images)


class PlainBatches:
    """RPN-mode batches by OpenCV and, if there is a folder, `np.savez`."""

    def __init__(self, roidb: str, count: str, folder: str) -> None:
        self.entries, self.folder = frcnn_tools.load_roidb(roidb)[: int(count)], folder

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> dict[str, Any]:
        entry, flipped = self.entries[index], bool(index % 2)
        data, scale = plain_blob(entry.image_path, flipped)
        boxes = mirror(entry.boxes, entry.width) if flipped else entry.boxes
        blobs: dict[str, Any] = {
            "data": data,
            "gt_boxes": np.column_stack([boxes * scale, entry.classes]),
            "gt_ishard": entry.hard,
            "dontcare_areas": entry.dontcare * scale,
            "im_info": np.array([[*data.shape[1:3], scale]]),
        }
        if not self.folder:
            return blobs
        np.savez(f"{self.folder}/{index}.npz", **blobs)
        return {}


def serial_batches(roidb: str, count: str, folder: str) -> float:
    batches = PlainBatches(roidb, count, folder)
    return seconds_each(batches.__getitem__, range(len(batches)))


def our_iterator(roidb: str, count: str) -> float:
    return seconds_to_drain(frcnn_tools.Minibatches(frcnn_tools.load_roidb(roidb), count=int(count)))


def our_dump_reader(folder: str) -> float:
    dump = frcnn_tools.MinibatchDump(folder)
    return seconds_each(dump.__getitem__, range(len(dump)))


def numpy_dump_reader(folder: str) -> float:
    return seconds_each(lambda path: dict(np.load(path)), sorted(Path(folder).glob("*.npz")))


def eager_preparation(roidb: str, proposals: str) -> float:
    """TFFRCNN's way, from its cache: merge, mirror, and make every row's overlaps and targets before any batch."""
    import scipy.sparse

    started, prepared = time.perf_counter(), []
    for record, boxes in zip(*(pickle.loads(Path(path).read_bytes()) for path in (roidb, proposals)), strict=True):
        truth, rows = record["boxes"], np.vstack([record["boxes"], boxes])
        overlaps, dense = iou(truth, rows), np.zeros((len(rows), 21), np.float32)
        dense[np.arange(len(rows)), record["gt_classes"][overlaps.argmax(0)]] = overlaps.max(0)
        sparse = scipy.sparse.csr_matrix(dense)
        for view in (rows, mirror(rows, record["width"])):
            dense = sparse.toarray()
            near, targets = dense.max(1) >= 0.5, np.zeros((len(rows), 5), np.float32)
            targets[near, 1:] = encode(view[near], view[iou(view[: len(truth)], view[near]).argmax(0)])
            prepared.append((view, sparse, dense.argmax(1), targets))
    return time.perf_counter() - started


def pycocotools(truth: str, results: str) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    started = time.perf_counter()
    objects = COCO(truth)
    evaluation = COCOeval(objects, objects.loadRes(results), "bbox")
    evaluation.params.useCats, evaluation.params.maxDets = 0, [10, 100, 1000]
    evaluation.evaluate()
    evaluation.accumulate()
    return time.perf_counter() - started
