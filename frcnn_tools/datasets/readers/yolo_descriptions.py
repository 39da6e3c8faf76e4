"""YOLO datasets that a file describes: Ultralytics' data.yaml, or Darknet's obj.data. CVAT writes both."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from ...errors import FrcnnError, listed
from ...files.paths import walk, without_suffix
from ...files.pictures import find_images
from ...files.text import read_lines, read_yaml
from ..accounts import named_files
from ..entry import DatasetOptions
from ..folder_names import parts_below, split_in
from ..locate import ImageFinder, base_name, existing, image_stem, path_parts, read_names, subfolders
from ..splits import choose_splits
from ..survey import Format, Reading, Survey, Top, search_folder
from .yolo import DESCRIPTIONS, YOLO, ClassList, Sample, build_dataset, described_classes, listed_classes, read_folders

_NULLS = ("", "~", "null", "Null", "NULL", "None")
_STARTS_OF_ROOT = ("..", "datasets", "../datasets")


def _swap_last(path: str, old: tuple[str, ...], new: str) -> str | None:
    """With the last folder that is called one of `old` renamed; None if there is none."""
    parts = path.replace("\\", "/").split("/")
    index = max((index for index, part in enumerate(parts) if part.lower() in old), default=None)
    return None if index is None else "/".join([*parts[:index], new, *parts[index + 1 :]])


def _label_path(images: str) -> str | None:
    """Ultralytics turns the last `images` of a path into `labels`, and Darknet does so with `JPEGImages`."""
    return _swap_last(images, ("images", "jpegimages"), "labels")


def _own_parts(stated: str) -> list[str]:
    return [part for part in path_parts(stated) if part != ".."]


def _image_path(labels: str) -> str:
    return _swap_last(labels, ("labels",), "images") or labels


def _label_folder(images: str) -> str | None:
    """The one that exists for the absolute folder `images`."""
    labels = _label_path(images)
    return existing(Path(labels).anchor, Path(labels).parts[1:]) if labels else None


class _Described:
    """Finds the files that a description names, and pairs images with labels. `root` is as the file states it."""

    def __init__(self, file: str, root: str, classes: ClassList, survey: Survey, options: DatasetOptions) -> None:
        self._file, self._classes, self._survey, self._options = file, classes, survey, options
        self._stated_root, self._root = root, os.path.join(os.path.dirname(file), root)
        self._images, self._labels = ImageFinder(), ImageFinder((".txt",))
        self.lists: list[str] = []

    def _samples(self, images: Sequence[str], label_folders: Sequence[str]) -> Iterator[Sample]:
        for image in images:
            stem = without_suffix(os.path.basename(image))
            labels = [label for folder in label_folders for label in self._labels.with_stem(folder, stem)]
            moved = self._images.repair(self._options.images, image) if self._options.images else image
            yield Sample(moved, labels[0] if labels else None, self._classes)

    def _of_folder(self, folder: str, labels: str | None) -> list[Sample]:
        """Every image, labelled or not, and every label file whose image is missing."""
        by_folder: dict[str, list[str]] = {}
        for name in find_images(folder, self._survey.passed_over) if os.path.isdir(folder) else ():
            parent, _, base = name.rpartition("/")
            by_folder.setdefault(parent, []).append(base)
        samples = []
        for parent, names in by_folder.items():
            parent = os.path.normpath(os.path.join(folder, parent))
            homes = list(filter(None, [_label_folder(parent), parent]))
            samples += self._samples([f"{parent}{os.sep}{name}" for name in names], homes)
        paired = {sample.label for sample in samples}
        for home in filter(os.path.isdir, dict.fromkeys([labels or folder, folder])):
            for name in walk(home, (".txt",)):
                if (label := os.path.normpath(f"{home}/{name}")) not in paired and YOLO.holds(label):
                    parent, _, base = name.rpartition("/")
                    parent = os.path.normpath(os.path.join(folder, _image_path(parent)))
                    if not self._images.with_stem(parent, without_suffix(base)):
                        image = os.path.join(parent, f"{without_suffix(base)}.jpg")
                        samples += self._samples([image], [os.path.dirname(label)])
        return sorted(samples, key=lambda sample: sample.image)

    def _of_list(self, file: str) -> list[Sample]:
        self.lists.append(file)
        places: dict[str, tuple[str, list[str]]] = {}
        samples: list[Sample] = []
        for line in read_names(file):
            stated, _, name = line.replace("\\", "/").rpartition("/")
            if stated not in places:
                bases = [os.path.dirname(file), self._root]
                folder = self.locate(stated, bases)
                labels = _label_folder(folder) if folder else self._locate_labels(stated, bases)
                if not folder and not labels and self._images.with_stem(bases[0], image_stem(name)):
                    folder = bases[0]
                folder = folder or os.path.normpath(os.path.join(bases[0], stated))
                places[stated] = folder, list(filter(None, [labels, folder]))
            folder, label_folders = places[stated]
            samples += self._samples([self._images.find([folder], name)], label_folders)
        return samples

    def _locate_labels(self, stated: str, bases: Sequence[str]) -> str | None:
        """For an export without its images."""
        labels = _label_path(stated)
        return self.locate(labels, bases) if labels else None

    def locate(self, stated: str, bases: Sequence[str]) -> str | None:
        """A path may be another machine's, or start from another folder; but it never loses the name of its split."""
        parts, here = path_parts(stated), os.path.dirname(self._file)
        if os.path.isabs(stated) and os.path.exists(stated):
            return os.path.normpath(stated)
        last_start = max((index for index, part in enumerate(parts) if split_in([part])), default=len(parts) - 1)
        endings = [parts[start:] for start in range(last_start + 1) if parts[start] != ".."]
        longer = [ending for ending in endings if len(ending) > 1]
        # Roboflow writes ../train/images for ./train/images.
        guesses = [(here, parts[1:])] if parts[:1] == [".."] and split_in(parts[1:2]) else []
        guesses += [(base, parts) for base in bases]
        guesses += [(here, ending) for ending in endings]
        # Darknet and YOLOv5 start from the project's folder, and Ultralytics from a folder of datasets.
        if path_parts(self._stated_root):
            guesses += [(os.path.join(here, start, self._stated_root), parts) for start in _STARTS_OF_ROOT]
        guesses += [(os.path.join(here, up), ending) for up in ("..", "../..") for ending in longer[:1]]
        if found := next(filter(None, (existing(base, ending) for base, ending in guesses)), None):
            return found
        inside = {found for folder in subfolders(here) for ending in longer if (found := existing(folder, ending))}
        return inside.pop() if len(inside) == 1 else None

    def sources(self, paths: Sequence[str]) -> dict[str, str | None]:
        """Where each path is. One that lost its start on the way, and so ended at another's place, is left out."""
        found = {stated: self.locate(stated, [self._root]) for stated in paths}

        def is_astray(stated: str, source: str) -> bool:
            parts = _own_parts(stated)
            shared = any(source == place and _own_parts(other) != parts for other, place in found.items())
            return shared and path_parts(source)[-len(parts) :] != parts

        return {stated: source for stated, source in found.items() if not (source and is_astray(stated, source))}

    def samples(self, stated: str, source: str | None) -> list[Sample] | None:
        """`source` is where `stated` was found. None if not even its labels are to be found."""
        if source and os.path.isfile(source):
            return self._of_list(source)
        labels = _label_folder(source) if source else self._locate_labels(stated, [self._root])
        source = source or (labels and _image_path(labels))
        return self._of_folder(source, labels) if source else None


