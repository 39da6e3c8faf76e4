import numpy as np

from frcnn_tools.training.synthetic.packings import random_packing
from frcnn_tools.training.synthetic.pages import random_page
from frcnn_tools.training.synthetic.scenes import random_scene, with_sprites
from frcnn_tools.training.views import View
from helpers import bounds, noise


def test_a_sprites_box_is_what_it_changed():
    ground, exact = View.blank(np.zeros((128, 128, 3), np.uint8)), []
    for rng in map(np.random.default_rng, range(80)):
        scene = with_sprites(ground, 1, 60, [noise(64, 64)], rng)
        if len(scene.objects):
            hull = [*scene.objects[:, :2].min(0), *scene.objects[:, 2:4].max(0)]
            exact.append(np.abs(np.subtract(hull, bounds(scene.pixels.max(2) > 4))).max() <= 2)
    # Some have blurred edges, or parts as dark as the ground.
    assert len(exact) > 60
    assert np.mean(exact) > 0.8


def test_scenes_repeat_and_hold_their_boxes():
    scenes = [random_scene(128, [noise(64, 64)], np.random.default_rng(seed % 60)) for seed in range(61)]
    assert np.array_equal(scenes[0].pixels, scenes[60].pixels)
    boxes = np.concatenate([scene.objects[:, :4] for scene in scenes])
    assert len(boxes) > 200
    assert (boxes.min(), boxes.max(), (boxes[:, 2:] > boxes[:, :2]).all()) == (0, 128, True)


def covered(view):
    mask = np.zeros(view.pixels.shape[:2], bool)
    for x1, y1, x2, y2 in view.objects[:, :4].round().astype(int):
        mask[y1:y2, x1:x2] = True
    return mask


def test_packed_things_are_boxed_tightly():
    ground, tight = np.full((160, 160, 3), (1, 254, 1), np.uint8), []
    for rng in map(np.random.default_rng, range(20)):
        view = random_packing(ground, [noise(64, 64)], rng)
        painted = (view.pixels != ground).any(2)
        assert covered(view)[painted].mean() > 0.99
        for x1, y1, x2, y2 in view.objects[:, :4].astype(int):
            tight.append(bounds(painted[y1:y2, x1:x2]) == [0, 0, x2 - x1, y2 - y1])
    assert len(tight) > 300
    assert all(tight)


def test_a_pages_lines_and_words_lie_on_its_ink():
    inked = []
    for rng in map(np.random.default_rng, range(20)):
        page = random_page(256, [noise(64, 64)], rng)
        ink = np.abs(page.pixels.astype(int) - page.pixels[0, 0]).max(2) > 30
        assert covered(page)[ink].mean() > 0.99
        parts = page.objects[page.objects[:, 4] < 1, :4].round().astype(int)
        inked += [ink[y1:y2, x1:x2].mean() > 0.05 for x1, y1, x2, y2 in parts]
    assert len(inked) > 200
    assert np.mean(inked) > 0.95
