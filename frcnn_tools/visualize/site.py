"""Writes sections as a folder of pictures, with the page.

Browsers let a page on disk load scripts but not data, so each scene's marks are a small script of their own, loaded
when its thumbnail is shown.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import resources
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..errors import FrcnnError, counted
from ..files.folders import new_folder
from ..files.paths import StrPath
from ..runs.forks import forked_map
from .draw import LABEL_HEIGHT, draw_marks
from .lettering import LONGEST_LABEL, lacks_font
from .marks import DEFAULT_DRAWN, FAINT_BELOW, LAYERS, proposal_marks
from .photos import MAX_PICTURE_SIDE, blank_photo, encode_jpeg, full_jpeg, resized
from .placement import SMALL_BOX, SPOTS
from .scene import Note, Picture, Scene, Section, View, note_of

PAGE = "index.html"
_ASSETS = "gallery"
# A smaller image would be lost under its labels, so its picture is enlarged to twice this.
_MIN_PICTURE_SIDE = 400
# A photo up to this size serves as its own thumbnail.
_SMALL_PHOTO_SIDE = 1024
_THUMBNAIL_SIDE = 320
_NO_FONT = (
    "no installed font has some labels' letters, so the .jpg pictures give their code points; "
    "install one, such as fonts-noto-cjk"
)


class _Task(NamedTuple):
    number: int  # in the whole gallery
    picture_name: str
    scene: Scene


class _Drawn(NamedTuple):
    layers: set[str]
    proposals: int
    has_scores: bool
    lacks_font: bool
    problem: str | None


def _packed(values: np.ndarray) -> str:
    """Exact, and far quicker to write and to read than decimals."""
    return base64.b64encode(values.astype("<f4", copy=False).tobytes()).decode()


def _script(function: str, *arguments: Any) -> bytes:
    """A call whose arguments are pure ASCII JSON, so that no name can be anything but text."""
    content = json.dumps(msgspec.to_builtins(arguments, enc_hook=_packed), separators=(",", ":"))
    return f"{function}(...{content});\n".encode()


def _picture_names(sections: Sequence[Section]) -> list[str]:
    """Named after the images, and distinct even where case is ignored."""
    names: dict[str, str] = {}
    for section in sections:
        for scene in section.scenes:
            stem = re.sub(r"[^\w.-]+", "_", scene.name)[-50:].lstrip(".-") or "image"
            name = f"{stem}.{section.kind}.jpg"
            while name.casefold() in names:
                stem = f"{stem}-{len(names)}"
                name = f"{stem}.{section.kind}.jpg"
            names[name.casefold()] = name
    return list(names.values())


def _loaded(scene: Scene) -> Picture:
    try:
        return scene.load()
    except FrcnnError as error:
        return Picture(blank_photo((0, 0)), problem=str(error))


def _write_scene(folder: str, view: View, draws_proposals: bool, task: _Task) -> _Drawn:
    def save(name: str, content: bytes) -> None:
        with open(f"{folder}/{name}", "wb") as file:
            file.write(content)

    picture, stem = _loaded(task.scene), f"{_ASSETS}/{task.number}"
    photo, side = picture.photo, max(picture.photo.size)
    save(f"{stem}.jpg", full_jpeg(photo))
    canvas = resized(photo, min(side, MAX_PICTURE_SIDE) if side >= _MIN_PICTURE_SIDE else 2 * _MIN_PICTURE_SIDE)
    has_thumbnail = side > _SMALL_PHOTO_SIDE
    if has_thumbnail:
        save(f"{stem}-small.jpg", encode_jpeg(resized(photo._replace(pixels=canvas), _THUMBNAIL_SIDE)))

    kept = view.kept(len(picture.boxes), picture.scores)
    drawn = slice(kept if draws_proposals else 0)
    proposals = proposal_marks(picture.boxes[drawn], None if picture.scores is None else picture.scores[drawn])
    draw_marks(canvas, photo.size, [*proposals, *(mark for mark in picture.marks if mark.holds_with(kept))])
    save(task.picture_name, encode_jpeg(canvas))

    # An object's label keeps its spot when the sliders change its text.
    spots = {tuple(mark.box): mark.spot for mark in picture.marks if mark.spot}
    for mark in picture.marks:
        if mark.label and not mark.spot:
            mark.spot = spots.get(tuple(mark.box))
    content = {
        "size": photo.size,
        "hasThumbnail": has_thumbnail,
        "marks": picture.marks,
        "notes": [Note(picture.problem, "error"), *picture.notes] if picture.problem else picture.notes,
        "boxes": picture.boxes,
        "scores": picture.scores,
        "spots": [mark.spot for mark in proposals],
    }
    save(f"{stem}.js", _script("sceneLoaded", task.number, content))
    has_scores = picture.scores is not None and len(picture.scores) > 0
    layers, labels = {mark.layer for mark in picture.marks}, {mark.label for mark in picture.marks}
    return _Drawn(layers, len(picture.boxes), has_scores, any(map(lacks_font, labels)), picture.problem)


def _write_section(
    folder: Path, section: Section, tasks: list[_Task], view: View, workers: int | None, on_scene: Callable[[], object]
) -> dict[str, Any]:
    """Returns its part of the page's index."""
    # Against ground truth, all proposals count unless --top is given, and those that matter are the matched ones.
    draws_proposals = section.recall is None or view.top is not None
    view = view._replace(top=view.top or DEFAULT_DRAWN) if draws_proposals else view
    layers, most, has_scores, no_font = set[str](), section.most_proposals, False, False
    with forked_map(partial(_write_scene, str(folder), view, draws_proposals), tasks, workers) as written:
        for scene, drawn in zip(section.scenes, written, strict=True):
            layers |= drawn.layers
            most = max(most, drawn.proposals)
            has_scores |= drawn.has_scores
            no_font |= drawn.lacks_font
            if drawn.problem:
                scene.caption, scene.level = "not drawn", "error"
                section.problems.append(drawn.problem)
            on_scene()
    notes = list(section.notes)
    if section.problems:
        notes.insert(0, note_of(f"{counted(len(section.problems), 'image')} not drawn", "error", section.problems))
    if no_font:
        # Not for the page, which uses the fonts of whoever opens it.
        section.notes.append(Note(_NO_FONT, "warning"))
    return {
        "title": section.title,
        "total": section.total,
        "worstFirst": section.worst_first,
        "notes": notes,
        "layers": [name for name in LAYERS if name in layers or (most and name == "proposal")],
        "hidden": [] if draws_proposals else ["proposal"],
        "mostProposals": most,
        "hasScores": has_scores,
        "top": min(view.top or most, most),
        "minScore": view.min_score,
        "recall": section.recall,
        "scenes": [
            (number, scene.name, scene.image, scene.position, scene.caption, scene.level, scene.weight)
            for number, _, scene in tasks
        ],
    }


