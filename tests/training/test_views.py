import numpy as np
import pytest

from frcnn_tools import load_roidb
from frcnn_tools.training.framing import Crops, Framing, choose_framing
from frcnn_tools.training.views import Sample, View, random_crop, random_flip
from helpers import bounds, noise


@pytest.mark.parametrize("scale", [0.2, 0.7, 2])
def test_boxes_follow_the_pixels(scale):
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[100:160, 300:390] = 255
    whole, seen = View(pixels, np.array([[300, 100, 390, 160, 1.0]]), np.zeros((0, 4))), 0
    for rng in map(np.random.default_rng, range(30)):
        view = random_flip(random_crop(whole, (256, 256), scale, rng), 0.5, rng)
        for box in view.objects:
            assert box[:4] == pytest.approx(bounds(view.pixels[..., 0] > 128), abs=1)
            seen += 1
    assert seen > 20


def test_a_view_keeps_its_completeness():
    view, rng = View.blank(noise(64, 64))._replace(completeness=0.2), np.random.default_rng(0)
    assert {random_flip(random_crop(view, (32, 32), 1, rng), 0.5, rng).completeness for _ in range(10)} == {0.2}


def test_hard_objects_are_ignored_areas(data):
    sample = Sample.of(load_roidb(data)[0])
    assert (sample.objects.tolist(), sample.ignored.tolist()) == ([[10, 20, 60, 70, 1]], [[100, 10, 180, 90]])


def sample(image_side, width, height, path=""):
    return Sample(path, False, (image_side, image_side), np.array([[0, 0, width, height, 1.0]]), np.zeros((0, 4)))


@pytest.mark.parametrize(
    ("samples", "scale", "typical_side"),
    [
        ([sample(4000, 72, 90), sample(2000, 72, 90)], 0.5, None),
        ([sample(500, 4, 4)], 2, None),
        ([sample(4000, 6, 768)], 0.5, None),
        ([sample(2880, 2000, 2000)], 0.1, None),
        ([sample(side, side / 10, side / 10) for side in (300, 720, 3000)], 0.5, 720),
    ],
    ids=["one scale", "tiny", "long and thin", "huge", "several cameras"],
)
def test_framing(samples, scale, typical_side):
    assert choose_framing(samples)[:2] == (scale, typical_side)


def test_large_images_are_decoded_seldom_and_not_all_kept(monkeypatch):
    reads = []
    monkeypatch.setattr(Sample, "read", lambda self, scale: reads.append(self) or View.blank(noise(300, 300)))
    crops = Crops([sample(4000, 36, 36)] * 1000, Framing(1, None, 256), 0)
    for step in range(64):
        crops(step)
    assert 16 <= len(reads) <= 24
    assert crops._read.cache_info().currsize == 10
