"""Every folder of real files goes through every command that applies."""

import json
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import load_config, load_roidb, read_image
from frcnn_tools.files.images import read_header
from frcnn_tools.proposals.formats.table import FORMATS
from helpers import read_lines, read_pickle, run

IMAGES = {
    "VOC2007": 100,
    "coco": 20,
    "kitti": 6,
    "bccd": 8,
    "fruit": 7,
    "same-boxes/voc": 8,
    "same-boxes/coco.json": 8,
    "same-boxes/yolo": 8,
}


@pytest.fixture
def real(shared):
    return shared / "data"


def recall(proposals, dataset, *options):
    return json.loads(run("recall", proposals, dataset, "--json", *options).stdout)


@pytest.mark.parametrize(("name", "images"), IMAGES.items())
def test_dataset_through_every_command(real, name, images):
    dataset = real / name
    report = json.loads(run("check", dataset, "--json").stdout)
    assert (report["images"], report["errors"]) == (images, [])
    run("propose", dataset)
    assert len(read_lines()) == images
    expected = recall("proposals.jsonl", dataset)["300"]["ar"]
    # wetectron's format is only for images with numbers as ids.
    for format, suffix in ((name, row.suffix) for name, row in FORMATS.items() if name != "wetectron"):
        run("convert", "proposals.jsonl", "--format", format, "-o", format + suffix, "--dataset", dataset)
        assert recall(format + suffix, dataset)["300"]["ar"] == pytest.approx(expected, abs=0.003)
        run("visualize", format + suffix, "--gt", dataset, "--limit", 1)
    run("roidb", dataset, "--proposals", "detectron2.pkl")
    assert sum(len(record["boxes"]) for record in read_pickle("roidb.pkl")) == report["objects"] + 300 * images
    assert recall("proposals.jsonl", "roidb.pkl")["300"]["ar"] == expected
    for source, mode in ((dataset, "rpn"), ("roidb.pkl", "roi")):
        run("minibatch", source, "--mode", mode, "--count", 2, "--force")
        run("visualize", "--limit", 2)
        run("visualize", source, "--limit", 2)
        assert len(list(Path("visualizations").glob("*.annotations.jpg"))) == 2


def test_same_boxes_from_three_forms(real):
    def objects(name):
        roidb = load_roidb(real / "same-boxes" / name)
        return {
            Path(entry.image).name: sorted(
                (roidb.classes[number], *box) for number, box in zip(entry.classes, entry.boxes.tolist(), strict=True)
            )
            for entry in roidb
        }

    voc = objects("voc")
    for other in map(objects, ("coco.json", "yolo")):
        assert other.keys() == voc.keys()
        for name, rows in voc.items():
            assert [row[0] for row in other[name]] == [row[0] for row in rows]
            np.testing.assert_allclose([row[1:] for row in other[name]], [row[1:] for row in rows], atol=1.01)


def test_what_is_notable_in_each(real):
    coco = load_roidb(real / "coco")
    assert (sum(len(entry.boxes) for entry in coco), sum(len(entry.dontcare) for entry in coco)) == (235, 5)
    assert (coco.num_classes, coco.classes[-1], coco[0].id) == (81, "toothbrush", 532481)
    kitti = load_roidb(real / "kitti")
    np.testing.assert_allclose(kitti[0].boxes[0], [599.41, 156.40, 629.75, 189.25])
    np.testing.assert_allclose(kitti[0].dontcare[0], [503.89, 169.71, 590.61, 190.13])
    assert load_roidb(real / "bccd").classes[1:] == ("Platelets", "RBC", "WBC")
    assert all(entry.width > 0 for entry in load_roidb(real / "fruit"))


@pytest.mark.parametrize(
    ("name", "images", "classes"),
    [("py2_dense_kitti", 28, 3), ("py2_sparse", 2384, 24), ("py3_voc_2007_test", 4952, 20), ("py3_with_sizes", 91, 7)],
)
def test_caches_without_their_images(real, name, images, classes):
    cache, has_paths = real / f"roidb/{name}_gt_roidb.pkl", "kitti" in name
    report = json.loads(run("check", cache, "--json", status=int(has_paths)).stdout)
    assert (report["images"], len(report["classes"])) == (images, classes)
    assert "--images DIR" in run("minibatch", cache, status=1).stderr


def test_cache_with_paths_from_another_machine(real):
    cache = real / "roidb/py2_dense_kitti_gt_roidb.pkl"
    result = run("roidb", cache, "--images", real / "kitti/training/image_2", "--drop-bad")
    assert "the image is missing" in result.stderr
    assert Path(read_pickle("roidb.pkl")[0]["image"]).name == "000001.jpeg"


def test_cache_with_the_wrong_list(real):
    arguments = [
        real / "roidb/py3_voc_2007_test_gt_roidb.pkl",
        "--image-list",
        real / "VOC2007/ImageSets/Main/test.txt",
    ]
    for command in ("minibatch", "roidb", "check"):
        output = run(command, *arguments, status=1).output
        assert "lists 100 images" in output
        assert "has 4952 entries" in output


def test_configs(real, data):
    files = sorted(real.glob("configs/*/*.yml"))
    assert len(files) == 6
    for file in files:
        run("minibatch", data, "--cfg", file, "--count", 1, "--force")
        run("propose", data / "a.jpg", "--cfg", file, "--force")
    kitti = load_config(real / "configs/tffrcnn/faster_rcnn_kitti.yml")
    assert (kitti.max_size, kitti.bbox_inside_weights, kitti.test_max_size) == (1800, (2, 2, 1, 1), 1240)


def test_images(real):
    run("propose", real / "images")
    lines = read_lines()
    assert len({line["id"] for line in lines}) == 39
    for line in lines:
        assert read_image(line["image"]).shape == (line["height"], line["width"], 3)
        assert read_header(line["image"])[:2] == (line["width"], line["height"])
    run("visualize")
    upright = read_image(real / "images/exif/Landscape_1.jpg").astype(float)
    for orientation in (3, 6, 8):
        assert np.abs(read_image(real / f"images/exif/Landscape_{orientation}.jpg") - upright).mean() < 5
    cmyk, rgb = (read_image(real / f"images/formats/pil_sample_{kind}.jpg").astype(float) for kind in ("cmyk", "rgb"))
    assert np.abs(cmyk - rgb).mean() < 25


def test_pycocotools_gives_about_our_recall(real):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    run("propose", real / "coco", "--format", "coco", "--top", 100)
    truth = COCO(real / "coco/annotations/instances_val2017.json")
    evaluation = COCOeval(truth, truth.loadRes("proposals.json"), "bbox")
    evaluation.params.useCats = 0
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert recall("proposals.json", real / "coco")["100"]["ar"] == pytest.approx(evaluation.stats[8], abs=0.01)
