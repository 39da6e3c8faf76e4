"""`frcnn export` as one call."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import NamedTuple

from ...datasets.entry import BACKGROUND, DatasetOptions
from ...errors import FrcnnError, ImageError, SettingError, counted, listed
from ...files.folders import new_folder
from ...files.outputs import output_folder
from ...files.paths import StrPath
from ...files.written import read_record, still_ours
from ...runs.fingerprints import fingerprint_of
from ...runs.forks import forked_map
from ..formats.table import read_proposals
from ..record import ProposalRecord
from .defaults import DEFAULT_LABEL
from .image import ExportedImage
from .names import distinct_names
from .pixels import Original
from .selection import select_boxes
from .table import FORMATS, Format

_KIND = "export"


@dataclass
class ExportSummary:
    images: int = 0
    boxes: int = 0
    without_boxes: int = 0  # images
    # The lowest score kept: one for each model in the file, and None where the boxes were chosen by their order.
    thresholds: set[float | None] = field(default_factory=set)
    converted: int = 0  # images that were written anew, not copied
    renamed: dict[str, str] = field(default_factory=dict)  # an original's path, and its stem in the export
    skipped: list[str] = field(default_factory=list)  # why each image that is left out is
    warnings: list[str] = field(default_factory=list)


class _Sources(NamedTuple):
    records: list[ProposalRecord]
    files: Iterator[str]  # what else they were read from
    warnings: list[str]


class _Stored(NamedTuple):
    image: ExportedImage
    threshold: float | None
    converted: bool


def _validate_settings(format: str, label: str, min_score: float | None, top: int | None) -> None:
    if format not in FORMATS:
        raise SettingError(f"format must be one of {listed(FORMATS)}, not {format!r}")
    if not isinstance(label, str) or label.split() in ([], [BACKGROUND]) or not label.isprintable():
        raise SettingError(f"--label must be a class's name, on one line, not {label!r}")
    if min_score is not None and not (isinstance(min_score, Real) and 0 <= min_score <= 1):
        raise SettingError(f"--min-score must be from 0 to 1, not {min_score!r}")
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise SettingError(f"--top must be a whole number from 1, not {top!r}")


def _sources_in_file(proposals: StrPath, options: DatasetOptions) -> _Sources:
    if options != DatasetOptions():
        raise SettingError("--split, --images, --image-list, --classes and --ignore-exif go with --dataset")
    records = list(read_proposals(proposals))
    if not all(record.image and os.path.isabs(record.image) for record in records):
        raise FrcnnError(f"{proposals} does not say where its images are; give --dataset DATASET")
    return _Sources(records, iter(()), [])


def _sources_in_dataset(proposals: StrPath, path: StrPath, options: DatasetOptions) -> _Sources:
    # Most exports need no dataset reader, and importing them all would slow a small one.
    from ...datasets.open import open_dataset, require_images
    from ..join import as_in_dataset, join_proposals, require_same_sizes

    dataset = open_dataset(path, options)
    require_images(dataset)
    joined = join_proposals(proposals, dataset)
    require_same_sizes(joined, dataset.plain)
    records, lacking = [], []
    for entry, found in zip(dataset.plain, joined, strict=True):
        record = as_in_dataset(found, entry)
        records.append(replace(record, meta={"ignore_exif": entry.ignore_exif, **(record.meta or {})}))
        if not found:
            lacking.append(entry.name)
    warnings = [finding.message for finding in dataset.findings]
    if lacking:
        warnings.append(f"{proposals} has nothing for {counted(len(lacking), 'image')}: {listed(lacking, 3)}")
    return _Sources(records, iter(dataset.input_files()), warnings)


def _refuse_others_labels(folder: Path, force: bool) -> None:
    """Corrections are never replaced or parted from their images, and a model's labels join no others unasked."""
    written = read_record(folder, _KIND)
    unchanged = {name for name, _ in still_ours(folder, written)}
    if edited := sorted({name for name, _ in written if name not in unchanged and (folder / name).exists()}):
        raise FrcnnError(
            f"{folder} has {counted(len(edited), 'file')} edited since it was exported ({listed(edited, 3)}), "
            "and not even --force replaces corrections; choose another -o, or delete what you no longer want"
        )
    if not force and not unchanged and any(folder.glob("[!.]*")):
        raise FrcnnError(f"{folder} is not empty; choose another -o, or add --force to export beside what it holds")


