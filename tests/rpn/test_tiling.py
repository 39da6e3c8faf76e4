import pickle
from itertools import pairwise

import cv2
import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from frcnn_tools import SelectiveSearch, im_proposals, imdb_proposals, load_model
from frcnn_tools.boxes import as_boxes, best_match, from_xywh
from frcnn_tools.errors import SettingError
from frcnn_tools.rpn.convert.onnx_files import stamp
from frcnn_tools.rpn.description import NO_NMS, Description, Head, Input, Selection
from frcnn_tools.rpn.proposer import Proposals
from frcnn_tools.rpn.tiling import Tiled, grids_of, own_grids
from frcnn_tools.timer import Stages
from helpers import noise, read_lines, save_graph, write_image


class Blobs:
    """Finds each bright patch of 3% of the view's side or more, with a score of 0.9, cut or not."""

    selection, keeps_scale, meta = Selection(nms=NO_NMS), False, {}

    def single_threaded(self):
        return self

    def scale_needed(self, width, height):
        return 1

    def candidates(self, image, size, stages):
        found = cv2.connectedComponentsWithStats(np.ascontiguousarray(image[..., 0]))[2][1:, :4]
        found = found[found[:, 2:].max(1, initial=0) >= 0.03 * max(size)]
        return Proposals(from_xywh(found), np.full(len(found), 0.9, np.float32))

    def propose(self, image, size, top, stages):
        return self.candidates(image, size, stages)