def _read_described(
    file: str, root: str, splits: dict[str, list[str]], classes: ClassList, survey: Survey, options: DatasetOptions
) -> Reading:
    # Two keys that name the same images are one split.
    first_names: dict[tuple[str, ...], str] = {}
    for name, paths in splits.items():
        first_names.setdefault(tuple("/".join(path_parts(path)) for path in paths), name)
    offered = list(first_names.values())
    # `valid = test.txt` is also what --split test means.
    splits = {without_suffix(base_name(paths[0])): paths for paths in splits.values() if len(paths) == 1} | splits
    choice = choose_splits(offered, options, survey.path, [name for name in splits if name not in offered])
    described = _Described(file, root, classes, survey, options)
    sources = described.sources(list(chain(*splits.values())))
    found = {stated: described.samples(stated, source) for stated, source in sources.items()}
    samples = []
    for stated in dict.fromkeys(stated for name in choice.names for stated in splits[name]):
        if (members := found.get(stated)) is None:
            where = os.path.join(os.path.dirname(file), *_own_parts(stated))
            raise FrcnnError(f"{file}: {stated} was not found, at {where} or near it; correct that path")
        samples += members
    # CVAT lists every frame of a task, saved or not. Without labels, nothing is lost with them.
    absent = dict.fromkeys(sample.image for sample in samples if not sample.label and not os.path.exists(sample.image))
    if len(absent) < len(samples):
        samples = [sample for sample in samples if sample.label or sample.image not in absent]
    dataset = build_dataset(survey, samples, [classes], options)
    problem = "left out {} of the list, with neither a file nor labels"
    dataset.findings += [*choice.findings, *named_files("absent-images", problem, "image", list(absent), survey.root)]
    dataset.annotation_files += [file, *described.lists]
    covered = {
        path for members in found.values() for image, label, _ in members or () for path in (image, label) if path
    }
    # Descriptions hold no annotations, so those that were not chosen need no mention.
    others = (*survey.annotations.get(ULTRALYTICS, ()), *survey.annotations.get(DARKNET, ()))
    return Reading(dataset, covered.union(dataset.annotation_files, others), choice.whole)


