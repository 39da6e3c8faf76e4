"""Matches images by name: a list's lines, or a file's proposals, with a dataset's entries."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

from .locate import base_name, image_stem


class Named(Protocol):
    """Anything that stands for an image, by an id, a path or both."""

    @property
    def id(self) -> str | int | None: ...
    @property
    def image(self) -> str | None: ...


class ImageName(NamedTuple):
    id: str | int | None
    image: str | None


class Closeness(NamedTuple):
    """How alike two names are. Greater is closer."""

    shared_parts: int  # of the paths, from the end, extensions aside
    same_file_name: bool
    same_id: bool


T = TypeVar("T", bound=Named)


def _composed(name: object) -> str:
    """macOS may store an accent as a character of its own."""
    return unicodedata.normalize("NFC", str(name))


def name_of(item: Named) -> str:
    """Its path with `/`, or failing that its id."""
    return _composed(item.image or item.id).replace("\\", "/")


def _endings(item: Named) -> list[str]:
    """Longest first."""
    parts = image_stem(name_of(item)).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def closeness(first: Named, second: Named) -> Closeness:
    return Closeness(
        len(set(_endings(first)).intersection(_endings(second))),
        base_name(name_of(first)) == base_name(name_of(second)),
        _composed(first.id) == _composed(second.id),
    )


def closest(candidates: Iterable[T], wanted: Named) -> list[T]:
    """The candidate most like `wanted`; several if they tie."""
    candidates = list(candidates)
    if len(candidates) < 2:
        return candidates
    scores = [closeness(item, wanted) for item in candidates]
    best = max(scores)
    return [item for item, score in zip(candidates, scores, strict=True) if score == best]


class NameIndex(Generic[T]):
    def __init__(self, items: Iterable[T]) -> None:
        self._by_id: dict[str, list[T]] = defaultdict(list)
        self._by_stem: dict[str, list[T]] = defaultdict(list)
        # Every ending of a namesake's path, so that a thousand folders with a frame_1.jpg each stay quick.
        self._by_ending: dict[str, list[T]] = defaultdict(list)
        for item in items:
            self._by_id[_composed(item.id)].append(item)
            self._by_stem[image_stem(base_name(name_of(item)))].append(item)
        for namesakes in self._by_stem.values():
            for item in namesakes if len(namesakes) > 1 else ():
                for ending in _endings(item):
                    self._by_ending[ending].append(item)

    def candidates(self, wanted: Named) -> list[T]:
        """By id where one side has no path; else those whose paths end most like `wanted`'s."""
        if same_id := [item for item in self._by_id.get(_composed(wanted.id), ()) if not (item.image and wanted.image)]:
            return same_id
        namesakes = self._by_stem.get(image_stem(base_name(name_of(wanted))), [])
        if len(namesakes) > 1:
            return next(self._by_ending[ending] for ending in _endings(wanted) if ending in self._by_ending)
        return namesakes

    def named(self, text: str) -> list[T]:
        """The items that a line of a list means, be it an id or a path."""
        text = _composed(text)
        wanted = ImageName(image_stem(text), text)
        return self._by_id.get(text) or closest(self._by_id.get(image_stem(text)) or self.candidates(wanted), wanted)
