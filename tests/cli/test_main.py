"""What holds for every command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from frcnn_tools.errors import printable
from helpers import COMMAND, run, write_image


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


def test_a_run_leaves_nothing_in_the_home_folder():
    home = Path("home").absolute()
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    # A script or a Dask worker comes in this way, with no command line.
    code = "import frcnn_tools as frcnn; frcnn.im_proposals(frcnn.load_model(), 'a.jpg')"
    write_image("a.jpg")
    subprocess.run([sys.executable, "-c", code], env=environment | {"HOME": str(home)}, check=True)
    assert not list(home.iterdir())


def test_telemetry_that_has_started_is_stopped():
    code = (
        "import sys, types; sys.modules['onnxruntime'] = types.SimpleNamespace("
        "disable_telemetry_events=lambda: print('stopped')); import frcnn_tools"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "stopped\n"
