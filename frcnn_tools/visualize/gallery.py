"""Writes the pictures and the gallery.

Browsers let a page on disk load scripts but not data, so each scene's marks are a small script of their own, loaded
when its thumbnail is shown.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from ..errors import FrcnnError
from ..files.images import resize_smoothly, scaled_size
from ..files.ledger import ASSETS, LEDGER, gallery_files
from ..files.outputs import locked, whole_file
from ..runs.parallel import ordered_map
from .draw import draw_marks
from .scene import DEFAULT_DRAWN, LAYERS, MAX_PHOTO_SIDE, Scene, Section, View, photo

_MIN_PICTURE_SIDE = 800
_THUMBNAIL_SIDE = 320


def _script(function: str, *arguments: Any) -> bytes:
    """A call whose arguments are pure ASCII JSON, so that no name can be anything but text."""
    return f"{function}(...{json.dumps(msgspec.to_builtins(arguments), separators=(',', ':'))});\n".encode()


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


def _render(staging: Path, view: View, task: tuple[int, str, Scene, bool]) -> tuple[set[str], int, str | None]:
    """Writes one scene's files. Returns its layers, its number of proposals, and what went wrong, if anything."""
    number, name, scene, draw_proposals = task
    try:
        picture = scene.load()
    except FrcnnError as error:
        picture = photo(None, False, (0, 0), [])
        picture.problem = str(error)

    def resized(pixels: np.ndarray, long_side: int) -> np.ndarray:
        return resize_smoothly(pixels, scaled_size(*picture.size, long_side / max(picture.size)))

    def save(file: str, pixels: np.ndarray) -> None:
        (staging / file).write_bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].data)

    clean = resized(picture.pixels, min(max(picture.size), MAX_PHOTO_SIDE))
    top = (view.top or DEFAULT_DRAWN) * draw_proposals
    drawn = [
        mark for mark in picture.marks if mark.rank <= top and (mark.score is None or mark.score >= view.min_score)
    ]
    save(name, draw_marks(resized(clean, max(*clean.shape, _MIN_PICTURE_SIDE)), picture.size, drawn))
    save(f"{ASSETS}/{number}.jpg", clean)
    save(f"{ASSETS}/{number}-small.jpg", resized(clean, _THUMBNAIL_SIDE))
    facts = [picture.problem, *picture.facts] if picture.problem else picture.facts
    content = {"size": picture.size, "marks": picture.marks, "facts": facts}
    (staging / ASSETS / f"{number}.js").write_bytes(_script("sceneLoaded", number, content))
    return (
        {mark.layer for mark in picture.marks},
        max((mark.rank for mark in picture.marks), default=0),
        picture.problem,
    )


def _publish(staging: Path, folder: Path, files: list[str], earlier: set[str]) -> None:
    def record(names: set[str]) -> None:
        with whole_file(folder / LEDGER) as file:
            file.write("".join(f"{name}\n" for name in sorted(names)).encode())

    (folder / ASSETS).mkdir(exist_ok=True)
    record(earlier.union(files))
    for name in earlier.difference(files[:-1]):
        (folder / name).unlink(missing_ok=True)
    for name in files:
        os.replace(staging / name, folder / name)
    record(set(files))


def write_gallery(
    sections: Sequence[Section], folder: Path, view: View, force: bool = False, workers: int | None = None
) -> Iterator[str | None]:
    """Yields, for each scene, what went wrong or None. The files appear after the last."""
    if folder.exists() and not folder.is_dir():
        raise FrcnnError(f"{folder} is a file; give -o a folder")
    names, staging = _picture_names(sections), folder / ".frcnn-visualize"
    page = {"gallery.css": f"{ASSETS}/gallery.css", "gallery.js": f"{ASSETS}/gallery.js", "index.html": "index.html"}
    scene_files = [f"{ASSETS}/{number}{end}" for number in range(len(names)) for end in (".jpg", "-small.jpg", ".js")]
    files = [*names, *scene_files, f"{ASSETS}/index.js", *page.values()]
    with locked(folder / ".frcnn-visualize.lock", folder):
        earlier = gallery_files(folder)
        if not force and (
            foreign := next((name for name in files if name not in earlier and (folder / name).exists()), None)
        ):
            raise FrcnnError(
                f"{folder / foreign} exists and is not ours; add --force to replace it, or choose another -o"
            )
        try:
            (staging / ASSETS).mkdir(parents=True, exist_ok=True)
            index, first = [], 0
            for section in sections:
                # Against ground truth, the proposals that matter are the matched ones.
                draw_proposals = section.kind != "recall" or view.top is not None
                numbered = list(enumerate(section.scenes, first))
                tasks = ((number, names[number], scene, draw_proposals) for number, scene in numbered)
                layers, most = set[str](), 0
                for used, proposals, problem in ordered_map(partial(_render, staging, view), tasks, workers):
                    layers, most = layers | used, max(most, proposals)
                    yield problem
                first += len(numbered)
                index.append(
                    {
                        "title": section.title,
                        "total": section.total,
                        "worstFirst": section.worst_first,
                        "layers": {name: name != "proposal" or draw_proposals for name in LAYERS if name in layers},
                        "mostProposals": most,
                        "scenes": [(number, scene.name, scene.caption, scene.position) for number, scene in numbered],
                    }
                )
            start = {"sections": index, "layers": LAYERS, "top": view.top or DEFAULT_DRAWN, "minScore": view.min_score}
            (staging / ASSETS / "index.js").write_bytes(_script("startGallery", start))
            for source, target in page.items():
                (staging / target).write_bytes((resources.files(__package__) / "page" / source).read_bytes())
            _publish(staging, folder, files, earlier)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
