"""Finds the images and label files that a data.yaml or obj.data means."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from ...files.paths import walk, without_suffix
from ...files.pictures import IMAGE_SUFFIXES, find_images
from ..entry import DatasetOptions
from ..folder_names import split_in
from ..locate import ImageFinder, existing, files_in, image_stem, path_parts, read_names, subfolders
from ..survey import Survey
from .yolo import YOLO, ClassList, Sample

_STARTS_OF_ROOT = ("..", "datasets", "../datasets")


def _swap_last(path: str, old: tuple[str, ...], new: str) -> str | None:
    """With the last folder that is called one of `old` renamed; None if there is none."""
    parts = path.replace("\\", "/").split("/")
    index = max((index for index, part in enumerate(parts) if part.lower() in old), default=None)
    return None if index is None else "/".join([*parts[:index], new, *parts[index + 1 :]])


def _label_path(images: str) -> str | None:
    """Ultralytics turns the last `images` of a path into `labels`, and Darknet does so with `JPEGImages`."""
    return _swap_last(images, ("images", "jpegimages"), "labels")


def own_parts(stated: str) -> list[str]:
    return [part for part in path_parts(stated) if part != ".."]


def image_folder_of(labels: str) -> str:
    return _swap_last(labels, ("labels",), "images") or labels


def _label_folder(images: str) -> str | None:
    """The one that exists for the absolute folder `images`."""
    labels = _label_path(images)
    return existing(Path(labels).anchor, Path(labels).parts[1:]) if labels else None


class DescribedFiles:
    """Finds the files that a description names, and pairs images with labels. `root` is as the file states it."""

    def __init__(self, file: str, root: str, classes: ClassList, survey: Survey, options: DatasetOptions) -> None:
        self._file, self._classes, self._survey, self._options = file, classes, survey, options
        self._stated_root, self._root = root, os.path.join(os.path.dirname(file), root)
        self._images, self._labels = ImageFinder(), ImageFinder((".txt",))
        self.lists: list[str] = []
        self._listed_folders: dict[str, list[str]] = {}  # with the folders of their labels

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
        samples: list[Sample] = []
        for parent, names in by_folder.items():
            parent = os.path.normpath(os.path.join(folder, parent))
            homes = list(filter(None, [_label_folder(parent), parent]))
            samples += self._samples([f"{parent}{os.sep}{name}" for name in names], homes)
        paired = {sample.label for sample in samples}
        for home in filter(os.path.isdir, dict.fromkeys([labels or folder, folder])):
            for name in walk(home, (".txt",)):
                if (label := os.path.normpath(f"{home}/{name}")) not in paired and YOLO.holds(label):
                    parent, _, base = name.rpartition("/")
                    parent = os.path.normpath(os.path.join(folder, image_folder_of(parent)))
                    if not self._images.with_stem(parent, without_suffix(base)):
                        image = os.path.join(parent, f"{without_suffix(base)}.jpg")
                        samples += self._samples([image], [os.path.dirname(label)])
        return sorted(samples, key=lambda sample: sample.image)

    def _of_list(self, file: str) -> list[Sample]:
        self.lists.append(file)
        folders: dict[str, str] = {}
        samples: list[Sample] = []
        for line in read_names(file):
            stated, _, name = line.replace("\\", "/").rpartition("/")
            if stated not in folders:
                bases = [os.path.dirname(file), self._root]
                folder = self.locate(stated, bases)
                labels = _label_folder(folder) if folder else self._locate_labels(stated, bases)
                if not folder and not labels and self._images.with_stem(bases[0], image_stem(name)):
                    folder = bases[0]
                folder = folder or os.path.normpath(os.path.join(bases[0], stated))
                folders[stated], self._listed_folders[folder] = folder, list(filter(None, [labels, folder]))
            folder = folders[stated]
            samples += self._samples([self._images.find([folder], name)], self._listed_folders[folder])
        return samples

    def beside_listed(self, listed: Container[str]) -> Iterator[Sample]:
        """The images that share a folder with those of a list, and are not `listed` themselves."""
        for folder, label_folders in self._listed_folders.items():
            images = (f"{folder}{os.sep}{name}" for name in files_in(folder, IMAGE_SUFFIXES))
            yield from self._samples([image for image in images if image not in listed], label_folders)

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
            parts = own_parts(stated)
            shared = any(source == place and own_parts(other) != parts for other, place in found.items())
            return shared and path_parts(source)[-len(parts) :] != parts

        return {stated: source for stated, source in found.items() if not (source and is_astray(stated, source))}

    def samples(self, stated: str, source: str | None) -> list[Sample] | None:
        """`source` is where `stated` was found. None if not even its labels are to be found."""
        if source and os.path.isfile(source):
            return self._of_list(source)
        labels = _label_folder(source) if source else self._locate_labels(stated, [self._root])
        source = source or (labels and image_folder_of(labels))
        return self._of_folder(source, labels) if source else None
