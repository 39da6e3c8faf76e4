"""Folders as each tool exports them. Every image is 200 x 100, and every label is the box BOX."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import FrcnnError, check_dataset, load_roidb
from frcnn_tools.errors import SettingError
from helpers import run, write_image, write_text, write_xml

BOX = [10, 20, 59, 69]
YOLO = "0 0.175 0.45 0.25 0.5\n"
KITTI = "nut 0 0 -1 10 20 59 69 -1 -1 -1 -1 -1 -1 -1 1.0\n"
NAMES = "names: [nut]\n"


def coco(*names, **more):
    return json.dumps(
        {
            "images": [{"id": id, "file_name": name, "width": 200, "height": 100} for id, name in enumerate(names)],
            "categories": [{"id": 1, "name": "nut"}],
            "annotations": [
                {"id": id, "image_id": id, "category_id": 1, "bbox": [10, 20, 50, 50]} for id in range(len(names))
            ],
            **more,
        }
    )


def table(*names):
    return "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(
        f"{name},200,100,nut,11,21,60,70\n" for name in names
    )


def cvat(**subsets):
    box = '<box label="nut" xtl="10" ytl="20" xbr="60" ybr="70"/>'
    images = (
        f'<image name="{name}" subset="{subset}" width="200" height="100">{box}</image>'
        for subset, name in subsets.items()
    )
    return f"<annotations><version>1.1</version>{''.join(images)}</annotations>"


def build(paths, texts=None, root="set"):
    """Each of `paths` gets what its extension suggests; `texts` gives the other files."""
    for name in paths.split():
        path = Path(root, name)
        if path.suffix == ".xml":
            write_xml(path, [("nut", 11, 21, 60, 70)])
        elif path.suffix == ".json":
            shape = {"label": "nut", "points": [[10, 20], [60, 70]], "shape_type": "rectangle"}
            write_text(path, json.dumps({"shapes": [shape], "imagePath": f"{path.stem}.jpg"}))
        elif path.suffix == ".txt":
            write_text(path, KITTI if "label_2" in name else YOLO)
        else:
            write_image(path)
    for name, text in (texts or {}).items():
        write_text(Path(root, name), text)


def stems(path="set", **options):
    """The images that are read. Each must have its box, and nothing may be left over."""
    roidb = load_roidb(path, **options)
    for entry in roidb:
        np.testing.assert_allclose(entry.boxes, [BOX], atol=1e-3)
        assert roidb.classes[entry.classes[0]] == "nut"
    assert [finding.message for finding in roidb.findings] == []
    return "".join(Path(entry.image).stem[-1] for entry in roidb)


BESIDE = "train/a.jpg train/a.{0} valid/b.jpg valid/b.{0}"
BY_ROLE = "images/train/a.jpg labels/train/a.txt images/val/b.jpg labels/val/b.txt"
BY_SPLIT = "train/images/a.jpg train/labels/a.txt valid/images/b.jpg valid/labels/b.txt"
OBJ = "obj/a.jpg obj/a.txt obj/b.jpg obj/b.txt"
OBJ_LISTS = {"train.txt": "data/obj/a.jpg", "valid.txt": "data/obj/b.jpg", "obj.names": "nut"}
OBJ_DATA = "classes = 1\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names\nbackup = backup/"
ROBOFLOW_NOTES = {"README.roboflow.txt": "It includes 2 images.", "README.dataset.txt": "# Nuts"}

# Image a is for training, and b for validation.
TWO_SPLITS = {
    "ultralytics": (
        BY_ROLE,
        {"data.yaml": f"path: ../datasets/set\ntrain: images/train\nval: images/val\ntest:\n{NAMES}"},
    ),
    "ultralytics, own name": (BY_ROLE, {"nuts.yaml": f"train: [./images/train/]\nval: images\\val\n{NAMES}"}),
    "ultralytics, from colab": (
        BY_ROLE,
        {"data.yaml": f"train: /content/x/images/train\nval: C:\\x\\images\\val\n{NAMES}"},
    ),
    "ultralytics, capital keys": (BY_ROLE, {"data.yaml": f"Train: images/Train\nVal: images/VAL\n{NAMES}"}),
    "ultralytics, names alone": (BY_ROLE, {"data.yaml": NAMES}),
    "ultralytics, autosplit": (
        "images/a.jpg labels/a.txt images/b.jpg labels/b.txt",
        {
            "data.yaml": f"train: autosplit_train.txt\nval: autosplit_val.txt\n{NAMES}",
            "autosplit_train.txt": "./images/a.jpg",
            "autosplit_val.txt": "./images/b.jpg",
        },
    ),
    "ultralytics, below its description": (
        " ".join(f"datasets/nuts/{path}" for path in BY_ROLE.split()),
        {"data.yaml": f"path: nuts\ntrain: images/train\nval: images/val\n{NAMES}"},
    ),
    "yolo with classes.txt": (BY_ROLE, {"classes.txt": "nut"}),
    "labelimg yolo": (BESIDE.format("txt"), {"train/classes.txt": "nut", "valid/classes.txt": "nut"}),
    "darknet": (OBJ, {**OBJ_LISTS, "obj.data": OBJ_DATA}),
    "darknet without obj.data": (OBJ, OBJ_LISTS),
    "darknet with cfg": (
        " ".join(f"data/{path}" for path in OBJ.split()),
        {"cfg/nuts.data": OBJ_DATA, **{f"data/{name}": text for name, text in OBJ_LISTS.items()}},
    ),
    "roboflow yolo": (
        BY_SPLIT,
        {
            "data.yaml": f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 1\n{NAMES}",
            **ROBOFLOW_NOTES,
        },
    ),
    "roboflow yolo, downloaded": (
        BY_SPLIT,
        {"data.yaml": f"train: Nuts-1/train/images\nval: Nuts-1/valid/images\n{NAMES}"},
    ),
    "roboflow darknet": (BESIDE.format("txt"), {"train/_darknet.labels": "nut", "valid/_darknet.labels": "nut"}),
    "roboflow voc": (BESIDE.format("xml"), ROBOFLOW_NOTES),
    "roboflow coco": (
        "train/a.jpg valid/b.jpg",
        {"train/_annotations.coco.json": coco("a.jpg"), "valid/_annotations.coco.json": coco("b.jpg")},
    ),
    "roboflow csv": (
        "train/a.jpg valid/b.jpg",
        {"train/_annotations.csv": table("a.jpg"), "valid/_annotations.csv": table("b.jpg")},
    ),
    "roboflow retinanet": (
        "train/a.jpg valid/b.jpg",
        {"train/_annotations.csv": "a.jpg,11,21,60,70,nut", "valid/_annotations.csv": "b.jpg,11,21,60,70,nut"},
    ),
    "tensorflow": (
        "images/train/a.jpg images/val/b.jpg",
        {"annotations/train_labels.csv": table("a.jpg"), "annotations/val_labels.csv": table("b.jpg")},
    ),
    "tensorflow, one folder": (
        "images/a.jpg images/b.jpg",
        {"data/train_labels.csv": table("a.jpg"), "data/val_labels.csv": table("b.jpg")},
    ),
    "coco": (
        "train2017/a.jpg val2017/b.jpg",
        {"annotations/instances_train2017.json": coco("a.jpg"), "annotations/instances_val2017.json": coco("b.jpg")},
    ),
    "coco, one folder": ("images/a.jpg images/b.jpg", {"train.json": coco("a.jpg"), "val.json": coco("b.jpg")}),
    "fiftyone coco": (
        "train/data/a.jpg validation/data/b.jpg",
        {"train/labels.json": coco("a.jpg"), "validation/labels.json": coco("b.jpg")},
    ),
    "cvat coco": (
        "images/Train/a.jpg images/Validation/b.jpg",
        {"annotations/instances_Train.json": coco("a.jpg"), "annotations/instances_Validation.json": coco("b.jpg")},
    ),
    "cvat xml": (
        "images/Train/a.jpg images/Validation/b.jpg",
        {"annotations.xml": cvat(Train="a.jpg", Validation="b.jpg")},
    ),
    "cvat voc": (
        "Annotations/a.xml Annotations/x/b.xml JPEGImages/a.jpg JPEGImages/x/b.jpg",
        {
            "ImageSets/Main/Train.txt": "a",
            "ImageSets/Main/Validation.txt": "x/b",
            "ImageSets/Action/Train.txt": "a",
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nnut:1,2,3::",
        },
    ),
    "cvat kitti": ("Train/image_2/a.png Train/label_2/a.txt Validation/image_2/b.png Validation/label_2/b.txt", {}),
    "cvat yolo": (
        "obj_Train_data/a.PNG obj_Train_data/a.txt obj_Validation_data/b.PNG obj_Validation_data/b.txt",
        {
            "obj.data": "classes = 1\nTrain = data/Train.txt\nValidation = data/Validation.txt\nnames = data/obj.names",
            "obj.names": "nut",
            "Train.txt": "data/obj_Train_data/a.PNG",
            "Validation.txt": "data/obj_Validation_data/b.PNG",
        },
    ),
    "cvat ultralytics": (
        "images/Train/a.jpg labels/Train/a.txt images/Validation/b.jpg labels/Validation/b.txt",
        {
            "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames:\n  0: nut\npath: .",
            "Train.txt": "data/images/Train/a.jpg",
            "Validation.txt": "data/images/Validation/b.jpg",
        },
    ),
    "labelme": (BESIDE.format("json"), {}),
    "voc, capitals": ("TRAIN/Images/a.jpg TRAIN/Annotations/a.xml Val/Images/b.jpg Val/Annotations/b.xml", {}),
    "voc, by role": ("images/train/a.jpg annotations/train/a.xml images/val/b.jpg annotations/val/b.xml", {}),
    "voc, joined words": ("train_images/a.jpg train_annots/a.xml valImages/b.jpg valLabels/b.xml", {}),
    "voc, namesakes": ("train/1/a.jpg train/1/a.xml val/1/b.jpg val/1/b.xml", {}),
    "voc, lists at the top": (
        "images/a.jpg images/b.jpg annotations/a.xml annotations/b.xml",
        {"train.txt": "./images/a.jpg ./annotations/a.xml", "valid.txt": "./images/b.jpg ./annotations/b.xml"},
    ),
    "kitti": (
        "training/image_2/a.png training/label_2/a.txt training/image_2/b.png training/label_2/b.txt",
        {"ImageSets/train.txt": "a", "ImageSets/val.txt": "b"},
    ),
}


@pytest.mark.parametrize("layout", TWO_SPLITS)
def test_splits_are_never_merged_unasked(layout):
    build(*TWO_SPLITS[layout])
    with pytest.raises(SettingError, match="several splits"):
        load_roidb("set")
    assert [stems(split=split) for split in ("train", "VAL", "val+train")] == ["a", "b", "ba"]


@pytest.mark.parametrize("layout", TWO_SPLITS)
def test_images_that_have_moved(layout):
    build(*TWO_SPLITS[layout])
    for image in [path for path in Path("set").rglob("*") if path.suffix.lower() in (".jpg", ".png")]:
        os.renames(image, Path("photos", image.name))
    assert stems(split="val", images="photos") == "b"


ONE_SPLIT = {
    "labelimg": ("a.jpg a.xml b.jpg b.xml", {}),
    "labelimg, subfolders": ("monday/a.jpg monday/a.xml tuesday/b.jpg tuesday/b.xml", {}),
    "labelimg, own save folder": ("my_nuts/a.jpg my_nuts/b.jpg saved/a.xml saved/b.xml", {}),
    "labelimg yolo, own save folder": ("img/a.jpg img/b.jpg labels/a.txt labels/b.txt", {"labels/classes.txt": "nut"}),
    "labelme, own save folder": ("images/a.jpg images/b.jpg out/a.json out/b.json", {}),
    "voc, nested": ("x/y/Annotations/a.xml x/y/JPEGImages/a.jpg x/y/Annotations/b.xml x/y/JPEGImages/b.jpg", {}),
    "voc with masks": (
        "Annotations/a.xml JPEGImages/a.jpg Annotations/b.xml JPEGImages/b.jpg SegmentationClass/a.png",
        {},
    ),
    "coco128": (
        "images/train2017/a.jpg labels/train2017/a.txt images/train2017/b.jpg labels/train2017/b.txt",
        {"coco128.yaml": f"path: ../datasets/coco128\ntrain: images/train2017\nval: images/train2017\n{NAMES}"},
    ),
    "label studio yolo": (
        "images/0a1b2c3d-a.jpg labels/0a1b2c3d-a.txt images/b.jpg labels/4e5f6a7b-b.txt",
        {"classes.txt": "nut", "notes.json": '{"categories": [{"id": 0, "name": "nut"}], "info": {}}'},
    ),
    "label studio coco": (
        "images/0a1b2c3d-a.jpg images/b.jpg",
        {
            "result.json": coco(
                "images\\1/0a1b2c3d-a.jpg", "../../media/upload/1/4e5f6a7b-b.jpg", info={"contributor": "Label Studio"}
            )
        },
    ),
    "cvat coco": (
        "images/default/a.jpg images/default/x/b.jpg",
        {"annotations/instances_default.json": coco("a.jpg", "x/b.jpg")},
    ),
    "csv with paths": ("images/a.jpg images/b.jpg", {"boxes.csv": table("C:\\me\\images\\a.jpg", "/home/me/b.jpg")}),
    "csv without extensions": ("shots/a.jpg shots/b.png", {"boxes.csv": table("a", "b")}),
    "zipped on a mac": (
        "x/a.jpg x/a.xml x/b.jpg x/b.xml",
        {"__MACOSX/x/._a.xml": "\0\5", "__MACOSX/x/._a.jpg": "\0\5"},
    ),
}


@pytest.mark.parametrize("layout", ONE_SPLIT)
def test_layouts_without_splits(layout):
    build(*ONE_SPLIT[layout])
    assert stems() == "ab"


@pytest.mark.parametrize(
    ("layout", "path", "split"),
    [
        ("darknet", "obj.data", "valid"),
        ("darknet", "obj.names", "valid"),
        ("darknet with cfg", "cfg/nuts.data", "valid"),
        ("roboflow yolo", "valid", None),
        ("roboflow yolo", "valid/labels", None),
        ("roboflow darknet", "valid", None),
        ("roboflow voc", "valid", "valid"),
        ("roboflow csv", "valid/_annotations.csv", None),
        ("ultralytics", "labels/val", None),
        ("tensorflow", "annotations/val_labels.csv", None),
        ("coco", "annotations/instances_val2017.json", None),
        ("coco", "annotations", "val"),
        ("cvat coco", "annotations/instances_Validation.json", None),
        ("cvat xml", "annotations.xml", "val"),
        ("voc, by role", "annotations/val", None),
        ("voc, capitals", "Val/Annotations", None),
    ],
)
def test_a_part_of_a_layout(layout, path, split, monkeypatch):
    build(*TWO_SPLITS[layout])
    assert stems(f"set/{path}", split=split) == "b"
    monkeypatch.chdir("set")
    assert stems(path, split=split) == "b"


def test_a_split_goes_by_the_name_of_its_list_too():
    build(OBJ, {**OBJ_LISTS, "obj.data": OBJ_DATA.replace("valid.txt", "test.txt"), "test.txt": "data/obj/b.jpg"})
    os.remove("set/valid.txt")
    assert stems(split="test") == stems(split="valid") == "b"


def test_a_wrong_folder_never_stands_for_its_parent():
    build(BY_ROLE, {"data.yaml": f"train: train/images\nval: valid/images\n{NAMES}"})
    with pytest.raises(FrcnnError, match="train/images was not found"):
        load_roidb("set", split="train")


def test_labels_in_both_places():
    build("images/a.jpg labels/a.txt images/b.jpg images/b.txt", {"data.yaml": f"train: images\n{NAMES}"})
    assert stems() == "ab"


def test_lvis_names_its_images_by_address():
    build("train2017/a.jpg val2017/b.jpg")
    content = json.loads(coco("train2017/a.jpg", "val2017/b.jpg"))
    for image in content["images"]:
        image["coco_url"] = f"http://images.example/{image.pop('file_name')}"
    assert stems(write_text("set/lvis_v1_val.json", json.dumps(content))) == "ab"


def test_a_list_that_powershell_wrote():
    build(OBJ, {**OBJ_LISTS, "obj.data": OBJ_DATA})
    Path("set/train.txt").write_text("C:\\work\\data\\obj\\a.jpg\r\n", "utf-16")
    assert stems(split="train") == "a"


def test_a_list_finds_a_name_whose_accent_is_stored_apart():
    build("a.jpg a.xml cafe\u0301b.jpg cafe\u0301b.xml")
    assert stems(image_list=write_text("some.txt", "caf\u00e9b.jpg")) == "b"


def warnings():
    return {row.kind: row.message for row in check_dataset("set").warnings}


def test_what_is_not_read_is_counted_and_named():
    build("a.jpg a.xml b.jpg c.jpg", {"old.json": coco("a.jpg"), "labels.csv": "id,kind\n1,2", "clip.mp4": ""})
    assert [row.message for row in check_dataset("set").warnings] == [
        "did not read 1 annotation file (COCO): old.json",
        "did not read 1 file, of no known format: labels.csv",
        "left out 2 images with no annotation: b.jpg, c.jpg",
        f"video files passed over, in a format that is not read: 1 ({os.path.abspath('set/clip.mp4')})",
    ]
    assert "b.jpg, c.jpg" in run("roidb", "set", "-q").stderr


def test_a_split_that_the_description_omits_is_named():
    build(BY_ROLE, {"data.yaml": f"train: images/train\n{NAMES}"})
    assert warnings()["unread-annotations"].endswith("labels/val/b.txt")
    assert load_roidb("set", split="val")[0].id == "b"


def test_a_third_split_that_the_description_omits_is_offered():
    build(f"{BY_SPLIT} test/images/c.jpg test/labels/c.txt", {"data.yaml": f"train: train\nval: valid\n{NAMES}"})
    with pytest.raises(SettingError, match=r"--split: test, train, val$"):
        load_roidb("set")
    assert [stems(split=split) for split in ("train", "test")] == ["a", "c"]


@pytest.mark.parametrize("path", ["set", "set/obj.data"])
def test_labels_that_no_list_names(path):
    build(f"{OBJ} obj/c.jpg obj/c.txt", {**OBJ_LISTS, "obj.data": OBJ_DATA})
    (warning,) = load_roidb(path, split="train").findings
    assert warning.message == "did not read 1 annotation file (YOLO): obj/c.txt"


def test_a_listed_image_without_xml_is_background_only_for_cvat():
    build("Annotations/a.xml JPEGImages/a.jpg JPEGImages/b.jpg", {"ImageSets/Main/default.txt": "a\nb"})
    with pytest.raises(FrcnnError, match=r"b\.jpg: .*default\.txt lists it, but it has no label file"):
        load_roidb("set")
    write_text("set/labelmap.txt", "nut:1,2,3::")
    assert [len(entry.boxes) for entry in load_roidb("set")] == [1, 0]


def test_yolo_keeps_unlabelled_images_as_background():
    build("images/a.jpg labels/a.txt images/b.jpg", {"data.yaml": f"train: images\n{NAMES}"})
    assert [len(entry.boxes) for entry in load_roidb("set")] == [1, 0]
    assert warnings()["unannotated-images"] == "kept 1 image with no label file, as background: images/b.jpg"


@pytest.mark.parametrize(
    "texts",
    [
        {"data.yaml": f"train: images\n{NAMES}", "elsewhere/a.txt": YOLO},
        {"classes.txt": "nut", "labels/a.txt": ""},
        {"images/a.xml": "<annotation/>"},
        {"x.json": coco("a.jpg", annotations=[])},
    ],
)
def test_no_object_at_all_is_an_error(texts):
    build("images/a.jpg", texts)
    assert "no object at all" in run("roidb", "set", "--drop-bad", status=1).stderr
    assert "no object at all" in run("check", "set", status=1).stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.docx", "PK\3\4"),
        ("boxes.dat", "cos\nsystem\n"),
        ("ids.txt", "a\nb"),
        ("other.json", '[{"image": "a.jpg", "annotations": []}]'),
        ("other.xml", "<dataset/>"),
        ("prices.csv", "item,price\nnut,2"),
        ("model.yaml", "depth: 3"),
    ],
)
def test_a_file_of_an_unknown_kind_is_called_that(name, text):
    with pytest.raises(FrcnnError, match=f"^{name} is of an unknown kind"):
        load_roidb(write_text(name, text))
