"""Proposals for one image, and for many in parallel."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from .. import limits
from ..datasets.entry import Entry
from ..errors import FrcnnError, SettingError
from ..files.images import read_reduced
from ..files.paths import StrPath
from ..rpn.proposer import DEFAULT_TOP, Proposals, Proposer
from ..runs.parallel import ordered_map
from ..timer import Stages

ImageLike = np.ndarray | StrPath | Entry


def propose_image(
    net: Proposer, image: ImageLike, top: int, ignore_exif: bool, stages: Stages
) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """Boxes (N, 4), scores (N,), and the image's width and height."""
    if not 1 <= top <= limits.MAX_PROPOSALS:
        raise SettingError(f"top must be from 1 to {limits.MAX_PROPOSALS:,}, not {top}")
    if isinstance(image, Entry):
        ignore_exif, image = ignore_exif or image.ignore_exif, str(image.image)
    if isinstance(image, str | os.PathLike):
        image, header = read_reduced(image, ignore_exif, net.scale_needed)
        size = (header.width, header.height)
    elif isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size:
        size = (image.shape[1], image.shape[0])
    else:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise FrcnnError(f"an image is a path or a uint8 BGR array (H, W, 3), not {found}")
    stages.finish("read")
    return (*net.propose(image, size, top, stages), size)


def im_proposals(net: Proposer, image: ImageLike, top: int = DEFAULT_TOP, ignore_exif: bool = False) -> Proposals:
    """Boxes (N, 4) and scores (N,), best first, for a path or a uint8 BGR array (H, W, 3)."""
    return Proposals(*propose_image(net, image, top, ignore_exif, Stages())[:2])


def imdb_proposals(
    net: Proposer,
    images: Iterable[ImageLike],
    top: int = DEFAULT_TOP,
    ignore_exif: bool = False,
    workers: int | None = None,
) -> Iterator[Proposals]:
    """Yields `im_proposals` of each path, array or roidb entry, in order, working on several at once."""
    if isinstance(images, str | os.PathLike):
        raise FrcnnError(f"imdb_proposals takes a list of images, not the one path {images}")
    plain = (image for image in images if not (isinstance(image, Entry) and image.flipped))
    return ordered_map(partial(im_proposals, net.single_threaded(), top=top, ignore_exif=ignore_exif), plain, workers)
