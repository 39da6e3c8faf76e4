"""The shapes and rows of each format, and how findings cite them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from frcnn_tools import FrcnnError, check_dataset, load_roidb, write_roidb
from helpers import run, write_image, write_text, write_xml

BOX = [10, 20, 59, 69]
HEADINGS = "filename,class,xmin,ymin,xmax,ymax\n"


@pytest.fixture(autouse=True)
def image(in_empty_folder):
    return write_image("set/a.jpg")


def assert_boxes(boxes, path="set"):
    np.testing.assert_allclose(load_roidb(path)[0].boxes, boxes, atol=1e-3)


def labelme(*shapes):
    rows = [{"label": "nut", "shape_type": kind, "points": points, "group_id": group} for kind, points, group in shapes]
    write_text("set/a.json", json.dumps({"shapes": rows, "imagePath": "..\\photos\\a.jpg", "imageData": None}))


def coco(annotations, categories=({"id": 1, "name": "nut"},)):
    images = [{"id": 97, "file_name": "a.jpg", "width": 200, "height": 100}]
    rows = [{"image_id": 97, "category_id": 1, **row} for row in annotations]
    write_text("set/x.json", json.dumps({"images": images, "categories": categories, "annotations": rows}))


def cvat(shapes):
    image = f'<image name="a.jpg" width="200" height="100">\n{shapes}</image>'
    write_text("set/annotations.xml", f"<annotations>{image}</annotations>")


def label_studio(*values):
    size = {"original_width": 200, "original_height": 100}
    result = [{"id": id, **size, "value": {"rectanglelabels": ["nut"], **value}} for id, value in enumerate(values, 1)]
    task = {"id": 5, "annotations": [{"result": result}], "data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"}}
    write_text("set/export.json", json.dumps([task]))


def test_labelme_shapes():
    labelme(
        ("rectangle", [[10, 20], [60, 70]], None),
        ("rectangle", [[60, 20], [10, 70]], None),
        ("rectangle", [[10, 70], [60, 70], [60, 20], [10, 20]], None),
        ("polygon", [[10, 30], [40, 20], [60, 70]], None),
        ("circle", [[35, 45], [50, 65]], None),
        ("polygon", [[10, 20], [15, 20], [15, 25]], 1),
        ("polygon", [[60, 70], [55, 70], [55, 65]], 1),
        ("point", [[1, 1]], None),
    )
    assert_boxes([BOX] * 6)
    assert load_roidb("set").adjusted["shapes that are no box (point), passed over"] == 1


def test_a_circle_may_cross_the_edge():
    labelme(("circle", [[5, 50], [5, 70]], None))
    assert_boxes([[0, 30, 24, 69]])


def test_cvat_shapes():
    cvat(
        '<box label="nut" xtl="5" ytl="35" xbr="65" ybr="55" rotation="90"/>'
        '<polygon label="nut" points="10,30;40,20;60,70"/><ellipse label="nut" cx="35" cy="45" rx="25" ry="25"/>'
        '<mask label="nut" left="10" top="20" width="50" height="50" rle="0"/><tag label="indoors"/>'
    )
    assert_boxes([[25, 15, 44, 74], BOX, BOX, BOX])


def test_label_studio_regions_turn_about_their_first_corner():
    label_studio(
        {"x": 5, "y": 20, "width": 25, "height": 50},
        {"x": 30, "y": 20, "width": 25, "height": 50, "rotation": 90},
        {"points": [[5, 30], [20, 20], [30, 70]]},
    )
    assert_boxes([BOX] * 3)


def test_label_studio_json_min():
    region = {"x": 5, "y": 20, "width": 25, "height": 50, "original_width": 200, "original_height": 100}
    task = {"image": "/data/local-files/?d=x/a.jpg", "label": [{**region, "rectanglelabels": ["nut"]}]}
    assert_boxes([BOX], write_text("set/export.json", json.dumps([task])))


def test_turned_boxes_give_their_bounds():
    coco([{"bbox": [5, 35, 60, 20], "attributes": {"occluded": False, "rotation": 270.0}}])
    assert_boxes([[25, 15, 44, 74]], "set/x.json")
    xml = write_xml("set/a.xml", [("nut", 6, 36, 65, 55)])
    turn = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes></object>"
    xml.write_text(xml.read_text().replace("</object>", turn))
    assert_boxes([[25, 15, 44, 74]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        HEADINGS + "a.jpg,nut,11,21,60,70",
        "Boxes of May\r\n\r\nFile Name;Label;X min;Y min;X max;Y max;\r\na.jpg;nut;11,0;21;60;70;\r\n;;;;;;\r\n",
        'sep=\t\nymax\txmax\tymin\txmin\tclass\tfilename\n70\t60\t21\t11\t"nut"\t a.jpg\n',
        "a.jpg,11,21,60,70,nut\n",
    ],
)
def test_tables_as_spreadsheets_save_them(text, encoding):
    Path("set/boxes.csv").write_bytes(text.encode(encoding))
    assert_boxes([BOX])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x,y,w,h,label\na.jpg,11,21,50,50,nut", "not a table of boxes"),
        ("a.jpg;11;21;1.060;70;nut", "line 1: xmax is '1.060', which may be thousands"),
        ("a.jpg,11,21,1 060,70,nut\na.jpg,11,21,60,70,nut", "line 1: xmax is '1 060', not a number"),
        (HEADINGS + "a.jpg,nut,0.1,0.2,0.3,0.7", "line 2: the corners are fractions"),
    ],
)
def test_a_doubtful_table_is_not_guessed_at(text, message):
    with pytest.raises(FrcnnError, match=message):
        load_roidb(write_text("set/boxes.csv", text))


def test_one_number_settles_the_decimal_mark():
    assert_boxes([[10.125, 20.5, 59, 69]], write_text("set/boxes.csv", "a.jpg;11,125;21,5;60;70;nut"))


@pytest.mark.parametrize("encoding", ["GB2312", "Shift_JIS", "UTF-16"])
def test_xml_follows_its_declared_encoding(encoding):
    xml = write_xml("set/a.xml", [("猫", 11, 21, 60, 70)])
    xml.write_text(f'<?xml version="1.0" encoding="{encoding}"?>{xml.read_text("utf-8")}', encoding)
    assert load_roidb("set").classes[1:] == ("猫",)


def yolo(names, rows):
    write_text("set/data.yaml", f"names: {names}")
    write_text("set/a.txt", "\n".join(rows))


def test_yaml_class_names_stay_text():
    yolo("[on, no, 010, 1_0, null]", ["2 0.5 0.5 0.2 0.2"])
    assert load_roidb("set").classes[1:] == ("on", "no", "010", "1_0", "null")


SPELLINGS = ["Caf\u00e9 Cup", "caf\u00e9cup", "Cafe\u0301  Cup "]


@pytest.mark.parametrize(
    "write",
    [
        lambda: yolo(SPELLINGS, [f"{number} 0.5 0.5 0.2 0.2" for number in range(3)]),
        lambda: coco(
            [{"bbox": [1, 1, 9, 9], "category_id": id} for id in range(3)],
            [{"id": id, "name": name} for id, name in enumerate(SPELLINGS)],
        ),
        lambda: write_text("set/x.csv", HEADINGS + "".join(f"a.jpg,{name},1,1,9,9\n" for name in SPELLINGS)),
    ],
    ids=["yolo", "coco", "csv"],
)
def test_spellings_are_one_class_in_every_format(write):
    write()
    roidb = load_roidb("set")
    assert (roidb.classes[1:], roidb[0].classes.tolist()) == (("Caf\u00e9 Cup",), [1, 1, 1])


@pytest.mark.parametrize("first", [{"name": "nut", "supercategory": "none"}, {"name": "_background_"}])
def test_an_empty_root_category_is_no_class(first):
    coco([{"bbox": [1, 1, 9, 9]}], [{"id": 0, **first}, {"id": 1, "name": "Nut", "supercategory": "nut"}])
    assert load_roidb("set").classes[1:] == ("Nut",)


def cvat_box(xbr):
    return f'<box label="nut" xtl="10" ytl="20" xbr="{xbr}" ybr="70"/>\n'


# Each writes a good box, then one whose right side or width is `value`.
WRITERS = {
    "coco": lambda value: coco([{"id": 1, "bbox": [10, 20, 50, 50]}, {"id": 8, "bbox": [10.5, 20, value, 50]}]),
    "voc": lambda value: write_xml("set/a.xml", [("nut", 11, 21, 60, 70), ("nut", 11, 21, value, 70)]),
    "yolo": lambda value: yolo("[nut]", ["0 0.2 0.5 0.3 0.5", "", f"0 0.2 0.5 {value} 0.5"]),
    "csv": lambda value: write_text("set/x.csv", f"{HEADINGS}a.jpg,nut,11,21,60,70\na.jpg,nut,11,21,{value},70"),
    "cvat": lambda value: cvat(cvat_box(60) + cvat_box(value)),
    "kitti": lambda value: write_text(
        "set/a.txt", "".join(f"nut 0 0 0 10 20 {right} 69 1 1 1 1 1 1 1\n" for right in (59, value))
    ),
    "label studio": lambda value: label_studio(*({"x": 5, "y": 2, "width": w, "height": 50} for w in (25, value))),
}


@pytest.mark.parametrize(
    ("format", "file", "place", "written"),
    [
        ("coco", "x.json", "annotation id 8", "bbox [10.5, 20, -7, 50]"),
        ("voc", "a.xml", "object 2", "xmin 11, ymin 21, xmax -7, ymax 70"),
        ("yolo", "a.txt", "line 3", "0.2 0.5 -7 0.5"),
        ("csv", "x.csv", "line 3", "xmin 11, ymin 21, xmax -7, ymax 70"),
        ("cvat", "annotations.xml", "line 3", "xtl 10, ytl 20, xbr -7, ybr 70"),
        ("kitti", "a.txt", "line 2", "left 10, top 20, right -7, bottom 69"),
        ("label studio", "export.json", "task 5", "x 5, y 2, width -7, height 50"),
    ],
)
def test_a_bad_box_is_cited_as_its_file_has_it(format, file, place, written, image):
    WRITERS[format](-7)
    (error,) = check_dataset("set").as_json()["errors"]
    cited = [error[key] for key in ("kind", "image", "file", "place", "written")]
    assert cited == ["inverted-box", str(image.absolute()), str(Path("set", file).absolute()), place, written]
    assert error["message"].endswith(f"{file}, {place}: {written})")


@pytest.mark.parametrize("format", WRITERS)
def test_one_bad_row_is_one_finding(format):
    WRITERS[format]("wide")
    report = check_dataset("set")
    assert ([error.kind for error in report.errors], report.objects) == (["bad-annotation"], 1)


def test_a_row_of_no_image_is_named_and_can_be_dropped():
    coco([{"bbox": [10, 20, 50, 50]}, {"id": 4, "image_id": None, "bbox": [1, 1, 5, 5]}])
    with pytest.raises(FrcnnError, match="annotation id 4"):
        load_roidb("set")
    assert "annotation id 4" in (messages := run("roidb", "set", "--drop-bad").stderr)
    assert "1 image, 1 object" in messages


def test_a_missing_image_is_named_by_its_path(image):
    coco([{"bbox": [10, 20, 50, 50]}])
    image.unlink()
    (error,) = check_dataset("set").errors
    assert (error.kind, error.image) == ("missing-image", str(image.absolute()))
    assert error.message.endswith("x.json, image id 97)")


def test_a_stale_size_is_one_finding():
    write_xml("set/a.xml", [("nut", 11, 21, 160, 70)], (100, 100))
    assert [error.kind for error in check_dataset("set").errors] == ["size-mismatch"]


def test_check_prints_no_terminal_escapes():
    write_text("set/x.csv", HEADINGS + "a.jpg,\x1b]0;owned\x07,11,21,60,70")
    assert "classes: \\x1b]0;owned\\x07 1" in run("check", "set").stdout


def test_unread_frames_are_named(image):
    frames = [Image.open(image), Image.new("RGB", (200, 100))]
    frames[0].save("set/b.tif", save_all=True, append_images=frames[1:])
    write_text("set/x.csv", HEADINGS + "a.jpg,nut,11,21,60,70\nb.tif,nut,11,21,60,70")
    (warning,) = load_roidb("set").findings
    assert "b.tif (2 frames)" in warning.message


def test_check_warns_when_the_anchors_cover_little():
    write_xml("set/a.xml", [("nut", 51, 21, 100, 70)])
    assert check_dataset("set").warnings == []
    (warning,) = check_dataset("set", config={"ANCHOR_SIZES": [4000]}).warnings
    assert warning.kind == "low-anchor-coverage"


def test_write_roidb_never_replaces_an_input():
    xml = write_xml("set/a.xml", [("nut", 11, 21, 60, 70)])
    with pytest.raises(FrcnnError, match="is an input"):
        write_roidb(load_roidb("set"), xml, force=True)
    write_roidb(load_roidb("set"), "out/cache.pkl")
    assert_boxes([BOX], "out/cache.pkl")
