import errno
import os
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from frcnn_tools import FrcnnError
from frcnn_tools.files import locks
from frcnn_tools.files.outputs import new_file


def test_a_failed_write_keeps_the_old_file():
    Path("a").write_text("old")
    with pytest.raises(FrcnnError, match="--force"), new_file(Path("a"), False):
        pass
    with pytest.raises(KeyboardInterrupt), new_file(Path("a"), True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a", "old")]


def write(output, force=True, inputs=()):
    with new_file(output, force, inputs) as file:
        file.write(b"new")


@pytest.mark.parametrize("output", ["a", "./sub/../a", "link", "hard", "linked-folder/a"])
def test_an_input_is_never_replaced_under_any_name(output):
    Path("a").write_text("old")
    Path("sub").mkdir()
    os.symlink("a", "link")
    os.link("a", "hard")
    os.symlink(".", "linked-folder")
    for force in (False, True):
        with pytest.raises(FrcnnError, match="is an input") as refusal:
            write(output, force, [None, "missing", "a"])
        assert "--force" not in str(refusal.value)
    assert Path("a").read_text() == "old"


def test_a_link_is_written_through():
    os.symlink("store/a", "link")
    write("link", force=False)
    write("link")
    assert os.readlink("link") == "store/a" and Path("store/a").read_text() == "new"


@pytest.mark.parametrize("output", ["", ".", "..", "results/", "results/.", Path()])
def test_a_folder_is_no_file_name(output):
    with pytest.raises(FrcnnError, match="is a folder"):
        write(output)
    assert not os.listdir()


@pytest.fixture
def without_flock(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("portalocker.portalocker.LOCKER", refuse)
    monkeypatch.setattr(locks, "_BEAT_SECONDS", 0.01)


@pytest.mark.parametrize("flock", [True, False])
@pytest.mark.parametrize("wait_seconds", [0, 0.1])
def test_one_writer_at_a_time(flock, wait_seconds, request):
    if not flock:
        request.getfixturevalue("without_flock")
    with locks.locked(Path("lock"), Path("a"), wait_seconds):
        assert Path("lock.alive").exists() != flock
        with pytest.raises(FrcnnError, match="another run"), locks.locked(Path("lock"), Path("a"), wait_seconds):
            pass
    write("a")
    assert os.listdir() == ["a"]


def test_a_killed_run_does_not_block_the_next_without_flock(without_flock, monkeypatch):
    monkeypatch.setattr(locks, "_DEAD_AFTER_SECONDS", 0.05)
    Path(".a.lock.alive").write_bytes(b"its last beat")
    write("a")
    assert os.listdir() == ["a"]


def test_a_waiting_writer_gets_its_turn():
    with ExitStack() as first:
        first.enter_context(locks.locked(Path("lock"), Path("a")))
        threading.Timer(0.05, first.close).start()
        with locks.locked(Path("lock"), Path("a"), 30):
            assert Path("lock").exists()
    assert not os.listdir()
