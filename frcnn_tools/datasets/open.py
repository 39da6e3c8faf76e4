"""Tells which kind of dataset a path is, and reads it."""

from dataclasses import replace
from pathlib import Path

from ..errors import FrcnnError, SettingError, listed
from ..files.paths import StrPath, walk
from .classes import read_class_names, reorder_classes
from .entry import Dataset, DatasetOptions
from .locate import base_name, choose_split, read_names
from .matching import NameIndex
from .readers import coco, kitti, voc, yolo
from .readers.roidb_pickle import read_roidb

PICKLE_SUFFIXES = (".pkl", ".pickle", ".p", ".pck", ".roidb")
_KINDS = "a roidb pickle, or a VOC, COCO, KITTI or YOLO dataset"


def has_dataset_layout(folder: Path) -> bool:
    """Whether the folder is laid out as a dataset, as opposed to holding images and perhaps their labels."""
    return bool(
        voc.year_folders(folder)
        or coco.annotation_files(folder)
        or yolo.description_file(folder)
        or kitti.label_folder(folder)
    )


def _read_folder(path: Path, options: DatasetOptions) -> Dataset:
    if voc.year_folders(path):
        return voc.read_voc(path, options)
    if files := coco.annotation_files(path):
        return coco.read_coco(choose_split(files, options.split, path), options)
    if yolo.description_file(path):
        return yolo.read_yolo(path, options)
    if labels := kitti.label_folder(path):
        return kitti.read_kitti(path, labels, options)
    # labelImg leaves a classes.txt beside XML files too.
    has_xml = any(walk(path, (".xml",)))
    texts = (name for name in walk(path, (".txt",)) if base_name(name) != "classes.txt")
    if (yolo.names_file(path) or options.classes) and not has_xml and (yolo.names_file(path) or any(texts)):
        return yolo.read_yolo(path, options)
    files = {file.stem: file for file in sorted(path.glob("[!.]*.json"))}
    if has_xml and files and not any(path.glob("*.xml")):
        raise FrcnnError(
            f"{path} holds both XML files and {listed(file.name for file in files.values())}; "
            "name the folder or the file that you mean"
        )
    if has_xml:
        return voc.read_voc(path, options)
    if files:
        return coco.read_coco(choose_split(files, options.split, path), options)
    hint = "; if its .txt files are YOLO labels, give --classes FILE" if any(texts) else ""
    raise FrcnnError(f"{path}: no annotations found; expected {_KINDS}{hint}")


def _read_file(path: Path, options: DatasetOptions) -> Dataset:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml", ".names") or path.name == "classes.txt":
        return yolo.read_yolo(path, options)
    if options.split and options.split not in path.stem:
        raise SettingError(f"{path} is a single split; leave --split out")
    if suffix == ".xml":
        raise FrcnnError(f"{path} is one annotation; give its folder")
    return coco.read_coco(path, options) if suffix == ".json" else read_roidb(path, options)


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
    dataset = _read_folder(path, options) if path.is_dir() else _read_file(path, options)
    if options.image_list and not dataset.follows_list:
        dataset = _select(dataset, options.image_list)
    if options.classes:
        dataset = reorder_classes(dataset, read_class_names(options.classes), options.classes)
    if not dataset.entries:
        raise FrcnnError(f"{path}: the dataset has no images")
    named = (None if path.is_dir() else path, options.image_list, options.classes)
    dataset.annotation_files += [str(file) for file in named if file]
    for entry in dataset.entries:
        entry.ignore_exif |= options.ignore_exif
    return dataset


def require_images(dataset: Dataset) -> None:
    if not all(entry.image for entry in dataset.entries):
        raise FrcnnError(
            f"{dataset.path} does not name its images; give their ids, in its order, with --image-list FILE, "
            "and their folder with --images DIR"
        )
