import numpy as np
import pytest

from frcnn_tools.training.views import View

PIXELS = np.zeros((64, 96, 3), np.uint8)


def gradients(torch, objects=(), ignored=(), completeness=1):
    """Of each level's outputs (H, W, A, 5), for one view."""
    from frcnn_tools.training.head import LEVELS
    from frcnn_tools.training.losses import dense_loss, targets_of

    shapes = [(1, -(-64 // level.stride), -(-96 // level.stride), len(level.shapes), 5) for level in LEVELS]
    levels = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    dense_loss(
        levels, targets_of([View(PIXELS, np.reshape(objects, (-1, 5)), np.reshape(ignored, (-1, 4)), completeness)])
    ).backward()
    return [level.grad[0].numpy() for level in levels]


def test_ignored_areas_are_not_taught_as_background(torch):
    finest = gradients(torch, ignored=[32, 16, 64, 48])[0][..., 0, 0]
    taught = np.ones(finest.shape, bool)
    taught[4:12, 8:16] = False
    assert np.array_equal(finest > 0, taught)


@pytest.mark.parametrize("box", [(40, 20, 41, 21), (3, 31.5, 90, 32.5), (0, 0, 96, 64)], ids=["tiny", "thin", "whole"])
def test_every_object_teaches_some_box(torch, box):
    found = gradients(torch, [(*box, 1)])
    assert all(np.isfinite(level).all() for level in found)
    assert 1 <= sum(level[..., 1:].any(-1).sum() for level in found) <= 30


def test_wide_and_tall_objects_in_one_place_teach_different_boxes(torch):
    wide, tall = (
        np.concatenate([level[..., 1:].any(-1).ravel() for level in gradients(torch, [(*box, 1)])])
        for box in ((8, 22, 88, 42), (38, 0, 58, 64))
    )
    finest = 16 * 24
    assert wide[finest:].any() and tall[finest:].any()
    assert not (wide & tall)[finest:].any()


def test_an_empty_view_only_lowers_scores(torch):
    found = gradients(torch)
    assert all((level[..., 0] > 0).all() and not level[..., 1:].any() for level in found)


def test_an_incomplete_view_teaches_background_only_at_the_sizes_that_it_labels(torch):
    large = [(0, 0, 96, 64, 1)]
    complete, incomplete = gradients(torch, large), gradients(torch, large, completeness=0)
    assert complete[0][0, 0, 0, 0] > 0 and incomplete[0][0, 0, 0, 0] == 0
    assert np.array_equal(complete[2], incomplete[2])
