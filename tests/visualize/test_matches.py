import numpy as np
import pytest

from frcnn_tools.proposals.recall import match_objects
from frcnn_tools.visualize.matches import match_changes


@pytest.mark.parametrize("side", [3, 8, 100])  # small sides make many ties
@pytest.mark.parametrize(("objects", "proposals"), [(0, 5), (4, 0), (3, 60), (30, 60)])
def test_every_prefix_is_matched_as_recall_matches_it(side, objects, proposals):
    rng = np.random.default_rng(side)
    truth, boxes = (
        np.sort(rng.integers(0, side, (count, 2, 2)), 1).reshape(-1, 4).astype(np.float32)
        for count in (objects, proposals)
    )
    changes = match_changes(truth, boxes)
    for kept in range(proposals + 1):
        ious, chosen = [0.0] * objects, [-1] * objects
        for _, row, proposal, iou in changes[changes[:, 0] <= kept]:
            ious[int(row)], chosen[int(row)] = iou, proposal
        wanted = match_objects(truth, boxes[:kept])
        assert (ious, chosen) == (wanted.ious.tolist(), wanted.proposals.tolist())
