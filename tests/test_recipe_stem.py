import numpy as np
import onnx
import onnxruntime
import pytest

from frcnn_models.recipe.stem import group_stem_pixels
from helpers import save_graph

STEM = """stem (uint8[1, 3, H, W] image) => (uint8[1, 16, ?, ?] map) {
    map = QLinearConv <strides = [2, 2], pads = [3, 3, 3, 3]> (
        image, one, grey, weights, scales, zeros, one, grey, bias
    )
}"""


@pytest.mark.parametrize("size", [(32, 32), (9, 4), (64, 100)])
def test_grouping_pixels_changes_no_value(size):
    rng = np.random.default_rng(0)
    model = onnx.load(
        save_graph(
            "stem.onnx",
            STEM,
            one=np.float32(1),
            grey=np.uint8(117),
            weights=rng.integers(-63, 64, (16, 3, 7, 7), np.int8),
            scales=rng.uniform(5e-4, 1e-3, 16).astype(np.float32),
            zeros=np.zeros(16, np.int8),
            bias=rng.integers(-9999, 9999, 16, np.int32),
        )
    )
    group_stem_pixels(model.graph)
    feeds = {"image": rng.integers(0, 256, (1, 3, *size), np.uint8)}
    plain, grouped = (
        onnxruntime.InferenceSession(graph).run(None, feeds)[0] for graph in ("stem.onnx", model.SerializeToString())
    )
    assert plain.std() > 10 and np.array_equal(plain, grouped)
