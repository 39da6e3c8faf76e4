"""What the bundled models must go on doing. Floors lie a little under their recall, which differs between CPUs."""

import cv2
import numpy as np
import pytest
from skimage import data as samples

from frcnn_tools import box_iou, evaluate_recall, im_proposals, imdb_proposals, load_model, load_roidb

MEGABYTES = {"fast": 8, "default": 16, "accurate": 36}
# By set and number of proposals. The models have learned from blood cells, and from no coins.
FLOORS = {
    "fast": {("VOC2007", 300): 71, ("coco", 100): 21.5, ("bccd", 300): 59},
    "default": {("VOC2007", 10): 62, ("VOC2007", 300): 79.5, ("coco", 100): 31, ("bccd", 300): 58},
    "accurate": {("VOC2007", 10): 71.5, ("VOC2007", 300): 84, ("coco", 100): 42, ("bccd", 300): 58.5},
}


@pytest.fixture(scope="module", params=list(MEGABYTES))
def net(request):
    return load_model(request.param)


def test_size(net):
    assert net.path.stat().st_size <= MEGABYTES[net.path.stem] * 10**6


def test_blank_and_noise_images_score_low(net):
    rng = np.random.default_rng(0)
    images = [np.full((375, 500, 3), colour, np.uint8) for colour in (0, 128, 255, (0, 0, 255))]
    images += [
        rng.integers(0, 256, shape, np.uint8) for shape in ((64, 64, 3), (256, 256, 3), (480, 640, 3), (1080, 1920))
    ]
    assert max(im_proposals(net, image).scores[0] for image in images) < 0.1


def test_recall_floors(net, shared):
    floors, found = FLOORS[net.path.stem], {}
    for name in {name for name, _ in floors}:
        roidb = load_roidb(shared / "data" / name)
        found |= {
            (name, top): 100 * row["ar"] for top, row in evaluate_recall(imdb_proposals(net, roidb), roidb).items()
        }
    assert {key: found[key] for key, floor in floors.items() if found[key] < floor} == {}


def coin_boxes(image):
    """The coins are brighter than the cloth round them."""
    relief = cv2.morphologyEx(cv2.medianBlur(image, 5), cv2.MORPH_TOPHAT, np.ones((75, 75), np.uint8))
    stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(np.uint8(relief > 45), cv2.MORPH_OPEN, np.ones((3, 3))))[
        2
    ]
    return np.float32([(x, y, x + width - 1, y + height - 1) for x, y, width, height, area in stats[1:] if area > 500])


def test_the_threshold_finds_objects_of_a_kind_that_it_has_not_seen(net):
    coins = coin_boxes(samples.coins())
    assert len(coins) == 24
    boxes, scores = im_proposals(net, samples.coins())
    overlaps = box_iou(boxes[scores >= net.description.threshold], coins)
    assert (overlaps.max(0) > 0.75).sum() >= 22
    assert (overlaps.max(1) > 0.5).mean() > 0.9


def test_an_input_so_small_that_levels_share_a_grid(net):
    small = load_model(net.path, config={"TEST.SCALES": [32]})
    assert len(im_proposals(small, samples.coins()[:300, :300]).boxes)
