"""COCO's JSON, as COCO, LVIS, CVAT, Roboflow and Label Studio write it."""

import math
import os
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from ...boxes import from_xywh
from ...errors import FrcnnError, listed
from ...files.text import START_CHARACTERS
from ..classes import declared_classes, tidy_name
from ..entry import BACKGROUND, Dataset, DatasetOptions, Entry
from ..findings import Citation, Finding, Notation, Origin, WrittenBoxes
from ..labels import attach_boxes, image_size, rotated_bounds
from ..splits import choose_splits
from ..survey import Format, Reading, Survey, Top
from .coco_json import Annotation, Attributes, BadRow, Category, CocoFile, Image, decode_rows, parse_coco
from .set_files import NamedImages, file_splits

_NOT_BOXES = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_", "labels_")
_NUMBERS = "bbox [{}, {}, {}, {}]"
_NO_BOX = (math.nan,) * 4


def _require_distinct(ids: list[int | str], what: str, file: str) -> None:
    if repeated := [key for key, count in Counter(map(str, ids)).items() if count > 1]:
        raise FrcnnError(f"{file}: each {what} needs an id of its own, but these repeat: {listed(repeated)}")


def _category_order(category: Category) -> tuple[float, str]:
    return float(category.id) if str(category.id).isdecimal() else math.inf, str(category.id)


class _File:
    """Reads one annotation file. Its entries' classes count its `categories` from 1."""

    def __init__(self, file: str, options: DatasetOptions) -> None:
        self.file, self.findings, self.adjusted = file, list[Finding](), Counter[str]()
        content = parse_coco(file)
        self.categories = sorted(content.categories, key=_category_order)
        _require_distinct([category.id for category in self.categories], "category", file)
        self._written = WrittenBoxes(Notation("annotation id {}", _NUMBERS))
        self.entries = self._read_images(content, options)
        self._read_annotations(content)

    def _report(self, problem: str, place: str, entry: Entry | None = None) -> None:
        finding = Finding("bad-annotation", problem, citation=Citation(self.file, place))
        if entry:
            entry.findings += (finding,)
        else:
            self.findings.append(finding)

    def _read_images(self, content: CocoFile, options: DatasetOptions) -> list[Entry]:
        entries, names = list[Entry](), []
        for index, image in enumerate(decode_rows(content.images, Image)):
            if isinstance(image, BadRow):
                self._report(f"an image cannot be read: {image.problem}", f"images[{index}]")
            elif name := image.file_name or "/".join((image.coco_url or "").split("/")[-2:]):
                entry = Entry.empty(image.id, None)
                entry.origin = Origin(self.file, "image id {}", self._written, len(entries))
                try:
                    entry.width, entry.height = image_size(image.width, image.height)
                except ValueError as error:
                    entry.report("bad-annotation", str(error))
                entries.append(entry)
                names.append(name)
            else:
                self._report("an image has neither file_name nor coco_url", f"image id {image.id}")
        _require_distinct([str(entry.id) for entry in entries], "image", self.file)
        images = NamedImages(self.file, names, options, content.from_label_studio)
        for entry, name in zip(entries, names, strict=True):
            entry.image = images.find(name)
        return entries

    def _read_annotations(self, content: CocoFile) -> None:
        positions = {str(entry.id): position for position, entry in enumerate(self.entries)}
        numbers = {str(category.id): number for number, category in enumerate(self.categories, 1)}
        owners, classes, ids, indices, values = array("q"), array("i"), array("q"), array("q"), array("d")
        rotations: dict[int, float] = {}
        for index, row in enumerate(decode_rows(content.annotations, Annotation)):
            if isinstance(row, BadRow):
                owner = positions.get(str(row.fields.get("image_id")))
                entry = None if owner is None else self.entries[owner]
                self._report(f"an annotation cannot be read: {row.problem}", _place(row.fields.get("id"), index), entry)
            elif (owner := positions.get(str(row.image_id))) is None:
                self.adjusted["annotations of images that the file does not list, passed over"] += 1
            elif (number := numbers.get(str(row.category_id))) is None:
                self._report(f"category_id {row.category_id} is not listed", _place(row.id, index), self.entries[owner])
            else:
                if isinstance(row.attributes, Attributes) and row.attributes.rotation:
                    rotations[len(owners)] = row.attributes.rotation
                owners.append(owner)
                classes.append(0 if row.iscrowd else number)
                indices.append(index)
                if type(row.id) is int and 0 <= row.id < 2**63:
                    ids.append(row.id)
                box = row.bbox if row.bbox and len(row.bbox) == 4 else _NO_BOX
                values.extend([math.nan if value is None else value for value in box])

        written = self._written
        written.numbers, written.derived = np.frombuffer(values).reshape(-1, 4), np.zeros(len(owners), bool)
        written.places = np.frombuffer(ids if len(ids) == len(indices) else indices, np.int64)
        if len(ids) < len(indices):
            written.notation = Notation("annotations[{}]", _NUMBERS)
        boxes = from_xywh(written.numbers)
        # CVAT keeps a turned box as it was before the turn.
        for position, degrees in rotations.items():
            boxes[position] = rotated_bounds(boxes[position].tolist(), degrees, inclusive=True)
            written.derived[position] = True
        hard = np.zeros(len(owners), bool)
        attach_boxes(
            self.entries, np.frombuffer(owners, np.int64), boxes, np.frombuffer(classes, np.int32), hard, written
        )

    def class_names(self) -> list[str | None]:
        """Of the categories. None for an empty first one that is Roboflow's root or labelme's background."""
        names: list[str | None] = [tidy_name(str(category.name)) for category in self.categories]
        if len(names) > 1:
            first, *others = self.categories
            is_root = first.supercategory == "none" and any(other.supercategory == first.name for other in others)
            is_background = first.name in ("_background_", BACKGROUND)
            if (is_root or is_background) and not any((entry.classes == 1).any() for entry in self.entries):
                names[0] = None
        return names


