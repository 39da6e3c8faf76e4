"""Loads a dataset: reads its annotations, measures its images, and applies the rules."""

from collections.abc import Callable, Iterator

from ..files.paths import StrPath
from ..files.pictures import PassedOver
from ..runs.forks import forked_map
from .accounts import unread_pictures
from .entry import Dataset, DatasetOptions, Entry
from .open import open_dataset, require_images
from .rules import find_damage, measure_image, remove_bad, report_bad_image, tidy_boxes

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


def validate_and_decode(dataset: Dataset, workers: int | None = None, amend: Amend | None = None) -> Iterator[Entry]:
    """`validate`, while workers look for damage in the images. Yields each entry when it is done."""
    with forked_map(find_damage, dataset.entries, workers) as damage:
        validate(dataset, amend=amend)
        for entry, error in zip(dataset.entries, damage, strict=True):
            if error:
                report_bad_image(entry, error)
            yield entry


def load_annotations(path: StrPath, options: DatasetOptions) -> Dataset:
    """For comparing boxes, which needs no images. Bad boxes are left out, and stay as findings."""
    return validate(open_dataset(path, options), measure=False)


def load_for_training(
    path: StrPath, options: DatasetOptions, drop_bad: bool = False, amend: Amend | None = None
) -> Dataset:
    """Raises FrcnnError, naming each image and box that would poison training, unless `drop_bad` is set."""
    dataset = open_dataset(path, options)
    require_images(dataset)
    if drop_bad:
        # Otherwise a truncated image would stop the very run that was told to leave bad ones out.
        list(validate_and_decode(dataset, amend=amend))
    else:
        validate(dataset, amend=amend)
    remove_bad(dataset, drop_bad)
    return dataset
