"""OpenCV's Selective Search, ranked repeatably and without labels."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import cv2
import numpy as np

from ..boxes import from_xywh, iou, to_continuous
from ..errors import FrcnnError, SettingError
from ..files.images import resize_smoothly, scaled_size
from ..rpn.description import Selection
from ..rpn.layer import suppress
from ..rpn.proposer import Proposals
from ..rpn.scores import strictly_falling, top_indices
from ..rpn.tiling import as_proposals
from ..timer import Stages

# The method's constants were set for VOC's photos, and its cost grows faster than the pixels.
MAX_PIXELS = 500 * 500
_NMS_PASSES = ((0.5, 1.0), (0.7, 0.25), (1.0, 0.0625))
# The votes that a tile's box needs for a score of 1, in fast and in quality mode: few boxes have more.
_FULL_VOTES, _FULL_VOTES_IN_QUALITY = 32, 128
_ROWS_IN_CACHE = 16


def consensus(boxes: np.ndarray) -> np.ndarray:
    """(N,): how many boxes nearly repeat each one. An object is found again under other colour spaces and scales."""
    votes = np.zeros(len(boxes))
    for start in range(0, len(boxes), _ROWS_IN_CACHE):
        end = start + _ROWS_IN_CACHE
        likeness = np.square(np.square(iou(boxes[start:end], boxes[start:])))
        votes[start:end] += likeness.sum(1)
        votes[end:] += likeness[:, _ROWS_IN_CACHE:].sum(0)
    return votes.astype(np.float32)


def search(image: np.ndarray, quality: bool) -> np.ndarray:
    """OpenCV's boxes (N, 4) and the whole image, sorted: its own order comes from the C library's rand()."""
    if not hasattr(getattr(cv2, "ximgproc", None), "segmentation"):
        raise FrcnnError(
            "Selective Search needs one of OpenCV's contrib packages: uninstall your OpenCV package, then "
            "pip install opencv-contrib-python (or opencv-contrib-python-headless on a server)"
        )
    module = cv2.ximgproc.segmentation
    method = module.createSelectiveSearchSegmentation()
    method.setBaseImage(image)
    if quality:
        method.switchToSelectiveSearchQuality()
    else:
        method.switchToSelectiveSearchFast()
    # The mode's own strategies again, but sharing one measure of texture, whose histograms are then made only once.
    texture = module.createSelectiveSearchSegmentationStrategyTexture()
    fill, size = (
        module.createSelectiveSearchSegmentationStrategyFill,
        module.createSelectiveSearchSegmentationStrategySize,
    )
    colour, mix = (
        module.createSelectiveSearchSegmentationStrategyColor,
        module.createSelectiveSearchSegmentationStrategyMultiple,
    )
    strategies = [mix(colour(), fill(), texture, size()), mix(fill(), texture, size())]
    method.clearStrategies()
    for strategy in [*strategies, fill(), size()] if quality else strategies:
        method.addStrategy(strategy)
    return from_xywh(np.unique(np.reshape([*method.process(), (0, 0, *image.shape[1::-1])], (-1, 4)), axis=0))


@dataclass(frozen=True)
class SelectiveSearch:
    """Stands in for a model in `im_proposals` and `imdb_proposals`."""

    quality: bool = False
    min_score: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.min_score, Real) and 0 <= self.min_score <= 1):
            raise SettingError(f"min_score must be a number from 0 to 1, not {self.min_score!r}")

    @property
    def meta(self) -> dict[str, Any]:
        mode = "quality" if self.quality else "fast"
        return {"method": "selective-search", "mode": mode, "opencv": cv2.__version__, "min_score": self.min_score}

    @property
    def selection(self) -> Selection:
        return Selection(nms=_NMS_PASSES, min_score=self.min_score)

    @property
    def keeps_scale(self) -> bool:
        return False

    def shrink_factor(self, width: int, height: int) -> float:
        return 1 / self.scale_needed(width, height)

    def scale_needed(self, width: int, height: int) -> float:
        return min(1, (MAX_PIXELS / (width * height)) ** 0.5)

    def single_threaded(self) -> "SelectiveSearch":
        return self

    def _voted(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> tuple[np.ndarray, np.ndarray]:
        """Corners (N, 4) in an image of the full `size`, and their votes (N,), most first."""
        # OpenCV's texture filter fails on a side of one pixel.
        width, height = (max(side, 2) for side in scaled_size(*size, self.scale_needed(*size)))
        resized = resize_smoothly(image, (width, height))
        stages.finish("resize")
        boxes = search(resized, self.quality)
        stages.finish("search")
        votes = consensus(boxes)
        order = top_indices(votes, len(votes))
        return to_continuous(boxes[order]) * np.array([size[0] / width, size[1] / height] * 2, np.float32), votes[order]

    def candidates(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> Proposals:
        corners, votes = self._voted(image, size, stages)
        # As shares of each tile's best, an empty tile's scores would be as high as any.
        full = _FULL_VOTES_IN_QUALITY if self.quality else _FULL_VOTES
        return as_proposals(corners, np.minimum(votes / full, 1), size)

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        corners, votes = self._voted(image, size, stages)
        boxes, scores = as_proposals(*suppress(corners, votes / votes[0], self.selection, top), size)
        scores = strictly_falling(scores)
        passing = np.count_nonzero(scores >= self.min_score)
        stages.finish("select")
        return Proposals(boxes[:passing], scores[:passing])
