"""What --resume keeps and redoes, and which files are ours."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from frcnn_tools import FrcnnError, MinibatchDump, Minibatches, load_roidb, write_minibatches
from helpers import ROOT, folder_bytes, labelled_folder, run, write_image, write_text, write_xml

DOG = [("dog", 1, 1, 50, 50)]
SMALL = ["--set", "TRAIN.SCALES=50"]


def dump(source="data", output="out", resume=False, shard=(0, 1), keys=None, **options):
    batches = Minibatches(load_roidb(source), {"TRAIN.SCALES": 50, "ANCHOR_SIZES": 16} | (keys or {}), **options)
    return write_minibatches(batches, output, resume=resume, shard=shard)


def redone_by_resuming(source="data", **options):
    """The number of batches, once the result is known to be an unbroken run's."""
    report = dump(source, resume=True, **options)
    dump(source, "whole", **options)
    assert folder_bytes("out") == folder_bytes("whole")
    shutil.rmtree("whole")
    return report.written


def test_a_changed_image_or_label_redoes_its_two_batches(data):
    dump(anchor_targets=True)
    os.utime("data/a.jpg", (0, 0))
    assert redone_by_resuming(anchor_targets=True) == 0
    write_image("data/a.jpg", seed=9)
    assert redone_by_resuming(anchor_targets=True) == 2
    write_xml("data/b.xml", DOG)
    assert redone_by_resuming(anchor_targets=True) == 2


def test_another_dataset_with_the_same_labels(data):
    dump()
    shutil.copytree(data, "other")
    write_image("other/c.jpg", seed=9)
    assert redone_by_resuming("other") == 2


def test_added_and_removed_images_move_the_other_batches(data):
    dump(epochs=2)
    labelled_folder("data", {"0": DOG, "z": DOG})
    assert redone_by_resuming(epochs=2) == 8
    os.remove("data/a.jpg")
    os.remove("data/a.xml")
    assert redone_by_resuming(epochs=2) == 0


@pytest.mark.parametrize(
    "options",
    [
        {"anchor_targets": True},
        {"keys": {"TRAIN.SCALES": [40, 50]}},
        {"keys": {"TRAIN.RANDOM_DOWNSAMPLE": True}},
        {"keys": {"TRAIN.HAS_RPN": False, "TRAIN.IMS_PER_BATCH": 1}},
    ],
)
def test_a_random_batch_is_not_moved(data, options):
    dump(shuffle=False, **options)
    labelled_folder("data", {"z": DOG})
    assert redone_by_resuming(shuffle=False, **options) == 5


def test_repairing_the_image_that_stopped_a_dump(data):
    whole = Path("data/c.jpg").read_bytes()
    Path("data/c.jpg").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(FrcnnError, match=r"c\.jpg"):
        dump(shuffle=False)
    written = len(list(Path("out").glob("*.npz")))
    Path("data/c.jpg").write_bytes(whole)
    assert redone_by_resuming(shuffle=False) == 6 - written <= 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: b"",
        lambda good: good[:-9],
        lambda good: bytes(len(good)),
        lambda good: good[:8192] + bytes(4096) + good[12288:],
        lambda good: bytes(30) + good[30:],
        lambda good: Path("out/000001.npz").read_bytes(),
    ],
    ids=["empty", "cut", "zeroed", "hole", "header", "another"],
)
def test_a_damaged_file_is_written_again(data, damage):
    dump()
    file = Path("out/000002.npz")
    file.write_bytes(damage(file.read_bytes()))
    assert redone_by_resuming() == 1


def test_more_batches_are_added_but_fewer_are_refused(data):
    dump(count=4)
    assert redone_by_resuming(count=9) == 5
    with pytest.raises(FrcnnError, match="9 batches, not 6"):
        dump(resume=True)
    assert len(MinibatchDump("out")) == 9


@pytest.mark.parametrize("change", ["TRAIN.RPN_BATCHSIZE=64", "ANCHOR_RATIOS=1", "ANCHOR_GRID_ROUNDING=ceil"])
def test_anchor_keys_count_only_with_anchor_targets(data, change):
    run("minibatch", data, *SMALL)
    messages = run("minibatch", data, *SMALL, "--resume", "--set", change).stderr
    assert "resuming after 6 of 6" in messages and f"no effect: {change.split('=')[0]}" in messages
    assert "other settings" in run("minibatch", data, *SMALL, "--resume", "--anchor-targets", status=1).stderr
    run("minibatch", data, *SMALL, "--force", "--anchor-targets")
    refusal = run("minibatch", data, *SMALL, "--resume", "--anchor-targets", "--set", change, status=1).stderr
    assert f"other settings ({change.split('=')[0]})" in refusal


@pytest.mark.parametrize("added", [True, False])
def test_a_folder_that_changes_between_shards(data, added):
    assert dump(shard=(0, 2), shuffle=False).awaited == 3
    if added:
        labelled_folder("data", {"0": DOG})
    else:
        write_image("data/a.jpg", seed=9)
    with pytest.raises(FrcnnError, match="changed"):
        dump(shard=(1, 2), shuffle=False)
    assert dump(shard=(1, 2), shuffle=False, resume=True).awaited
    assert not Path("out/manifest.json").exists()
    assert not dump(shard=(0, 2), shuffle=False, resume=True).awaited
    assert redone_by_resuming(shuffle=False) == 0


@pytest.mark.parametrize("flag", ["--force", "--resume"])
@pytest.mark.parametrize(
    ("name", "content"), [("manifest.json", '{"count": 5}'), ("manifest.json", ""), ("000001.npz", "mine")]
)
def test_a_users_file_is_never_replaced(data, flag, name, content):
    write_text(f"minibatches/{name}", content)
    assert f"{name} is not a file that frcnn wrote" in run("minibatch", data, flag, status=1).stderr
    assert folder_bytes("minibatches") == {name: content.encode()}


def test_a_dump_of_0_3_0_is_ours(data):
    shutil.copytree(ROOT / "tests/released/0.3.0/dump", "minibatches")
    flags = ["--set", "TRAIN.SCALES=20", "--no-flip", "--no-shuffle"]
    assert "resuming after 0 of 3" in run("minibatch", data, *flags, "--resume").stderr


def test_a_linked_folder_stays_a_link(data):
    os.mkdir("scratch")
    os.symlink("scratch", "out")
    dump()
    assert Path("out").is_symlink() and len(MinibatchDump("scratch")) == 6


def test_shards_without_flock(data, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr("portalocker.portalocker.LOCKER", unsupported)
    for number in (1, 0):
        dump(shard=(number, 2))
    assert redone_by_resuming() == 0


def test_latin_1_names_stay_apart():
    labelled_folder("data", {os.fsdecode(b"caf\xe9"): DOG, os.fsdecode(b"caf\xe8"): DOG})
    run("minibatch", "data", *SMALL)
    annotations = json.loads(Path("minibatches/manifest.json").read_text())["annotations"]
    assert sorted(annotations) == ["../data/caf\\xe8.jpg", "../data/caf\\xe9.jpg"]
