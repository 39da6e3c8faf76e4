"""The library as a notebook would use it."""

import inspect
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import frcnn_tools as frcnn
from frcnn_tools import FrcnnError
from helpers import ROOT, proposal_line, write_lines

BOX = [10, 20, 59, 69]  # the one object of `data`'s first image that is not difficult
SMALL = {"TRAIN.SCALES": [64], "TRAIN.USE_FLIPPED": False}


@pytest.fixture(scope="module")
def net():
    return frcnn.load_model(config={"TEST.SCALES": [64]})


@pytest.fixture
def roidb(data):
    return frcnn.load_roidb(data)


def test_every_export_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in frcnn.__all__ if not callable(getattr(frcnn, name)) or f"`{name}" not in page] == []


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(frcnn.read_image)) is frcnn.read_image


def test_an_image_in_any_form_gives_the_same_proposals(net, photos):
    path = photos[1]
    bgr, grey = frcnn.read_image(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    boxes, scores = wanted = frcnn.im_proposals(net, path)
    assert wanted.boxes is boxes is wanted[0] and wanted.scores is scores
    for image in (bgr, Image.open(path), cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)):
        assert np.array_equal(frcnn.im_proposals(net, image).boxes, boxes)
    assert np.array_equal(frcnn.im_proposals(net, grey).boxes, frcnn.im_proposals(net, np.dstack([grey] * 3)).boxes)


def test_a_dict_is_a_config(net):
    assert net.description.input.short_side == 64


def test_recall_takes_what_is_at_hand(net, roidb):
    found = list(frcnn.imdb_proposals(net, roidb))
    wanted = frcnn.evaluate_recall([boxes for boxes, _ in found], roidb)
    assert frcnn.evaluate_recall(frcnn.imdb_proposals(net, roidb), roidb) == wanted
    assert frcnn.evaluate_recall([[BOX], [], []], roidb)[10]["ar"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("boxes", [[[0, *BOX]], [[np.nan, 0, 5, 5]], BOX[:3], [BOX, BOX[:2]], "boxes"], ids=str)
def test_bad_boxes_are_refused(boxes, roidb):
    for call in (
        lambda: frcnn.evaluate_recall([boxes], roidb[:1]),
        lambda: frcnn.box_iou(boxes, [BOX]),
        lambda: frcnn.draw_boxes(roidb[0].image, boxes),
    ):
        with pytest.raises(FrcnnError):
            call()


def test_a_slice_of_a_roidb_makes_batches(roidb):
    batches = frcnn.Minibatches(roidb[1:], SMALL, shuffle=False)
    assert [str(blobs["im_name"]) for blobs in batches] == ["b.jpg", "c.jpg"]
    with pytest.raises(FrcnnError, match="seed"):
        frcnn.Minibatches(roidb, seed=-1)


def test_a_notebook_shows_drawn_boxes(roidb):
    picture = frcnn.draw_boxes(roidb[0].image, [BOX])
    assert picture.size == (200, 100) and picture._repr_png_().startswith(b"\x89PNG")
    assert (np.asarray(picture)[..., ::-1] != frcnn.read_image(roidb[0].image))[20, 10:60].any(1).all()


def test_a_wrong_type_is_named(net):
    with pytest.raises(FrcnnError, match=r"^path must be a string or a path, not None$"):
        frcnn.load_roidb(None)
    with pytest.raises(FrcnnError, match="workers"):
        next(frcnn.imdb_proposals(net, ["a.jpg"], workers="two"))


def test_a_callers_own_error_passes_unchanged(data):
    with pytest.raises(ZeroDivisionError):
        frcnn.check_dataset(data, progress=lambda *_: 1 / 0)


def good_arguments(net, roidb):
    """For each function, a call that works."""
    image, rng = roidb[0].image, np.random.RandomState(0)
    proposals = write_lines("p.jsonl", [proposal_line(stem, [BOX]) for stem in "abc"])
    return {
        "MinibatchDump": [ROOT / "tests/released/0.3.0/dump"],
        "Minibatches": [roidb, SMALL],
        "SelectiveSearch": [],
        "audit_dataset": [roidb, None, proposals],
        "box_iou": [[BOX], [BOX]],
        "check_dataset": ["data"],
        "convert_proposals": [proposals, "out.jsonl"],
        "draw_boxes": [image, [BOX]],
        "evaluate_recall": [[[BOX]] * 3, roidb],
        "export_proposals": [proposals, "out", "yolo"],
        "fit_anchors": ["data", SMALL],
        "get_minibatch": [roidb[:1], roidb.num_classes, SMALL, rng],
        "im_proposals": [net, image],
        "imdb_proposals": [net, [image]],
        "load_config": [],
        "load_model": [],
        "load_roidb": ["data"],
        "measure_recall": [proposals, "data"],
        "model_info": [],
        "propose_to_file": [image, "out.jsonl"],
        "read_image": [image],
        "read_proposals": [proposals],
        "write_gallery": [proposals, "out"],
        "write_minibatches": [frcnn.Minibatches(roidb, SMALL), "out"],
        "write_proposals": [[[BOX]], "out.pkl", "py-faster-rcnn"],
        "write_roidb": [roidb, "out.pkl"],
    }


def raw_failures(name, arguments, bad_values):
    """What the function raises, other than FrcnnError, with each bad value in the place of each argument."""
    function = getattr(frcnn, name)
    signature = inspect.signature(function)
    good = signature.bind(*arguments).arguments
    for parameter in signature.parameters.values():
        for bad in () if parameter.annotation is bool or parameter.name == "scheduler" else bad_values:
            forced = {"force": True} if "force" in signature.parameters else {}
            try:
                result = function(**good | forced | {parameter.name: bad})
                if name in ("Minibatches", "imdb_proposals", "read_proposals"):
                    list(result)
            except FrcnnError:
                continue
            except Exception as error:
                yield f"{name}({parameter.name}={bad!r}): {error!r:.150}"


def test_all_bad_input_raises_frcnn_error(net, roidb):
    failures = []
    for name, arguments in good_arguments(net, roidb).items():
        failures += raw_failures(name, arguments, [object()])
        for output in Path().glob("out*"):
            output.rename(f"{name}-{output}")
    assert failures == []
