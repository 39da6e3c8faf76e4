"""Label Studio's JSON and JSON-MIN exports, and the tasks that it imports."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from ... import limits
from ...errors import counted, listed
from ...files.pictures import IMAGE_SUFFIXES
from ...files.text import parse_json, read_bytes
from ..findings import Citation, Finding, Notation
from ..labels import Labels, bounds, ellipse_bounds, rotated_bounds
from ..survey import Format
from .set_files import ParsedFile, read_set_files

_NOTATION = Notation("task {}", "x {}, y {}, width {}, height {}")
_Json = dict[str, Any]


class _Region(msgspec.Struct):
    """Positions and lengths are percentages of the image's sides."""

    original_width: float
    original_height: float
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = 0
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float | None = msgspec.field(default=None, name="radiusY")
    points: list[tuple[float, float]] | None = None


def _dicts(value: Any) -> list[_Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _image_name(data: _Json) -> str | None:
    """The path in the task's image address. Local storage keeps it in the query."""
    addresses = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    for address in addresses:
        parts = urlsplit(address.replace("[", "%5B").replace("]", "%5D"))
        path = parse_qs(parts.query.replace("+", "%2B")).get("d", [unquote(parts.path)])[0]
        if path.lower().endswith(IMAGE_SUFFIXES):
            return path
    return data["image"] if isinstance(data.get("image"), str) else None


def _annotations(task: _Json) -> list[_Json]:
    """Those that were not skipped; the one that counts, which is the ground truth or else the latest, comes last."""
    kept = [
        annotation
        for annotation in _dicts(task.get("annotations") or task.get("completions"))
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    return sorted(kept, key=lambda found: (bool(found.get("ground_truth")), str(found.get("updated_at") or "")))


def _regions(answer: _Json) -> Iterator[_Json]:
    """A region with several controls has a result for each, which share its id."""
    regions: dict[object, _Json] = {}
    for position, result in enumerate(_dicts(answer.get("result"))):
        if isinstance(result.get("value"), dict):
            region = regions.setdefault(str(result["id"]) if result.get("id") else position, {**result})
            region.update(result["value"])
    return iter(regions.values())


def _add_region(labels: Labels, fields: _Json, place: int) -> None:
    names = next((names for key, names in fields.items() if key.endswith("labels") and names), None)
    if not {"height", "points", "radiusX"} & fields.keys():
        labels.pass_over(str(fields.get("type", "keypoints or brush strokes")))
        return
    region = msgspec.convert(fields, _Region, strict=False)
    labels.set_size(region.original_width, region.original_height)
    across, down = region.original_width / 100, region.original_height / 100
    degrees, written = region.rotation or 0, None
    if region.points is not None:
        corners = bounds((x * across, y * down) for x, y in region.points)
    elif region.x is None or region.y is None:
        raise ValueError("a region has no x or no y")
    elif region.radius_x is not None and region.radius_y is not None:
        corners = ellipse_bounds(
            region.x * across, region.y * down, region.radius_x * across, region.radius_y * down, degrees
        )
    elif region.width is None or region.height is None:
        raise ValueError("a rectangle has no width or no height")
    else:
        corners = [
            region.x * across,
            region.y * down,
            (region.x + region.width) * across,
            (region.y + region.height) * down,
        ]
        if degrees:
            corners = rotated_bounds(corners, degrees, pivot=corners[:2])
        else:
            written = [region.x, region.y, region.width, region.height]
    labels.add(str(names[0]) if isinstance(names, list) else "", corners, place, written)


def _task_regions(task: _Json, use_predictions: bool) -> tuple[list[_Json], tuple[str, ...]] | None:
    """The regions, and what was adjusted to get them. None for a task that nobody has done."""
    if not isinstance(task.get("data"), dict):
        # JSON-MIN puts the data and each control's regions side by side.
        regions = [region for value in task.values() for region in _dicts(value)]
        return (regions, ()) if regions or task.get("annotation_id") else None
    if annotations := _annotations(task):
        several = ("tasks with several annotations, of which the ground truth or the latest is read",)
        return list(_regions(annotations[-1])), several if len(annotations) > 1 else ()
    if use_predictions and (predictions := _dicts(task.get("predictions"))):
        return list(_regions(predictions[-1])), ("tasks without annotations, read from their predictions",)
    return None


def parse_tasks(file: str) -> ParsedFile:
    """Predictions stand in for annotations only in a file that has none."""
    tasks = parse_json(read_bytes(file, limits.MAX_JSON_BYTES), list[_Json], file, "a list of Label Studio tasks")
    use_predictions = not any(map(_annotations, tasks))
    images: dict[str, Labels] = {}
    findings, undone = [], []
    for position, task in enumerate(tasks, 1):
        number = task["id"] if isinstance(task.get("id"), int) and 0 <= task["id"] < 2**63 else position
        place = _NOTATION.place.format(number)
        name = _image_name(task["data"] if isinstance(task.get("data"), dict) else task)
        if name is None:
            findings.append(Finding("bad-annotation", "a task names no image", citation=Citation(file, place)))
        elif (found := _task_regions(task, use_predictions)) is None:
            undone.append(name)
        else:
            labels = Labels(file, True, place, name, adjusted=found[1])
            labels.adjusted += ("images with several tasks or answers, of which the last is read",) * (name in images)
            images[name] = labels
            for region in found[0]:
                try:
                    _add_region(labels, region, number)
                except (msgspec.ValidationError, ValueError) as error:
                    labels.report(str(error))
    if undone:
        problem = f"left out {counted(len(undone), 'task')} with no annotation: {listed(undone, 5)}"
        findings.append(Finding("unannotated-images", problem, "warning", files=tuple(undone)))
    return ParsedFile(list(images.values()), findings)


LABEL_STUDIO = Format(
    "Label Studio",
    (".json",),
    re.compile(r'(?s)\s*\[\s*\{.*"(data"\s*:\s*\{|original_width"|annotation_id")').match,
    partial(read_set_files, parse_tasks, _NOTATION, label_studio=True),
)
