from pathlib import Path

import cv2
import numpy as np
import pytest

from frcnn_tools import Proposals, audit_dataset, box_iou, load_roidb
from frcnn_tools.proposals.audit.zoom import zoomed_if_it_helps
from frcnn_tools.rpn.description import Selection
from helpers import write_xml

SIZE = (400, 300)


class ShortSighted:
    """Proposes white squares, if they have 8 px in an input whose long side is 200 px."""

    selection, keeps_scale = Selection(), False

    def __init__(self):
        self.runs = 0

    def single_threaded(self):
        return self

    def shrink_factor(self, width, height):
        return max(width, height) / 200

    def scale_needed(self, width, height):
        return 1

    def propose(self, image, size, top, stages):
        return self.candidates(image, size, stages)

    def candidates(self, image, size, stages):
        self.runs += 1
        blobs = cv2.connectedComponentsWithStats((image[..., 0] > 127).astype(np.uint8))[2][1:, :4].astype(np.float32)
        blobs = blobs[blobs[:, 2:].min(1) >= 8 * self.shrink_factor(*size)]
        return Proposals(np.c_[blobs[:, :2], blobs[:, :2] + blobs[:, 2:] - 1], np.full(len(blobs), 0.9, np.float32))


def squares(side):
    """Four images of three squares, and the box of the one square that has no label."""
    boxes = [[x, y, x + side - 1, y + side - 1] for x, y in [(30, 30), (300, 40), (60, 200)]]
    pixels = np.zeros((*SIZE[::-1], 3), np.uint8)
    for box in boxes:
        cv2.rectangle(pixels, box[:2], box[2:], (255, 255, 255), -1)
    Path("squares").mkdir()
    for number in range(4):
        cv2.imwrite(f"squares/{number}.jpg", pixels)
        objects = [("square", *(value + 1 for value in box)) for box in boxes[number == 2 :]]
        write_xml(f"squares/{number}.xml", objects, SIZE)
    return load_roidb("squares"), boxes[0]


def test_an_object_that_shows_only_in_tiles_is_found():
    dataset, box = squares(12)
    (suspect,) = audit_dataset(dataset, ShortSighted())
    assert Path(suspect.entry.name).name == "2.jpg" and box_iou([box], [suspect.corners]) > 0.9


@pytest.mark.parametrize(("side", "tried"), [(4, True), (20, True), (70, False)])
def test_tiles_that_would_find_no_more_are_not_used(side, tried):
    net = ShortSighted()
    assert zoomed_if_it_helps(net, squares(side)[0].plain) is net
    assert bool(net.runs) == tried


def test_a_broken_image_does_not_end_the_trial():
    dataset, _ = squares(12)
    Path("squares/0.jpg").write_bytes(Path("squares/0.jpg").read_bytes()[:700])
    assert audit_dataset(dataset, ShortSighted())
    assert "0.jpg" in dataset.findings[-1].message
