"""For formats with a label file for each image: sorts the files into splits, by lists or by folders."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from ..files.paths import without_suffix
from .entry import DatasetOptions
from .folder_names import is_role, parts_below, split_in, without_roles
from .locate import files_in, ids_below_common_folder, image_stem, read_names, subfolder
from .matching import NameIndex
from .pairing import Pair
from .splits import UNNAMED, Choice, choose_splits, split_names
from .survey import Survey

_YEAR = re.compile(r"(?i)voc(\d+)")


class Selection(NamedTuple):
    choice: Choice
    chosen: list[Pair]  # one that a list names in vain has no label file, and that list as its `folder`
    in_splits: list[Pair]  # those of every split
    lists: list[str]


class _Set:
    """The label files below one folder, such as a devkit's year, and their splits."""

    def __init__(self, root: str, pairs: list[Pair], lists: dict[str, str]) -> None:
        self._root, self._pairs = root, pairs
        self.lists = lists
        self.splits = {} if lists else self._by_folder()
        if len(self.splits) == 1:
            self.lists = self._loose_lists()
        # VOC's cat_train.txt is a part of train.txt.
        main = [name for name in self.lists if "_" not in name or name.rpartition("_")[2] not in self.lists]
        if listed := {name: found for name in main if (found := self.read_list(name))}:
            self.splits = listed
        self.splits = self.splits or self._by_folder()

    def _by_folder(self) -> dict[str, list[Pair]]:
        folders = list(dict.fromkeys(pair.folder for pair in self._pairs))
        paths = (
            [without_roles(part) for part in parts_below(path, self._root) if split_in([part])] for path in folders
        )
        names, splits = dict(zip(folders, split_names(paths), strict=True)), defaultdict(list)
        for pair in self._pairs:
            splits[names[pair.folder]].append(pair)
        return dict(splits)

    def _loose_lists(self) -> dict[str, str]:
        """Darknet's train.txt and test.txt, in or above the folder of the labels."""
        folder, labels, lists = self._pairs[0].folder, {pair.label for pair in self._pairs}, {}
        parts = parts_below(folder, self._root)
        for home in (os.path.join(self._root, *parts[:depth]) for depth in range(len(parts) + 1)):
            for name in files_in(home, (".txt",)):
                file = os.path.join(home, name)
                if file not in labels and split_in([name]) and self._is_list(file):
                    lists[without_roles(without_suffix(name))] = file
        return lists

    def _is_list(self, file: str) -> bool:
        return any(pair.images or pair.label for pair in self._read(file))

    @cached_property
    def _by_id(self) -> dict[str, Pair | None]:
        """Spares most datasets the index. None marks an id that several have."""
        pairs: dict[str, Pair | None] = {}
        for pair in self._pairs:
            pairs[pair.id] = None if pair.id in pairs else pair
        return pairs

    @cached_property
    def _index(self) -> NameIndex[Pair]:
        return NameIndex(self._pairs)

    def _named(self, line: str) -> list[Pair]:
        return [pair] if (pair := self._by_id.get(line)) else self._index.named(line)

    def _read(self, file: str) -> list[Pair]:
        pairs = []
        for line in read_names(file):
            # A second column is a label file, or a class's mark, in which -1 stands for an image without it.
            first, *rest = line.rsplit(None, 1)
            if rest and line not in self._by_id and re.fullmatch(r"-1|0|1|.*\.(xml|txt|json)", rest[0]):
                if rest == ["-1"]:
                    continue
                line = first
            pairs += self._named(line) or [Pair(image_stem(line), None, file, (), self._pairs[0].image_folders)]
        return pairs

    def read_list(self, name: str) -> list[Pair]:
        return self._read(self.lists[name])


def _image_sets(root: str) -> dict[str, str]:
    """VOC's ImageSets/Main, or KITTI's ImageSets."""
    image_sets = subfolder(root, "ImageSets")
    folder = str(subfolder(image_sets, "Main") or image_sets) if image_sets else None
    return {without_suffix(name): os.path.join(folder, name) for name in files_in(folder, (".txt",))} if folder else {}


def _find_sets(survey: Survey, pairs: list[Pair], options: DatasetOptions) -> dict[str, _Set]:
    """By their folders: each that has ImageSets or is a devkit's year, and the dataset's own."""
    top = survey.root
    if options.split and is_role(os.path.basename(top)) and _image_sets(os.path.dirname(top)) and not _image_sets(top):
        top = os.path.dirname(top)
    lists = cache(_image_sets)
    roots, members = {}, defaultdict(list)
    for folder in dict.fromkeys(pair.folder for pair in pairs):
        root = folder
        while root != top and not lists(root) and not _YEAR.fullmatch(os.path.basename(root)):
            root = os.path.dirname(root)
        roots[folder] = root
    for pair in pairs:
        members[roots[pair.folder]].append(pair)
    return {root: _Set(root, found, lists(root)) for root, found in members.items()}


def _with_distinct_ids(pairs: Sequence[Pair]) -> list[Pair]:
    """Label files of one name in several folders take their folders into their ids."""
    owners: dict[str, str] = {}
    if all(owners.setdefault(pair.id, pair.image) == pair.image for pair in pairs):
        return list(pairs)
    ids = ids_below_common_folder([pair.image for pair in pairs])
    return [pair._replace(id=name) if pair.images else pair for pair, name in zip(pairs, ids, strict=True)]


def select_pairs(survey: Survey, pairs: list[Pair], options: DatasetOptions) -> Selection:
    """Several sets' splits are named as the originals name a devkit's: 2007_trainval."""
    sets = _find_sets(survey, pairs, options)
    splits: dict[str, list[Pair]] = {}
    unlisted: dict[str, tuple[_Set, str]] = {}
    for root, found in sets.items():
        year = _YEAR.fullmatch(os.path.basename(root))
        prefix = year[1] if year else "/".join(parts_below(root, survey.root))
        for name, members in found.splits.items():
            splits["_".join(filter(None, [prefix, name])) if len(sets) > 1 else name] = members
        for name in found.lists:
            unlisted[f"{prefix}_{name}"] = found, name
            if sum(name in other.lists for other in sets.values()) == 1:
                unlisted[name] = found, name
    lists = [file for found in sets.values() for file in found.lists.values()]
    if options.image_list and not options.split:
        return Selection(Choice([UNNAMED], False, []), _with_distinct_ids(pairs), pairs, lists)
    choice = choose_splits(list(splits), options, survey.path, list(unlisted))
    chosen = [pair for name in choice.names for pair in splits.get(name) or _Set.read_list(*unlisted[name])]
    return Selection(choice, _with_distinct_ids(chosen), [pair for found in splits.values() for pair in found], lists)
