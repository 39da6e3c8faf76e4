"""PASCAL VOC XML, as the devkit, labelImg, Roboflow, CVAT and Label Studio write it."""

import re

from ... import limits
from ...errors import FrcnnError
from ...files.paths import walk
from ..entry import DatasetOptions
from ..findings import Notation
from ..labels import Labels, rotated_bounds
from ..locate import subfolder, uploaded_name
from ..survey import Format, Reading, Survey, Top
from .label_files import read_label_files
from .xml_files import Element, number_in, parse_xml

_NOTATION = Notation("object {}", "xmin {}, ymin {}, xmax {}, ymax {}")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def _children(element: Element) -> dict[str, Element]:
    """Several times quicker than a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _text(children: dict[str, Element], tag: str) -> str:
    return (children[tag].text or "").strip() if tag in children else ""


def _rotation(attributes: Element) -> float:
    """CVAT keeps a turned box as it was before the turn."""
    for attribute in map(_children, attributes):
        if _text(attribute, "name") == "rotation":
            return number_in(_text(attribute, "value") or "0", "its rotation")
    return 0


def _add_object(labels: Labels, element: Element, place: int) -> None:
    children = _children(element)
    name = _text(children, "name")
    if "bndbox" not in children or not name:
        raise ValueError(f"an object has no <{'bndbox' if name else 'name'}>")
    box = {child.tag: child.text for child in children["bndbox"]}
    written = [number_in(box.get(tag), f"<{tag}>") for tag in _CORNERS]
    difficult = _text(children, "difficult").lower()
    hard = _FLAGS[difficult] if difficult in _FLAGS else number_in(difficult, "<difficult>") != 0
    corners = written if labels.continuous else [value - 1 for value in written]
    if "attributes" in children and (degrees := _rotation(children["attributes"])):
        labels.add(name, rotated_bounds(corners, degrees, inclusive=not labels.continuous), place, None, hard)
    else:
        labels.add(name, corners, place, written, hard)


def parse_annotation(file: str) -> Labels:
    root = parse_xml(file, limits.MAX_ANNOTATION_BYTES)
    children = _children(root)
    if root.tag.lower() != "annotation" and "object" not in children:
        raise FrcnnError(f"{file}: not a VOC annotation: its root is <{root.tag}>, not <annotation>")
    labels = Labels(file, continuous=False, image_name=_text(children, "filename"))
    if "owner" in children and _text(_children(children["owner"]), "name") == "Label Studio":
        # It writes x and x + width, counted from 0.
        labels.continuous, labels.image_name = True, uploaded_name(labels.image_name)
    size = _children(children["size"]) if "size" in children else {}
    try:
        labels.set_size(*(number_in(_text(size, tag) or "0", f"<{tag}>") for tag in ("width", "height")))
    except ValueError as error:
        labels.report(str(error))
    for place, element in enumerate(root.iterchildren("object"), 1):
        try:
            _add_object(labels, element, place)
        except ValueError as error:
            labels.report(str(error), _NOTATION.place.format(place))
    return labels


def _is_laid_out(top: Top) -> bool:
    """Whether it, or a year of the devkit that it is or holds, has XML files in Annotations."""
    devkit = Top.of(top.folders["vocdevkit"]) if "vocdevkit" in top.folders else top
    years = (subfolder(folder, "Annotations") for name, folder in devkit.folders.items() if name.startswith("voc"))
    return any(folder and any(walk(folder, (".xml",))) for folder in (top.folders.get("annotations"), *years))


def _read(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    return read_label_files(VOC, parse_annotation, _NOTATION, survey, files, options)


VOC = Format(
    "VOC XML", (".xml",), re.compile(r"(?i)<(\w+:)?(annotation[\s>/]|bndbox>)").search, _read, True, _is_laid_out
)
