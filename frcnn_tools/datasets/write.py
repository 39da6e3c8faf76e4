"""Writes a dataset as the originals' roidb: a pickled list of dicts."""

from typing import Any

import numpy as np

from ..boxes import areas
from ..files.outputs import new_file
from ..files.paths import StrPath, real_parent, relative_path
from ..files.pickles.write import Call, Shared, dump_pickle
from .entry import Dataset, Entry
from .overlaps import overlaps_of


def _record(entry: Entry, dataset: Dataset, names: Shared, folder: str) -> dict[str, Any]:
    overlaps, classes = overlaps_of(entry)
    touching, objects = overlaps > 0, entry.classes > 0
    row_starts = np.concatenate([[0], np.cumsum(touching)]).astype(np.int32)
    parts = (overlaps[touching], classes[touching].astype(np.int32), row_starts)
    return {
        "boxes": entry.boxes,
        "gt_classes": entry.classes,
        "gt_ishard": entry.hard[: np.flatnonzero(objects).max(initial=-1) + 1].astype(np.int32),
        "gt_overlaps": Call("scipy.sparse", "csr_matrix", (parts, (len(overlaps), dataset.num_classes))),
        "dontcare_areas": entry.dontcare,
        "seg_areas": areas(entry.boxes) * objects,
        "flipped": False,
        "image": relative_path(entry.image_path, folder),
        "width": entry.width,
        "height": entry.height,
        "id": entry.id,
        "ignore_exif": entry.ignore_exif,
        **({"classes": names} if dataset.named_classes else {}),
    }


def write_roidb(dataset: Dataset, output: StrPath, force: bool = False) -> None:
    """Writes what `load_roidb` returned as the originals cache it. Image paths are relative to the file's folder."""
    with new_file(output, force, dataset.input_files()) as file:
        folder, names = real_parent(output), Shared(list(dataset.classes))
        dump_pickle((_record(entry, dataset, names, folder) for entry in dataset.plain), file)
