"""Notices when the shards of one job were cut from different lists, so that an item can be in none, or in two.

Joined shards must equal one run's output, so what each was cut from is in a hidden note beside it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from ..errors import FrcnnError, listed
from ..files.outputs import hidden_sibling, whole_file
from .parallel import Shard

_ROLE = "shard"


class _Note(msgspec.Struct):
    job: str
    listing: str
    shard: Shard


def _notes_in(folder: Path) -> dict[str, _Note]:
    """By the name of their output, if it still exists."""
    notes = {}
    for path in folder.glob(f".*.{_ROLE}"):
        with suppress(OSError, msgspec.DecodeError):
            if (folder / path.stem[1:]).exists():
                notes[path.stem[1:]] = msgspec.json.decode(path.read_bytes(), type=_Note)
    return notes


def forget_shard(output: Path) -> None:
    hidden_sibling(output, _ROLE).unlink(missing_ok=True)


def note_shard(output: Path, shard: Shard, job: str, listing: str) -> None:
    """Raises if a finished shard in the same folder has the same digest of the `job`, but another of its `listing`."""
    with whole_file(hidden_sibling(output, _ROLE)) as file:
        file.write(msgspec.json.encode(_Note(job, listing, shard)))
    notes = {
        name: note
        for name, note in _notes_in(output.parent).items()
        if (note.job, note.shard.total) == (job, shard.total)
    }
    # A list that has its own shard of this number belongs to another run, under other names.
    accounted_for = {listing, *(note.listing for note in notes.values() if note.shard == shard)}
    if others := sorted(name for name, note in notes.items() if note.listing not in accounted_for):
        raise FrcnnError(
            f"wrote {output}, but images were added, removed or renamed between it and {listed(others, 3)}, so joining "
            "them could lose or repeat some; run every shard again with --resume, which does only what changed"
        )
