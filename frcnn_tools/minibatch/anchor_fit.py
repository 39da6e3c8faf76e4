"""`frcnn anchors` as one call, and its report."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..boxes import SIZES, size_groups
from ..config import Config, ConfigLike, as_config
from ..datasets.entry import Dataset, DatasetOptions
from ..datasets.load import validate
from ..datasets.open import open_dataset, require_images
from ..errors import FrcnnError
from ..files.paths import StrPath
from .anchor_grid import AnchorGrid, anchor_grids, anchor_settings
from .anchor_search import merit, suggest_config
from .arguments import Roidb, as_dataset
from .coverage import COVERED_IOU, Objects, best_overlaps

_TORCHVISION_FPN_LEVELS = 5


class Share(NamedTuple):
    objects: int
    covered: float  # 0 to 1


def _plain(value: Any) -> Any:
    """Lists for tuples, and 32 for 32.0, as people write settings."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _compact(value: Any) -> str:
    return msgspec.json.encode(_plain(value)).decode()


@dataclass(frozen=True, eq=False)
class Coverage:
    """How well one choice of anchors and scale covers the objects."""

    config: Config
    by_class: dict[str, Share]
    by_size: dict[str, Share]
    objects: Objects = field(repr=False)  # at the training scale
    overlaps: np.ndarray = field(repr=False)  # (N,): each of those objects' best IoU with an anchor

    @property
    def covered(self) -> float:
        """The share of all objects, from 0 to 1."""
        return float(np.mean(self.overlaps >= COVERED_IOU))

    @property
    def grids(self) -> tuple[AnchorGrid, ...]:
        return anchor_grids(self.config)

    @property
    def stride(self) -> int:
        """Of the finest grid."""
        return min(grid.stride for grid in self.grids)

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that give this coverage, as any `config` argument takes them."""
        scale = {"TRAIN.SCALES": self.config.scales, "TRAIN.MAX_SIZE": self.config.max_size}
        rounding = {"ANCHOR_GRID_ROUNDING": "ceil"} if self.grids[0].rounds_up else {}
        return {key: _plain(value) for key, value in (anchor_settings(self.grids) | rounding | scale).items()}

    @property
    def flags(self) -> str:
        """`settings` for a command line."""
        flags = []
        for key, value in self.settings.items():
            text = _compact(value).strip('"').removeprefix("[").removesuffix("]")
            # A shell may take the brackets of a list for each level as a pattern.
            flags.append(f"--set {key}='[{text}]'" if "[" in text else f"--set {key}={text}")
        return " ".join(flags)

    @property
    def torchvision(self) -> str:
        """Arguments for `fasterrcnn_resnet50_fpn`. A single list of sizes is used on each of its feature maps."""
        sizes = tuple(tuple(_plain(grid.sizes)) for grid in self.grids)
        levels = len(sizes) if len(sizes) > 1 else _TORCHVISION_FPN_LEVELS
        repeat = "" if len(sizes) > 1 else f" * {levels}"
        ratios, scales = (tuple(_plain(self.grids[0].ratios)),), self.config.scales
        return (
            f"rpn_anchor_generator=AnchorGenerator(sizes={sizes}{repeat}, aspect_ratios={ratios} * {levels}), "
            f"min_size={scales if len(scales) > 1 else scales[0]}, max_size={self.config.max_size}"
        )

    @property
    def detectron2(self) -> dict[str, Any]:
        """Keys of its config. A single list of sizes is used on each of its feature maps."""
        return {
            "MODEL.ANCHOR_GENERATOR.SIZES": _plain([grid.sizes for grid in self.grids]),
            "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS": _plain([self.grids[0].ratios]),
            "INPUT.MIN_SIZE_TRAIN": list(self.config.scales),
            "INPUT.MAX_SIZE_TRAIN": self.config.max_size,
            "INPUT.MIN_SIZE_TEST": self.config.scales[-1],
            "INPUT.MAX_SIZE_TEST": self.config.max_size,
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "covered": self.covered,
            "settings": self.settings,
            "classes": {name: share._asdict() for name, share in self.by_class.items()},
            "sizes": {name: share._asdict() for name, share in self.by_size.items()},
            "flags": self.flags,
            "torchvision": self.torchvision,
            "detectron2": self.detectron2,
        }


@dataclass(frozen=True)
class AnchorReport:
    """What `fit_anchors` found. `suggested` is `current` itself where that is good enough, or nothing is better."""

    images: int
    objects: int
    current: Coverage
    suggested: Coverage
    left_out: list[str]  # a line for each box or image that could not be counted
    dataset: Dataset = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """What `frcnn anchors --json` prints."""
        coverages = {"current": self.current.as_json(), "suggested": self.suggested.as_json()}
        return {
            "images": self.images,
            "objects": self.objects,
            "iou": COVERED_IOU,
            **coverages,
            "left_out": self.left_out,
        }


def _shares(covered: np.ndarray, groups: np.ndarray, names: tuple[str, ...]) -> dict[str, Share]:
    """By name, for the groups (N,) that have objects. Classes of one name count together."""
    distinct = {name: number for number, name in enumerate(dict.fromkeys(names))}
    groups = np.array([distinct[name] for name in names])[groups]
    totals = zip(distinct, np.bincount(groups).tolist(), np.bincount(groups, covered).tolist(), strict=False)
    return {name: Share(objects, hits / objects) for name, objects, hits in totals if objects}


def _coverage(objects: Objects, classes: tuple[str, ...], config: Config) -> Coverage:
    scaled = objects.at_training_scale(config)
    overlaps = best_overlaps(scaled, anchor_grids(config))
    covered = (overlaps >= COVERED_IOU).reshape(len(config.scales), -1).mean(0)
    by_class, by_size = _shares(covered, objects.classes, classes), _shares(covered, size_groups(objects.boxes), SIZES)
    return Coverage(config, by_class, by_size, scaled, overlaps)


def _left_out(dataset: Dataset) -> Iterator[str]:
    for entry in dataset.plain:
        if not (entry.width and entry.height):
            yield f"{entry.name}: its size is unknown, as its image cannot be read"
        for error in entry.errors:
            if error.kind not in ("missing-image", "bad-image", "size-mismatch"):
                yield f"{entry.name}: {error.message}"


def fit_anchors(
    dataset: StrPath | Roidb,
    config: ConfigLike = None,
    *,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
) -> AnchorReport:
    """Measures how many of the objects the anchors cover, and suggests better ones.

    `dataset` is a roidb, or a path that goes with `frcnn anchors`'s flags. Images are needed only for sizes that the
    annotations lack.
    """
    config = as_config(config)
    anchor_grids(config)
    if isinstance(dataset, str | os.PathLike):
        dataset = validate(open_dataset(dataset, DatasetOptions(split, images, image_list, classes, ignore_exif)))
    dataset = as_dataset(dataset)
    objects = Objects.of(dataset)
    if not len(objects.boxes):
        require_images(dataset)
        raise FrcnnError(f"{dataset.path} has no objects in images of known size; `frcnn check` says what it holds")

    current = _coverage(objects, dataset.classes, config)
    suggested = _coverage(objects, dataset.classes, suggest_config(objects, config))
    before, after = (merit(found.overlaps >= COVERED_IOU, found.objects.classes) for found in (current, suggested))
    if before >= after:
        suggested = current
    measured = sum(bool(entry.width and entry.height) for entry in dataset.plain)
    return AnchorReport(measured, len(objects.boxes), current, suggested, list(_left_out(dataset)), dataset)
