"""Tells what a path given on the command line is.

The readers take 20 ms to import, so an image or a list of images is told without them.
"""

from enum import Enum
from pathlib import Path

from ..errors import FrcnnError
from ..files.paths import StrPath, walk
from ..files.pictures import IMAGE_SUFFIXES
from ..files.text import read_start
from .classes import is_names_file
from .entry import DatasetOptions

_LIST_SUFFIXES = (".txt", ".lst", ".list")


class PathKind(Enum):
    DATASET = "dataset"
    IMAGE_LIST = "image list"
    IMAGE = "image"
    IMAGE_FOLDER = "folder of images"


def _is_dataset_suffix(suffix: str) -> bool:
    from .open import FORMATS, PICKLE_SUFFIXES

    return suffix in PICKLE_SUFFIXES or any(suffix in kind.suffixes for kind in FORMATS)


def kind_of(location: StrPath, options: DatasetOptions) -> PathKind:
    """For a path that stands for images. A folder in which labels merely lie beside them is a folder of images."""
    path = Path(location)
    suffix = path.suffix.lower()
    if path.is_dir():
        from .open import has_dataset_layout

        if options.split or options.images or options.image_list or has_dataset_layout(path):
            return PathKind.DATASET
        labels_alone = not any(walk(path, IMAGE_SUFFIXES)) and any(walk(path, (".xml", ".names", ".json", ".csv")))
        return PathKind.DATASET if labels_alone else PathKind.IMAGE_FOLDER
    if is_names_file(path.name):
        return PathKind.DATASET
    if suffix in _LIST_SUFFIXES:
        return PathKind.IMAGE_LIST
    if suffix in IMAGE_SUFFIXES:
        return PathKind.IMAGE
    if _is_dataset_suffix(suffix):
        return PathKind.DATASET
    if not path.exists():
        raise FrcnnError(f"{path}: no such file or folder")
    return PathKind.IMAGE


def holds_dataset(location: StrPath) -> bool:
    """Whether an existing path is a dataset, as opposed to proposals, which can be JSON or a pickle too."""
    from ..files.pickles.read import load_pickle
    from .open import FORMATS, is_pickle
    from .survey import format_of

    path = Path(location)
    suffix = path.suffix.lower()
    if path.is_dir():
        return True
    if is_pickle(path):
        content = load_pickle(path, "a proposals file, a minibatch or a dataset")
        return isinstance(content, list | tuple) and any(isinstance(item, dict) for item in content)
    if suffix == ".json":
        start = read_start(path).lstrip()
        return bool(format_of(str(path), FORMATS)) or (start.startswith("{") and not start.startswith('{"image":'))
    return _is_dataset_suffix(suffix) or is_names_file(path.name)