def _the_description(survey: Survey, files: list[str], usual: Sequence[str]) -> str:
    """The nearest to the top that has a usual name, or else the only one there."""

    def rank(file: str) -> tuple[int, bool]:
        return len(parts_below(file, survey.root)), os.path.basename(file).lower() not in usual

    best = [file for file in files if rank(file) == min(map(rank, files))]
    if len(best) > 1:
        raise FrcnnError(f"{survey.path} holds several descriptions of datasets; give one of them: {listed(best)}")
    return best[0]


def read_beside(survey: Survey, classes: ClassList, options: DatasetOptions) -> Reading:
    """For a file that names classes, and leaves the rest to its folder."""
    if survey.path.is_file():
        search_folder(survey, [YOLO])
    return read_folders(survey, survey.annotations.get(YOLO, []), options, classes)


def _read_yaml(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    file = _the_description(survey, files, DESCRIPTIONS)
    content, splits = read_yaml(file, scalars_as_text=True), {}
    for key, value in content.items():
        paths = [path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str)]
        paths = [path for path in paths if path not in _NULLS]
        # CVAT calls a split whatever its user did.
        if paths and key not in ("names", "download") and (split_in([key]) or paths[0].lower().endswith(".txt")):
            splits[key] = paths
    classes = described_classes(file, options)
    if not splits:
        return read_beside(survey, classes, options)
    root = str(content.get("path", "")).replace("\\", "/")
    return _read_described(file, root, splits, classes, survey, options)


def _read_data(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    file = _the_description(survey, files, ["obj.data"])
    here, lines = os.path.dirname(file), (line.partition("=") for _, line in read_lines(file) if line[0] not in "#;")
    settings = {key.strip(): value.strip() for key, _, value in lines}
    stated = settings.get("names", "obj.names")
    names = _Described(file, "", ClassList((), file), survey, options).locate(stated, [here]) or options.classes
    if not names:
        raise FrcnnError(f"{file}: {stated} was not found; correct that path, or give --classes FILE")
    splits = {
        key: [path] for key, path in settings.items() if key != "names" and path.lower().endswith((".txt", ".list"))
    }
    classes = listed_classes(os.fspath(names))
    if not splits:
        return read_beside(survey, classes, options)
    return _read_described(file, "", splits, classes, survey, options)


def _describes_dataset(start: str) -> bool:
    """A model's YAML file has `nc` too, and a training run's has `data`."""
    keys = set(re.findall(r"""(?m)(?:^|[{,]\s*)["']?(\w+)["']?\s*:""", start))
    return "names" in keys or {"nc", "train"} <= keys


def _has_description(top: Top) -> bool:
    return any((top.path / name).is_file() for name in DESCRIPTIONS)


ULTRALYTICS = Format(
    "YOLO description", (".yaml", ".yml"), _describes_dataset, _read_yaml, is_laid_out=_has_description
)
DARKNET = Format(
    "Darknet description",
    (".data",),
    re.compile(r"(?m)^\s*(classes|names|train)\s*=").search,
    _read_data,
    is_laid_out=lambda top: (top.path / "obj.data").is_file(),
)
