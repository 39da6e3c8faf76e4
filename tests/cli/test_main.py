"""What holds for every command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from distributed import LocalCluster

from frcnn_cli.main import frcnn
from frcnn_tools.errors import printable
from helpers import COMMAND, run, write_image, write_text


def test_names_stay_text():
    assert printable("a\x1b[2J\r\x9b\u202e\udce9\tné\n") == "a\\x1b[2J\\r\\x9b\\u202e\\udce9\tné\n"
    assert "\\x1b]0;title\\x07" in run("check", "\x1b]0;title\x07", status=1).stderr


@pytest.mark.parametrize("command", [["check", "data", "--json"], ["propose", "data", "-o", "-"]])
def test_a_closed_pipe_ends_quietly(data, command):
    reader, writer = os.pipe()
    os.close(reader)
    errors = subprocess.run([*COMMAND, *command], stdout=writer, stderr=subprocess.PIPE, text=True).stderr
    os.close(writer)
    assert "Error" not in errors and "pipe" not in errors


@pytest.fixture
def home(monkeypatch):
    """An empty home folder for new processes, which also inherit no setting that would turn telemetry off."""
    for name in [name for name in os.environ if name.startswith(("ORT_", "XDG_", "CI"))]:
        monkeypatch.delenv(name)
    folder = Path("home").absolute()
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    write_image("a.jpg")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        [*COMMAND, "propose", "a.jpg"],
        [sys.executable, "-c", "import frcnn_tools as frcnn; frcnn.im_proposals(frcnn.load_model(), 'a.jpg')"],
    ],
    ids=["command", "script"],
)
def test_a_run_leaves_no_telemetry(command, home):
    subprocess.run(command, check=True)
    assert not list(home.iterdir())


def test_a_dask_worker_leaves_no_telemetry(home):
    local = "127.0.0.1:0"
    addresses = {"host": "127.0.0.1", "dashboard_address": local, "worker_dashboard_address": local}
    with LocalCluster(n_workers=1, threads_per_worker=1, **addresses) as dask, dask.get_client() as client:
        is_set = "'ORT_DISABLE_TELEMETRY' in __import__('os').environ"
        assert not client.submit(eval, is_set, {}, pure=False).result()
        run("propose", "a.jpg", "--scheduler", dask.scheduler_address)
        assert client.submit(eval, is_set, {}, pure=False).result()
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("pro", "propose"),
        ("propose --model acc", "accurate"),
        ("propose --preset tff", "tffrcnn"),
        ("propose --format wet", "wetectron"),
        ("minibatch --set TRAIN.FG_FR", "TRAIN.FG_FRACTION="),
    ],
)
def test_shell_completion(words, offered):
    *before, start = words.split()
    completions = ShellComplete(frcnn, {}, "frcnn", "_FRCNN_COMPLETE").get_completions(before, start)
    assert [item.value for item in completions] == [offered]


def test_quiet_keeps_warnings_and_errors(data):
    assert run("propose", data, "-q").stderr == ""
    write_text(data / "broken.jpg", "not a picture")
    (line,) = run("propose", data / "broken.jpg", data / "a.jpg", "-q", "--force", status=1).stderr.splitlines()
    assert line.startswith("skipped") and "broken.jpg" in line


def test_telemetry_that_has_started_is_stopped():
    code = (
        "import sys, types; sys.modules['onnxruntime'] = types.SimpleNamespace("
        "disable_telemetry_events=lambda: print('stopped')); import frcnn_tools"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "stopped\n"