def _store(
    format: Format, folder: str, min_score: float | None, top: int | None, task: tuple[ProposalRecord, str]
) -> _Stored | ImageError:
    record, name = task
    assert record.image
    try:
        original = Original.read(record.image, bool((record.meta or {}).get("ignore_exif")))
        if record.fingerprint and record.fingerprint != fingerprint_of(original.data):
            raise ImageError(
                f"{record.image}: it has changed since its proposals were made; run `frcnn propose --resume`"
            )
        width, height = original.size
        if record.width and record.height and (record.width, record.height) != (width, height):
            sizes = f"{record.width} x {record.height}, but it is {width} x {height}"
            raise ImageError(f"{record.image}: its proposals are for {sizes}; run `frcnn propose` again")
        boxes, scores, threshold = select_boxes(record, width, height, min_score, top)
        stored = format.store(original, boxes, folder, name)
    except ImageError as error:
        return error
    image = ExportedImage(name, record.image, stored.files, width, height, boxes, scores)
    return _Stored(image, threshold, stored.converted)


def _counted_images(
    results: Iterator[_Stored | ImageError], summary: ExportSummary, on_image: Callable[[int], None]
) -> Iterator[ExportedImage]:
    for done, result in enumerate(results, 1):
        if isinstance(result, ImageError):
            summary.skipped.append(str(result))
        else:
            image = result.image
            summary.images += 1
            summary.boxes += len(image.boxes)
            summary.without_boxes += not len(image.boxes)
            summary.thresholds.add(result.threshold)
            summary.converted += result.converted
            if image.name != os.path.splitext(os.path.basename(image.source))[0]:
                summary.renamed[image.source] = image.name
            yield image
        on_image(done)


def export_proposals(
    proposals: StrPath,
    output: StrPath,
    format: str,
    *,
    label: str = DEFAULT_LABEL,
    min_score: float | None = None,
    top: int | None = None,
    dataset: StrPath | None = None,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
    force: bool = False,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> ExportSummary:
    """Writes a file's confident proposals, with their images, to the folder `output`.

    The arguments are `frcnn export`'s flags. An image that cannot be read is left out, and named in `skipped`.
    """
    _validate_settings(format, label, min_score, top)
    folder, chosen = output_folder(output), FORMATS[format]
    _refuse_others_labels(folder, force)
    options = DatasetOptions(split, images, image_list, classes, ignore_exif)
    sources = _sources_in_dataset(proposals, dataset, options) if dataset else _sources_in_file(proposals, options)
    originals: Sequence[str] = [record.image for record in sources.records if record.image]
    if not originals:
        raise FrcnnError(f"{proposals} holds no proposals")
    summary = ExportSummary(warnings=sources.warnings)
    with new_folder(folder, _KIND, force, chain([proposals], originals, sources.files)) as staging:
        (staging / chosen.images).mkdir()
        store = partial(_store, chosen, str(staging / chosen.images), min_score, top)
        tasks = list(zip(sources.records, distinct_names(originals), strict=True))
        # Closed first, so that no worker is still writing when a failed export is cleared away.
        with forked_map(store, tasks, workers) as results:
            exported = _counted_images(results, summary, lambda done: progress and progress(done, len(originals)))
            chosen.write(exported, " ".join(label.split()), staging)
        if not summary.images:
            raise FrcnnError(
                f"none of the images of {proposals} can be exported, such as {summary.skipped[0]}; "
                "if they have moved, put the file back beside them"
            )
    return summary
