import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner
from PIL import Image

from frcnn_cli.main import frcnn
from frcnn_tools import im_proposals, imdb_proposals, load_model, read_image, read_proposals
from frcnn_tools.boxes import as_boxes, iou
from helpers import COMMAND, read_lines, run, save_graph, write_image, write_lines, write_text


def test_the_file(data):
    result = run("propose", data, "-o", "out/p.jsonl")
    assert re.search(
        r"im_proposals: 3/3 \d\.\d{3}s\n3 images in .*\n.*read .* network .*\nwrote .* to out/p.jsonl", result.stderr
    )
    line = read_lines("out/p.jsonl")[0]
    assert list(line) == ["image", "id", "width", "height", "boxes", "scores", "meta", "fingerprint"]
    assert (line["image"], line["id"], line["meta"]["version"], len(line["boxes"])) == ("../data/a.jpg", "a", 1, 300)
    boxes = np.array(line["boxes"])
    assert (boxes >= 0).all() and (boxes <= [199, 99, 199, 99]).all() and (boxes[:, 2:] >= boxes[:, :2]).all()
    assert line["scores"][0] <= 1 and (np.diff([*line["scores"], 0]) <= 0).all()
    assert os.listdir("out") == ["p.jsonl"]
    assert "--force" in run("propose", data, "-o", "out/p.jsonl", status=1).stderr


@pytest.mark.parametrize("model", ["default", "accurate"])
def test_boxes_sit_on_objects_at_any_size(photos, model):
    # Model-labelled: the motorcycle.
    net, image, box = (
        load_model(model),
        read_image(photos[0].with_name("motorcycle_left.png")),
        as_boxes([105, 75, 685, 450]),
    )
    cv2.imwrite("large.jpg", cv2.resize(image, None, fx=7, fy=7))
    wide = cv2.copyMakeBorder(image, 0, 0, 0, 3000, cv2.BORDER_CONSTANT, value=(60, 90, 140))
    for source, expected in ((image, box), ("large.jpg", box * 7), (wide, box)):
        assert iou(expected, im_proposals(net, source, top=5)[0]).max() > 0.8


def test_library_and_cli_agree_and_a_smaller_top_is_a_prefix(photos):
    run("propose", *photos, "--top", 1000)
    for line, (boxes, scores) in zip(
        read_lines(), imdb_proposals(load_model(), map(read_image, photos), top=50), strict=True
    ):
        np.testing.assert_allclose(line["boxes"][:50], boxes, atol=0.006)
        assert (boxes.dtype, scores.dtype, len(line["boxes"])) == (np.float32, np.float32, 1000)


def test_our_own_pictures_are_not_taken_for_images(data):
    write_image("theirs/gallery/d.jpg")
    write_text("theirs/gallery/files.txt", "gallery/d.jpg")
    run("propose", ".")
    run("visualize")
    write_image("visualizations/mine.jpg")
    run("propose", ".", "--force")
    assert [line["id"] for line in read_lines()] == [
        "data/a",
        "data/b",
        "data/c",
        "theirs/gallery/d",
        "visualizations/mine",
    ]
    os.remove("visualizations/mine.jpg")
    run("propose", "visualizations", "--force", "--top", 1)
    assert "data_a.proposals" in [line["id"] for line in read_lines()]


def test_ids_and_odd_images():
    for name, size in {
        "a.jpg": (2000, 3),
        "a.png": (1, 1),
        "x/b.JPG": (3, 900),
        "y/b.jpg": (50, 50),
        "猫.png": (50, 50),
    }.items():
        write_image(f"in/{name}", *size)
    write_text("in/._a.jpg", "junk")
    os.symlink("..", "in/x/loop")
    run("propose", "in")
    assert [line["id"] for line in read_lines()] == ["a.jpg", "a.png", "x/b", "y/b", "猫"]
    run(
        "propose",
        "in/x/b.JPG",
        "in/y",
        "in/y/b.jpg",
        write_text("lists/l.txt", '\ufeff"../in/猫.png"\r\n\r\n'),
        "--force",
    )
    assert [line["id"] for line in read_lines()] == ["x/b", "y/b", "猫"]


def test_a_longer_id_never_takes_another_images():
    for name in ("in/x/b.jpg", "in/y/b.jpg", "other/x/b.jpg"):
        write_image(name)
    run("propose", "in/x", "in/y", "other")
    assert [line["id"] for line in read_lines()] == [os.path.abspath("in/x/b.jpg"), "y/b", "x/b"]


def test_a_list_names_each_image_once_and_exactly():
    for name in ("a.jpg", "a.jpg.png", "b.PNG"):
        write_image(f"in/{name}")
    run("propose", write_text("l.txt", "in/a.jpg\rin/b\rin\\a.jpg\r"))
    assert [(line["id"], line["image"]) for line in read_lines()] == [("a", "in/a.jpg"), ("b", "in/b.PNG")]
    Path("l.txt").write_bytes(b"in/a.jpg\nin/caf\xe9.jpg\n")
    assert "l.txt: not UTF-8 text (line 2)" in run("propose", "l.txt", "--force", status=1).stderr


