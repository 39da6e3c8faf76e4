"""Tells which format a dataset is in, and reads it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..errors import FrcnnError, SettingError, listed
from ..files.paths import StrPath, relative_path
from ..files.text import open_limited
from .accounts import account_for
from .classes import is_names_file, read_class_names, reorder_classes
from .entry import Dataset, DatasetOptions
from .findings import NO_OBJECTS, Finding
from .folder_names import is_structural, parts_below
from .locate import read_names
from .matching import NameIndex
from .readers.box_csv import BOX_CSV
from .readers.coco import COCO
from .readers.cvat import CVAT
from .readers.kitti import KITTI
from .readers.label_studio import LABEL_STUDIO
from .readers.labelme import LABELME
from .readers.roidb_pickle import read_roidb
from .readers.voc import VOC
from .readers.yolo import YOLO, listed_classes
from .readers.yolo_descriptions import DARKNET, ULTRALYTICS, read_beside
from .survey import Format, Reading, Survey, Top, format_of, search_folder

# Of formats that lie equally near a folder's top, the first is read.
FORMATS = (ULTRALYTICS, DARKNET, VOC, CVAT, LABELME, COCO, KITTI, YOLO, LABEL_STUDIO, BOX_CSV)
# For a file that none recognises: the reader that can say what is wrong with it.
_BY_SUFFIX = (ULTRALYTICS, COCO, BOX_CSV)
PICKLE_SUFFIXES = (".pkl", ".pickle", ".p", ".pck", ".roidb")
_KINDS = "a roidb pickle, or VOC, COCO, YOLO, KITTI, CVAT, labelme, Label Studio or CSV annotations"
UNNAMED_IMAGES = (
    "does not name its images; give their ids, in its order, with --image-list FILE, and their folder with --images DIR"
)


def has_dataset_layout(folder: Path) -> bool:
    """Whether the folder is laid out as a dataset, as opposed to holding images and perhaps their labels."""
    top = Top.of(folder)
    return any(kind.is_laid_out(top) for kind in FORMATS)


def is_pickle(path: Path) -> bool:
    """By its name, or by the start of a pickled list."""
    with open_limited(path, 2**63) as file:
        return path.suffix.lower() in PICKLE_SUFFIXES or bool(re.match(rb"\x80[\2-\5]|\(l|\]q", file.read(2)))


def _main_format(survey: Survey) -> Format:
    """The one that the folder is laid out for; else the one nearest its top, not counting the layout's own folders."""

    def rank(kind: Format) -> tuple[bool, int, int]:
        folders = {file.rpartition(os.sep)[0] for file in survey.annotations[kind]}
        depth = min(sum(not is_structural(part) for part in parts_below(path, survey.root)) for path in folders)
        return not kind.is_laid_out(top), depth, FORMATS.index(kind)

    if not survey.annotations:
        unknown = [relative_path(file, survey.root) for file in survey.others]
        seen = f". Of an unknown kind: {listed(unknown, 5)}; give one as DATASET to learn why" if unknown else ""
        raise FrcnnError(f"{survey.path}: no annotations found; expected {_KINDS}{seen}")
    top = Top.of(survey.path)
    return min(survey.annotations, key=rank)


def _read_file(survey: Survey, options: DatasetOptions) -> Reading:
    path, file = survey.path, os.path.abspath(survey.path)
    if is_names_file(path.name):
        return read_beside(survey, listed_classes(file), options)
    if kind := format_of(file, FORMATS):
        if kind.per_image:
            raise FrcnnError(f"{path} is one image's annotation; give its folder")
        return kind.read(survey, [file], options)
    unknown = f"{path} is of an unknown kind; expected {_KINDS}"
    if not (kind := next((kind for kind in _BY_SUFFIX if path.suffix.lower() in kind.suffixes), None)):
        raise FrcnnError(unknown)
    try:
        return kind.read(survey, [file], options)
    except SettingError:
        raise
    except FrcnnError as error:
        raise FrcnnError(f"{unknown}\n  {error}") from None


def _read(path: Path, options: DatasetOptions) -> Dataset:
    survey = Survey.of(path, options)
    if path.is_dir():
        search_folder(survey, FORMATS)
        kind = _main_format(survey)
        reading = kind.read(survey, survey.annotations[kind], options)
    elif is_pickle(path):
        if options.split and options.split not in path.stem:
            raise SettingError(f"{path} is a single split; leave --split out")
        return read_roidb(path, options)
    else:
        reading = _read_file(survey, options)
    dataset = reading.dataset
    dataset.findings += account_for(survey, reading)
    if not any(len(entry.boxes) or len(entry.dontcare) or entry.errors for entry in dataset):
        dataset.findings.append(Finding(NO_OBJECTS, "its annotations hold no object at all"))
    return dataset


def _select(dataset: Dataset, image_list: StrPath) -> Dataset:
    """The listed images, in the list's order."""
    index, chosen = NameIndex(dataset.entries), []
    for name in read_names(image_list):
        found = index.named(name)
        if len({entry.image for entry in found}) != 1:
            matches = "several images" if found else "no image"
            raise FrcnnError(f"{image_list} lists {name}, which matches {matches} of {dataset.path}")
        chosen += [replace(entry) for entry in found]
    return replace(dataset, entries=sorted(chosen, key=lambda entry: entry.flipped))


def open_dataset(location: StrPath, options: DatasetOptions) -> Dataset:
    """The annotations as they stand: `load.validate` tidies and checks them."""
    path = Path(location)
    if not path.exists():
        raise FrcnnError(f"{path}: no such file or folder; expected {_KINDS}")
    if options.images and not Path(options.images).is_dir():
        raise FrcnnError(f"--images {options.images}: no such folder")
    dataset = _read(path, options)
    if options.image_list and not dataset.follows_list:
        dataset = _select(dataset, options.image_list)
    if options.classes:
        dataset = reorder_classes(dataset, read_class_names(options.classes), options.classes)
    if not dataset.entries:
        causes = [finding.message for finding in dataset.findings if finding.kind != NO_OBJECTS]
        raise FrcnnError("; ".join([f"{path}: the dataset has no images", *causes[:1]]))
    named = (None if path.is_dir() else path, options.image_list, options.classes)
    dataset.annotation_files += [str(file) for file in named if file]
    for entry in dataset.entries:
        entry.ignore_exif |= options.ignore_exif
    return dataset


def require_images(dataset: Dataset) -> None:
    if not dataset.names_images:
        raise FrcnnError(f"{dataset.path} {UNNAMED_IMAGES}")
