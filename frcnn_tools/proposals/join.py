"""Finds each dataset entry's proposals: by name, by id, or by position for formats that have nothing else."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..datasets.entry import Dataset, Entry
from ..datasets.locate import base_name
from ..datasets.matching import ImageName, NameIndex, closest, name_of
from ..errors import FrcnnError, ImageError
from ..files.images import read_header
from ..files.paths import StrPath
from ..runs.fingerprints import has_changed
from .formats.table import read_proposals
from .record import ProposalRecord, integer_id


def _are_different_photos(record: ProposalRecord, entry: Entry) -> bool:
    """Such as train/1.jpg and val/1.jpg. A copy of the same file elsewhere is not."""
    if not (record.image and entry.image) or record.image == entry.image:
        return False
    try:
        namesakes = base_name(record.image) == base_name(entry.image)
        return namesakes and os.path.getsize(record.image) != os.path.getsize(entry.image)
    except OSError:
        return False


def _record_for(entry: Entry, index: NameIndex[ProposalRecord], path: StrPath) -> ProposalRecord | None:
    candidates = index.candidates(entry)
    if not candidates and (number := integer_id(entry.id)) is not None:
        candidates = [record for record in index.candidates(ImageName(number, None)) if record.id == number]
    found = closest((record for record in candidates if not _are_different_photos(record, entry)), entry)
    if len(found) > 1:
        raise FrcnnError(
            f"{path} has two entries that could be {entry.name}: {name_of(found[0])} and {name_of(found[1])}"
        )
    return found[0] if found else None


def _owner(record: ProposalRecord, claimants: Sequence[Entry], path: StrPath) -> str:
    """The name of the entry that a record belongs to, when it is the closest for several."""
    owners = sorted(set(map(name_of, closest(claimants, record))))
    if len(owners) > 1:
        raise FrcnnError(f"{path}: {name_of(record)} could be {' or '.join(owners[:2])}")
    return owners[0]


def _by_name_or_id(
    records: Sequence[ProposalRecord], entries: Sequence[Entry], path: StrPath
) -> list[ProposalRecord | None]:
    index = NameIndex(records)
    found = [_record_for(entry, index, path) for entry in entries]
    claims: dict[int, list[int]] = defaultdict(list)
    for position, record in enumerate(found):
        claims[id(record)].append(position)
    for positions in claims.values():
        if len(positions) > 1 and (record := found[positions[0]]):
            owner = _owner(record, [entries[position] for position in positions], path)
            for position in positions:
                found[position] = record if name_of(entries[position]) == owner else None
    return found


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


def ids_without_proposals(records: Sequence[ProposalRecord | None], entries: Sequence[Entry]) -> list[str | int | None]:
    return [entry.id for record, entry in zip(records, entries, strict=True) if record is None]


def _is_turned_by_exif(*places: str | None) -> bool:
    for image in filter(None, places):
        try:
            return read_header(image).orientation != 1
        except ImageError:
            continue
    return False


def conflict(record: ProposalRecord, entry: Entry) -> str | None:
    """Why the proposals are not for the entry's pixels, if that can be told. They would be plausible, and wrong."""
    if record.fingerprint and entry.image and has_changed(entry.image, record.fingerprint, record.written_ns):
        return "it is not the file that its proposals were made from; `frcnn propose --resume` redoes changed images"
    both_or_neither = "use --ignore-exif in both commands or in neither"
    made_for, size = (record.width, record.height), (entry.width, entry.height)
    if all(made_for + size) and made_for != size:
        hint = both_or_neither if made_for == size[::-1] else "`frcnn check` compares the annotations with the images"
        return f"its proposals are for {made_for[0]} x {made_for[1]}, but it is {size[0]} x {size[1]}; {hint}"
    ignored_exif = (record.meta or {}).get("ignore_exif", entry.ignore_exif)
    if ignored_exif != entry.ignore_exif and _is_turned_by_exif(entry.image, record.image):
        made = "with" if ignored_exif else "without"
        return f"its EXIF data turns it, and its proposals were made {made} --ignore-exif; {both_or_neither}"
    return None


def require_same_sizes(records: Sequence[ProposalRecord | None], entries: Sequence[Entry]) -> None:
    """Raises at the first `conflict`: another size, other pixels or another orientation."""
    for record, entry in zip(records, entries, strict=True):
        if record and (problem := conflict(record, entry)):
            raise FrcnnError(f"{entry.name}: {problem}")


def as_in_dataset(record: ProposalRecord | None, entry: Entry) -> ProposalRecord:
    """The record, or an empty one, with the entry's id, path and size."""
    record = record or ProposalRecord()
    width, height = record.width or entry.width, record.height or entry.height
    return replace(record, id=entry.id, image=entry.image or record.image, width=width, height=height)
