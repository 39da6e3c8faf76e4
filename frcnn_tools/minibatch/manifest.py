"""manifest.json: how a dump was made, and what each batch shows."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .. import limits
from ..config import Config, load_config
from ..datasets.entry import Entry
from ..errors import FrcnnError
from ..files.paths import relative_path
from ..files.text import parse_json, read_bytes
from ..runs.fingerprints import digest
from .anchor_grid import anchor_settings, single_grid
from .schedule import Minibatches
from .storage import Dtype, Layout

MANIFEST = "manifest.json"
PENDING = ".frcnn-pending.json"  # the manifest's outline, while the dump is unfinished
FORMAT = "frcnn-minibatches"
VERSION = 1
_Box = tuple[float, float, float, float]


class BatchImage(msgspec.Struct):
    image: str
    id: int | str | None
    flipped: bool
    scale: float


class Batch(msgspec.Struct):
    file: str
    images: list[BatchImage]


class Annotation(msgspec.Struct):
    """Of the plain image, at its own size. RoI blobs hold no ground truth, and pictures of them need it."""

    width: int
    height: int
    boxes: list[_Box]
    classes: list[int]
    hard: list[bool]
    dontcare: list[_Box]


class Manifest(msgspec.Struct):
    format: str
    version: int
    count: int
    digest: str  # of the entries, to tell whether two shards saw the same dataset
    settings: dict[str, Any]
    classes: list[str]
    target_means: list[_Box]
    target_stds: list[_Box]
    epoch_length: int | None = None
    means_to_subtract: tuple[float, float, float] | None = None  # from a uint8 `data` blob
    batches: list[Batch] = []
    annotations: dict[str, Annotation] = {}

    def without_lists(self) -> "Manifest":
        return msgspec.structs.replace(self, batches=[], annotations={})

    @property
    def layout(self) -> Layout:
        return Layout(self.settings.get("layout", ""))

    @property
    def config(self) -> Config:
        """The settings that are keys, which have capitals."""
        return load_config(settings={key: value for key, value in self.settings.items() if key.isupper()})


def batch_name(index: int) -> str:
    return f"{index:06d}.npz"


def _as_text(name: str) -> str:
    """JSON cannot hold the bytes of a file name that are not UTF-8, so they are written as escapes such as \\xe9."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def entry_digest(entry: Entry) -> str:
    """Of all that a batch takes from the entry, but for its image."""
    arrays = (entry.boxes, entry.classes, entry.hard, entry.dontcare)
    prepared = (entry.max_overlaps, entry.max_classes, entry.targets)
    return digest(entry.flipped, entry.ignore_exif, entry.width, entry.height, *arrays, *prepared)


def outline(batches: Minibatches) -> Manifest:
    """The manifest without its two long lists."""
    build, config, roidb = batches.build, batches.config, batches.roidb
    settings = config.batch_settings() | {
        "RNG_SEED": build.seed,
        "mode": "rpn" if config.has_rpn else "roi",
        "shuffle": batches.shuffle,
        "layout": build.layout,
        "dtype": build.dtype,
        "ignore_exif": any(entry.ignore_exif for entry in roidb),
        "own_targets": not config.sets_targets and any(entry.targets is not None for entry in roidb),
    }
    if build.anchor_targets:
        grid = single_grid(config)
        settings |= config.anchor_target_settings() | anchor_settings([grid]) | {"anchor_targets": True}
        # ANCHOR_SIZES says the same, in pixels.
        settings.pop("ANCHOR_SCALES", None)
    manifest = Manifest(
        format=FORMAT,
        version=VERSION,
        count=len(batches),
        digest=digest(*((entry.id, entry_digest(entry)) for entry in roidb)),
        settings=settings,
        classes=[_as_text(name) for name in roidb.classes],
        target_means=batches.normalization.means.tolist(),
        target_stds=batches.normalization.stds.tolist(),
        epoch_length=batches.epoch_length,
        means_to_subtract=config.pixel_means if build.dtype is Dtype.UINT8 else None,
    )
    # As it would be read back, so that the two can be compared.
    return msgspec.json.decode(msgspec.json.encode(manifest), type=Manifest)


def _annotation(entry: Entry) -> Annotation:
    plain, objects = entry.mirrored() if entry.flipped else entry, np.flatnonzero(entry.classes)
    columns = (plain.boxes[objects], plain.classes[objects], plain.hard[objects], plain.dontcare)
    return Annotation(entry.width, entry.height, *(column.tolist() for column in columns))


def complete(manifest: Manifest, batches: Minibatches, folder: Path) -> Manifest:
    """Adds each batch's images, with paths relative to `folder`."""
    real_folder = os.path.realpath(folder)
    paths: dict[str, str] = {}
    listed, annotations = [], {}
    for plan in map(batches.plan, range(len(batches))):
        images = []
        for (entry, to_mirror), scale in zip(plan.members, batches.build.scales(plan), strict=True):
            image = entry.image_path
            if image not in paths:
                paths[image] = _as_text(relative_path(image, real_folder))
                annotations[paths[image]] = _annotation(entry)
            image_id = _as_text(entry.id) if isinstance(entry.id, str) else entry.id
            images.append(BatchImage(paths[image], image_id, entry.flipped != to_mirror, scale))
        listed.append(Batch(batch_name(plan.number), images))
    return msgspec.structs.replace(manifest, batches=listed, annotations=annotations)


def read_manifest(path: Path) -> Manifest | None:
    """None if there is no such file, or if it is another program's."""

    class Kind(msgspec.Struct):
        format: Any = None
        version: Any = None

    try:
        data = read_bytes(path, limits.MAX_JSON_BYTES)
        kind = parse_json(data, Kind, path, "a manifest")
    except FrcnnError:
        return None
    if kind.format != FORMAT:
        return None
    if kind.version != VERSION:
        raise FrcnnError(f"{path} has format version {kind.version}; upgrade frcnn to read it")
    return parse_json(data, Manifest, path, "a manifest")
