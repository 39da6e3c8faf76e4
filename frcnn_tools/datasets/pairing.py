"""For formats with a label file for each image: finds each file's image."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from .folder_names import is_structural, parts_below, shared_start, split_in, telling_words
from .locate import ImageFinder, image_folders_near, image_stem, name_key
from .survey import Format, Survey


class Pair(NamedTuple):
    """A label file and its image, either of which may be missing."""

    id: str
    label: str | None
    folder: str  # of the label file
    images: Sequence[str]  # those of its name
    image_folders: Sequence[str]  # where they were looked for

    @property
    def image(self) -> str:
        """If it is missing, where it should be."""
        return (
            self.images[0] if self.images else os.path.join(self.image_folders[0], f"{self.id.rpartition('/')[2]}.jpg")
        )


def _stem(file: str) -> str:
    """Some tools keep the image's extension, as in `a.jpg.xml`."""
    return image_stem(file[file.rfind(os.sep) + 1 : file.rfind(".")])


def id_prefix(folder: str, root: str) -> str:
    """Ids keep the user's own subfolders, and not those of the layout."""
    parts = parts_below(folder, root)
    start = max((index + 1 for index, part in enumerate(parts) if is_structural(part)), default=0)
    return "".join(f"{part}/" for part in parts[start:])


class Pairing:
    """`other_stem` gives a second name under which a label file's image may be kept."""

    def __init__(self, survey: Survey, other_stem: Callable[[str], str] = str) -> None:
        self.finder = ImageFinder()
        self._survey, self._other_stem = survey, other_stem
        self._by_words: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for folder in survey.images:
            self._by_words[telling_words(parts_below(folder, survey.image_root))].append(folder)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for folder, names in self._survey.images.items():
            for name in names:
                folders[name_key(image_stem(name))].append(folder)
        return folders

    @cached_property
    def _outside(self) -> list[str]:
        """A folder of labels alone has its images next door."""
        survey = self._survey
        return [] if survey.images or survey.image_root != survey.root else image_folders_near(survey.root)

    def _named(self, folder: str, stem: str) -> list[str]:
        return self.finder.with_stem(folder, stem) or self.finder.with_stem(folder, self._other_stem(stem))

    def _image_folders(self, folder: str, stems: Sequence[str]) -> list[str]:
        """The label files' own folder, and the one that goes with it; failing those, the one with most namesakes."""
        survey, parts = self._survey, parts_below(folder, self._survey.root)
        own = [os.path.join(survey.image_root, *parts)]
        nearest = sorted(
            (other for other in self._by_words.get(telling_words(parts), ()) if other not in own),
            key=lambda other: -shared_start([parts, parts_below(other, survey.image_root)]),
        )
        twins = [*nearest, *(os.path.join(other, *parts) for other in self._outside)]

        def first_with_namesakes(folders: Iterable[str]) -> list[str]:
            return next(([other] for other in folders if any(self._named(other, stem) for stem in stems)), [])

        if found := first_with_namesakes(own) + first_with_namesakes(twins):
            return found
        votes = Counter(other for stem in stems for other in self._by_stem.get(name_key(self._other_stem(stem)), ()))
        for other, _ in votes.most_common():
            splits = {split_in(parts), split_in(parts_below(other, survey.image_root))}
            if len(splits - {None}) < 2:
                return [other]
        # No image has a label file's name, but the files may yet name their images.
        return [other for other in (*own, *twins) if other in survey.images or other in self._outside] or own

    def pairs(self, files: Iterable[str], kind: Format) -> Iterator[Pair]:
        """A file with no image is a label file only if it looks like one, so a README is not."""
        by_folder = defaultdict(list)
        for file in files:
            by_folder[file.rpartition(os.sep)[0]].append(file)
        for folder, labels in by_folder.items():
            stems, prefix = list(map(_stem, labels)), id_prefix(folder, self._survey.root)
            image_folders = self._image_folders(folder, stems)
            for label, stem in zip(labels, stems, strict=True):
                images = next(filter(None, (self._named(other, stem) for other in image_folders)), [])
                if images or kind.holds(label):
                    yield Pair(prefix + stem, label, folder, images, image_folders)
