"""Finds a folder's images, and keeps count of the pictures that a command does not use."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..errors import listed
from .paths import StrPath, walk
from .written import written_names


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in names.split())


IMAGE_SUFFIXES = _suffixes("jpg jpeg jpe jfif png bmp gif tif tiff webp ppm pgm pbm pnm avif jp2 j2k jpx heic heif")
_UNREAD_FORMATS = {
    "DICOM": _suffixes("dcm dicom"),
    "camera raw": _suffixes("dng cr2 cr3 crw nef nrw arw orf raf rw2 pef srw raw"),
    "video": _suffixes("mp4 m4v mov avi mkv webm mpg mpeg wmv flv mts 3gp"),
    "other picture": _suffixes("jxl exr hdr pfm psd tga svg mpo fits nii nii.gz nrrd mha svs ndpi czi"),
}
_UNREAD_SUFFIXES = tuple(suffix for suffixes in _UNREAD_FORMATS.values() for suffix in suffixes)
_NAMED = 5


class PassedOver:
    """For each reason, the number of files that were not used, and the first few names."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}

    def add(self, reason: str, name: StrPath) -> None:
        self._counts[reason] += 1
        if self._counts[reason] <= _NAMED:
            self._names.setdefault(reason, []).append(os.fspath(name))

    def add_frames(self, name: StrPath, frames: int) -> None:
        """Takes any image's `Header.frames`."""
        if frames > 1:
            self.add("files of which only the first frame is read", f"{name} ({frames:,} frames)")

    def notes(self) -> list[str]:
        """A line for each reason."""
        return [
            f"{reason}: {count:,} ({listed(self._names[reason])}{', ...' if count > _NAMED else ''})"
            for reason, count in self._counts.items()
        ]


def find_images(folder: StrPath, passed_over: PassedOver | None = None) -> Iterator[str]:
    """`walk` for images. Those that we wrote are left out, unless `folder` itself is our output and has no others."""
    note = (passed_over or PassedOver()).add

    def note_ours(name: str) -> None:
        note("pictures passed over because frcnn wrote them", os.path.join(folder, name))

    written = written_names(Path(folder), os.listdir(folder))
    ours, has_others = [], False
    for name in walk(folder, IMAGE_SUFFIXES + _UNREAD_SUFFIXES, note_ours):
        if not name.lower().endswith(IMAGE_SUFFIXES):
            kind = next(kind for kind, suffixes in _UNREAD_FORMATS.items() if name.lower().endswith(suffixes))
            note(f"{kind} files passed over, in a format that is not read", os.path.join(folder, name))
        elif name in written:
            ours.append(name)
        else:
            has_others = True
            yield name
    for name in ours:
        if has_others:
            note_ours(name)
        else:
            yield name
