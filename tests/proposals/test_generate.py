import cv2
import numpy as np
import pytest
from PIL import Image

from frcnn_tools import FrcnnError, im_proposals, imdb_proposals, load_model
from helpers import noise


@pytest.fixture(scope="module")
def net():
    return load_model(config={"TEST.SCALES": 64}, threads=1)


def test_a_picture_gives_the_same_boxes_in_every_form(net):
    colour = noise(90, 60)
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    for plain, others in (
        (colour, [Image.fromarray(colour[..., ::-1]), cv2.cvtColor(colour, cv2.COLOR_BGR2BGRA)]),
        (np.dstack([grey] * 3), [grey, Image.fromarray(grey)]),
    ):
        expected = im_proposals(net, plain).boxes
        assert expected.flags.c_contiguous
        assert [found.boxes.tolist() for found in imdb_proposals(net, others)] == [expected.tolist()] * 2


@pytest.mark.parametrize("images", ["a.jpg", noise(9, 9), Image.new("RGB", (9, 9)), None])
def test_one_image_is_no_list(net, images):
    with pytest.raises(FrcnnError, match="list of images"):
        imdb_proposals(net, images)


def test_bad_arguments_are_named(net):
    with pytest.raises(FrcnnError, match="load_model"):
        im_proposals("default", noise(9, 9))
    with pytest.raises(FrcnnError, match="whole number"):
        imdb_proposals(net, [], top=2.5)
    with pytest.raises(FrcnnError, match="threads"):
        load_model(threads=0)
