"""Proposals for one image, and for many in parallel."""

import os
from collections.abc import Generator, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..datasets.entry import Entry
from ..errors import FrcnnError
from ..files.images import as_bgr, read_reduced
from ..files.paths import StrPath
from ..rpn.proposer import DEFAULT_TOP, Proposals, Proposer
from ..rpn.tiling import Tiled
from ..runs.parallel import ordered_map
from ..timer import Stages
from .record import require_valid_top

ImageLike = np.ndarray | Image.Image | StrPath | Entry


class Proposed(NamedTuple):
    boxes: np.ndarray  # (N, 4)
    scores: np.ndarray  # (N,)
    size: tuple[int, int]  # the image's width and height


def _validate(net: Proposer, top: int) -> None:
    if not hasattr(net, "propose"):
        raise FrcnnError(f"expected a model from load_model, or a SelectiveSearch(), found {net!r:.60}")
    require_valid_top(top)


def propose_image(net: Proposer, image: ImageLike, top: int, ignore_exif: bool, stages: Stages) -> Proposed:
    _validate(net, top)
    if isinstance(image, Entry):
        ignore_exif, image = ignore_exif or image.ignore_exif, image.image_path
    if isinstance(image, str | os.PathLike):
        pixels, header = read_reduced(image, ignore_exif, net.scale_needed)
        size = (header.width, header.height)
    else:
        pixels = as_bgr(image, ignore_exif)
        size = (pixels.shape[1], pixels.shape[0])
    stages.finish("read")
    boxes, scores = net.propose(pixels, size, int(top), stages)
    return Proposed(np.ascontiguousarray(boxes), scores, size)


def im_proposals(
    net: Proposer, image: ImageLike, top: int = DEFAULT_TOP, ignore_exif: bool = False, *, tile: int | None = None
) -> Proposals:
    """Boxes (N, 4) and scores (N,), best first, for a path, a PIL image, or a grey, BGR or BGRA array.

    `tile` covers the image with tiles of that many pixels, and with coarser ones.
    """
    _validate(net, top)
    found = propose_image(net if tile is None else Tiled(net, tile), image, top, ignore_exif, Stages())
    return Proposals(found.boxes, found.scores)


def imdb_proposals(
    net: Proposer,
    images: Iterable[ImageLike],
    top: int = DEFAULT_TOP,
    ignore_exif: bool = False,
    workers: int | None = None,
    *,
    tile: int | None = None,
) -> Generator[Proposals, None, None]:
    """Yields `im_proposals` of each image or roidb entry, in order, working on several at once."""
    _validate(net, top)
    # The rows of one colour image would pass for grey images.
    is_one_array = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] <= 4
    if is_one_array or isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise FrcnnError(f"imdb_proposals takes a list of images, not one {type(images).__name__}; see im_proposals")
    method = net.single_threaded() if tile is None else Tiled(net, tile, workers)
    plain = (image for image in images if not (isinstance(image, Entry) and image.flipped))
    return ordered_map(partial(im_proposals, method, top=top, ignore_exif=ignore_exif), plain, workers)
