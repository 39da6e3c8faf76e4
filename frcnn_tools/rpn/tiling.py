"""Covers an image with overlapping tiles, and merges their boxes as if it had been seen whole.

A grid is the tiles of one size. An image has one or several, finest first.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ..boxes import clip, from_continuous, to_continuous
from ..errors import SettingError
from ..runs.parallel import usable_cpus
from ..timer import Stages
from .description import NO_NMS, Input, Selection
from .layer import suppress
from .proposer import Proposals, Proposer
from .scores import top_indices

MIN_TILE = 32
# A tile's short side over its long one. Models are made for a photo's shape, and would shrink a square further.
TILE_SHAPE = 0.75
OVERLAP = 0.25  # of a tile's side, at least
COARSER = 2  # the tiles of each grid over those of the one before
# For long images, in short sides.
_LONG_TILE, _LONG_OVERLAP, _MOST_LONG_TILES = 1.5, 0.5, 16
# A box this near a seam, in tile sides, is probably part of an object that another tile sees whole.
CUT_MARGIN = 0.025
CUT_WEIGHT = 0.2
# For a box that a finer tile holds whole, and so sees better.
COARSE_WEIGHT = 0.25
_MOST_CANDIDATES = 500_000

Span = tuple[int, int]
FindCandidates = Callable[[np.ndarray, tuple[int, int], Stages], Proposals]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Tile(NamedTuple):
    """Continuous corners in the image."""

    x1: int
    y1: int
    x2: int
    y2: int

    @property
    def size(self) -> tuple[int, int]:
        return self.x2 - self.x1, self.y2 - self.y1

    def crop(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """`image` (H, W, 3) may have been decoded smaller than its full `size`."""
        across, down = image.shape[1] / size[0], image.shape[0] / size[1]
        left, top = min(round(self.x1 * across), image.shape[1] - 1), min(round(self.y1 * down), image.shape[0] - 1)
        return image[top : max(round(self.y2 * down), top + 1), left : max(round(self.x2 * across), left + 1)]


class Grid(NamedTuple):
    columns: list[Span]
    rows: list[Span]
    shrink: float = 1  # by which its tiles are shrunk first, for a method that would not do so itself

    @property
    def tiles(self) -> list[Tile]:
        return [Tile(x1, y1, x2, y2) for y1, y2 in self.rows for x1, x2 in self.columns]

    def holds(self, corners: np.ndarray) -> np.ndarray:
        """(N,): whether some tile has each of corners (N, 4) clear of its seams."""
        held = np.ones(len(corners), bool)
        for axis, spans in enumerate((self.columns, self.rows)):
            starts, ends = np.array([_clear_of_seams(span, spans[-1][1]) for span in spans], np.float32).T
            held &= corners[:, axis + 2] <= ends[starts.searchsorted(corners[:, axis], "right") - 1]
        return held


def _clear_of_seams(span: Span, length: int) -> tuple[float, float]:
    """The image's own edges are no seams."""
    start, end = span
    margin = CUT_MARGIN * (end - start)
    return start + margin if start else -math.inf, end - margin if end < length else math.inf


def _count(length: int, side: float, overlap: float) -> int:
    return max(1, math.ceil((length - overlap) / (side - overlap)))


def _spans_of_side(length: int, side: int) -> list[Span]:
    """All of one length, which sets the scale; the overlap takes up the slack."""
    starts = np.linspace(0, length - side, _count(length, side, OVERLAP * side)).round().astype(int).tolist()
    return [(start, start + side) for start in starts]


def _spans_of_overlap(length: int, count: int, overlap: float) -> list[Span]:
    """No longer than they need be."""
    step = (length - overlap) / count
    return [(round(index * step), round((index + 1) * step + overlap)) for index in range(count)]


def _tile_size(side: int, width: int, height: int) -> tuple[int, int]:
    """A tile lies as the image does."""
    if side >= max(width, height):
        return width, height
    short = min(round(TILE_SHAPE * side), width, height)
    return (side, short) if width >= height else (short, side)


def grids_of(side: int, width: int, height: int, keeps_scale: bool) -> list[Grid]:
    """Tiles with a long side of `side` pixels, then coarser ones, and last the whole image."""
    long, sides = max(width, height), [side]
    while sides[-1] < long:
        coarser = COARSER * sides[-1]
        # Tiles nearly as large as the image would only repeat it.
        sides.append(coarser if 1.5 * coarser <= long else long)
    grids = []
    for length in sides:
        across, down = _tile_size(length, width, height)
        shrink = length / side if keeps_scale else 1
        grids.append(Grid(_spans_of_side(width, across), _spans_of_side(height, down), shrink))
    return grids


def own_grids(spec: Input, width: int, height: int) -> list[Grid]:
    """The tiles that a model's description asks for: at its own scale, or along a long image and then all of it."""
    whole = Grid([(0, width)], [(0, height)])
    if spec.scale and spec.tile:
        side = max(spec.tile / spec.scale, MIN_TILE)
        overlap = OVERLAP * side
        columns, rows = (
            _spans_of_overlap(length, _count(length, side, overlap), overlap) for length in (width, height)
        )
        return [Grid(columns, rows)]
    short, long = sorted((width, height))
    if spec.scale or spec.max_aspect is None or long <= max(spec.max_aspect, _LONG_TILE) * short:
        return [whole]
    overlap = _LONG_OVERLAP * short
    spans = _spans_of_overlap(long, min(_MOST_LONG_TILES, _count(long, _LONG_TILE * short, overlap)), overlap)
    return [whole._replace(columns=spans) if width > height else whole._replace(rows=spans), whole]