def test_exif_choice_is_recorded():
    write_image("a.jpg", orientation=6)
    for flags, expected in (([], (100, False)), (["--ignore-exif"], (200, True))):
        run("propose", "a.jpg", "--force", *flags)
        assert (read_lines()[0]["width"], read_lines()[0]["meta"]["ignore_exif"]) == expected


def test_bad_images_are_named_and_skipped(data):
    write_text("data/b.jpg", "")
    messages = run("propose", data, "gone.jpg", status=1).stderr
    assert "b.jpg: cannot be decoded" in messages
    assert "gone.jpg: No such file" in messages
    assert [line["id"] for line in read_lines()] == ["a", "c"]
    assert "not written" in run("propose", "gone.jpg", "--force", status=1).stderr
    assert len(read_lines()) == 2


@pytest.mark.parametrize("shape", ["1, 3, H, W", "1, H, W, 3"])
def test_full_graph(data, shape):
    # Returns the boxes (0, 50, 100, 150) and (0, 0, W, H), with W and H read from im_info.
    text = f"""full (float[{shape}] data, float[1, 3] im_info) => (float[N, 5] rois, float[N, 1] scores) {{
        whole = MatMul(im_info, pick)
        rois = Concat<axis=0>(fixed, whole)
        scores = Identity(values)
    }}"""
    pick = np.float32([[0, 0, 0, 0, 1], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0]])
    save_graph(
        "full.onnx", text, pick=pick, fixed=np.float32([[0, 0, 50, 100, 150]]), values=np.float32([[0.25], [0.5]])
    )
    run("propose", data, "--model", "full.onnx")
    assert (read_lines()[0]["boxes"], read_lines()[0]["scores"]) == ([[0, 0, 199, 99], [0, 10, 20, 30]], [0.5, 0.25])


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[1, 3, H, W] x) => (float[1, 3, H, W] y) { y = Relu(x) }", "no model description"),
        ("g (float[1, 9] x) => (float[1, 9] y) { y = Relu(x) }", "neither a full graph"),
        (None, "cannot load it"),
    ],
)
def test_other_contracts(data, graph, message):
    model = save_graph("m.onnx", graph) if graph else write_text("m.onnx", "text")
    assert message in run("propose", data, "--model", model, status=1).stderr


def test_cuda_never_falls_back_in_silence(data, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert "pip install 'onnxruntime-gpu" in run("propose", data, "--device", "cuda", status=1).stderr
    assert not Path("proposals.jsonl").exists()


@pytest.mark.parametrize(
    "flags",
    [["--top", "0"], ["--shard", "2/2"], ["--preset", "x"], ["-o", "a.pkl"], ["--mode", "fast"], ["--set", "X=1"]],
)
def test_wrong_usage(data, flags):
    assert "Error:" in run("propose", data, *flags, status=2).stderr


@pytest.mark.parametrize("mode", ["fast", "quality"])
def test_selective_search_repeats_with_falling_scores(mode):
    for index in range(3):
        image = np.full((60, 90, 3), 200, np.uint8)
        image[10:40, 20 + index : 60] = (30, 30, 180)
        cv2.imwrite(f"{index}.png", image)
    write_image("sliver.png", 300, 1)
    for workers in (1, 3):
        run(
            "propose",
            ".",
            "--method",
            "selective-search",
            "--mode",
            mode,
            "--workers",
            workers,
            "-o",
            f"{workers}.jsonl",
        )
    assert Path("1.jsonl").read_bytes() == Path("3.jsonl").read_bytes()
    line = read_lines("1.jsonl")[0]
    assert (np.diff(line["scores"]) < 0).all()
    assert iou(as_boxes([20, 10, 59, 39]), as_boxes(line["boxes"][:5])).max() > 0.7


def test_a_terminal_gets_a_bar(data):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 100))
    subprocess.run([*COMMAND, "propose", data], stderr=writer, check=True)
    assert re.search(r"im_proposals: +0%\|", os.read(reader, 9999).decode())


