"""`frcnn check` as one call, and its report. It lies above datasets/ because it also uses proposals and anchors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .boxes import SIZES, size_groups
from .config import ConfigLike, as_config
from .datasets.check import examine, open_for_checking
from .datasets.entry import Dataset, DatasetOptions
from .datasets.findings import Finding, Severity
from .datasets.open import require_images
from .errors import SettingError
from .files.paths import StrPath
from .minibatch.coverage import coverage_warning
from .proposals.audit.suspect import Suspect
from .proposals.roidb import merge_proposals

# Called after each image with the stage, "check" or "audit", the images done, and their total.
ProgressCallback = Callable[[str, int, int], object]


class ReportedFinding(NamedTuple):
    """A finding, with the image that it is about: its path or, for the dataset as a whole, the dataset's."""

    image: str
    id: str | int | None
    finding: Finding

    @property
    def kind(self) -> str:
        return self.finding.kind

    @property
    def message(self) -> str:
        return self.finding.message

    def __str__(self) -> str:
        return f"{self.image}: {self.message}"

    def as_json(self) -> dict[str, Any]:
        finding = self.finding
        file, place, written = finding.citation or (None, None, None)
        return {
            "kind": finding.kind,
            "image": self.image,
            "id": self.id,
            "box": finding.box,
            "corners": finding.corners and [value if math.isfinite(value) else None for value in finding.corners],
            "message": finding.message,
            "file": file,
            "place": place,
            "written": written,
            **({"files": list(finding.files)} if finding.files else {}),
        }


@dataclass(frozen=True)
class CheckReport:
    """What `check_dataset` found. Counts leave out bad boxes and mirrored entries."""

    images: int
    objects: int
    errors: list[ReportedFinding]
    warnings: list[ReportedFinding]
    adjusted: dict[str, int]
    classes: dict[str, int]  # objects by class
    sizes: dict[str, int]  # objects by size
    suspects: list[Suspect] | None  # likeliest first; None without an audit
    dataset: Dataset = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """What `frcnn check --json` prints."""
        return {
            "images": self.images,
            "objects": self.objects,
            "errors": [row.as_json() for row in self.errors],
            "warnings": [row.as_json() for row in self.warnings],
            "adjusted": self.adjusted,
            "classes": self.classes,
            "sizes": self.sizes,
            **({} if self.suspects is None else {"suspects": [suspect.as_json() for suspect in self.suspects]}),
        }


def _findings(dataset: Dataset, severity: Severity) -> Iterator[ReportedFinding]:
    for finding in dataset.findings:
        if finding.severity == severity:
            yield ReportedFinding(str(dataset.path), None, finding)
    for entry in dataset:
        for finding in entry.findings:
            if finding.severity == severity:
                yield ReportedFinding(entry.name, entry.id, finding)


def _summarize(dataset: Dataset, suspects: list[Suspect] | None) -> CheckReport:
    plain = dataset.plain
    numbers = np.concatenate([entry.classes[entry.classes > 0] for entry in plain])
    boxes = np.concatenate([entry.boxes[entry.classes > 0] for entry in plain])
    by_class = dict.fromkeys(dataset.classes[1:], 0)
    for name, objects in zip(dataset.classes[1:], np.bincount(numbers)[1:].tolist(), strict=False):
        by_class[name] += objects
    by_size = dict(zip(SIZES, np.bincount(size_groups(boxes), minlength=len(SIZES)).tolist(), strict=True))
    errors, warnings = list(_findings(dataset, "error")), list(_findings(dataset, "warning"))
    return CheckReport(
        len(plain), len(numbers), errors, warnings, dict(dataset.adjusted), by_class, by_size, suspects, dataset
    )


def _audit(
    dataset: Dataset,
    model: StrPath | None,
    preset: str | None,
    proposals: StrPath | None,
    workers: int | None,
    progress: ProgressCallback,
) -> list[Suspect]:
    # A plain check is spared the time that ONNX Runtime takes to import.
    from .proposals.audit.run import audit_dataset
    from .rpn.net import load_model

    if not proposals:
        require_images(dataset)
    done, total = count(1), sum(not entry.errors for entry in dataset.plain)
    net = load_model(model, preset) if model else None
    return audit_dataset(dataset, net, proposals, workers, lambda: progress("audit", next(done), total))


def check_dataset(
    path: StrPath,
    *,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
    proposals: StrPath | None = None,
    config: ConfigLike = None,
    audit: bool = False,
    model: StrPath | None = None,
    preset: str | None = None,
    workers: int | None = None,
    progress: ProgressCallback = lambda stage, done, total: None,
) -> CheckReport:
    """Decodes every image, and reports what would poison training and what is merely suspicious.

    The arguments are `frcnn check`'s flags. What is wrong with an image or a box is reported, and not raised.
    """
    if model and not audit:
        raise SettingError("--model goes with --audit")
    if model and proposals:
        raise SettingError("--audit takes its boxes from --model or from --proposals; give only one")
    if preset and not model:
        raise SettingError("--preset goes with --model")
    settings = as_config(config)
    dataset = open_for_checking(path, DatasetOptions(split, images, image_list, classes, ignore_exif))
    # An audit's proposals need not cover every image, since nothing is trained on them.
    amend = None if audit else partial(merge_proposals, proposals)
    for done, _ in enumerate(examine(dataset, settings, workers, amend), 1):
        progress("check", done, len(dataset))
    if warning := coverage_warning(dataset, settings):
        dataset.findings.append(Finding("low-anchor-coverage", warning, "warning"))
    return _summarize(dataset, _audit(dataset, model, preset, proposals, workers, progress) if audit else None)
