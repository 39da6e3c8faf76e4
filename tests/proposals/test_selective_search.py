import cv2
import numpy as np
import pytest

from frcnn_tools import FrcnnError, SelectiveSearch, im_proposals, read_image
from frcnn_tools.boxes import from_xywh, iou
from frcnn_tools.proposals.selective_search import consensus, search


@pytest.fixture
def photo(photos):
    return cv2.resize(read_image(photos[0]), (96, 80), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("mode", ["Fast", "Quality"])
def test_the_boxes_are_those_of_opencvs_own_mode(photo, mode):
    method = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    method.setBaseImage(photo)
    getattr(method, f"switchToSelectiveSearch{mode}")()
    assert sorted(search(photo, mode == "Quality").tolist()) == sorted(from_xywh(method.process()).tolist())


def test_consensus_is_the_sum_of_iou_to_the_fourth(photo):
    boxes = search(photo, False)
    assert len(boxes) > 50
    assert consensus(boxes) == pytest.approx((iou(boxes, boxes) ** 4).sum(1))


def test_the_least_score_cuts_the_list_short(photo):
    everything = im_proposals(SelectiveSearch(), photo).scores
    assert everything[-1] < 0.3
    assert np.array_equal(im_proposals(SelectiveSearch(min_score=0.3), photo).scores, everything[everything >= 0.3])


def test_another_flavour_of_opencv_is_named(photo, monkeypatch):
    monkeypatch.delattr(cv2, "ximgproc")
    with pytest.raises(FrcnnError, match="opencv-contrib-python"):
        im_proposals(SelectiveSearch(), photo)
