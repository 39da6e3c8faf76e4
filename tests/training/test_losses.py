import numpy as np
import pytest

from frcnn_tools.training.views import View

PIXELS = np.zeros((64, 96, 3), np.uint8)


def gradients(torch, objects=(), ignored=()):
    """Of each level's outputs (H, W, 5), for one view."""
    from frcnn_tools.training.losses import dense_loss, targets_of

    levels = [torch.zeros(1, 64 // stride, 96 // stride, 5, requires_grad=True) for stride in (4, 8, 16, 32)]
    dense_loss(
        levels, targets_of([View(PIXELS, np.reshape(objects, (-1, 5)), np.reshape(ignored, (-1, 4)))])
    ).backward()
    return [level.grad[0].numpy() for level in levels]


def test_ignored_areas_are_not_taught_as_background(torch):
    finest = gradients(torch, ignored=[32, 16, 64, 48])[0][..., 0]
    taught = np.ones(finest.shape, bool)
    taught[4:12, 8:16] = False
    assert np.array_equal(finest > 0, taught)


@pytest.mark.parametrize("box", [(40, 20, 41, 21), (3, 31.5, 90, 32.5), (0, 0, 96, 64)], ids=["tiny", "thin", "whole"])
def test_every_object_teaches_some_box(torch, box):
    found = gradients(torch, [(*box, 1)])
    assert all(np.isfinite(level).all() for level in found)
    assert 1 <= sum(level[..., 1:].any(-1).sum() for level in found) <= 30
