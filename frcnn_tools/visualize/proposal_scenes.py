"""Scenes of a proposals file alone."""

import os
from functools import partial
from pathlib import Path

from ..datasets.entry import DatasetOptions
from ..datasets.locate import ImageFinder
from ..errors import FrcnnError, counted
from ..proposals.formats.table import read_proposals
from ..proposals.record import ProposalRecord, load_validated
from ..runs.fingerprints import has_changed
from .photos import read_photo
from .scene import Note, Picture, Scene, Section, View

# The page's slider goes this far, or as far as --top.
_KEPT_PROPOSALS = 2000


def kept_proposals(view: View) -> int:
    return max(_KEPT_PROPOSALS, view.top or 0)


def proposal_picture(
    record: ProposalRecord, image: str | None, ignore_exif: bool, size: tuple[int, int], most: int | None
) -> Picture:
    """The best `most` of the record's proposals on the image, whose `size` (width, height) may be 0 x 0 for unknown."""
    boxes, scores = load_validated(record, image)
    photo = read_photo(image, ignore_exif or bool((record.meta or {}).get("ignore_exif")), size, boxes)
    notes = [Note(counted(len(boxes), "proposal"))]
    picture = Picture(photo, [], notes, boxes[:most], None if scores is None else scores[:most])
    if photo.error:
        picture.problem = str(photo.error)
    elif record.width and photo.size != (record.width, record.height):
        picture.problem = f"{image}: its proposals are for {record.width} x {record.height}, not its size"
    elif image and record.fingerprint and has_changed(image, record.fingerprint, record.written_ns):
        picture.problem = f"{image}: it has changed since its proposals were made; `frcnn propose --resume` redoes it"
    return picture


def proposals_section(path: Path, options: DatasetOptions, view: View) -> Section:
    scenes, total, finder = [], 0, ImageFinder()
    for total, record in enumerate(read_proposals(path), 1):
        if view.limit is None or total <= view.limit:
            name = record.image or (None if record.id is None else str(record.id))
            if name is None or not (options.images or os.path.isabs(name)):
                raise FrcnnError(
                    f"{path} does not say where its images are; give --gt DATASET"
                    + (" or --images DIR" if name else "")
                )
            image = finder.repair(options.images, name) if options.images else name
            size = (record.width, record.height)
            load = partial(proposal_picture, record, image, options.ignore_exif, size, kept_proposals(view))
            scenes.append(Scene(name if record.id is None else str(record.id), load, total, image))
    return Section(path.name, "proposals", scenes, total, [str(path), *(scene.image for scene in scenes)])
