"""manifest.json: how a dump was made, and what each batch shows."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .. import limits
from ..errors import FrcnnError
from ..files.paths import relative_path
from ..files.text import parse_json, read_bytes
from .blobs import draw_scales
from .schedule import Minibatches, batch_rng

MANIFEST = "manifest.json"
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
    digest: str  # of the entries, to tell whether a dump can be resumed
    settings: dict[str, Any]
    classes: list[str]
    target_means: list[_Box]
    target_stds: list[_Box]
    batches: list[Batch] = []
    annotations: dict[str, Annotation] = {}


def batch_name(index: int) -> str:
    return f"{index:06d}.npz"


def scales_of(batches: Minibatches, index: int) -> list[float]:
    sizes = [(entry.width, entry.height) for entry, _ in batches.plan(index)[1]]
    return draw_scales(sizes, batches.config, batch_rng(batches.build.seed, index))


def outline(batches: Minibatches) -> Manifest:
    """The manifest without its two long lists."""
    digest = hashlib.sha256()
    for entry in batches.roidb.entries:
        digest.update(ascii((entry.id, entry.flipped, entry.width, entry.height, len(entry.boxes))).encode())
        for array in (entry.boxes, entry.classes, entry.hard, entry.dontcare, entry.max_overlaps, entry.targets):
            digest.update(b"" if array is None else array.tobytes())
    build = batches.build
    settings = batches.config.batch_settings() | {
        "RNG_SEED": build.seed,
        "mode": "rpn" if batches.config.has_rpn else "roi",
        "shuffle": batches.shuffle,
        "layout": build.layout,
        "dtype": build.dtype,
        "ignore_exif": any(entry.ignore_exif for entry in batches.roidb),
        "own_targets": not batches.config.sets_targets and any(entry.targets is not None for entry in batches.roidb),
    }
    means, stds = (values.tolist() for values in batches.normalization)
    manifest = Manifest(
        FORMAT, VERSION, len(batches), digest.hexdigest(), settings, list(batches.roidb.classes), means, stds
    )
    # As it would be read back, so that the two can be compared.
    return msgspec.json.decode(msgspec.json.encode(manifest), type=Manifest)


def complete(manifest: Manifest, batches: Minibatches, folder: str) -> Manifest:
    """Adds each batch's images, with paths relative to the real `folder`."""
    paths: dict[str | None, str] = {}
    listed, annotations = [], {}
    for index in range(len(batches)):
        images = []
        for (entry, mirror), scale in zip(batches.plan(index)[1], scales_of(batches, index), strict=True):
            if entry.image not in paths:
                paths[entry.image] = relative_path(str(entry.image), folder).encode(errors="replace").decode()
                plain, objects = entry.mirrored() if entry.flipped else entry, np.flatnonzero(entry.classes)
                columns = (plain.boxes[objects], plain.classes[objects], plain.hard[objects], plain.dontcare)
                annotations[paths[entry.image]] = Annotation(
                    entry.width, entry.height, *(column.tolist() for column in columns)
                )
            images.append(BatchImage(paths[entry.image], entry.id, entry.flipped != mirror, scale))
        listed.append(Batch(batch_name(index), images))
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
