"""Names the exported images. They share one folder, since labelImg and others find a label file by its stem alone."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

# What Windows forbids in a name, and a start that makes a hidden file or, in a list of names, a comment.
_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[.#]')
_MAX_NAME_BYTES = 200
# labels/classes.txt is labelImg's list of classes.
_RESERVED = ("classes",)


def _safe_stem(path: str) -> str:
    stem = "".join(letter if letter.isprintable() else "_" for letter in os.path.splitext(path)[0])
    return _UNSAFE.sub("_", stem.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").strip()) or "image"


def _below_common_folder(images: Sequence[str]) -> list[str]:
    paths = [image.split(os.sep) for image in images]
    while all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    return ["/".join(parts) for parts in paths]


def distinct_names(images: Sequence[str]) -> list[str]:
    """A stem for each absolute path, distinct even where case is ignored.

    An image keeps its own where it can. Namesakes take the folders that tell them apart and, failing that, a number.
    """
    names = [_safe_stem(os.path.basename(image)) for image in images]
    holders: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(names):
        holders[name.casefold()].append(index)
    taken = {*_RESERVED, *(name for name, indices in holders.items() if len(indices) == 1)}
    numbers: dict[str, int] = defaultdict(lambda: 1)
    for shared, indices in holders.items():
        if len(indices) == 1 and shared not in _RESERVED:
            continue
        for index, path in zip(indices, _below_common_folder([images[index] for index in indices]), strict=True):
            name = wanted = _safe_stem(path)
            while name.casefold() in taken:
                numbers[wanted] += 1
                name = f"{wanted}-{numbers[wanted]}"
            taken.add(name.casefold())
            names[index] = name
    return names
