"""The guard on outputs holds for every command that writes."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import pytest

from frcnn_cli.main import frcnn
from frcnn_tools.files.pictures import find_images
from helpers import folder_bytes, proposal_line, run, save_graph, write_image, write_lines, write_text, write_xml

DATASET = "data --classes classes.txt --image-list ids.txt"
OF_DATASET = "data/a.png data/a.xml classes.txt ids.txt"
# Each command up to its output, a name for that, and the files that it reads.
FILE_COMMANDS = {
    "propose": (
        f"{DATASET} --cfg cfg.yml --model head.onnx --preset detectron2-c4 -o",
        "new.jsonl",
        "cfg.yml head.onnx",
    ),
    "convert": (f"p.jsonl --dataset {DATASET} --format jsonl -o", "new.jsonl", "p.jsonl"),
    "roidb": (f"{DATASET} --proposals p.jsonl -o", "new.pkl", "p.jsonl"),
    "recall": (f"p.jsonl {DATASET} --plot", "new.svg", "p.jsonl"),
    "anchors": (f"{DATASET} --cfg cfg.yml --plot", "new.svg", ""),
    "model import": ("head.onnx --preset detectron2-c4 --cfg cfg.yml -o", "new.onnx", "head.onnx cfg.yml"),
    "model quantize": (
        "head.onnx data --preset detectron2-c4 --cfg cfg.yml -o",
        "new.onnx",
        "head.onnx cfg.yml data/a.png",
    ),
    "model train": (f"{DATASET} --steps 1 -o", "new.onnx", ""),
}
# Each command up to its output, and the file that it writes last.
FOLDER_COMMANDS = {
    "minibatch": ("data --cfg cfg.yml --force -o", "manifest.json"),
    "visualize": ("p.jsonl -o", "index.html"),
    "export": ("p.jsonl --format crops --force -o", "index.csv"),
}


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    for seed, stem in enumerate("ab"):
        write_image(f"data/{stem}.png", seed=seed)
        write_xml(f"data/{stem}.xml", [("dog", 11, 21, 60, 70)])
    write_lines("p.jsonl", [proposal_line(stem, [[10, 20, 59, 69]]) | {"image": f"data/{stem}.png"} for stem in "ab"])
    write_text("classes.txt", "dog\n")
    write_text("ids.txt", "a\nb\n")
    write_text("cfg.yml", "TRAIN: {SCALES: [64]}\nTEST: {SCALES: [64]}\n")
    rng = np.random.default_rng(0)
    save_graph(
        "head.onnx",
        """head (float[1, 3, H, W] image) => (float[1, 15, h, w] scores, float[1, 60, h, w] deltas) {
            sums = Conv <strides = [16, 16]> (image, for_sums)
            features = Relu (sums)
            scores = Conv (features, for_scores)
            deltas = Conv (features, for_deltas)
        }""",
        for_sums=rng.normal(0, 1e-3, (8, 3, 16, 16)).astype(np.float32),
        for_scores=rng.normal(0, 0.1, (15, 8, 1, 1)).astype(np.float32),
        for_deltas=rng.normal(0, 0.01, (60, 8, 1, 1)).astype(np.float32),
    )


def attempt(command, output, *flags, status=0):
    arguments = (FILE_COMMANDS | FOLDER_COMMANDS)[command][0]
    return run(*command.split(), *arguments.split(), output, *flags, status=status).stderr


@pytest.fixture(params=FILE_COMMANDS)
def command(request, require):
    if request.param == "model train":
        require(find_spec("torch"), "PyTorch is not installed: pip install '.[train]'")
    return request.param


def test_every_command_that_writes_is_here():
    def writers(group, above=""):
        for name, each in group.commands.items():
            if isinstance(each, click.Group):
                yield from writers(each, f"{name} ")
            elif {"output", "plot"} & {parameter.name for parameter in each.params}:
                yield above + name

    assert set(writers(frcnn)) == {*FILE_COMMANDS, *FOLDER_COMMANDS}


def test_an_input_is_never_an_output(command):
    arguments, name, files = FILE_COMMANDS[command]
    before = folder_bytes(".")
    for file in files.split() + OF_DATASET.split() * (DATASET in arguments):
        # By way of a link, so that the name suits the format.
        os.symlink(file, name)
        for flags in (["--force"], []):
            message = attempt(command, name, *flags, status=1)
            assert "is an input" in message and "--force" not in message, file
        os.remove(name)
    assert folder_bytes(".") == before


def test_only_a_file_that_can_be_written_is_taken(command):
    name, before = FILE_COMMANDS[command][1], os.listdir()
    assert "is a folder" in attempt(command, f"{name}/", "--force", status=1)
    assert "ids.txt is a file" in attempt(command, f"ids.txt/{name}", status=1)
    assert os.listdir() == before


@pytest.mark.parametrize("command", [name for name in FILE_COMMANDS if name != "model train"])
def test_a_link_is_kept_and_its_file_replaced_only_by_force(command):
    name = FILE_COMMANDS[command][1]
    os.symlink(stored := write_text(f"store/{name}", "mine"), name)
    assert "--force" in attempt(command, name, status=1) and stored.read_text() == "mine"
    attempt(command, name, "--force")
    assert os.path.islink(name) and stored.stat().st_size > 100 and os.listdir("store") == [name]


@pytest.mark.parametrize("command", FOLDER_COMMANDS)
def test_a_users_files_in_the_folder_are_safe(command):
    last = FOLDER_COMMANDS[command][1]
    write_text(f"out/{last}", "{}")
    assert last in attempt(command, "out", status=1)
    assert folder_bytes("out") == {last: b"{}"}
    assert "is a file" in attempt(command, "ids.txt", status=1)
    assert "cannot write" in attempt(command, "ids.txt/out", status=1)


@pytest.mark.parametrize("command", FOLDER_COMMANDS)
def test_writing_twice_among_the_photos_changes_none_and_adds_none(command):
    mine = folder_bytes(shutil.copytree("data", "copy"))
    os.symlink("data", "link")
    for output in ("data", "link"):
        attempt(command, output)
    assert Path("data", FOLDER_COMMANDS[command][1]).exists() and os.path.islink("link")
    assert mine.items() <= folder_bytes("data").items()
    assert list(find_images("data")) == ["a.png", "b.png"]