def picture(boxes, width, height):
    image = np.zeros((height, width, 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        image[y1 : y2 + 1, x1 : x2 + 1] = 255
    return image


def bright_cells(path, **spec):
    """A model whose score is each 8 x 8 cell's brightness, and whose box is the cell."""
    text = """g (float[1, 3, H, W] x) => (float[1, 1, h, w] s, float[1, 4, h, w] d) {
        s = Conv<strides=[8, 8]>(x, mean)
        d = Conv<strides=[8, 8]>(x, none, half)
    }"""
    weights = {"mean": np.full((1, 3, 8, 8), 1 / 192), "none": np.zeros((4, 3, 8, 8)), "half": np.full(4, 4)}
    model = onnx.load(save_graph(path, text, **{name: np.float32(values) for name, values in weights.items()}))
    spec = Input(mean=(0, 0, 0), std=(255, 255, 255), resize="multiple", size_multiple=8, **spec)
    onnx.save(stamp(model, Description(input=spec, head=Head(strides=(8,), scores="probabilities"))), path)
    return path


def covers(spans, length):
    return (spans[0][0], spans[-1][1]) == (0, length) and all(one[1] > other[0] for one, other in pairwise(spans))


@pytest.mark.parametrize(
    ("size", "tile_size"),
    [((4000, 3000), (600, 450)), ((600, 601), (450, 600)), ((20_000, 40), (600, 40)), ((500, 590), (500, 590))],
)
def test_every_grid_covers_the_image_and_the_last_is_all_of_it(size, tile_size):
    grids = grids_of(600, *size, False)
    assert all(covers(grid.columns, size[0]) and covers(grid.rows, size[1]) for grid in grids)
    assert {tile.size for tile in grids[0].tiles} == {tile_size}
    assert grids[-1].tiles == [(0, 0, *size)]


@pytest.mark.parametrize("size", [(1242, 375), (300, 2000), (2000, 3)])
def test_a_long_image_gets_tiles_of_its_own(size):
    tiles, whole = own_grids(Input(max_aspect=2.2), *size)
    assert len(tiles.tiles) > 1 and covers(tiles.columns, size[0]) and covers(tiles.rows, size[1])
    assert own_grids(Input(), *size) == [whole]
    assert len(own_grids(Input(max_aspect=2.2), 500, 250)) == 1


def test_each_object_comes_once_whole_and_at_its_own_score():
    small = [[x, y, x + 11, y + 8] for x in range(3, 980, 49) for y in (0, 95, 146, 190)]
    objects = [*small, [100, 250, 420, 330], [20, 400, 979, 690]]
    boxes, scores = im_proposals(Blobs(), picture(objects, 1000, 700), 1000, tile=200)
    assert sorted(boxes[: len(objects)].tolist()) == sorted(objects)
    assert scores[: len(objects)] == pytest.approx(0.9)
    assert len(scores) > len(objects) and scores[len(objects)] < 0.3


def test_the_result_depends_on_neither_workers_nor_top_nor_pickling():
    net, image = load_model(bright_cells("m.onnx", short_side=64)), noise(500, 300)
    boxes, scores = next(imdb_proposals(net, [image], 500, workers=3, tile=100))
    again = pickle.loads(pickle.dumps(Tiled(net, 100, 1))).propose(image, (500, 300), 50, Stages())
    assert (again.boxes.tolist(), again.scores.tolist()) == (boxes[:50].tolist(), scores[:50].tolist())


def test_only_the_best_candidates_are_held(monkeypatch):
    net, image = load_model(bright_cells("m.onnx", short_side=64)), noise(500, 300)
    expected = im_proposals(net, image, 1000, tile=100).boxes
    monkeypatch.setattr("frcnn_tools.rpn.tiling._MOST_CANDIDATES", 100)
    found = im_proposals(net, image, 1000, tile=100).boxes
    assert 20 < len(found) <= 100 and found.tolist() == expected[: len(found)].tolist()


@pytest.mark.parametrize("size", [(64, 48), (1500, 900)])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_trained_model_keeps_its_scale_at_any_size(size, threads):
    net = load_model(bright_cells("m.onnx", scale=2, tile=512), threads=threads)
    image = picture([[size[0] - 20, size[1] - 20, size[0] - 9, size[1] - 9]], *size)
    boxes, scores = im_proposals(net, image, 1)
    assert boxes[0, 2:] - boxes[0, :2] + 1 == pytest.approx([4, 4], abs=0.1) and scores[0] > 0.99
    assert (boxes[0, :2] > np.subtract(size, 21)).all()
    assert net.shrink_factor(*size) == pytest.approx(0.5, abs=0.02)


def test_coarser_tiles_show_a_trained_model_larger_objects():
    net = load_model(bright_cells("m.onnx", scale=1, tile=512))
    boxes = im_proposals(net, picture([[0, 0, 511, 511]], 512, 512), 100_000, tile=128).boxes
    assert set(np.round(boxes[:, 2] - boxes[:, 0] + 1)) == {8, 16, 32}


@pytest.mark.parametrize(("size", "tile"), [((900, 100), None), ((900, 600), 200), ((200, 200), None)])
def test_the_least_score_holds_however_an_image_is_tiled(size, tile):
    path = bright_cells("m.onnx", short_side=64, max_aspect=2.2)
    everything = im_proposals(load_model(path), noise(*size), 100_000, tile=tile).scores
    scores = im_proposals(load_model(path, config={"TEST.RPN_SCORE_THRESH": 0.5}), noise(*size), 100_000, tile=tile)[1]
    assert everything[-1] < 0.5 < everything[0] and scores.tolist() == everything[everything >= 0.5].tolist()


def test_selective_search_ranks_an_object_above_empty_tiles():
    objects = as_boxes([[200, 30, 229, 59]])
    image = picture(objects.astype(int), 250, 100) // 2 + noise(250, 100) // 16
    boxes = im_proposals(SelectiveSearch(), image, 10, tile=100).boxes
    assert best_match(objects, boxes)[0] > 0.8


def test_tiles_lower_the_shrink_factor():
    net = load_model(bright_cells("m.onnx", short_side=320))
    assert (net.shrink_factor(4800, 3200), Tiled(net, 640).shrink_factor(4800, 3200)) == pytest.approx((10, 1.5), 0.01)
    assert SelectiveSearch().shrink_factor(5000, 5000) == pytest.approx(10)


def test_test_scales_lifts_the_cap_and_replaces_a_trained_scale():
    path = bright_cells("m.onnx", short_side=320, max_side=960, scale=2, tile=512)
    spec = load_model(path, config={"TEST.SCALES": 3000}).description.input
    assert spec == replace(spec, short_side=3000, max_side=9000, scale=None, tile=None)
    assert load_model(path, config={"TEST.SCALES": 3000, "TEST.MAX_SIZE": 1000}).shrink_factor(4000, 3200) == 4


@pytest.mark.parametrize("tile", [0, 31, 600.5, "600"])
def test_a_bad_tile_is_refused(tile):
    with pytest.raises(SettingError, match="at least 32"):
        im_proposals(Blobs(), noise(50, 50), tile=tile)


def test_the_manuals_examples(documented):
    write_image("images/a.jpg", 700, 300)
    assert len(documented("docs/tiles.md")["boxes"]) == len(read_lines()[0]["boxes"]) > 300
