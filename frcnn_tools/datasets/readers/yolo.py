"""YOLO text labels, described by `data.yaml`, or lying with an `obj.names` or `classes.txt`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ... import limits
from ...boxes import from_continuous
from ...errors import FrcnnError, ImageError
from ...files.images import IMAGE_SUFFIXES, read_header
from ...files.paths import walk, without_suffix
from ...files.text import read_lines, read_yaml
from ..classes import read_class_names
from ..entry import BACKGROUND, Dataset, DatasetOptions, Entry
from ..locate import ImageFinder, choose_split, first_folder, ids_below_common_folder, read_names, subfolder
from ..rules import report_bad_image

_DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml")
_NAME_FILES = ("obj.names", "classes.txt", "classes.names", "labels/classes.txt")
# Text files that exporters leave among the labels.
_NOT_LABELS = ("classes.txt", "train.txt", "val.txt", "valid.txt", "test.txt", "labels.txt", "notes.txt")

_Pair = tuple[str, str]  # an image and its label file, either of which may be missing


def description_file(folder: Path) -> Path | None:
    return next((folder / name for name in _DESCRIPTIONS if (folder / name).is_file()), None)


def names_file(folder: Path) -> Path | None:
    return next((folder / name for name in _NAME_FILES if (folder / name).is_file()), None)


def _parse_row(line: str, classes: int, keypoints: bool) -> list[float]:
    """A class, then corners as fractions of the image."""
    try:
        number, *values = map(float, line.split())
    except ValueError:
        number, values = 0, []
    if len(values) in (4, 5) or (keypoints and len(values) > 4):
        x, y, width, height = values[:4]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(values) >= 6 and len(values) % 2 == 0:
        points = np.reshape(values, (-1, 2))
        corners = [*points.min(0), *points.max(0)]
    else:
        raise ValueError(f"expected a class number and four fractions (or a polygon), found {line[:120]!r}")
    if not (number.is_integer() and 0 <= number < classes):
        raise ValueError(f"class {number:g} is not one of the {classes} named, which count from 0")
    return [number, *corners]


def _read_entry(image_id: str, pair: _Pair, classes: int, keypoints: bool, ignore_exif: bool) -> Entry:
    image, label = pair
    entry, rows = Entry.empty(image_id, image), []
    try:
        entry.width, entry.height = read_header(image, ignore_exif)[:2]
        for number, line in read_lines(label, limits.MAX_ANNOTATION_BYTES) if os.path.exists(label) else ():
            try:
                rows.append(_parse_row(line, classes, keypoints))
            except ValueError as error:
                raise FrcnnError(f"{label}: line {number}: {error}") from None
    except ImageError as error:
        report_bad_image(entry, error)
    except FrcnnError as error:
        entry.report("bad-annotation", str(error))
    table = np.reshape(rows, (-1, 5))
    entry.boxes = from_continuous(table[:, 1:] * ([entry.width, entry.height] * 2))
    entry.classes, entry.hard = table[:, 0].astype(np.int32) + 1, np.zeros(len(table), bool)
    return entry


def _label_home(path: str) -> str:
    """YOLO's rule: the last `images` in the path becomes `labels`. Without such a folder, labels lie with images."""
    before, found, after = (path.replace(os.sep, "/") + "/").rpartition("/images/")
    return f"{before}/labels/{after}"[:-1] if found and os.path.isdir(f"{before}/labels") else path


def _pair_folders(images: Path, labels: Path) -> list[_Pair]:
    """Every image, labelled or not, and every label file whose image is missing."""
    images_at, labels_at = os.path.abspath(images), os.path.abspath(labels)
    found = list(walk(images, IMAGE_SUFFIXES)) if images.is_dir() else []
    texts = {without_suffix(name): name for name in walk(labels, (".txt",))} if labels.is_dir() else {}
    pairs = [
        (f"{images_at}/{name}", f"{labels_at}/{texts.get(stem := without_suffix(name), stem + '.txt')}")
        for name in found
    ]
    for stem in texts.keys() - set(map(without_suffix, found)):
        if os.path.basename(texts[stem]) not in _NOT_LABELS and not os.path.basename(stem).upper().startswith("README"):
            pairs.append((f"{images_at}/{stem}.jpg", f"{labels_at}/{texts[stem]}"))
    return sorted(pairs)