def _page_files() -> Iterator[tuple[str, bytes]]:
    for file in (resources.files(__package__) / "page").iterdir():
        yield PAGE if file.name == PAGE else f"{_ASSETS}/{file.name}", file.read_bytes()


def write_site(
    sections: Sequence[Section],
    output: StrPath,
    view: View,
    workers: int | None,
    progress: Callable[[int, int], object],
) -> None:
    """Replaces any earlier gallery in `output`. Leaves in each section's `problems` what could not be drawn."""
    names, page = _picture_names(sections), dict(_page_files())
    inputs = chain.from_iterable(section.inputs for section in sections)
    with new_folder(output, "gallery", True, inputs, [*page, *names]) as folder:
        (folder / _ASSETS).mkdir()
        index, numbered, done = [], enumerate(names), count(1)
        for section in sections:
            tasks = [
                _Task(number, name, scene) for scene, (number, name) in zip(section.scenes, numbered, strict=False)
            ]
            index.append(
                _write_section(folder, section, tasks, view, workers, lambda: progress(next(done), len(names)))
            )
        style = {
            "layers": LAYERS,
            "faintBelow": FAINT_BELOW,
            "labelHeight": LABEL_HEIGHT,
            "longestLabel": LONGEST_LABEL,
            "smallBox": SMALL_BOX,
            "usualSpot": SPOTS[0],
        }
        page[f"{_ASSETS}/index.js"] = _script("startGallery", index, style)
        for name, content in page.items():
            (folder / name).write_bytes(content)
