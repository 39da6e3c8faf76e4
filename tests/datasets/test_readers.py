import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from frcnn_tools import FrcnnError, load_roidb
from frcnn_tools.datasets.readers import coco_json
from frcnn_tools.errors import SettingError
from helpers import labelled_folder, run, write_image, write_pickle, write_text, write_xml

BOX = [10, 20, 59, 69]


def names(roidb, index=0):
    return [roidb.classes[number] for number in roidb[index].classes]


def make_year(folder, images):
    for stem, (name, split) in images.items():
        write_image(f"{folder}/JPEGImages/{stem}.jpg")
        write_xml(f"{folder}/Annotations/{stem}.xml", [(name, 11, 21, 60, 70)])
        write_text(f"{folder}/ImageSets/Main/{split}.txt", f"\ufeff{stem} \r\n\r\n")
        write_text(f"{folder}/ImageSets/Main/{name}_{split}.txt", f"{stem}  1\nother -1\n")


def test_voc_keeps_its_twenty_classes(data):
    roidb = load_roidb(data)
    assert (roidb.num_classes, roidb[0].classes.tolist(), roidb[0].hard.tolist()) == (21, [12, 8], [False, True])
    assert roidb[0].boxes[0].tolist() == BOX


def test_splits_share_the_whole_datasets_classes():
    make_year("VOCdevkit/VOC2007", {"a": ("Zebra", "train"), "b": ("apple", "val")})
    with pytest.raises(SettingError, match=r"--split: train, val$"):
        load_roidb("VOCdevkit")
    for path, split in ((".", "train"), ("VOCdevkit", "2007_train"), ("VOCdevkit/VOC2007", "Zebra_train")):
        roidb = load_roidb(path, split=split)
        assert ([entry.id for entry in roidb], roidb.classes[1:], roidb[0].classes.tolist()) == (
            ["a"],
            ("apple", "Zebra"),
            [2],
        )


def test_devkit_with_two_years():
    make_year("kit/VOC2007", {"a": ("dog", "train")})
    make_year("kit/VOC2012", {"b": ("cat", "train")})
    with pytest.raises(SettingError, match="2007_train, 2012_train"):
        load_roidb("kit", split="train")
    assert [entry.id for entry in load_roidb("kit", split="2012_train+2007_train")] == ["b", "a"]


def test_classes_file_sets_the_order(data):
    roidb = load_roidb(data, classes=write_text("classes.txt", "\ufeff__background__\r\nPerson\r\n\r\ndog\r\ncat"))
    assert (roidb.classes[1:], roidb[0].classes.tolist()) == (("Person", "dog", "cat"), [2, 3])
    with pytest.raises(FrcnnError, match=r"lacks classes .*: cat, person"):
        load_roidb(data, classes=write_text("classes.txt", "dog"))


def test_class_names_that_differ_in_case_or_spaces():
    objects = [(name, 1, 1, 50, 50) for name in ("Hard Hat", "Hard Hat", " hard  hat\n", "HARDHAT")]
    roidb = load_roidb(labelled_folder("data", {"a": objects}))
    assert roidb.classes[1:] == ("Hard Hat",)
    assert list(roidb.adjusted.values()) == [2]


def test_untidy_file_names():
    for image, stem, filename in (
        ("x/a.JPG", "x/a", None),
        ("y/a.png", "y/a", "old name.jpg"),
        ("猫 é.v2.jpeg", "猫 é.v2", None),
        ("photo.jpg", "renamed", r"C:\pictures\photo.jpg"),
    ):
        write_image(f"data/{image}")
        write_xml(f"data/{stem}.xml", [("dog", 11, 21, 60, 70)], filename=filename)
    for hidden in ("._a.jpg", "._a.xml", ".cache/b.xml"):
        write_text(f"data/x/{hidden}", "\0\5")
    found = {entry.id: Path(entry.image).name for entry in load_roidb("data")}
    assert found == {"renamed": "photo.jpg", "x/a": "a.JPG", "y/a": "a.png", "猫 é.v2": "猫 é.v2.jpeg"}