def piped(text, *arguments):
    result = CliRunner().invoke(frcnn, list(map(str, arguments)), input=text, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_pipes(data):
    run("propose", data, "--top", 5)
    result = piped("data/a.jpg\ndata/b.jpg\ndata/c.jpg\n", "propose", "-", "-o", "-", "--top", 5, "-q")
    assert (result.stdout_bytes, result.stderr) == (Path("proposals.jsonl").read_bytes(), "")
    assert piped(result.stdout, "convert", "-", "-o", "-").stdout == result.stdout
    run("convert", "proposals.jsonl", "-o", "p.mat")
    assert piped(result.stdout, "convert", "-", "--format", "mat", "-o", "-").stdout_bytes == Path("p.mat").read_bytes()
    assert piped(result.stdout, "recall", "-", data, "--json").stdout == run("recall", "p.mat", data, "--json").stdout
    assert not Path("-").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says where a stream leads")
def test_a_redirected_stream_has_the_paths_of_its_file(data):
    os.mkdir("out")
    with open("out/p.jsonl", "wb") as file:
        subprocess.run([*COMMAND, "propose", "/dev/stdin", "-o", "-"], input=b"data/a.jpg", stdout=file, check=True)
    assert read_lines("out/p.jsonl")[0]["image"] == "../data/a.jpg"
    with open("out/p.jsonl", "rb") as file:
        subprocess.run([*COMMAND, "convert", "-", "-o", "proposals.jsonl"], stdin=file, check=True)
    assert read_lines()[0]["image"] == "data/a.jpg"


def test_a_closed_pipe_ends_quietly(data):
    command = [*COMMAND, "propose", data, "-o", "-", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("method", ["rpn", "selective-search"])
def test_min_score(data, method):
    run("propose", "data/a.jpg", "--method", method, "--top", 20)
    scores = read_lines()[0]["scores"]
    least = (scores[0] + scores[-1]) / 2
    run("propose", "data/a.jpg", "--method", method, "--top", 20, "--min-score", least, "--force")
    assert read_lines()[0]["scores"] == [score for score in scores if score >= least]


def test_a_much_shrunk_image_is_pointed_to_tiles():
    write_image("big.jpg", 600, 600)
    write_image("small.jpg", 500, 500)
    command = ["propose", ".", "--set", "TEST.SCALES=64", "--force"]
    assert re.search("1 image had to be shrunk more than 8 times.*--tile", run(*command).stderr)
    assert "shrunk" not in run(*command, "--tile", 400).stderr
    assert read_lines()[0]["meta"]["tile"] == 400


def test_no_input_is_replaced(data):
    run("propose", data, "--top", 1)
    write_text("list.txt", "data/a.jpg")
    write_text("my.yml", "RNG_SEED: 1")
    image = {"id": 1, "file_name": "data/a.jpg", "width": 200, "height": 100}
    write_lines("coco.json", [{"images": [image], "annotations": [], "categories": [{"id": 1, "name": "dog"}]}])
    for *command, output in (
        ["propose", "coco.json", "--format", "coco", "-o", "coco.json"],
        ["propose", data, "--format", "coco", "-o", "data/b.jpg"],
        ["propose", "list.txt", "--format", "jsonl", "-o", "list.txt"],
        ["propose", data, "--cfg", "my.yml", "--format", "jsonl", "-o", "my.yml"],
        ["convert", "proposals.jsonl", "-o", "proposals.jsonl"],
        ["convert", "proposals.jsonl", "--format", "mat", "-o", "data/b.jpg"],
        ["recall", "proposals.jsonl", data, "--plot", "data/b.jpg"],
    ):
        before = Path(output).read_bytes()
        assert "is an input" in run(*command, output, "--force", status=1).stderr
        assert Path(output).read_bytes() == before


def test_the_outputs_name(data):
    assert "--format: coco" in run("propose", data, "-o", "r.json", status=2).stderr
    assert ".jsonl" in run("propose", data, "-o", "r.csv", status=2).stderr
    for folder in (".", "results/"):
        assert "is a folder" in run("propose", data, "-o", folder, status=1).stderr
    os.mkdir("elsewhere")
    os.symlink("elsewhere/p.jsonl", "link.jsonl")
    run("propose", data, "-o", "link.jsonl", "--top", 1)
    assert Path("link.jsonl").is_symlink() and read_lines("elsewhere/p.jsonl")[0]["image"] == "../data/a.jpg"


def test_a_name_that_is_not_utf_8(data):
    name = os.fsdecode(b"caf\xe9 100%")
    for suffix in ("jpg", "xml"):
        os.rename(f"data/c.{suffix}", f"data/{name}.{suffix}")
    run("propose", data, "--top", 1)
    assert [(record.id, os.path.exists(record.image)) for record in read_proposals("proposals.jsonl")][2] == (
        name,
        True,
    )
    assert "no proposals" not in run("recall", "proposals.jsonl", data).stderr
    assert "resuming after 3" in run("propose", data, "--top", 1, "--resume").stderr


def test_what_is_passed_over_is_named_even_when_quiet(data):
    write_text("data/scan.dcm", "")
    Image.new("L", (40, 40)).save("data/pages.tif", save_all=True, append_images=[Image.new("L", (40, 40))])
    messages = run("propose", data, "--top", 1, "-q").stderr
    assert "scan.dcm" in messages and "pages.tif (2 frames)" in messages and "wrote" not in messages


@pytest.mark.parametrize(
    ("flag", "start", "expected"),
    [
        ("--model", "a", ["accurate", "a.onnx"]),
        ("--preset", "tff", ["tffrcnn"]),
        ("--set", "test.sc", ["TEST.SCALES="]),
    ],
)
def test_shell_completion(flag, start, expected):
    write_text("a.onnx", "")
    found = ShellComplete(frcnn, {}, "frcnn", "").get_completions(["propose", flag], start)
    assert [item.value for item in found] == expected
