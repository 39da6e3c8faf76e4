"""Loads a dataset: reads its annotations, measures its images, and applies the rules."""

from collections.abc import Callable

from ..files.paths import StrPath
from ..files.pictures import PassedOver
from .accounts import unread_pictures
from .entry import Dataset, DatasetOptions
from .open import open_dataset, require_images
from .rules import decode_images, measure_image, remove_bad, tidy_boxes

# Changes a dataset whose images have been measured, before its boxes are validated.
Amend = Callable[[Dataset], None]


def validate(dataset: Dataset, measure: bool = True, amend: Amend | None = None) -> Dataset:
    """Tidies the dataset in place, and leaves each problem in its entry's findings. `measure` reads image headers."""
    passed_over = PassedOver()
    for entry in dataset.entries if measure else ():
        measure_image(entry, dataset.adjusted, passed_over)
    dataset.findings += unread_pictures(passed_over)
    if amend:
        amend(dataset)
    for entry in dataset.entries:
        tidy_boxes(entry, dataset.classes, dataset.adjusted)
    dataset.adjusted = +dataset.adjusted
    return dataset


def load_annotations(path: StrPath, options: DatasetOptions) -> Dataset:
    """For comparing boxes, which needs no images. Bad boxes are left out, and stay as findings."""
    return validate(open_dataset(path, options), measure=False)


def load_for_training(
    path: StrPath, options: DatasetOptions, drop_bad: bool = False, amend: Amend | None = None
) -> Dataset:
    """Raises FrcnnError, naming each image and box that would poison training, unless `drop_bad` is set."""
    dataset = open_dataset(path, options)
    require_images(dataset)
    validate(dataset, amend=amend)
    if drop_bad:
        # Otherwise a truncated image would stop the very run that was told to leave bad ones out.
        list(decode_images(dataset))
    remove_bad(dataset, drop_bad)
    return dataset
