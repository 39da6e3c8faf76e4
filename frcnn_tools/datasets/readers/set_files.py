"""What COCO, CSV, CVAT and Label Studio share: one file for many images, and a split for each file."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...files.paths import without_suffix
from ..classes import infer_classes
from ..entry import Dataset, DatasetOptions
from ..findings import Finding, Notation
from ..folder_names import parts_below, split_in, without_roles
from ..labels import EntryBuilder, Labels
from ..locate import (
    ImageFinder,
    existing,
    ids_below_common_folder,
    image_folders_near,
    path_parts,
    subfolders,
    uploaded_name,
)
from ..splits import UNNAMED, choose_splits, split_names
from ..survey import Reading, Survey

# How many of a file's images vote on which folder holds them.
_VOTERS = 20


class ParsedFile(NamedTuple):
    images: list[Labels]
    findings: list[Finding]  # about rows that belong to no image


def file_splits(survey: Survey, files: Sequence[str]) -> dict[str, str]:
    """A file's split is named after it and its folders: `val/_annotations.csv`, or `instances_val.json`."""
    if survey.path.is_file():
        return {UNNAMED: files[0]}
    paths = [parts_below(without_suffix(file), survey.root) for file in files]
    names = split_names(list(filter(None, map(without_roles, path))) for path in paths)
    if len(set(names)) < len(names):
        names = ["/".join(parts_below(file, survey.root)) for file in files]
    return dict(zip(names, files, strict=True))


class NamedImages:
    """Finds the images that one annotation file names."""

    def __init__(
        self, file: str, names: Sequence[str], options: DatasetOptions, label_studio: bool = False, subset: str = ""
    ) -> None:
        self._finder, self._moved_to, self._label_studio = ImageFinder(), options.images, label_studio
        self._places: dict[str, list[str]] = {}
        here, stem = os.path.dirname(file), without_suffix(os.path.basename(file))
        self._folders = image_folders_near(here, f"{stem} {subset}")
        voters = names[:: max(1, len(names) // _VOTERS)]
        if not options.images and not (ranked := self._ranked(self._folders, voters)):
            # A folder with a name of the user's own.
            inside = (path for home in dict.fromkeys([here, *self._folders[-1:]]) for path in subfolders(home))
            ranked = self._ranked([path for path in inside if not split_in([os.path.basename(path)])], voters)[:1]
        if not options.images:
            self._folders = list(dict.fromkeys([*ranked, *self._folders]))

    def _ranked(self, folders: Sequence[str], voters: Sequence[str]) -> list[str]:
        votes = {folder: sum(bool(self._find([folder], name)) for name in voters) for folder in folders}
        return sorted(filter(votes.__getitem__, folders), key=lambda folder: -votes[folder])

    def _spellings(self, name: str) -> list[str]:
        return [name, uploaded_name(name)] if self._label_studio else [name]

    def _below(self, folder: str, stated: str) -> list[str]:
        """The folder that `stated` means. One from another machine keeps as much of its end as exists."""
        key = f"{folder}\0{stated}"
        if key not in self._places:
            parts = path_parts(stated)
            endings = (existing(folder, parts[start:]) for start in range(len(parts) + 1))
            found = stated if os.path.isabs(stated) and os.path.isdir(stated) else next(filter(None, endings), None)
            self._places[key] = [found] if found else []
        return self._places[key]

    def _find(self, folders: Sequence[str], name: str) -> str | None:
        for spelling in self._spellings(name):
            stated, _, base = spelling.replace("\\", "/").rpartition("/")
            for folder in folders:
                for place in self._below(folder, stated):
                    if found := self._finder.matches(place, base):
                        return found[0] if len(found) == 1 else self._finder.find([place], base)
        return None

    def find(self, name: str) -> str:
        """If it is missing, where it should be."""
        if self._moved_to:
            found = [self._finder.repair(self._moved_to, spelling) for spelling in self._spellings(name)]
            return next(filter(os.path.exists, found), found[0])
        return self._find(self._folders, name) or self._finder.find(self._folders[:1], name)


def read_set_files(
    parse: Callable[[str], ParsedFile],
    notation: Notation,
    survey: Survey,
    files: list[str],
    options: DatasetOptions,
    label_studio: bool = False,
) -> Reading:
    splits: dict[str, list[Labels]] = {}
    problems: dict[str, list[Finding]] = {}
    for name, file in file_splits(survey, files).items():
        labelled, found = parse(file)
        # A CVAT project keeps all its subsets in one file.
        subsets: dict[str, list[Labels]] = {} if labelled else {UNNAMED: []}
        for labels in labelled:
            subsets.setdefault(labels.split, []).append(labels)
        for subset, members in subsets.items():
            key = "/".join(filter(None, [name, subset])) if len(subsets) > 1 else name or subset
            splits[key], problems[key] = members, found
    choice = choose_splits(list(splits), options, survey.path)
    builder, covered = EntryBuilder(notation), set(files)
    findings = [*choice.findings, *(finding for name in choice.names for finding in problems[name])]
    # Classes come from every split, so that the splits agree.
    for name in dict.fromkeys([*choice.names, *splits]):
        if members := splits.pop(name):
            names = [labels.image_name for labels in members]
            images = NamedImages(members[0].file, names, options, label_studio, members[0].split)
        for labels in members:
            covered.add(image := images.find(labels.image_name))
            if name in choice.names:
                builder.add(image, image, labels)
            else:
                builder.count_names(labels)
    classes = infer_classes(builder.spellings, builder.adjusted)
    entries = builder.finish(classes.numbers)
    for entry, name in zip(entries, ids_below_common_folder([entry.image_path for entry in entries]), strict=True):
        entry.id = name
    dataset = Dataset(survey.path, entries, classes.names, adjusted=builder.adjusted, findings=findings)
    dataset.annotation_files += files
    return Reading(dataset, covered, choice.whole)
