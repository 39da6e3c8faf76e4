import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from frcnn_tools import FrcnnError, read_image
from frcnn_tools.datasets.entry import DatasetOptions
from frcnn_tools.visualize.gallery import open_section, write_gallery
from frcnn_tools.visualize.scene import View
from helpers import (
    folder_bytes,
    labelled_folder,
    proposal_line,
    read_lines,
    run,
    write_image,
    write_lines,
    write_text,
    write_xml,
)


@pytest.fixture
def proposals():
    boxes = [[20, 10, 99, 59], [20, 10, 44, 59], [150, 60, 190, 90]]
    return write_lines("proposals.jsonl", [proposal_line(stem, boxes) for stem in "abc"])


def pictures():
    return sorted(path.name for path in Path("visualizations").glob("*.jpg"))


def loaded(path, index):
    return open_section(Path(path), None, DatasetOptions(), View(), 1, lambda *done: None).scenes[index].load()


def marks(path, index, layer):
    picture = loaded(path, index)
    return [mark for mark in picture.marks if mark.layer == layer]


@pytest.mark.parametrize(("flags", "drawn"), [([], True), (["--top", 2], False), (["--min-score", 0.75], False)])
def test_the_third_box_is_drawn_only_if_chosen(data, proposals, flags, drawn):
    run("visualize", *flags)
    bottom_edge = read_image("visualizations/a.proposals.jpg")[362, 620:740].astype(int)
    assert (np.abs(bottom_edge - [233, 180, 86]).mean() < 30) == drawn


def test_no_argument_shows_what_is_here_and_replaces_only_its_own(data, proposals):
    run("minibatch", data, "--count", 1)
    run("visualize", "--limit", 2)
    assert pictures() == ["000000.minibatch.jpg", "a.proposals.jpg", "b.proposals.jpg"]
    write_text("visualizations/mine.jpg", "mine")
    run("visualize", proposals, "--limit", 1)
    assert pictures() == ["a.proposals.jpg", "mine.jpg"]
    write_text("index.html", "mine")
    assert "index.html is in the way" in run("visualize", "-o", ".", "--force", status=1).stderr
    assert Path("index.html").read_text() == "mine"


def test_a_limit_keeps_the_worst(data, proposals):
    run("visualize", "--gt", data, "--limit", 2)
    assert pictures() == ["a.recall.jpg", "c.recall.jpg"]


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_minibatch_pixels_and_decoded_targets(data, proposals, layout):
    measured = [
        "--set",
        "TRAIN.BBOX_NORMALIZE_TARGETS_PRECOMPUTED=false",
        "--set",
        "PIXEL_MEANS=1,2,3",
        "--set",
        "TRAIN.SCALES=100",
    ]
    run("minibatch", data, "--mode", "roi", "--proposals", proposals, "--no-shuffle", "--layout", layout, *measured)
    picture = loaded("minibatches", 4)
    assert np.array_equal(picture.photo.pixels, read_image("data/b.jpg")[:, ::-1])
    assert [mark.box for mark in marks("minibatches", 4, "target")] == [[80, 10, 179, 59]] * 2
    assert [mark.box for mark in marks("minibatches", 4, "truth")] == [[80, 10, 179, 59]]
    assert sorted(mark.label for mark in marks("minibatches", 4, "foreground")) == ["cat 0.80", "cat 1.00"]


def test_a_datasets_findings_are_marked_first(data):
    write_xml("data/c.xml", [("dog", 90, 11, 21, 60)])
    assert [(mark.box, mark.label) for mark in marks(data, 0, "error")] == [([20, 10, 89, 59], "inverted box")]


def test_bad_input(data, proposals):
    os.remove("data/b.jpg")
    assert "b.jpg: No such file" in run("visualize", status=1).stderr
    assert len(pictures()) == 3
    assert "not a minibatch" in run("visualize", write_text("1.npz", "junk"), status=1).stderr
    os.remove(proposals)
    assert "frcnn propose" in run("visualize", status=1).stderr


def test_a_users_own_list_proves_nothing(data):
    for name in ("index.html", "holiday.jpg", "gallery/index.js", "gallery/1.jpg"):
        write_text(f"site/{name}", "mine")
    write_text("site/gallery/files.txt", "index.html\nholiday.jpg\ngallery/index.js\ngallery/1.jpg\n")
    before = folder_bytes("site")
    run("visualize", data, "-o", "site", status=1)
    assert folder_bytes("site") == before


def test_a_gallery_among_the_photos_is_no_input(data):
    for _ in range(2):
        assert write_gallery(data, data).tabs[0][:3] == ("data", 3, 3)
    run("propose", data, "--top", 1)
    assert [line["id"] for line in read_lines()] == ["a", "b", "c"]


def test_equal_stems_stay_apart():
    write_gallery(labelled_folder("data", {"x/a": [], "x_a": []}))
    assert len(pictures()) == 2


@pytest.mark.parametrize("limit", [1, None])
def test_a_damaged_image_is_found_with_or_without_a_limit(data, limit):
    Path("data/c.jpg").write_bytes(Path("data/c.jpg").read_bytes()[:-900])
    report = write_gallery(data, limit=limit)
    assert (report.tabs[0].warnings, report.problems) == (["1 error found; `frcnn check` lists them"], [])
    assert "1 error (bad image)" in Path("visualizations/gallery/index.js").read_text()


