"""Scenes of minibatch files: what the network gets, drawn from the blobs themselves."""

import os
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..boxes import as_boxes, best_match, decode, from_continuous, mirror, to_continuous
from ..config import Config
from ..errors import FrcnnError, counted
from ..files.images import scaled_size
from ..minibatch.anchor_grid import single_grid
from ..minibatch.anchor_targets import NEGATIVE, POSITIVE
from ..minibatch.manifest import MANIFEST, PENDING, BatchImage, Manifest, read_manifest
from ..minibatch.reader import float_data
from ..minibatch.storage import Blobs, Layout
from .marks import annotation_marks, class_name, marks_of
from .photos import Photo
from .scene import Note, Picture, Scene, Section, View

# More would bury the object. The page names the others on hover.
_LABELS_A_CLASS = 2
_UNREADABLE = (OSError, ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile)


class _Dump(NamedTuple):
    manifest: Manifest | None
    config: Config  # the defaults, without a manifest

    @property
    def classes(self) -> Sequence[str]:
        return self.manifest.classes if self.manifest else ()

    def layout(self, blobs: Blobs) -> Layout:
        if self.manifest:
            return self.manifest.layout
        return Layout.NHWC if blobs["data"].shape[-1] == 3 else Layout.NCHW


def batch_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.glob("[0-9]*.npz"), key=lambda file: (len(file.name), file.name))
    return [path] if path.suffix.lower() == ".npz" else []


def _images_in(file: Path) -> int:
    try:
        with zipfile.ZipFile(file) as archive, archive.open("data.npy") as member:
            np.lib.format.read_magic(member)
            return int(np.lib.format.read_array_header_1_0(member)[0][0])
    except _UNREADABLE:
        return 1  # Drawing it will say what is wrong.


def _pixels(blobs: Blobs, index: int, dump: _Dump) -> np.ndarray:
    """uint8 BGR (H, W, 3), with the means added back."""
    data = dump.layout(blobs).as_nhwc(float_data(blobs, dump.manifest) if dump.manifest else blobs["data"])[index]
    if data.dtype == np.uint8:
        return np.ascontiguousarray(data)
    return cv2.add(np.ascontiguousarray(data, np.float32), (*dump.config.pixel_means, 0), dtype=cv2.CV_8U)


def _add_anchors(picture: Picture, blobs: Blobs, dump: _Dump) -> None:
    labels = dump.layout(blobs).as_nhwc(blobs["rpn_labels"])[0]
    anchors = single_grid(dump.config).boxes(*labels.shape[:2])
    if anchors.shape[:3] != labels.shape:
        picture.notes.append(Note(f"its anchors are not the standard ones, and need the {MANIFEST}", "warning"))
        return
    for layer, label in (("positive", POSITIVE), ("negative", NEGATIVE)):
        boxes = anchors[labels == label]
        marks = marks_of(layer, boxes)
        for mark, overlap in zip(marks, best_match(boxes, blobs["gt_boxes"][:, :4])[0].tolist(), strict=True):
            x1, y1, x2, y2 = mark.box
            mark.detail = f"{x2 - x1 + 1:g} x {y2 - y1 + 1:g}, overlap {overlap:.2f}"
        picture.marks += marks
        picture.notes.append(Note(counted(len(marks), f"{layer} anchor")))


def _add_rpn_marks(picture: Picture, blobs: Blobs, dump: _Dump) -> None:
    objects, hard, dontcare = blobs["gt_boxes"], blobs["gt_ishard"] != 0, blobs["dontcare_areas"]
    picture.marks += annotation_marks(objects[:, :4], objects[:, 4], hard, dontcare, dump.classes)
    picture.notes.append(Note(f"{len(objects)} ground truth ({hard.sum()} hard), {len(dontcare)} don't care"))
    if "rpn_labels" in blobs:
        _add_anchors(picture, blobs, dump)


def _add_annotations(picture: Picture, source: BatchImage, manifest: Manifest) -> np.ndarray:
    """Marks what RoI blobs do not hold, and returns the ground truth (G, 4)."""
    known, (width, height) = manifest.annotations[source.image], picture.photo.size
    plain = (as_boxes(known.boxes), as_boxes(known.dontcare))
    truth, dontcare = ((mirror(boxes, known.width) if source.flipped else boxes) * source.scale for boxes in plain)
    picture.marks += annotation_marks(truth, np.array(known.classes), np.array(known.hard), dontcare, manifest.classes)
    right, bottom = scaled_size(known.width, known.height, source.scale)
    strips = as_boxes([[right, 0, width - 1, height - 1], [0, bottom, right - 1, height - 1]])
    strips = strips[[right < width, bottom < height]]
    picture.marks += marks_of("padding", strips, ["padding"] * len(strips))
    return np.asarray(truth)


