"""`propose --resume` redoes exactly what changed, and ends with the bytes of an unbroken run."""

import os
import shutil
from pathlib import Path

import pytest

from helpers import read_lines, run, write_image, write_lines, write_text


@pytest.fixture(autouse=True)
def finished(in_empty_folder):
    for seed in range(4):
        write_image(f"in/{seed}.bmp", 64, 48, seed)
    propose("in")


def propose(*arguments, status=0):
    return run("propose", "--top", 9, "--set", "TEST.SCALES=64", *arguments, status=status).stderr


def assert_resumes(kept, source="in", *flags):
    assert f"resuming after {kept} of" in propose(source, "--resume", *flags)
    propose(source, "-o", "whole.jsonl", "--force")
    assert Path("proposals.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()
    assert not list(Path().glob(".*"))


def test_added_removed_renamed_and_replaced_images():
    before = os.stat("in/1.bmp")
    write_image("in/1.bmp", 64, 48, 7)
    os.utime("in/1.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    write_image("in/0a.bmp", 64, 48, 8)
    os.remove("in/2.bmp")
    os.rename("in/3.bmp", "in/9.bmp")
    assert_resumes(2)


def test_a_moved_folder_is_not_done_again():
    shutil.move("in", "moved")
    assert_resumes(4, "moved")


def test_a_repaired_image():
    write_text("in/4.bmp", "broken")
    assert "4.bmp" in propose("in", "--resume", status=1)
    write_image("in/4.bmp", 64, 48, 4)
    assert_resumes(4)


@pytest.mark.parametrize("name", ["proposals.jsonl", ".proposals.jsonl.part"])
def test_lines_that_a_power_cut_damaged(name):
    text = bytearray(Path("proposals.jsonl").read_bytes())
    os.remove("proposals.jsonl")
    text[100:120] = bytes(20)
    Path(name).write_bytes(text[:-30])
    assert_resumes(2)


def test_namesakes_in_another_folder_neither_get_these_boxes_nor_replace_them_unasked():
    for seed in range(4):
        write_image(f"val/{seed}.bmp", 64, 48, seed + 10)
    before = read_lines()
    assert "4 images that this run leaves out" in propose("val", "--resume", status=1)
    assert "3 images that this run leaves out" in propose("in/0.bmp", "--resume", status=1)
    assert read_lines() == before
    assert_resumes(0, "val", "--force")


def test_a_file_that_convert_cut():
    run("convert", "proposals.jsonl", "--top", 5, "-o", "cut.jsonl")
    os.replace("cut.jsonl", "proposals.jsonl")
    assert "have changed (top)" in propose("in", "--resume", status=1)
    assert_resumes(0, "in", "--force")


@pytest.mark.parametrize("text", ["my notes", '{"boxes": []}\n'])
def test_another_programs_file_is_left_alone(text):
    write_text("proposals.jsonl", text)
    assert "cannot resume" in propose("in", "--resume", status=1)
    assert Path("proposals.jsonl").read_text() == text


def as_before_fingerprints(**changes):
    """The lines as 0.3.0 wrote them, with boxes that no run would make."""
    lines = read_lines()
    for line in lines:
        del line["fingerprint"], line["meta"]["threshold"]
        line["meta"].update(description="0" * 16, **changes)
        line["boxes"][0] = [0, 0, 0, 0]
    return lines


def test_a_finished_file_without_fingerprints_is_made_again():
    write_lines("proposals.jsonl", as_before_fingerprints())
    assert "3 images that this run leaves out" in propose("in/0.bmp", "--resume", status=1)
    assert "have changed (tile)" in propose("in", "--resume", "--tile", 600, status=1)
    assert_resumes(0)


def test_an_earlier_releases_model_is_not_replaced_unasked():
    write_lines("proposals.jsonl", lines := as_before_fingerprints(model="0" * 16))
    assert "an earlier frcnn made it" in propose("in", "--resume", status=1)
    assert read_lines() == lines


def test_an_earlier_releases_interrupted_run_is_finished():
    write_lines(".proposals.jsonl.part", as_before_fingerprints(model="0" * 16)[:2])
    write_text(".proposals.jsonl.run", "0" * 64)
    os.remove("proposals.jsonl")
    assert "was interrupted" in propose("in", status=1)
    assert_resumes(0)


@pytest.mark.parametrize("format", ["mat", "detectron2", "coco"])
def test_another_format_is_updated_only_if_nothing_is_lost(format):
    write_text("in/2.bmp", "broken")
    propose("in", "--format", format, "-o", "p", status=1)
    write_image("in/2.bmp", 64, 48, 2)
    write_image("in/0a.bmp", 64, 48, 8)
    propose("in", "--format", format, "-o", "p", "--resume")
    propose("in", "--format", format, "-o", "whole")
    write_image("in/1.bmp", 64, 48, 7)
    assert "for 1 image were not made again" in propose("in", "--format", format, "-o", "p", "--resume", status=1)
    assert "not a mmdet file" in propose("in", "--format", "mmdet", "-o", "p", "--resume", status=1)
    assert Path("p").read_bytes() == Path("whole").read_bytes()
    assert not list(Path().glob(".*"))


def test_shards_of_a_folder_that_changed():
    propose("in", "--shard", "0/2")
    os.remove("in/0.bmp")
    write_image("in/4.bmp", 64, 48, 4)
    assert "between it and proposals-0-of-2.jsonl" in propose("in", "--shard", "1/2", status=1)
    assert "resuming after 1 of 2" in propose("in", "--shard", "0/2", "--resume")
    assert [line["id"] for number in "01" for line in read_lines(f"proposals-{number}-of-2.jsonl")] == list("1234")
    os.remove("in/1.bmp")
    for number in "01":
        propose("in", "--shard", f"{number}/2", "-o", f"later-{number}.jsonl")
