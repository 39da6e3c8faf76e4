"""What the name of a folder or file says: its role, such as `JPEGImages`, and its split, such as `obj_valid_data`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

_ROLES = (
    "annotations?|annotated|annots?|anns?|labels?|instances|boxes|bbox(?:es)?|gt|xmls?|jsons?|txts?|csv|result"
    "|images?|imgs?|jpe?gs?|pngs?|photos?|pictures?|pics|frames|obj|cfg|data|sets?|voc|devkit|coco|yolo|labelme"
)
_SPLITS = {
    "trainval": "trainval",
    "train": "train|training",
    "val": "val|valid|validation|validate",
    "test": "test|testing",
    "minival": "minival",
    "eval": "eval|evaluation",
}
_ROLE = re.compile(f"(?:{_ROLES}){{1,3}}")
_SPLIT = re.compile(
    f"(?:{_ROLES})?(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _SPLITS.items())})(?:{_ROLES})?"
)
_WORD = re.compile(r"[^\W\d_]+|\d+")


@lru_cache(4096)
def _telling_words(name: str) -> tuple[str, ...]:
    """Without roles, and with each split under one name."""
    words = (word for word in _WORD.findall(name.casefold()) if not _ROLE.fullmatch(word))
    return tuple(str(split.lastgroup) if (split := _SPLIT.fullmatch(word)) else word for word in words)


def telling_words(names: Iterable[str]) -> tuple[str, ...]:
    """Equal for folders that go together, such as `labels/val` and `Validation_Images`."""
    return tuple(word for name in names for word in _telling_words(name))


def split_in(names: Iterable[str]) -> str | None:
    """The last split that the names mention: train, val, test, trainval, minival or eval."""
    return next((word for word in reversed(telling_words(names)) if word in _SPLITS), None)


def is_role(name: str) -> bool:
    """Whether it says no more than what it holds, as `Annotations` and `label_2` do."""
    return name[:1].isalpha() and all(map(str.isdecimal, _telling_words(name)))


def is_structural(name: str) -> bool:
    """Whether it is a part of a dataset's layout, and so not a name of the user's own."""
    return is_role(name) or split_in([name]) is not None


def without_roles(name: str) -> str:
    """`instances_val2017` gives `val2017`, and `_annotations.coco` nothing."""
    telling = [word for word in _WORD.finditer(name) if not _ROLE.fullmatch(word[0].casefold())]
    return name[telling[0].start() : telling[-1].end()] if telling else ""


def shared_start(paths: Iterable[Sequence[str]]) -> int:
    """The number of leading names that all the paths have in common."""
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False)))


def parts_below(path: str, root: str) -> Sequence[str]:
    """The names that lead from `root` down to `path`. Both are absolute."""
    return [part for part in path[len(root) :].replace("\\", "/").split("/") if part]
