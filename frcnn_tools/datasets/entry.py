"""What every dataset reader returns. Axes: N rows (objects, then any proposals), D don't-care areas."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, overload

import numpy as np

from ..boxes import mirror
from ..files.paths import StrPath

BACKGROUND = "__background__"
Severity = Literal["error", "warning"]
NO_BOXES = np.zeros((0, 4), np.float32)


@dataclass(frozen=True)
class Finding:
    """Something wrong with an image or, if `box` is set, with that box of it, counted from 1."""

    kind: str
    message: str
    severity: Severity = "error"
    box: int | None = None
    corners: tuple[float, ...] | None = None


@dataclass(slots=True, eq=False)
class Entry:
    """One image and its boxes."""

    id: str | int | None
    image: str | None  # absolute; a bare cache has none
    boxes: np.ndarray  # (N, 4) float32
    classes: np.ndarray  # (N,) int32; 0 marks a proposal
    hard: np.ndarray  # (N,) bool
    dontcare: np.ndarray = field(default_factory=lambda: NO_BOXES)  # (D, 4) float32
    width: int = 0  # 0 while unknown
    height: int = 0
    flipped: bool = False
    ignore_exif: bool = False
    # Set only where a prepared pickle brings them; otherwise they are worked out for each batch.
    max_overlaps: np.ndarray | None = None  # (N,) float32
    max_classes: np.ndarray | None = None  # (N,)
    targets: np.ndarray | None = None  # (N, 5) float32: class, dx, dy, dw, dh
    position: int = 0  # in a pickle, which may have no other name for it
    findings: tuple[Finding, ...] = ()

    @classmethod
    def empty(cls, id: str | int | None, image: str | None) -> "Entry":
        return cls(id, image, NO_BOXES, np.zeros(0, np.int32), np.zeros(0, bool))

    @property
    def name(self) -> str:
        """How messages refer to this entry."""
        return f"{self.image or f'entry {self.position}'}{' (mirrored)' if self.flipped else ''}"

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def report(self, kind: str, message: str, severity: Severity = "error") -> None:
        self.findings += (Finding(kind, message, severity),)

    def keep_rows(self, rows: np.ndarray) -> None:
        for name in ("boxes", "classes", "hard", "max_overlaps", "max_classes", "targets"):
            if getattr(self, name) is not None:
                setattr(self, name, getattr(self, name)[rows])

    def mirrored(self) -> "Entry":
        return replace(
            self,
            boxes=mirror(self.boxes, self.width),
            dontcare=mirror(self.dontcare, self.width),
            flipped=not self.flipped,
            targets=None,
        )


@dataclass(eq=False)
class Dataset(Sequence[Entry]):
    """A list of entries. `classes[0]` is the background."""

    path: StrPath
    entries: list[Entry]
    classes: tuple[str, ...]
    named_classes: bool = True
    follows_list: bool = False  # a bare cache, whose images --image-list named
    adjusted: Counter[str] = field(default_factory=Counter)  # how often each kind of untidiness was put right
    dropped: list[Entry] = field(default_factory=list)

    @property
    def num_classes(self) -> int:
        """Counts the background."""
        return len(self.classes)

    @property
    def plain(self) -> list[Entry]:
        """The entries that are not mirrored."""
        return [entry for entry in self.entries if not entry.flipped]

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        return self.entries[index]


@dataclass(frozen=True)
class DatasetOptions:
    """The flags that go with DATASET."""

    split: str | None = None
    images: StrPath | None = None
    image_list: StrPath | None = None
    classes: StrPath | None = None
    ignore_exif: bool = False
