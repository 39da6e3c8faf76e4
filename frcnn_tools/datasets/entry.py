"""What every dataset reader returns. Axes: N rows (objects, then any proposals), D don't-care areas."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np

from ..boxes import mirror
from ..errors import FrcnnError
from ..files.paths import StrPath
from .findings import Citation, Finding, Origin, Severity

BACKGROUND = "__background__"
NO_BOXES = np.zeros((0, 4), np.float32)
_NO_CLASSES, _NO_FLAGS = np.zeros(0, np.int32), np.zeros(0, bool)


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
    origin: Origin | None = None

    @classmethod
    def empty(cls, id: str | int | None, image: str | None) -> "Entry":
        return cls(id, image, NO_BOXES, _NO_CLASSES, _NO_FLAGS)

    @property
    def image_path(self) -> str:
        """`image`, for code that cannot do without one."""
        if self.image is None:
            raise FrcnnError(f"{self.name} does not name its image; give --image-list FILE and --images DIR")
        return self.image

    @property
    def citation(self) -> Citation | None:
        """Where the image is annotated."""
        origin = self.origin
        return origin and Citation(origin.file, origin.place and origin.place.replace("{}", str(self.id)))

    @property
    def name(self) -> str:
        """How messages refer to this entry."""
        return f"{self.image or f'entry {self.position}'}{' (mirrored)' if self.flipped else ''}"

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def report(self, kind: str, message: str, severity: Severity = "error") -> None:
        """Adds a finding about the image as a whole."""
        self.findings += (Finding(kind, message, severity, citation=self.citation),)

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
    findings: list[Finding] = field(default_factory=list)  # about no one entry, such as files that were not read
    annotation_files: list[str] = field(default_factory=list)  # with its lists, descriptions and class names

    @property
    def errors(self) -> list[Finding]:
        """Those that belong to no entry."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def names_images(self) -> bool:
        """A bare cache does not."""
        return all(entry.image for entry in self.entries)

    def input_files(self) -> Iterator[str]:
        """Every file that the dataset was read from, and its images. No output may replace one."""
        yield from self.annotation_files
        yield from (entry.image for entry in (*self.entries, *self.dropped) if entry.image)

    @property
    def num_classes(self) -> int:
        """Counts the background."""
        return len(self.classes)

    @property
    def plain(self) -> list[Entry]:
        """The entries that are not mirrored."""
        return [entry for entry in self.entries if not entry.flipped]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Entry | Dataset":
        return replace(self, entries=self.entries[index]) if isinstance(index, slice) else self.entries[index]


@dataclass(frozen=True)
class DatasetOptions:
    """The flags that go with DATASET."""

    split: str | None = None
    images: StrPath | None = None
    image_list: StrPath | None = None
    classes: StrPath | None = None
    ignore_exif: bool = False