@pytest.mark.parametrize("ignore_exif", [False, True])
@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("L", True), ("CMYK", False)])
def test_the_pages_photo_has_the_pixels_and_none_of_the_metadata(mode, progressive, ignore_exif):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "secret artist"
    image = Image.open(write_image("a.png", 1800, 64)).convert(mode)
    image.save("a.jpg", exif=exif, comment="secret comment", progressive=progressive)
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes() + b"secret video")
    wanted = read_image("a.jpg", ignore_exif)
    line = proposal_line("a", [], folder=".", size=wanted.shape[1::-1])
    write_gallery(write_lines("p.jsonl", [line]), ignore_exif=ignore_exif)
    difference = np.abs(read_image("visualizations/gallery/0.jpg").astype(int) - wanted)
    assert difference.mean() < 3 if mode == "CMYK" else not difference.any()
    assert not any(b"secret" in content for content in folder_bytes("visualizations").values())


@pytest.mark.parametrize("flags", [[], ["--dtype", "uint8", "--layout", "nchw"]])
def test_anchors_and_pixels_of_an_rpn_dump(flags):
    # Doubled in size, this object is the 128 x 128 anchor of the cell in row 6 and column 6.
    data = labelled_folder("data", {"a": [("dog", 21, 21, 84.5, 84.5)]})
    settings = ["--set", "TRAIN.SCALES=200", "--set", "TRAIN.RPN_BATCHSIZE=16"]
    run("minibatch", data, "--anchor-targets", "--no-flip", *settings, *flags)
    for _ in ("with the manifest", "without"):
        positives, negatives = marks("minibatches", 0, "positive"), marks("minibatches", 0, "negative")
        assert ([40, 40, 167, 167], "128 x 128, overlap 1.00") in [(mark.box, mark.detail) for mark in positives]
        assert len(positives) + len(negatives) == 16
        assert all(float(mark.detail.split()[-1]) <= 0.3 for mark in negatives)
        pixels = loaded("minibatches", 0).photo.pixels
        assert np.abs(pixels[::2, ::2].astype(int) - read_image("data/a.jpg")).mean() < 4
        Path("minibatches/manifest.json").unlink(missing_ok=True)


def test_the_audit_shows_what_check_ranks(data):
    lines = [
        proposal_line("a", [[10, 20, 59, 69], [100, 10, 179, 89]]),
        proposal_line("b", [[20, 10, 119, 59], [140, 30, 195, 95]], [0.95, 0.9]),
        proposal_line("c", [[0, 0, 189, 99]], [0.7]),
    ]
    flags = [data, "--audit", "--proposals", write_lines("p.jsonl", lines)]
    suspects = json.loads(run("check", *flags, "--json").stdout)["suspects"]
    assert {"b", "c"} <= {suspect["id"] for suspect in suspects}
    run("visualize", *flags)
    order = list(dict.fromkeys(suspect["id"] for suspect in suspects))
    assert pictures() == [f"{name}.audit.jpg" for name in sorted(order)]
    for number, name in enumerate(order):
        content = json.loads(Path(f"visualizations/gallery/{number}.js").read_text()[len("sceneLoaded(...") : -3])[1]
        boxes = [mark["box"] for mark in content["marks"] if mark["layer"] == "suspect"]
        assert boxes == [suspect["corners"] for suspect in suspects if suspect["id"] == name]


@pytest.mark.parametrize(
    "arguments",
    [
        {"limit": -1},
        {"top": 0},
        {"top": 2.5},
        {"min_score": float("nan")},
        {"model": "fast"},
        {"path": "proposals.jsonl", "audit": True},
        {"path": "data", "gt": "data"},
        {"path": 3},
        {"path": []},
        {"output": "proposals.jsonl"},
    ],
    ids=str,
)
def test_bad_arguments(data, proposals, arguments):
    with pytest.raises(FrcnnError):
        write_gallery(**arguments)
    assert not Path("visualizations").exists()


def test_a_missing_font_is_named_in_the_terminal_alone():
    data = labelled_folder("data", {"a": [("\U000c1234", 11, 21, 90, 80)]})
    assert "no installed font" in run("visualize", data).stderr
    assert "no installed font" not in Path("visualizations/gallery/index.js").read_text()


@pytest.mark.parametrize("output", ["yolo", "yolo/images", "yolo/images/train", "yolo/images/train/shown"])
def test_a_gallery_inside_a_dataset_adds_no_image(output):
    write_image("yolo/images/train/a.jpg")
    write_text("yolo/labels/train/a.txt", "0 0.5 0.5 0.5 0.5\n")
    write_text("yolo/data.yaml", "train: images/train\nnames: [dog]\n")
    for _ in range(2):
        assert write_gallery("yolo", output).tabs[0].total == 1
    run("propose", "yolo/images/train", "--top", 1)
    assert len(read_lines()) == 1


def test_a_picture_that_the_user_has_edited_is_kept(data):
    write_gallery(data)
    mine = write_image("visualizations/a.annotations.jpg", seed=5).read_bytes()
    with pytest.raises(FrcnnError, match="edited since"):
        write_gallery(data)
    write_gallery(write_lines("p.jsonl", [proposal_line("b", [])]))
    assert pictures() == ["a.annotations.jpg", "b.proposals.jpg"]
    assert Path("visualizations/a.annotations.jpg").read_bytes() == mine
