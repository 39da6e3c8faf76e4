"""Finds the results of earlier runs that `frcnn propose --resume` can keep."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..errors import counted, listed
from ..runs.fingerprints import digest, fingerprint
from ..runs.forks import forked_map
from ..runs.resume import Journal
from .formats.jsonl import Line
from .formats.table import read_proposals
from .job import ProposeJob
from .record import no_proposals
from .sources import Source

_OTHER_SETTINGS = "the model or settings have changed"
# Lines from before 0.4.0 have no fingerprint, and these keys changed then for the very same model.
_CHANGED_WITH_FINGERPRINTS = ("description", "threshold")


class Place(NamedTuple):
    """Where an image's line is."""

    file: Path
    offset: int


def _differences(line: Line, meta: dict[str, Any]) -> list[str]:
    """The keys in which the line's settings are not `meta`. One that is absent is off."""
    old, ignored = line.meta or {}, () if line.fingerprint else _CHANGED_WITH_FINGERPRINTS
    if old == meta:
        return []
    return [key for key in meta | old if key not in ignored and (old.get(key) or None) != (meta.get(key) or None)]


class EarlierResults:
    """The lines in `files` that were made with the job's settings. They are known by content, not by name."""

    def __init__(self, files: Sequence[Path], job: ProposeJob) -> None:
        self._files, self._folder = files, job.folder
        # As they would be read back.
        self._metas = {flag: msgspec.json.decode(msgspec.json.encode(job.meta(flag))) for flag in (False, True)}
        self._places: dict[tuple[bool, str], Place] = {}  # by --ignore-exif and fingerprint
        self._used: set[str] = set()
        self.lacks_fingerprints = False  # some lines are the job's, but nothing says which pixels they are for
        for place, line in self._own_lines():
            if line.fingerprint:
                self._places[line.ignores_exif, line.fingerprint] = place
            else:
                self.lacks_fingerprints = True

    def _own_lines(self) -> Iterator[tuple[Place, Line]]:
        for file in self._files:
            for offset, line in Journal(file).read(Line):
                if not _differences(line, self._metas[line.ignores_exif]):
                    yield Place(file, offset), line

    def obstacle(self, file: Path, sources: Sequence[Source]) -> str | None:
        """Why the file is another job's work, if it is."""
        choices, line = {source.ignore_exif for source in sources}, None
        for _, line in Journal(file).read(Line):
            if not (line.meta and "method" in line.meta):
                return "it does not record the model and settings that made it"
            ignore_exif = line.ignores_exif if len(choices) != 1 else True in choices
            if changed := _differences(line, self._metas[ignore_exif]):
                if "model" in changed and not line.fingerprint:
                    return f"{_OTHER_SETTINGS} since an earlier frcnn made it, whose bundled models were others"
                return f"{_OTHER_SETTINGS} ({listed(changed)})"
        return None if line or Journal(file).is_empty() else "it holds no proposals"

    def places(self, sources: Sequence[Source], workers: int | None) -> list[Place | None]:
        """Each source's line, if its image is still the same."""
        if not self._places:
            return [None] * len(sources)
        places: list[Place | None] = []
        # Threads would linger for a moment, and keep the run that follows from using processes.
        with forked_map(lambda source: fingerprint(source.image), sources, workers) as found:
            for source, seen in zip(sources, found, strict=True):
                places.append(self._places.get((source.ignore_exif, seen or "")))
                if seen and places[-1]:
                    self._used.add(seen)
        return places

    def loss(self, all_sources: Sequence[Source]) -> str | None:
        """After `places`: names the images that still exist and have results, but are no part of this job."""
        if not self.lacks_fingerprints and all(seen in self._used for _, seen in self._places):
            return None
        unused = (line for _, line in self._own_lines() if line.fingerprint not in self._used)
        images = {line.record(no_proposals, self._folder).image for line in unused}
        images.difference_update(source.image for source in all_sources)
        others = sorted(image for image in images if image and os.path.exists(image))
        if not others:
            return None
        return f"it has proposals for {counted(len(others), 'image')} that this run leaves out ({listed(others, 1)})"


def _digests(file: Path) -> set[str]:
    loaded = (record.load() for record in read_proposals(file))
    return {digest(boxes, scores) for boxes, scores in loaded if len(boxes)}


def loss_by_replacing(old: Path, new: Path) -> str | None:
    """For formats that record neither fingerprints nor settings: says so if `new` lacks any proposals of `old`."""
    if lost := _digests(old) - _digests(new):
        return f"its proposals for {counted(len(lost), 'image')} were not made again, so the images or settings differ"
    return None
