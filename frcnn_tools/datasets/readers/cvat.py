"""CVAT's own XML file, "CVAT for images"."""

import re
from functools import partial
from typing import cast

from ... import limits
from ...errors import FrcnnError
from ..findings import Notation
from ..labels import Labels, bounds, ellipse_bounds, rotated_bounds
from ..survey import Format
from .set_files import ParsedFile, read_set_files
from .xml_files import Element, number_in, parse_xml

_NOTATION = Notation("line {}", "xtl {}, ytl {}, xbr {}, ybr {}")


def _numbers(element: Element, *names: str) -> list[float]:
    return [number_in(element.get(name), name) for name in names]


def _add_shape(labels: Labels, shape: Element, line: int) -> None:
    degrees, written = number_in(shape.get("rotation", "0"), "rotation"), None
    if shape.tag == "box":
        corners = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
        corners, written = (rotated_bounds(corners, degrees), None) if degrees else (corners, corners)
    elif shape.tag == "polygon":
        points = (point.partition(",") for point in shape.get("points", "").split(";"))
        corners = bounds((number_in(x, "a point"), number_in(y, "a point")) for x, _, y in points)
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = _numbers(shape, "cx", "cy", "rx", "ry")
        corners = ellipse_bounds(x, y, radius_x, radius_y, degrees)
    elif shape.tag == "mask":
        left, top, width, height = _numbers(shape, "left", "top", "width", "height")
        corners = [left, top, left + width, top + height]
    else:
        labels.pass_over(shape.tag)
        return
    labels.add(shape.get("label", ""), corners, line, written)


def _image_labels(file: str, image: Element) -> Labels:
    labels = Labels(file, True, _NOTATION.place.format(image.sourceline), image.get("name", ""))
    labels.split = image.get("subset", "")
    try:
        labels.set_size(*(number_in(image.get(side, "0"), side) for side in ("width", "height")))
    except ValueError as error:
        labels.report(str(error))
    for shape in image:
        try:
            _add_shape(labels, shape, cast(int, shape.sourceline))
        except ValueError as error:
            labels.report(str(error), _NOTATION.place.format(shape.sourceline))
    return labels


def parse_annotations(file: str) -> ParsedFile:
    root = parse_xml(file, limits.MAX_LIST_BYTES)
    if root.find("track") is not None:
        raise FrcnnError(f'{file} holds the tracks of a video; export the task as "CVAT for images"')
    return ParsedFile([_image_labels(file, image) for image in root.iterchildren("image")], [])


CVAT = Format(
    "CVAT XML",
    (".xml",),
    re.compile(r"<annotations>\s*<(version|meta|image)\b").search,
    partial(read_set_files, parse_annotations, _NOTATION),
)
