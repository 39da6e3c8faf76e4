"""Finds the results of earlier runs that `frcnn propose --resume` can keep."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..errors import counted, listed
from ..runs.fingerprints import fingerprint
from ..runs.parallel import ordered_map
from ..runs.resume import Journal
from .formats.jsonl import Line
from .job import ProposeJob
from .record import no_proposals
from .sources import Source


class Place(NamedTuple):
    """Where an image's line is."""

    file: Path
    offset: int


class EarlierResults:
    """The lines in `files` that were made with the job's settings. They are known by content, not by name."""

    def __init__(self, files: Sequence[Path], job: ProposeJob) -> None:
        self._files, self._folder = files, job.folder
        # As they would be read back.
        self._metas = {flag: msgspec.json.decode(msgspec.json.encode(job.meta(flag))) for flag in (False, True)}
        self._places: dict[bool, dict[str, Place]] = {False: {}, True: {}}  # by --ignore-exif, then by fingerprint
        self._used: set[str] = set()
        for place, line, ignore_exif in self._lines(files):
            if ignore_exif is not None and line.fingerprint:
                self._places[ignore_exif][line.fingerprint] = place

    def _lines(self, files: Sequence[Path]) -> Iterator[tuple[Place, Line, bool | None]]:
        """With each line, its choice of --ignore-exif, or None if it was made with other settings."""
        for file in files:
            for offset, line in Journal(file).read(Line):
                yield (
                    Place(file, offset),
                    line,
                    next((key for key, meta in self._metas.items() if line.meta == meta), None),
                )

    def has_other_settings(self, file: Path, sources: Sequence[Source]) -> bool:
        found = {ignore_exif for _, _, ignore_exif in self._lines([file])}
        return not Journal(file).is_empty() and not (found and found <= {source.ignore_exif for source in sources})

    def places(self, sources: Sequence[Source], workers: int | None) -> list[Place | None]:
        """Each source's line, if its image is still the same."""
        places: list[Place | None] = []
        found = ordered_map(fingerprint, (source.image for source in sources), workers, in_bursts=True)
        for source, seen in zip(sources, found, strict=True):
            places.append(self._places[source.ignore_exif].get(seen or ""))
            if seen and places[-1]:
                self._used.add(seen)
        return places

    def loss(self, all_sources: Sequence[Source]) -> str | None:
        """After `places`: names the images that still exist and have results, but are no part of this job."""
        if all(self._used.issuperset(places) for places in self._places.values()):
            return None
        unused = (
            line
            for _, line, ours in self._lines(self._files)
            if ours is not None and line.fingerprint not in self._used
        )
        images = {line.record(no_proposals, self._folder).image for line in unused}
        images.difference_update(source.image for source in all_sources)
        others = sorted(image for image in images if image and os.path.exists(image))
        if not others:
            return None
        return f"it has proposals for {counted(len(others), 'image')} that this run leaves out ({listed(others, 1)})"
