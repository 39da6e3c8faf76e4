import numpy as np
import pytest
from msgspec.structs import replace

from frcnn_tools import load_config
from frcnn_tools.boxes import from_continuous
from frcnn_tools.errors import SettingError
from frcnn_tools.rpn.anchors import cell_anchors
from frcnn_tools.rpn.description import Anchors, Head, Selection, override
from frcnn_tools.rpn.layer import select_proposals
from frcnn_tools.rpn.levels import Contradiction, Level, read_levels
from frcnn_tools.rpn.preprocess import Geometry, resized_size
from frcnn_tools.rpn.presets import PRESETS
from frcnn_tools.rpn.scores import top_indices

GEOMETRY = Geometry((64, 64), (64, 64), (2.0, 2.0))
ONE_ANCHOR = Head(strides=(16,), anchors=Anchors(sizes=((16.0,),), ratios=(1.0,)), scores="probabilities")


def one_hot_level(score=0.9):
    scores = np.zeros((4, 4, 1), np.float32)
    scores[1, 2] = score
    return Level(scores, np.zeros((4, 4, 4), np.float32))


@pytest.mark.parametrize(
    ("preset", "first_two"),
    [
        ("py-faster-rcnn", [[-84, -40, 99, 55], [-176, -88, 191, 103]]),
        ("maskrcnn-benchmark", [[-22, -10, 25, 13], [-14, -14, 17, 17]]),
        ("torchvision", [[-23, -11, 22, 10], [-16, -16, 15, 15]]),
        ("detectron2-c4", [[-22.627, -11.314, 21.627, 10.314], [-16, -16, 15, 15]]),
    ],
)
def test_anchors(preset, first_two):
    head = PRESETS[preset].head
    np.testing.assert_allclose(
        from_continuous(cell_anchors(head.anchors, 0, head.strides[0]))[:2], first_two, atol=0.001
    )


@pytest.mark.parametrize(
    ("preset", "size", "expected"),
    [
        ("torchvision", (500, 375), (1066, 800)),
        ("detectron2", (500, 375), (1067, 800)),
        ("maskrcnn-benchmark", (1242, 375), (1331, 402)),
        ("detectron2", (1242, 375), (1333, 402)),
        ("torchvision", (5000, 1), (1333, 1)),
    ],
)
def test_resize_rules(preset, size, expected):
    assert resized_size(PRESETS[preset].input, *size) == expected


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("inclusive-wide", [16, 8, 24, 16]), ("inclusive", [16, 8, 23.5, 15.5]), ("continuous", [16, 8, 23, 15])],
)
def test_decoding_and_restoring(convention, expected):
    boxes, scores = select_proposals([one_hot_level()], replace(ONE_ANCHOR, boxes=convention), Selection(), GEOMETRY, 1)
    assert (boxes.tolist(), scores.tolist()) == ([expected], [pytest.approx(0.9)])


def test_distances_from_the_middle_of_a_cell():
    level = one_hot_level()
    level.deltas[1, 2] = (10, 4, 6, 100)
    boxes, _ = select_proposals([level], replace(ONE_ANCHOR, anchors=None), Selection(), GEOMETRY, 9)
    assert boxes.tolist() == [[15, 10, 22, 31]]


@pytest.mark.parametrize(("first", "count"), [(True, 1), (False, 0)])
def test_small_boxes_go_before_or_after_top_k(first, count):
    level = one_hot_level()
    level.deltas[:3, :, 2] = -2
    selection = Selection(pre_nms_top=1, min_size=4, min_size_first=first)
    assert select_proposals([level], ONE_ANCHOR, selection, GEOMETRY, 9)[0].tolist() == [[0, 24, 7, 31]][:count]


@pytest.mark.parametrize(("per_level", "expected"), [(True, [0.9, 0.8]), (False, [0.9])])
def test_nms_by_level(per_level, expected):
    head = replace(ONE_ANCHOR, strides=(16, 16), anchors=Anchors(sizes=((16.0,), (16.0,)), ratios=(1.0,)))
    selection = Selection(per_level=per_level, min_score=0.5)
    assert select_proposals([one_hot_level(0.8), one_hot_level()], head, selection, GEOMETRY, 9)[1] == pytest.approx(
        expected
    )


def test_equal_scores_go_by_index():
    assert top_indices(np.float32([1, 2, 1, 2, 1]), 3).tolist() == [1, 3, 0]


def test_outputs_are_paired_by_shape():
    outputs = [
        np.full(shape, value, np.float32)
        for value, shape in enumerate([(1, 4, 2, 2), (1, 1, 4, 4), (1, 1, 2, 2), (1, 4, 4, 4)])
    ]
    levels = read_levels(outputs, Head(strides=(16, 32)), (64, 64))
    assert [(level.scores.max(), level.deltas.max()) for level in levels] == [(1, 3), (2, 0)]
    with pytest.raises(Contradiction, match="not a stride of 8"):
        read_levels(outputs, Head(strides=(8, 32)), (64, 64))


def test_only_the_keys_that_the_user_set_override():
    original = PRESETS["torchvision"]
    assert override(original, load_config()) == original
    changed = override(
        original,
        load_config(None, {"TEST.SCALES": 600, "ANCHOR_SIZES": [16, 32, 64, 128, 256], "TEST.RPN_NMS_THRESH": 0.5}),
    )
    assert (changed.input.short_side, changed.input.max_side, changed.selection.nms) == (600, 1333, ((0.5, 1),))
    assert changed.head.anchors.sizes[0] == (16,)
    assert override(PRESETS["tffrcnn"], load_config(None, {"ANCHOR_SCALES": [4, 8]})).head.anchors.sizes == ((64, 128),)
    with pytest.raises(SettingError, match="2 levels and strides for 5"):
        override(original, load_config(None, {"ANCHOR_SIZES": [16, 32]}))
