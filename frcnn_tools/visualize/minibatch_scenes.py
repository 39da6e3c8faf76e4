"""Scenes of minibatch files: what the network gets, drawn from the blobs themselves."""

import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..boxes import as_boxes, best_match, decode, from_continuous, mirror, to_continuous
from ..config import Config
from ..errors import FrcnnError
from ..files.images import scaled_size
from ..minibatch.blobs import Blobs
from ..minibatch.dump import PENDING
from ..minibatch.manifest import MANIFEST, BatchImage, Manifest, read_manifest
from .scene import Mark, Picture, Scene, Section, View, annotation_marks, class_name, marks_of

# More would bury the object. The gallery names the others on hover.
_LABELS_A_CLASS = 2
_UNREADABLE = (OSError, ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile)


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


def _roi_marks(blobs: Blobs, index: int, truth: np.ndarray | None, manifest: Manifest | None) -> list[Mark]:
    rows = np.flatnonzero(blobs["rois"][:, 0] == index)
    rois, labels = blobs["rois"][rows, 1:], blobs["labels"][rows].astype(int)
    names = manifest.classes if manifest else ()
    overlaps = None if truth is None else best_match(rois, truth)[0]
    marks = marks_of("background", rois)
    for row, mark in enumerate(marks):
        overlap = "" if overlaps is None else f"{overlaps[row]:.2f}"
        name = class_name(names, labels[row]) if labels[row] else ""
        mark.detail = ", ".join(filter(None, (name, overlap and f"overlap {overlap}")))
        if labels[row]:
            mark.layer = "foreground"
            if np.count_nonzero(labels[:row] == labels[row]) < _LABELS_A_CLASS:
                mark.label = f"{name} {overlap}".strip()
    if "bbox_targets" in blobs:
        foreground = np.flatnonzero(labels)
        classes, defaults = labels[foreground], Config()
        means = np.array(manifest.target_means)[classes] if manifest else defaults.bbox_normalize_means
        stds = np.array(manifest.target_stds)[classes] if manifest else defaults.bbox_normalize_stds
        columns = (rows[foreground, None], 4 * classes[:, None] + np.arange(4))
        decoded = from_continuous(
            decode(to_continuous(rois[foreground]), blobs["bbox_targets"][columns] * stds + means)
        )
        # A foreground row below BBOX_THRESH has no target.
        has_target = blobs["bbox_inside_weights"][columns].any(1) & np.isfinite(decoded).all(1)
        marks += marks_of("target", decoded[has_target])
    return marks


def _draw_batch(blobs: Blobs, index: int, source: BatchImage | None, manifest: Manifest | None) -> Picture:
    data = blobs["data"][index]
    layout = manifest.settings["layout"] if manifest else "nhwc" if data.shape[-1] == 3 else "nchw"
    data = data if layout == "nhwc" else data.transpose(1, 2, 0)
    means = manifest.settings["PIXEL_MEANS"] if manifest else Config().pixel_means
    pixels = (data + np.array(means, np.float32)).round().clip(0, 255).astype(np.uint8, order="C")
    height, width = pixels.shape[:2]
    names, marks, truth, facts = manifest.classes if manifest else (), [], None, []
    if source:
        facts.append(f"{source.image}{', mirrored' if source.flipped else ''}, scaled by {source.scale:.3f}")
    if "gt_boxes" in blobs:
        objects, hard = blobs["gt_boxes"], blobs["gt_ishard"] != 0
        marks += annotation_marks(objects[:, :4], objects[:, 4], hard, blobs["dontcare_areas"], names)
        facts.append(f"{len(objects)} ground truth ({hard.sum()} hard), {len(blobs['dontcare_areas'])} don't care")
    else:
        if source and manifest:
            known = manifest.annotations[source.image]
            plain = (as_boxes(known.boxes), as_boxes(known.dontcare))
            truth, dontcare = (
                (mirror(boxes, known.width) if source.flipped else boxes) * source.scale for boxes in plain
            )
            marks += annotation_marks(truth, np.array(known.classes), np.array(known.hard, bool), dontcare, names)
            right, bottom = scaled_size(known.width, known.height, source.scale)
            strips = as_boxes([[right, 0, width - 1, height - 1], [0, bottom, right - 1, height - 1]])
            strips = strips[[right < width, bottom < height]]
            marks += marks_of("padding", strips, ["padding"] * len(strips))
        marks += _roi_marks(blobs, index, truth, manifest)
        layers = [mark.layer for mark in marks]
        facts.append(f"{layers.count('foreground')} foreground, {layers.count('background')} background")
    facts += [f"{name}: {blob.shape} {blob.dtype}" for name, blob in blobs.items()]
    return Picture(pixels, (width, height), marks, facts)


def _load(file: Path, index: int, source: BatchImage | None, manifest: Manifest | None) -> Picture:
    try:
        with np.load(file) as archive:
            return _draw_batch(dict(archive), index, source, manifest)
    except _UNREADABLE as error:
        raise FrcnnError(f"{file}: not a minibatch file: {error}") from None


def minibatch_section(path: Path, view: View) -> Section:
    folder = path if path.is_dir() else path.parent
    manifest = read_manifest(folder / MANIFEST) or read_manifest(folder / PENDING)
    listed = {batch.file: batch.images for batch in manifest.batches} if manifest else {}
    scenes, total = [], 0
    for file in batch_files(path):
        sources: Sequence[BatchImage | None] = listed.get(file.name) or [None] * _images_in(file)
        for index, source in enumerate(sources):
            total += 1
            if view.limit is None or total <= view.limit:
                caption = f"{source.id}{', mirrored' if source.flipped else ''}" if source else ""
                name = f"{file.stem}-{index}" if len(sources) > 1 else file.stem
                scenes.append(Scene(name, partial(_load, file, index, source, manifest), caption, total))
    notes = (
        []
        if manifest
        else [f"{folder} has no {MANIFEST}, so the default pixel means and target normalisation are assumed"]
    )
    return Section(path.absolute().name, "minibatch", scenes, total, notes=notes)
