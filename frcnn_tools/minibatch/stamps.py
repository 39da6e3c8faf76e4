"""Each batch file carries a stamp, as its ZIP comment: a digest of all that it was made from.

So a file shows by itself that we wrote it and whether it is still right, with no record for shards to share.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import FrcnnError
from ..files.npz import read_comment, read_npz
from ..runs.fingerprints import digest, fingerprint
from .manifest import Manifest, entry_digest
from .schedule import BatchBuilder, Plan

_PREFIX = b"frcnn "


@dataclass(frozen=True)
class Stamper:
    """Gives the stamp that a batch should have."""

    build: BatchBuilder
    settings_digest: str

    @classmethod
    def of(cls, build: BatchBuilder, outline: Manifest) -> "Stamper":
        # Only RoI blobs depend on the rest of the dataset, through its classes and their statistics.
        return cls(build, digest(outline.settings, *(() if build.config.has_rpn else build.normalization)))

    def __call__(self, plan: Plan, fingerprint_of: Callable[[str], str | None] = fingerprint) -> bytes:
        members = [
            (os.path.basename(entry.image_path), fingerprint_of(entry.image_path), entry_digest(entry), to_mirror)
            for entry, to_mirror in plan.members
        ]
        # A batch that leaves nothing to chance is the same at any place in the dump.
        place = plan.number if self.build.is_random else None
        return _PREFIX + digest(self.settings_digest, place, members).encode()


def read_stamp(path: Path) -> bytes | None:
    """None if the file is another program's, from before stamps, or cut short."""
    comment = read_comment(path)
    return comment if comment.startswith(_PREFIX) else None


def is_intact(path: Path) -> bool:
    """A power cut can leave a file with its length and its stamp, and a hole in between."""
    try:
        read_npz(path)
    except FrcnnError:
        return False
    return True
