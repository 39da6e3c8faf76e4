import json
import os
import subprocess
from pathlib import Path

import numpy as np

from helpers import COMMAND, folder_bytes, labelled_folder, run, write_text

SMALL = ["--set", "TRAIN.SCALES=50"]


def test_dump_and_manifest(data):
    run("minibatch", data, "--no-shuffle", "--layout", "nchw", "--dtype", "float16")
    assert sorted(os.listdir("minibatches")) == [f"00000{index}.npz" for index in range(6)] + ["manifest.json"]
    manifest, blobs = json.loads(Path("minibatches/manifest.json").read_text()), np.load("minibatches/000004.npz")
    assert manifest["batches"][4]["images"] == [{"image": "../data/b.jpg", "id": "b", "flipped": True, "scale": 5}]
    assert (manifest["version"], manifest["classes"][8], manifest["target_stds"][8]) == (1, "cat", [0.1, 0.1, 0.2, 0.2])
    assert (blobs["data"].shape, blobs["data"].dtype, blobs["gt_boxes"].dtype) == (
        (1, 3, 500, 1000),
        np.float16,
        np.float32,
    )


def test_several_processes_write_what_one_worker_does(data):
    arguments = ["minibatch", str(data), "--count", "40", "--anchor-targets", "--set", "TRAIN.SCALES=[150,200]"]
    subprocess.run([*COMMAND, *arguments, "--workers", "2", "-o", "several"], check=True)
    run(*arguments, "--workers", 1, "-o", "one")
    assert len(os.listdir("one")) == 41 and folder_bytes("several") == folder_bytes("one")


def test_a_hundred_batches_by_default():
    labelled_folder("data", {str(index): [("dog", 1, 1, 9, 9)] for index in range(51)})
    assert "a whole epoch is 102 batches and about 6.5 MB; --epochs 1" in run("minibatch", "data", *SMALL).stderr
    assert len(os.listdir("minibatches")) == 101


def test_flags_beat_set_which_beats_the_file(data):
    write_text("a.yml", "RNG_SEED: 1\nTRAIN: {MAX_SIZE: 60, SCALES: [40]}")
    result = run(
        "minibatch", data, "--cfg", "a.yml", *SMALL, "--set", "RNG_SEED=2", "--seed", 0, "--mode", "roi", "--no-flip"
    )
    settings = json.loads(Path("minibatches/manifest.json").read_text())["settings"]
    assert [settings[key] for key in ("RNG_SEED", "TRAIN.SCALES", "TRAIN.MAX_SIZE", "TRAIN.USE_FLIPPED")] == [
        0,
        [50],
        60,
        False,
    ]
    assert "--proposals" in result.stderr


def test_force_removes_only_our_files(data):
    run("minibatch", data, *SMALL, "-o", ".")
    for name in ("notes.txt", "000099.npz"):
        write_text(name, "mine")
    assert "--force" in run("minibatch", data, *SMALL, "-o", ".", status=1).stderr
    run("minibatch", data, *SMALL, "-o", ".", "--count", 1, "--force")
    assert sorted(os.listdir()) == ["000000.npz", "000099.npz", "data", "manifest.json", "notes.txt"]


def test_a_dump_that_cannot_fit_is_refused_at_once(data):
    assert "but the disk has" in run("minibatch", data, "--count", 10**9, status=1).stderr
    assert os.listdir() == ["data"]
