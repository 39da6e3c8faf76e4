import numpy as np
import pytest

from frcnn_tools import Proposals, load_roidb
from frcnn_tools.training.threshold import measure_threshold


def test_it_lies_between_the_objects_and_the_rest(data):
    dog, hard_cat, cat, nothing = [10, 20, 59, 69], [100, 10, 179, 89], [20, 10, 119, 59], [0, 80, 9, 99]
    found = [
        Proposals(np.float32([hard_cat, dog, dog, nothing]), np.float32([0.9, 0.8, 0.4, 0.3])),
        Proposals(np.float32([cat, nothing]), np.float32([0.6, 0.2])),
    ]
    assert measure_threshold(found, load_roidb(data)[:2]) == pytest.approx((0.5, 1, 1), abs=0.011)