def test_a_stale_filename_never_borrows_another_image(data):
    write_xml("data/lost.xml", [("dog", 1, 1, 9, 9)], filename="a.jpg")
    with pytest.raises(FrcnnError, match=r"lost\.jpg: the image is missing"):
        load_roidb(data)


def coco_file(annotations, path="set/annotations/instances_val.json"):
    write_image("set/val/a.jpg")
    content = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 90, "name": "apple"}, {"id": 3, "name": "zebra"}],
        "annotations": [{"image_id": 7, "category_id": 90, **annotation} for annotation in annotations],
    }
    return write_text(path, "\ufeff" + json.dumps(content))


def test_coco():
    coco_file(
        [
            {"bbox": [0, 0, 100, 50], "iscrowd": 1},
            {"bbox": [10, 20, 50, 50]},
            {"bbox": [5, 5, 0.2, 3], "category_id": 3},
        ]
    )
    roidb = load_roidb("set")
    assert (roidb[0].id, roidb.classes[1:], names(roidb)) == (7, ("zebra", "apple"), ["apple", "zebra"])
    assert (roidb[0].boxes.tolist(), roidb[0].dontcare.tolist()) == ([BOX, [5, 5, 5, 7]], [[0, 0, 99, 49]])


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"bbox": [1, 2, float("nan"), 4]}, r"a\.jpg: box 1 \(apple\) .* not four finite"),
        ({"bbox": [1, 2, 3]}, "not four finite"),
        ({"bbox": [50, 50, -10, 10]}, "inverted"),
        ({"bbox": [120, 40, 180, 90]}, "corners may have been written"),
        ({"bbox": [1, 2, 3, 4], "category_id": 5}, "category_id 5"),
    ],
)
def test_bad_coco_boxes_are_named(annotation, message):
    with pytest.raises(FrcnnError, match=message):
        load_roidb(coco_file([annotation]))


SHAPES = [
    {"segmentation": [[1.5, 2, 30, -4], [5, 6, 7, 8e-7]]},
    {"segmentation": {"size": [100, 200], "counts": [5, 6, 7]}},
    {"segmentation": {"counts": 'a\\"]}, "bbox": [0\\', "size": [100, 200]}},
    {"segmentation": [[1, 2], "odd"], "keypoints": [], "note": '"counts": [1], "'},
    {"segmentation": [[1, 2, 3, 4], [5, 6]]},
]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_coco_shapes_are_passed_over_wherever_a_chunk_ends(shape, indent, monkeypatch):
    path = coco_file([{**shape, "bbox": [10, 20, 50, 50]}, {"bbox": [0, 0, 5, 5], **shape}])
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=indent, sort_keys=bool(indent)))
    for size in range(1, 400, 7):
        monkeypatch.setattr(coco_json, "_CHUNK_BYTES", size)
        assert load_roidb(path)[0].boxes.tolist() == [BOX, [0, 0, 4, 4]]


def test_a_coco_syntax_error_gives_its_true_position():
    path = coco_file([{**SHAPES[-1], "bbox": "?"}])
    path.write_text(text := path.read_text("utf-8-sig").replace('"?"', "?"))
    with pytest.raises(FrcnnError, match=rf"byte {text.index('?')}\b"):
        load_roidb(path)


def test_kitti():
    write_image("set/training/image_2/1.png")
    rest = "1.5 1.6 3.8 1 1 20 0.1"
    write_text(
        "set/training/label_2/1.txt",
        f"\ufeffVan 0 0 -1 10.5 20 59 69 {rest}\r\n\r\nDontCare -1 -1 -10 1 2 30 40 {rest}\r\n",
    )
    for path in ("set", "set/training", "set/training/label_2"):
        roidb = load_roidb(path)
        assert (names(roidb), roidb[0].boxes.tolist(), roidb[0].dontcare.tolist()) == (
            ["Van"],
            [[10.5, 20, 59, 69]],
            [[1, 2, 30, 40]],
        )