def count_tiles(grids: Sequence[Grid]) -> int:
    return sum(len(grid.columns) * len(grid.rows) for grid in grids)


class _Job(NamedTuple):
    tile: Tile
    shrink: float
    finer: Grid | None


def _run_tile(
    find: FindCandidates, image: np.ndarray, size: tuple[int, int], job: _Job
) -> tuple[np.ndarray, np.ndarray, Stages]:
    """Corners (4, N) in the image, and scores (N,), lowered for boxes that another tile sees better."""
    tile, stages = job.tile, Stages()
    width, height = (max(1, round(side / job.shrink)) for side in tile.size)
    boxes, scores = find(tile.crop(image, size), (width, height), stages)
    stretch = np.array([tile.size[0] / width, tile.size[1] / height] * 2, np.float32)
    corners = to_continuous(boxes) * stretch + np.array(tile[:2] * 2, np.float32)
    left, right = _clear_of_seams((tile.x1, tile.x2), size[0])
    top, bottom = _clear_of_seams((tile.y1, tile.y2), size[1])
    x1, y1, x2, y2 = corners.T
    scores = np.where((x1 < left) | (y1 < top) | (x2 > right) | (y2 > bottom), scores * CUT_WEIGHT, scores)
    if job.finer:
        scores = np.where(job.finer.holds(corners), scores * COARSE_WEIGHT, scores)
    stages.finish("select")
    return corners.T, scores, stages


def _best(corners: list[np.ndarray], scores: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    joined = np.concatenate(scores)
    best = top_indices(joined, _MOST_CANDIDATES)
    return np.concatenate(corners, 1).take(best, 1), joined[best]


def candidates_in_tiles(
    find: FindCandidates,
    grids: Sequence[Grid],
    image: np.ndarray,
    size: tuple[int, int],
    stages: Stages,
    run: Map = map,
) -> tuple[np.ndarray, np.ndarray]:
    """Corners (N, 4) and scores (N,) from all tiles, best first. `run` may work on several tiles at once."""
    finer_grids = [None, *grids[:-1]]
    jobs = [
        _Job(tile, grid.shrink, finer) for grid, finer in zip(grids, finer_grids, strict=True) for tile in grid.tiles
    ]
    all_corners, all_scores, count, spent = [], [], 0, dict(stages)
    for corners, scores, tile_stages in run(partial(_run_tile, find, image, size), jobs):
        all_corners.append(corners)
        all_scores.append(scores)
        count += len(scores)
        if count > 2 * _MOST_CANDIDATES:
            corners, scores = _best(all_corners, all_scores)
            all_corners, all_scores, count = [corners], [scores], len(scores)
        for stage, seconds in tile_stages.items():
            spent[stage] = spent.get(stage, 0) + seconds
    # The tiles' own times stand in for the wait.
    stages.finish("select")
    stages.update(spent)
    corners, scores = _best(all_corners, all_scores)
    return corners.T, scores


def as_proposals(corners: np.ndarray, scores: np.ndarray, size: tuple[int, int]) -> Proposals:
    return Proposals(clip(from_continuous(corners), *size), scores)


class Tiled:
    """Runs any method on tiles whose long side is `tile` pixels, and on coarser ones.

    All images share one pool of `workers` threads, so that one image or many keep them busy.
    """

    def __init__(self, method: Proposer, tile: int, workers: int | None = None) -> None:
        if not isinstance(tile, int | np.integer) or tile < MIN_TILE:
            raise SettingError(f"a tile is a whole number of pixels, at least {MIN_TILE}, not {tile!r}")
        if workers is not None and workers < 1:
            raise SettingError(f"workers must be at least 1, not {workers}")
        self.method, self.tile = method.single_threaded(), int(tile)
        self._pool = ThreadPoolExecutor(workers or usable_cpus())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tiled, (self.method, self.tile)

    @property
    def meta(self) -> dict[str, Any]:
        return {**self.method.meta, "tile": self.tile}

    @property
    def selection(self) -> Selection:
        # A detector that needs no NMS still finds an object again in each tile that holds it.
        own = self.method.selection
        return replace(own, nms=Selection().nms) if own.nms == NO_NMS else own

    @property
    def keeps_scale(self) -> bool:
        return True

    def single_threaded(self) -> "Tiled":
        return self

    def shrink_factor(self, width: int, height: int) -> float:
        return self.method.shrink_factor(*_tile_size(self.tile, width, height))

    def scale_needed(self, width: int, height: int) -> float:
        return self.method.scale_needed(*_tile_size(self.tile, width, height))

    def _candidates(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> tuple[np.ndarray, np.ndarray]:
        grids = grids_of(self.tile, *size, self.method.keeps_scale)
        return candidates_in_tiles(self.method.candidates, grids, image, size, stages, self._pool.map)

    def candidates(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> Proposals:
        return as_proposals(*self._candidates(image, size, stages), size)

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        if max(size) <= self.tile:
            return self.method.propose(image, size, top, stages)
        proposals = as_proposals(*suppress(*self._candidates(image, size, stages), self.selection, top), size)
        stages.finish("select")
        return proposals
