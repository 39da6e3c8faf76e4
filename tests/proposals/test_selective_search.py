import signal
import subprocess
import sys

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


@pytest.mark.parametrize("least", [-0.1, 2, "0.5", None])
def test_a_bad_least_score_is_refused(least):
    with pytest.raises(FrcnnError, match="from 0 to 1"):
        SelectiveSearch(min_score=least)


def test_ctrl_c_does_not_wait_for_a_search(data):
    # This search never ends.
    code = (
        "import signal, threading, frcnn_cli.main, frcnn_tools.proposals.selective_search as module\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "module.search = lambda *_: (print(flush=True), threading.Event().wait())\n"
        "frcnn_cli.main.main()"
    )
    for tile in ([], ["--tile", "64", "-o", "tiles.jsonl"]):
        command = [sys.executable, "-c", code, "propose", data, "--method", "selective-search", *tile]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                process.send_signal(signal.SIGINT)
                assert b"--resume" in process.communicate(timeout=60)[1] and process.returncode > 0
            finally:
                process.kill()


def test_another_flavour_of_opencv_is_named(photo, monkeypatch):
    monkeypatch.delattr(cv2, "ximgproc")
    with pytest.raises(FrcnnError, match="opencv-contrib-python"):
        im_proposals(SelectiveSearch(), photo)