@pytest.mark.parametrize(
    ("images", "labels", "description", "text"),
    [
        ("images/train", "labels/train", "data.yaml", "path: /gone\ntrain: images/train\nnames: {0: zebra, 1: dog}"),
        ("train/images", "train/labels", "data.yaml", "train: ../train/images\nnames: [zebra, dog]"),
        ("images", "labels", "data.yaml", "train: list.txt\nnames: [zebra, dog]"),
        ("images", "labels", "classes.txt", "zebra\ndog\n"),
        ("obj_train_data", "obj_train_data", "obj.names", "zebra\r\ndog\r\n"),
        (".", ".", "classes.txt", "\ufeffzebra\ndog"),
    ],
)
def test_yolo(images, labels, description, text):
    write_text(f"set/{description}", text)
    if "list.txt" in text:
        write_text("set/list.txt", "./images/a.jpg\n./images/b.jpg\n")
    for stem in "ab":
        write_image(f"set/{images}/{stem}.jpg")
    write_text(f"set/{labels}/a.txt", "\ufeff1 0.175 0.45 0.25 0.5\r\n\r\n0 0.05 0.2 0.3 0.2 0.2 0.7\r\n")
    roidb = load_roidb("set")
    assert ([entry.id for entry in roidb], roidb[0].classes.tolist(), len(roidb[1].boxes)) == (["a", "b"], [2, 1], 0)
    np.testing.assert_allclose(roidb[0].boxes, [BOX, BOX], atol=1e-4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 0.5 0.5 0.1 0.1", "line 1: class 1 is not one of the 1"),
        ("0 0,5 0,5 0,1 0,1", "line 1: expected"),
        ("0 50 50 20 20", "pixels read as fractions"),
    ],
)
def test_bad_yolo_rows(row, message):
    write_image("set/a.jpg")
    write_text("set/classes.txt", "dog")
    write_text("set/a.txt", row)
    with pytest.raises(FrcnnError, match=message):
        load_roidb("set")


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    "form",
    [scipy.sparse.csr_matrix, scipy.sparse.coo_matrix, scipy.sparse.csc_array, scipy.sparse.lil_matrix, np.array],
)
def test_roidbs_of_any_fork_and_their_crowds(form, protocol):
    write_image("photos/猫.jpg")
    record = {
        "image": r"D:\work\photos\猫.jpg",
        "boxes": np.array([[0, 0, 30, 30], BOX], np.uint16),
        "gt_classes": np.array([1, 2]),
        "gt_overlaps": form(np.array([[-1, -1, -1, -1], [0, 0, 1, 0]], np.float32)),
        "extra": {"anything": [np.float64(1)]},
    }
    roidb = load_roidb(write_pickle("a.pkl", [record], protocol), images=".")
    assert (roidb.num_classes, roidb[0].boxes.tolist(), roidb[0].dontcare.tolist()) == (4, [BOX], [[0, 0, 30, 30]])


def test_bare_cache_and_wrapped_coordinates(data):
    write_pickle("a.pkl", [{"boxes": np.array([[65535, 5, 50, 60]], np.uint16), "gt_classes": np.array([3])}])
    roidb = load_roidb("a.pkl", image_list=write_text("ids.txt", "\ufeffb\r\n\r\n"), images=data)
    assert (roidb[0].id, roidb[0].boxes.tolist(), roidb.num_classes) == ("b", [[0, 5, 50, 60]], 4)
    assert any("65535" in what for what in roidb.adjusted)


def test_a_written_roidb_moves_with_its_images(data):
    run("roidb", data, "-o", "out/roidb.pkl")
    Path("moved").mkdir()
    for folder in ("data", "out"):
        shutil.move(folder, "moved")
    roidb = load_roidb("moved/out/roidb.pkl")
    assert (names(roidb), roidb[0].hard.tolist(), roidb[0].id) == (["dog", "cat"], [False, True], "a")


@pytest.mark.parametrize(
    "content",
    [
        {"a": 1},
        [1],
        [{"boxes": []}],
        [{"boxes": [[1, 2, 3]], "gt_classes": [1]}],
        [{"boxes": [BOX], "gt_classes": [1, 2]}],
        [],
    ],
)
def test_files_that_are_no_roidb(content):
    assert run("minibatch", write_pickle("a.pkl", content), status=1).stderr.startswith("Error: a.pkl: ")
