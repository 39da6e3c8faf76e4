"""Finds each dataset entry's proposals: by name, by id, or by position for formats that have nothing else."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..datasets.entry import Dataset, Entry
from ..datasets.locate import base_name, image_stem
from ..errors import FrcnnError
from ..files.paths import StrPath
from .formats.table import read_proposals
from .record import ProposalRecord


def _name(item: ProposalRecord | Entry) -> str:
    return (item.image or str(item.id)).replace("\\", "/")


def _closeness(record: ProposalRecord, entry: Entry) -> tuple[int, bool, bool]:
    """How many path parts agree, from the end; then whether the extensions and the ids do."""
    ours, theirs = _name(entry), _name(record)
    shared = len(set(_tails(record)).intersection(_tails(entry)))
    return shared, base_name(ours) == base_name(theirs), str(record.id) == str(entry.id)


def _are_different_photos(record: ProposalRecord, entry: Entry) -> bool:
    """Such as train/1.jpg and val/1.jpg. A copy of the same file elsewhere is not."""
    if record.image == entry.image or base_name(_name(record)) != base_name(_name(entry)):
        return False
    try:
        return os.path.getsize(str(record.image)) != os.path.getsize(str(entry.image))
    except OSError:
        return False


class _Index:
    def __init__(self, records: Sequence[ProposalRecord]) -> None:
        self._by_id: dict[str, list[ProposalRecord]] = defaultdict(list)
        self._by_stem: dict[str, list[ProposalRecord]] = defaultdict(list)
        # Every tail of a namesake's path, so that a thousand folders with a frame_1.jpg each stay quick.
        self._by_tail: dict[str, list[ProposalRecord]] = defaultdict(list)
        for record in records:
            self._by_id[str(record.id)].append(record)
            self._by_stem[image_stem(base_name(_name(record)))].append(record)
        for namesakes in self._by_stem.values():
            for record in namesakes if len(namesakes) > 1 else ():
                for tail in _tails(record):
                    self._by_tail[tail].append(record)

    def candidates(self, entry: Entry) -> list[ProposalRecord]:
        """By id where one side has no path; else those whose paths end most like the entry's."""
        if same_id := [record for record in self._by_id.get(str(entry.id), ()) if not (record.image and entry.image)]:
            return same_id
        namesakes = self._by_stem.get(image_stem(base_name(_name(entry))), [])
        if len(namesakes) > 1:
            return next(self._by_tail[tail] for tail in _tails(entry) if tail in self._by_tail)
        return namesakes


def _closest(candidates: Sequence[ProposalRecord], entry: Entry, path: StrPath) -> ProposalRecord | None:
    ranked = sorted(
        (record for record in candidates if not _are_different_photos(record, entry)),
        key=lambda record: _closeness(record, entry),
        reverse=True,
    )
    if len(ranked) > 1 and _closeness(ranked[0], entry) == _closeness(ranked[1], entry):
        raise FrcnnError(
            f"{path} has two entries that could be {entry.name}: {_name(ranked[0])} and {_name(ranked[1])}"
        )
    return ranked[0] if ranked else None


def _owner(record: ProposalRecord, claimants: Sequence[Entry], path: StrPath) -> str:
    """The name of the entry that a record belongs to, when it is the closest for several."""
    best = max(_closeness(record, entry) for entry in claimants)
    owners = sorted({_name(entry) for entry in claimants if _closeness(record, entry) == best})
    if len(owners) > 1:
        raise FrcnnError(f"{path}: {_name(record)} could be {' or '.join(owners[:2])}")
    return owners[0]


def _by_name_or_id(
    records: Sequence[ProposalRecord], entries: Sequence[Entry], path: StrPath
) -> list[ProposalRecord | None]:
    index = _Index(records)
    found = [_closest(index.candidates(entry), entry, path) for entry in entries]
    claims: dict[int, list[int]] = defaultdict(list)
    for position, record in enumerate(found):
        claims[id(record)].append(position)
    for positions in claims.values():
        if len(positions) > 1 and (record := found[positions[0]]):
            owner = _owner(record, [entries[position] for position in positions], path)
            for position in positions:
                found[position] = record if _name(entries[position]) == owner else None
    return found


def _tails(item: ProposalRecord | Entry) -> list[str]:
    """Longest first."""
    parts = image_stem(_name(item)).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def join_proposals(path: StrPath, dataset: Dataset) -> list[ProposalRecord | None]:
    """The record for each of the dataset's plain entries, or None where the file has none."""
    records, entries = list(read_proposals(path)), dataset.plain
    if records and all(record.id is None and record.image is None for record in records):
        if len(records) != len(entries):
            raise FrcnnError(
                f"{path} has proposals for {len(records)} images, but {dataset.path} has {len(entries)}. "
                "This format goes by position: give the --split or --image-list that it was made for"
            )
        return list(records)
    if any(entry.id is None for entry in entries):
        raise FrcnnError(
            f"{dataset.path} does not name its images, so {path} cannot be joined to it; give --image-list FILE"
        )
    found = _by_name_or_id(records, entries, path)
    if records and not any(found):
        raise FrcnnError(
            f"{path} has no image in common with {dataset.path}: "
            f"its first is {records[0].image or repr(records[0].id)}, "
            f"and the dataset's is {entries[0].name} (id {entries[0].id!r}); check --split"
        )
    return found


def size_conflict(record: ProposalRecord, entry: Entry) -> str | None:
    """Proposals for an image of another size would be plausible, and wrong."""
    made_for, size = (record.width, record.height), (entry.width, entry.height)
    if not all(made_for + size) or made_for == size:
        return None
    hint = "; use --ignore-exif in both commands or in neither" if made_for == size[::-1] else ""
    return f"its proposals are for {made_for[0]} x {made_for[1]}, but it is {size[0]} x {size[1]}{hint}"


def as_in_dataset(record: ProposalRecord | None, entry: Entry) -> ProposalRecord:
    """The record, or an empty one, with the entry's id, path and size."""
    record = record or ProposalRecord()
    width, height = record.width or entry.width, record.height or entry.height
    return replace(record, id=entry.id, image=entry.image or record.image, width=width, height=height)


def require_same_sizes(records: Sequence[ProposalRecord | None], entries: Sequence[Entry]) -> None:
    for record, entry in zip(records, entries, strict=True):
        if record and (conflict := size_conflict(record, entry)):
            raise FrcnnError(f"{entry.name}: {conflict}; `frcnn check` compares the annotations with the images")
