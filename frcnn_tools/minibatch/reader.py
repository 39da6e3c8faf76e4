"""Reads a dump back, as blobs that are ready for a network."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .. import limits
from ..errors import FrcnnError, SettingError
from ..files.npz import read_npz
from ..files.paths import StrPath
from .anchor_grid import single_grid
from .arguments import batch_number, whole_number
from .manifest import MANIFEST, PENDING, Manifest, batch_name, read_manifest
from .storage import Blobs, Layout


def float_data(blobs: Blobs, manifest: Manifest) -> np.ndarray:
    """The `data` blob as float32, less the pixel means and zero-padded, however it was stored."""
    data = blobs["data"].astype(np.float32, copy=False)
    if manifest.means_to_subtract:
        means = np.array(manifest.means_to_subtract, np.float32)
        # Whole rows at a time: broadcasting over a last axis of three is several times slower.
        data -= np.tile(means, (data.shape[2], 1)) if manifest.layout is Layout.NHWC else means[:, None, None]
        for image, (height, width) in zip(
            manifest.layout.as_nhwc(data), blobs["im_info"][:, :2].astype(int), strict=True
        ):
            image[height:] = image[:height, width:] = 0
    return data


class MinibatchDump:
    """The batches that `frcnn minibatch` wrote to a folder. `dump[k]` reads one, so it serves as a PyTorch dataset."""

    def __init__(self, folder: StrPath) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise SettingError(f"expected the folder of a dump, not {type(folder).__name__}")
        self.folder = Path(folder).absolute()
        manifest = read_manifest(self.folder / MANIFEST)
        if manifest is None and read_manifest(self.folder / PENDING):
            raise FrcnnError(f"{folder}: the dump is unfinished; add --resume to the command that began it")
        if manifest is None:
            raise FrcnnError(f"{folder}: not a folder that `frcnn minibatch` wrote, as it has no {MANIFEST} of ours")
        self.manifest, self.config, self.classes = manifest, manifest.config, tuple(manifest.classes)

    def __len__(self) -> int:
        return self.manifest.count

    def __getitem__(self, index: int) -> Blobs:
        path = self.folder / batch_name(batch_number(index, len(self)))
        try:
            blobs = read_npz(path)
            blobs["data"] = float_data(blobs, self.manifest)
        except FrcnnError as error:
            raise FrcnnError(f"{error}; `frcnn minibatch --resume` writes it again") from None
        except KeyError as error:
            raise FrcnnError(f"{path} is not a batch: it has no {error}") from None
        if "im_name" in blobs:
            # PyTorch collates a string, but not an array that holds one.
            blobs["im_name"] = blobs["im_name"][()]
        return blobs

    def __iter__(self) -> Iterator[Blobs]:
        return map(self.__getitem__, range(len(self)))

    def anchors(self, rows: int, columns: int) -> np.ndarray:
        """The boxes (rows, columns, A, 4) to which the `rpn_` blobs of a grid of that shape refer."""
        if not self.manifest.settings.get("anchor_targets"):
            raise FrcnnError(f"{self.folder} has no anchors; write it with --anchor-targets")
        most = limits.MAX_RESIZED_SIDE
        return single_grid(self.config).boxes(
            whole_number("rows", rows, 0, most), whole_number("columns", columns, 0, most)
        )
