"""YOLO's text file for each image, and folders of them that no data.yaml or obj.data describes."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ... import limits
from ...errors import FrcnnError, ImageError
from ...files.images import read_header
from ...files.pictures import IMAGE_SUFFIXES
from ...files.text import read_lines, read_yaml
from ..accounts import kept_as_background
from ..classes import NAME_FILES, declared_classes, is_names_file, read_class_names, tidy_name
from ..entry import Dataset, DatasetOptions
from ..findings import Notation
from ..folder_names import is_structural
from ..labels import EntryBuilder, Labels, bounds
from ..locate import files_in, ids_below_common_folder, image_stem, uploaded_name
from ..pairing import Pair, Pairing, id_prefix
from ..rules import report_bad_image
from ..split_lists import select_pairs
from ..survey import Format, Reading, Survey
from .label_files import parse_or_report

_NOTATION = Notation("line {}", "{} {} {} {}")
DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")


class ClassList(NamedTuple):
    """What the numbers in a label file mean."""

    names: Sequence[str]
    file: str
    keypoints: bool = False  # whether numbers after the box are keypoints, as opposed to a polygon


class Sample(NamedTuple):
    image: str
    label: str | None
    classes: ClassList


def listed_classes(file: str) -> ClassList:
    return ClassList(read_class_names(file), file)


def described_classes(file: str, options: DatasetOptions) -> ClassList:
    """From a data.yaml. With `nc` alone they are class_0, class_1 and so on, as Ultralytics calls them."""
    content = read_yaml(file, scalars_as_text=True)
    names, count = content.get("names"), str(content.get("nc", ""))
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    elif not names and options.classes:
        names = read_class_names(options.classes)
    elif not names and count.isdecimal() and int(count[:9]) <= limits.MAX_CLASSES:
        names = [f"class_{number}" for number in range(int(count))]
    if not isinstance(names, list) or not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise FrcnnError(f"{file}: `names` must list the classes, or number them from 0; or give --classes FILE")
    return ClassList([tidy_name(name) for name in names], file, "kpt_shape" in content)


def _add_row(labels: Labels, line: str, number: int, classes: ClassList) -> None:
    try:
        class_number, *values = map(float, line.split())
    except ValueError:
        class_number, values = 0, []
    written = None
    if len(values) in (4, 5) or (classes.keypoints and len(values) > 4):
        x, y, across, down = written = values[:4]
        x1, y1, x2, y2 = x - across / 2, y - down / 2, x + across / 2, y + down / 2
    elif len(values) >= 6 and len(values) % 2 == 0:
        x1, y1, x2, y2 = bounds(zip(values[::2], values[1::2], strict=True))
    else:
        raise ValueError(f"expected a class number and four fractions (or a polygon), found {line[:120]!r}")
    if not (float(class_number).is_integer() and 0 <= class_number < len(classes.names)):
        raise ValueError(f"class {class_number:g} is not one of the {len(classes.names)} named, which count from 0")
    width, height = labels.size
    if width:
        labels.add(
            classes.names[int(class_number)], (x1 * width, y1 * height, x2 * width, y2 * height), number, written
        )


def _parse_labels(file: str, size: tuple[int, int], classes: ClassList) -> Labels:
    """Without the image's size there are no boxes, but bad rows are still found."""
    labels = Labels(file, continuous=True, size=size)
    for number, line in read_lines(file, limits.MAX_ANNOTATION_BYTES):
        try:
            _add_row(labels, line, number, classes)
        except ValueError as error:
            labels.report(str(error), _NOTATION.place.format(number))
    return labels


def build_dataset(
    survey: Survey, samples: Sequence[Sample], lists: Sequence[ClassList], options: DatasetOptions
) -> Dataset:
    """`lists` holds the classes of every split, so that the splits agree."""
    builder = EntryBuilder(_NOTATION)
    for image_id, sample in zip(ids_below_common_folder([sample.image for sample in samples]), samples, strict=True):
        try:
            size, problem = read_header(sample.image, options.ignore_exif)[:2], None
        except ImageError as error:
            size, problem = (0, 0), error
        parse = partial(_parse_labels, size=size, classes=sample.classes)
        labels = parse_or_report(parse, sample.label) if sample.label else Labels("", True)
        labels.size = size
        entry = builder.add(image_id, sample.image, labels)
        if problem:
            report_bad_image(entry, problem)
    classes = declared_classes([name for found in lists for name in found.names], builder.adjusted)
    dataset = Dataset(survey.path, builder.finish(classes.numbers), classes.names, adjusted=builder.adjusted)
    dataset.annotation_files += [
        *(found.file for found in lists),
        *(sample.label for sample in samples if sample.label),
    ]
    dataset.findings += kept_as_background([sample.image for sample in samples if not sample.label], survey.root)
    return dataset