def _place(annotation_id: object, index: int) -> str:
    return f"annotations[{index}]" if annotation_id is None else f"annotation id {annotation_id}"


def _images_of(files: list[str], options: DatasetOptions) -> Iterator[str]:
    for file in files:
        # What is wrong with a split is said when it is chosen.
        with suppress(FrcnnError):
            yield from (entry.image_path for entry in _File(file, options).entries)


def _read(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    splits = file_splits(survey, [file for file in files if not os.path.basename(file).startswith(_NOT_BOXES)] or files)
    choice = choose_splits(list(splits), options, survey.path)
    parts = [_File(splits[name], options) for name in choice.names]
    names = [part.class_names() for part in parts]
    adjusted = sum((part.adjusted for part in parts), Counter[str]())
    classes = declared_classes([name for own in names for name in own if name is not None], adjusted)
    for part, own in zip(parts, names, strict=True):
        renumber = np.array([0, *(0 if name is None else classes.numbers[name] for name in own)], np.int32)
        if (renumber != np.arange(len(renumber))).any():
            for entry in part.entries:
                entry.classes = renumber[entry.classes]
    entries = [entry for part in parts for entry in part.entries]
    if len(parts) > 1 and len({entry.id for entry in entries}) < len(entries):
        # Each of Roboflow's splits counts its images from 0.
        for name, part in zip(choice.names, parts, strict=True):
            for entry in part.entries:
                entry.origin = entry.origin and entry.origin._replace(place=f"image id {entry.id}")
                entry.id = f"{name}/{entry.id}"
    findings = [*choice.findings, *(finding for part in parts for finding in part.findings)]
    dataset = Dataset(survey.path, entries, classes.names, adjusted=adjusted, findings=findings)
    dataset.annotation_files += splits.values()
    others = [file for name, file in splits.items() if name not in choice.names]
    return Reading(dataset, set(splits.values()), choice.whole, _images_of(others, options))


def _is_laid_out(top: Top) -> bool:
    files = top.folders["annotations"].glob("[!.]*.json") if "annotations" in top.folders else ()
    roboflow = (folder / "_annotations.coco.json" for folder in top.folders.values())
    return any(COCO.holds(str(file)) for file in islice(files, 10)) or any(map(os.path.isfile, roboflow))


def _recognises(start: str) -> bool:
    """Label Studio's notes.json has categories alone, but so has the start of a file with a thousand of them."""
    keys = "images|annotations" if len(start) < START_CHARACTERS else "images|annotations|categories|licenses"
    return start.lstrip().startswith("{") and bool(re.search(rf'"({keys})"\s*:\s*\[', start))


COCO = Format("COCO", (".json",), _recognises, _read, is_laid_out=_is_laid_out)
