import os
import shutil
from pathlib import Path

import pytest

from frcnn_tools import FrcnnError
from frcnn_tools.files.folders import new_folder
from frcnn_tools.files.paths import walk
from frcnn_tools.files.pictures import PassedOver, find_images
from helpers import ROOT, write_text


def publish(output, names, kind="export", force=True, inputs=(), text="ours"):
    with new_folder(output, kind, force, inputs) as staging:
        for name in names:
            write_text(staging / name, text)


def visible(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_second_run_replaces_only_the_first_runs_files():
    write_text("out/notes.txt", "mine")
    publish("out", ["a.txt", "old/b.txt", "edited.txt"])
    write_text("out/edited.txt", "OURS")
    with pytest.raises(FrcnnError, match="--force"):
        publish("out", ["a.txt"], force=False)
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    publish("copy", ["a.txt"], text="second")
    assert visible("copy") == {"notes.txt": "mine", "edited.txt": "OURS", "a.txt": "second"}
    assert not Path("copy/old").exists()


@pytest.mark.parametrize("name", ["index.html", "index.html/a.txt"])
def test_a_users_file_is_never_replaced(name):
    write_text("out/index.html", "mine")
    with pytest.raises(FrcnnError, match=r"index\.html is in the way"):
        publish("out", ["a.txt", name])
    assert os.listdir("out") == ["index.html"] and visible("out") == {"index.html": "mine"}


def test_our_own_file_is_kept_when_it_is_an_input():
    publish("out", ["a.jpg"])
    os.symlink("out/a.jpg", "link.jpg")
    with pytest.raises(FrcnnError, match="is an input"):
        publish("out", ["b.jpg"], inputs=["link.jpg"])
    assert visible("out") == {"a.jpg": "ours"}


def test_a_failed_run_leaves_nothing():
    with pytest.raises(KeyboardInterrupt), new_folder("out", "export", False) as staging:
        write_text(staging / "a.txt", "half")
        raise KeyboardInterrupt
    assert not os.listdir()


def test_a_users_own_list_of_files_proves_nothing():
    mine = {"gallery/files.txt": "a.jpg\ngallery/index.js\n", "gallery/index.js": "show()", "a.jpg": "mine"}
    for name, text in mine.items():
        write_text(f"site/{name}", text)
    publish("site", ["index.html"], "gallery")
    assert visible("site") == {**mine, "index.html": "ours"}


def test_a_gallery_of_an_earlier_release_is_ours():
    shutil.copytree(ROOT / "tests/released/0.3.0/gallery", "photos/old")
    assert not list(find_images("photos"))
    publish("photos/old", ["index.html"], "gallery")
    assert visible("photos/old") == {"index.html": "ours"}


@pytest.mark.parametrize("output", ["photos", "photos/out"])
def test_our_pictures_are_no_input_beside_a_users(output):
    write_text("photos/a.jpg", "mine")
    publish(output, ["a.proposals.jpg", "gallery/0.jpg"], "gallery")
    passed_over = PassedOver()
    assert list(find_images("photos", passed_over)) == ["a.jpg"]
    assert "frcnn wrote them: 2 (" in passed_over.notes()[0]


def test_an_export_is_read_only_when_it_is_named():
    publish("photos/out", ["a.jpg", "a.xml"])
    assert not list(walk("photos", (".jpg", ".xml")))
    assert (list(find_images("photos/out")), list(walk("photos/out", (".xml",)))) == (["a.jpg"], ["a.xml"])


def test_other_formats_and_frames_are_counted_and_named():
    for name in ["a.AVIF", "b.jp2", "c.NEF", "clip.mp4", "notes.txt", *(f"scans/{n}.dcm" for n in range(7))]:
        write_text(f"in/{name}", "")
    passed_over = PassedOver()
    assert list(find_images("in", passed_over)) == ["a.AVIF", "b.jp2"]
    passed_over.add_frames("still.gif", 1)
    passed_over.add_frames("stack.tif", 40)
    raw, video, dicom, frames = passed_over.notes()
    assert raw.endswith(": 1 (in/c.NEF)") and video.endswith(": 1 (in/clip.mp4)")
    assert "DICOM" in dicom and ": 7 (in/scans/0.dcm, " in dicom and dicom.endswith("4.dcm, ...)")
    assert frames.endswith(": 1 (stack.tif (40 frames))")


def test_a_subfolder_that_stayed_empty_is_not_published():
    with new_folder("out", "export", False) as staging:
        (staging / "crops/below").mkdir(parents=True)
        write_text(staging / "index.csv", "ours")
    assert [path.name for path in Path("out").glob("[!.]*")] == ["index.csv"]