def _described_pairs(file: Path, content: dict[Any, Any], options: DatasetOptions) -> list[_Pair]:
    here = Path(os.path.abspath(file)).parent
    root = here / str(content.get("path") or ".")
    splits = {name: content[name] for name in ("train", "val", "valid", "test") if content.get(name)}
    if not splits:
        raise FrcnnError(f"{file}: not a YOLO data.yaml: it has no train, val or test key")
    chosen = choose_split(splits, options.split, file)
    pairs, finder = [], ImageFinder()
    for name in map(str, chosen if isinstance(chosen, list) else [chosen]):
        # `path` is often another machine's, and Roboflow writes ../train/images for ./train/images.
        name = name.replace("\\", "/")
        parts = Path(name).parts
        guesses = [root / name, *(here.joinpath(*parts[start:]) for start in range(len(parts)))]
        source = Path(os.path.abspath(next((guess for guess in guesses if guess.exists()), guesses[0])))
        if source.is_file():
            images = [finder.find([source.parent, root, here], line) for line in read_names(source)]
            pairs += [(image, without_suffix(_label_home(image)) + ".txt") for image in images]
        elif source.is_dir() or options.images:
            labels = Path(_label_home(str(source)))
            pairs += _pair_folders(source, labels)
        else:
            raise FrcnnError(f"{file}: {name} was not found at {source}; correct it, or give --images DIR")
    if options.images:
        pairs = [(finder.repair(options.images, image), label) for image, label in pairs]
    return pairs


def _described_names(file: Path, content: dict[Any, Any]) -> list[str]:
    names = content.get("names")
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not names or any(isinstance(name, list | dict | None) for name in names):
        raise FrcnnError(f"{file}: `names` must list the classes, or number them from 0; or give --classes FILE")
    return [str(name) for name in names]


def _folder_pairs(folder: Path, options: DatasetOptions) -> list[_Pair]:
    labels = subfolder(folder, "labels", "obj_train_data", "obj") or folder
    images = Path(options.images) if options.images else labels
    if not options.images and not any(walk(labels, IMAGE_SUFFIXES)):
        homes = (folder, Path(os.path.abspath(folder)).parent)
        images = first_folder(home / name for home in homes for name in ("images", "JPEGImages")) or labels
    elif labels == folder and (inner := subfolder(folder, "images")) and not options.images:
        images, labels = inner, inner if any(walk(inner, (".txt",))) else folder
    splits = {name: name for name in ("train", "val", "valid", "test") if (labels / name).is_dir()}
    if splits or options.split:
        split = choose_split(splits, options.split, folder)
        images, labels = first_folder([images / split]) or images, labels / split
    return _pair_folders(images, labels)


def read_yolo(path: Path, options: DatasetOptions) -> Dataset:
    """`path` is a data.yaml, a file of class names, or the folder of either."""
    description = (
        description_file(path) if path.is_dir() else path if path.suffix.lower() in (".yaml", ".yml") else None
    )
    content = read_yaml(description) if description else {}
    if description:
        pairs = _described_pairs(description, content, options)
        own_names = _described_names(description, content) if "names" in content or not options.classes else None
    else:
        pairs = _folder_pairs(path if path.is_dir() else path.parent, options)
        file = names_file(path) if path.is_dir() else path
        own_names = read_class_names(file) if file else None
    names = own_names or read_class_names(options.classes or path)
    ids = ids_below_common_folder([image for image, _ in pairs])
    entries = [
        _read_entry(image_id, pair, len(names), "kpt_shape" in content, options.ignore_exif)
        for image_id, pair in zip(ids, pairs, strict=True)
    ]
    return Dataset(path, entries, (BACKGROUND, *names))