def _nearest_classes(folder: str, survey: Survey, options: DatasetOptions) -> ClassList:
    """From the folder of the labels or above it, up to the dataset's folder, or its parent if that is a split."""
    homes = [folder]
    while homes[-1].startswith(survey.root + os.sep) or is_structural(os.path.basename(homes[-1])):
        homes.append(os.path.dirname(homes[-1]))
    suffixes = (*DESCRIPTIONS, *NAME_FILES)
    files = [os.path.join(home, name) for home in homes for name in files_in(home, suffixes)]
    files += filter(os.path.isfile, [os.path.join(homes[-1], "labels", "classes.txt")])
    # A description, wherever it is, outranks the classes.txt that labelImg leaves in each folder.
    if descriptions := [file for file in files if os.path.basename(file).lower() in DESCRIPTIONS]:
        return described_classes(descriptions[0], options)
    if lists := [file for file in files if is_names_file(os.path.basename(file))]:
        return listed_classes(next((file for file in lists if file.endswith("obj.names")), lists[0]))
    if options.classes:
        return listed_classes(os.fspath(options.classes))
    raise FrcnnError(f"{survey.path} has YOLO labels, but nothing that names their classes; give --classes FILE")


def _with_unlabelled_images(pairs: list[Pair], survey: Survey) -> list[Pair]:
    """YOLO trains on an image with no label file as background, if its folder says which split it is in."""
    owners = {(folder, pair.folder): pair for pair in pairs for folder in pair.image_folders}
    sharers = Counter(folder for folder, _ in owners)
    labelled = {image for pair in pairs for image in pair.images}
    found = [pair._replace(images=images) for pair in pairs for images in [[image] for image in pair.images] or [[]]]
    for (folder, label_folder), pair in owners.items():
        prefix = id_prefix(label_folder, survey.root)
        for name in files_in(folder, IMAGE_SUFFIXES) if sharers[folder] == 1 else ():
            if (image := f"{folder}{os.sep}{name}") not in labelled:
                found.append(Pair(prefix + image_stem(name), None, label_folder, [image], pair.image_folders))
    return sorted(found, key=lambda pair: pair.image)


def read_folders(survey: Survey, files: list[str], options: DatasetOptions, given: ClassList | None = None) -> Reading:
    from_label_studio = os.path.isfile(os.path.join(survey.root, "notes.json"))
    pairs = list(Pairing(survey, uploaded_name if from_label_studio else str).pairs(files, YOLO))
    if not pairs:
        raise FrcnnError(f"{survey.path}: no YOLO label file was found")
    folders = dict.fromkeys(pair.folder for pair in pairs)
    classes = {folder: given or _nearest_classes(folder, survey, options) for folder in folders}
    choice, chosen, in_splits, lists = select_pairs(survey, _with_unlabelled_images(pairs, survey), options)
    fallback = next(iter(classes.values()))
    samples = [Sample(pair.image, pair.label, classes.get(pair.folder, fallback)) for pair in chosen]
    dataset = build_dataset(survey, samples, list({found.file: found for found in classes.values()}.values()), options)
    dataset.findings += choice.findings
    dataset.annotation_files += lists
    covered = {file for pair in in_splits for file in (pair.label, pair.image) if file}
    return Reading(dataset, covered.union(dataset.annotation_files), choice.whole)


# A class and at least four numbers, however they are written: the reader says what is wrong with them.
_ROW = re.compile(r"(?m)^[ \t]*\d+(\.0*)?([ \t,;]+[-+]?[\d.]+([eE][-+]?\d+)?){4}")
YOLO = Format("YOLO", (".txt",), _ROW.search, read_folders, per_image=True)