def _decoded_targets(blobs: Blobs, rows: np.ndarray, dump: _Dump) -> np.ndarray:
    """The boxes (T, 4) onto which their targets move the foreground RoIs `rows`."""
    classes, manifest = blobs["labels"][rows].astype(int), dump.manifest
    means = np.array(manifest.target_means)[classes] if manifest else dump.config.bbox_normalize_means
    stds = np.array(manifest.target_stds)[classes] if manifest else dump.config.bbox_normalize_stds
    columns = (rows[:, None], 4 * classes[:, None] + np.arange(4))
    corners = decode(to_continuous(blobs["rois"][rows, 1:]), blobs["bbox_targets"][columns] * stds + means)
    decoded = from_continuous(corners)
    # A foreground row below BBOX_THRESH has no target.
    return np.asarray(decoded[blobs["bbox_inside_weights"][columns].any(1) & np.isfinite(decoded).all(1)])


def _add_roi_marks(picture: Picture, blobs: Blobs, index: int, source: BatchImage | None, dump: _Dump) -> None:
    rows = np.flatnonzero(blobs["rois"][:, 0] == index)
    rois, labels = blobs["rois"][rows, 1:], blobs["labels"][rows].astype(int)
    truth = _add_annotations(picture, source, dump.manifest) if source and dump.manifest else None
    overlaps = None if truth is None else best_match(rois, truth)[0]
    for row, mark in enumerate(marks_of("background", rois)):
        overlap = "" if overlaps is None else f"{overlaps[row]:.2f}"
        name = class_name(dump.classes, labels[row]) if labels[row] else ""
        mark.detail = ", ".join(filter(None, (name, overlap and f"overlap {overlap}")))
        if labels[row]:
            mark.layer = "foreground"
            if np.count_nonzero(labels[:row] == labels[row]) < _LABELS_A_CLASS:
                mark.label = f"{name} {overlap}".strip()
        picture.marks.append(mark)
    foreground = rows[labels != 0]
    if "bbox_targets" in blobs:
        picture.marks += marks_of("target", _decoded_targets(blobs, foreground, dump))
    picture.notes.append(Note(f"{len(foreground)} foreground, {len(rows) - len(foreground)} background"))


def _picture(blobs: Blobs, index: int, source: BatchImage | None, dump: _Dump) -> Picture:
    pixels = _pixels(blobs, index, dump)
    picture = Picture(Photo(pixels, (pixels.shape[1], pixels.shape[0])))
    if "gt_boxes" in blobs:
        _add_rpn_marks(picture, blobs, dump)
    else:
        _add_roi_marks(picture, blobs, index, source, dump)
    if source:
        picture.notes.append(Note(f"{'mirrored, and ' if source.flipped else ''}scaled by {source.scale:.3f}"))
    picture.notes += [Note(f"{name}: {blob.shape} {blob.dtype}") for name, blob in blobs.items()]
    return picture


def _load(file: Path, index: int, source: BatchImage | None, dump: _Dump) -> Picture:
    try:
        with np.load(file) as archive:
            return _picture(dict(archive), index, source, dump)
    except (*_UNREADABLE, cv2.error) as error:
        raise FrcnnError(f"{file}: not a minibatch file: {error}") from None


def _scene(file: Path, index: int, sources: Sequence[BatchImage | None], dump: _Dump, position: int) -> Scene:
    source = sources[index]
    name = f"{file.stem}-{index}" if len(sources) > 1 else file.stem
    scene = Scene(name, partial(_load, file, index, source, dump), position)
    if source:
        scene.image = os.path.normpath(file.parent.resolve() / source.image)
        scene.caption = "mirrored" if source.flipped else ""
    return scene


def minibatch_section(path: Path, view: View) -> Section:
    folder, notes = path if path.is_dir() else path.parent, []
    manifest = read_manifest(folder / MANIFEST)
    if not manifest and (manifest := read_manifest(folder / PENDING)):
        notes.append(Note(f"{folder} is unfinished; add --resume to the command that began it", "warning"))
    if not manifest:
        assumed = "the default pixel means, anchors and target normalisation are assumed"
        notes.append(Note(f"{folder} has no {MANIFEST}, so {assumed}", "warning"))
    dump = _Dump(manifest, manifest.config if manifest else Config())
    listed = {batch.file: batch.images for batch in manifest.batches} if manifest else {}
    files, scenes, total = batch_files(path), [], 0
    for file in files:
        sources: Sequence[BatchImage | None] = listed.get(file.name) or [None] * _images_in(file)
        for index in range(len(sources)):
            total += 1
            if view.limit is None or total <= view.limit:
                scenes.append(_scene(file, index, sources, dump, total))
    return Section(path.resolve().name, "minibatch", scenes, total, map(str, files), notes=notes)
