"""The work that `frcnn propose` does for one image."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import ImageError
from ..files.images import decode_reduced, read_image_bytes
from ..rpn.proposer import Proposer
from ..runs.fingerprints import fingerprint_of
from ..timer import Stages
from .formats.jsonl import VERSION, encode_line
from .formats.rows import Row
from .record import ProposalRecord
from .sources import Source


class Outcome(NamedTuple):
    image: str
    line: bytes  # of a proposals file; empty if there is a problem
    problem: str | None
    stages: Stages
    shrink_factor: float = 1
    frames: int = 1


@dataclass(frozen=True)
class ProposeJob:
    """It can be pickled, for Dask."""

    net: Proposer
    top: int
    folder: str  # the output's real folder
    net_meta: dict[str, Any]

    def meta(self, ignore_exif: bool) -> dict[str, Any]:
        return {"version": VERSION, **self.net_meta, "top": self.top, "ignore_exif": ignore_exif}

    def __call__(self, source: Source) -> Outcome:
        stages = Stages()
        try:
            data = read_image_bytes(source.image)
            pixels, header = decode_reduced(data, source.image, source.ignore_exif, self.net.scale_needed)
        except ImageError as error:
            return Outcome(source.image, b"", str(error), stages)
        seen, width, height = fingerprint_of(data), header.width, header.height
        del data
        stages.finish("read")
        boxes, scores = self.net.propose(pixels, (width, height), self.top, stages)
        meta = self.meta(source.ignore_exif)
        record = ProposalRecord(
            id=source.id, image=source.image, width=width, height=height, meta=meta, fingerprint=seen
        )
        line = encode_line(Row(record, boxes, scores), self.folder)
        stages.finish("write")
        return Outcome(source.image, line, None, stages, self.net.shrink_factor(width, height), header.frames)
