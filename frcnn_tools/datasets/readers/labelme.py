"""labelme's JSON file for each image."""

import math
import re

import msgspec

from ... import limits
from ...files.text import parse_json, read_bytes
from ..entry import DatasetOptions
from ..findings import Notation
from ..labels import Labels, Point, bounds
from ..survey import Format, Reading, Survey
from .label_files import read_label_files

_NOTATION = Notation("shape {}", "points [[{}, {}], [{}, {}]]")
_AREAS = ("rectangle", "oriented_rectangle", "rotation", "polygon", "circle", "mask")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[msgspec.Raw]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def _outline(shape: _Shape) -> list[Point]:
    if shape.shape_type in ("circle", "mask") and len(shape.points) != 2:
        raise ValueError(f"a {shape.shape_type} has two points, not {len(shape.points)}")
    if len(shape.points) < 2:
        raise ValueError(f"a {shape.shape_type or 'polygon'} needs more points than {len(shape.points)}")
    (x, y), (other_x, other_y) = shape.points[:2]
    if shape.shape_type == "circle":
        radius = math.hypot(other_x - x, other_y - y)
        return [(x - radius, y - radius), (x + radius, y + radius)]
    # A mask's points are its first and its last pixel.
    return [(x, y), (other_x + 1, other_y + 1)] if shape.shape_type == "mask" else list(shape.points)


def parse_file(file: str) -> Labels:
    content = parse_json(read_bytes(file, limits.MAX_JSON_BYTES), _File, file, "a labelme file")
    labels = Labels(file, continuous=True, image_name=content.image_path or "")
    labels.set_size(content.image_width, content.image_height)
    objects: dict[object, tuple[int, _Shape, list[Point]]] = {}
    for place, raw in enumerate(content.shapes, 1):
        try:
            shape = msgspec.json.decode(raw, type=_Shape, strict=False)
            if (shape.shape_type or "polygon") not in _AREAS or shape.label == "_background_":
                labels.pass_over(str(shape.shape_type) if shape.label != "_background_" else shape.label)
            elif not shape.label.strip():
                raise ValueError("a shape has no label")
            else:
                # Outlines that share a label and a group are the visible pieces of one object.
                alone = shape.group_id is None or shape.shape_type == "rectangle"
                outline = _outline(shape)
                _, _, points = objects.setdefault(place if alone else (shape.label, shape.group_id), (place, shape, []))
                points += outline
        except (msgspec.DecodeError, ValueError) as error:
            labels.report(str(error), _NOTATION.place.format(place))
    for place, shape, points in objects.values():
        written = [*points[0], *points[1]] if shape.shape_type == "rectangle" and len(points) == 2 else None
        labels.add(shape.label, bounds(points), place, written, dontcare=shape.label == "__ignore__")
    return labels


def _read(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    return read_label_files(LABELME, parse_file, _NOTATION, survey, files, options)


LABELME = Format("labelme", (".json",), re.compile(r'(?s)\s*\{.*"(shapes|imagePath|imageData)"\s*:').match, _read, True)
