"""OpenCV's Selective Search, ranked repeatably and without labels."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..boxes import blocks, clip, from_continuous, from_xywh, iou, to_continuous
from ..errors import FrcnnError
from ..files.images import resize_smoothly, scaled_size
from ..rpn.nms import graded_nms
from ..rpn.proposer import Proposals
from ..rpn.scores import strictly_falling
from ..timer import Stages

# The method's constants were set for VOC's photos, and its cost grows faster than the pixels.
MAX_PIXELS = 500 * 500
_NMS_PASSES = ((0.5, 1.0), (0.7, 0.25), (1.0, 0.0625))


def consensus(boxes: np.ndarray) -> np.ndarray:
    """(N,): how many boxes nearly repeat each one. An object is found again under other colour spaces and scales."""
    return np.concatenate([(iou(boxes[rows], boxes) ** 4).sum(1) for rows in blocks(len(boxes), len(boxes))])


@dataclass(frozen=True)
class SelectiveSearch:
    """Stands in for a model in `im_proposals` and `imdb_proposals`."""

    quality: bool = False

    @property
    def meta(self) -> dict[str, Any]:
        return {"method": "selective-search", "mode": "quality" if self.quality else "fast", "opencv": cv2.__version__}

    def scale_needed(self, width: int, height: int) -> float:
        return min(1, (MAX_PIXELS / (width * height)) ** 0.5)

    def single_threaded(self) -> "SelectiveSearch":
        return self

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        if not hasattr(cv2, "ximgproc"):
            raise FrcnnError(
                "Selective Search needs OpenCV's contrib build, which another OpenCV package has overwritten: "
                "pip install --force-reinstall opencv-contrib-python-headless"
            )
        # OpenCV's texture filter fails on a side of one pixel.
        width, height = (max(side, 2) for side in scaled_size(*size, self.scale_needed(*size)))
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(resize_smoothly(image, (width, height)))
        stages.finish("resize")
        if self.quality:
            search.switchToSelectiveSearchQuality()
        else:
            search.switchToSelectiveSearchFast()
        # OpenCV orders its boxes with the C library's rand(); only the set repeats.
        boxes = from_xywh(np.unique(np.reshape([*search.process(), (0, 0, width, height)], (-1, 4)), axis=0))
        stages.finish("search")
        votes = consensus(boxes).astype(np.float32)
        order = np.argsort(-votes, kind="stable")
        corners = to_continuous(boxes[order])
        kept, scores = graded_nms(corners, votes[order] / votes.max(), _NMS_PASSES, top)
        boxes = clip(from_continuous(corners[kept] * ([size[0] / width, size[1] / height] * 2)), *size)
        stages.finish("select")
        return Proposals(boxes, strictly_falling(scores))
