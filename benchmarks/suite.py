"""What the groups of rows share: the size of the run, and inputs that are made once."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .measure import FRCNN, Result, call, cli, in_turns

SIZES = ("full", "standard", "tiny")


def _read_into_cache(files: Iterable[Path]) -> None:
    """Otherwise whoever goes first waits for the disk, and the others do not."""
    for file in files:
        # In pieces, since a contestant's peak memory starts from this process's.
        with open(file, "rb") as source, open(os.devnull, "wb") as nowhere:
            shutil.copyfileobj(source, nowhere)


@dataclass
class Suite:
    voc: Path
    split: str
    size: str
    work: Path
    tmpfs: Path
    baseline: str | None  # the command of an earlier release

    def count(self, full: int, standard: int, tiny: int = 2) -> int:
        return (full, standard, tiny)[SIZES.index(self.size)]

    def in_turns(self, *contestants: Callable[[], Result], close: bool = False) -> list[Result]:
        """Contestants that are `close` differ by less than a shared machine drifts, so they take more turns."""
        return in_turns(*contestants, turns=self.count(9, 2, 1) if close else self.count(3, 1, 1))

    @cached_property
    def photos(self) -> list[Path]:
        return sorted(self.voc.absolute().glob("JPEGImages/*.jpg"))

    def listing(self, count: int) -> Path:
        if count > len(self.photos):
            raise SystemExit(f"{self.voc} has {len(self.photos):,} images, and this row needs {count:,}")
        path = self.work / f"{count}.txt"
        path.write_text("\n".join(map(str, self.photos[:count])))
        _read_into_cache(self.photos[:count])
        return path

    def labelled_folder(self, count: int) -> Path:
        """The first images, each beside its XML file."""
        folder = self.work / f"labelled-{count}"
        if not folder.exists():
            folder.mkdir()
            for photo in self.photos[:count]:
                for file in (photo, photo.parents[1] / "Annotations" / f"{photo.stem}.xml"):
                    shutil.copyfile(file, folder / file.name)
        _read_into_cache(folder.iterdir())
        return folder

    def confident_proposals(self, count: int) -> Path:
        """For `labelled_folder`."""
        folder, path = self.labelled_folder(count), self.work / f"confident-{count}.jsonl"
        if not path.exists():
            call("inputs.confident_proposals", folder, path)
        _read_into_cache([path])
        return path

    def large_photos(self, kind: str, count: int) -> Path:
        """A list of 12-megapixel JPEGs."""
        listing = self.work / f"{kind}-{count}.txt"
        call("inputs.large_photos", self.listing(count), kind, self.work / kind, listing)
        return listing

    @cached_property
    def networks(self) -> Path:
        call("inputs.random_networks", self.work)
        return self.work

    @cached_property
    def dataset(self) -> tuple[object, ...]:
        """As command-line arguments."""
        return (self.labelled_folder(10),) if self.size == "tiny" else (self.voc, "--split", self.split)

    @cached_property
    def roidb(self) -> Path:
        cli("roidb", *self.dataset, "-o", self.work / "truth.pkl")
        return self.work / "truth.pkl"

    def fresh(self) -> Path:
        """The tmpfs folder, emptied."""
        shutil.rmtree(self.tmpfs)
        self.tmpfs.mkdir()
        return self.tmpfs

    @property
    def journal(self) -> Path:
        """Where the first results appear, of a run that writes p.jsonl in the tmpfs folder."""
        return self.tmpfs / ".p.jsonl.part"

    def propose(self, *arguments: object, count: int = 1, program: str = FRCNN) -> Result:
        output = self.work / "proposals.jsonl"
        output.unlink(missing_ok=True)
        return cli("propose", *arguments, "-o", output, program=program).each(count)

    def propose_photos(self, count: int, *arguments: object, program: str = FRCNN) -> Result:
        return self.propose(self.listing(count), *arguments, count=count, program=program)

    def peer_on_photos(self, count: int, function: str, *arguments: object) -> Result:
        return call(function, self.listing(count), *arguments)
