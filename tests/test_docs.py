"""The manual's commands run, and the package works outside the checkout."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from frcnn_cli.main import frcnn
from frcnn_tools import Config, limits
from frcnn_tools.config import key_of
from frcnn_tools.rpn.presets import PRESETS
from helpers import ROOT, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


@pytest.fixture
def folders(data):
    """The two folders that the manual's examples use."""
    for name in ("images", "labelled"):
        shutil.copytree(data, name)


def test_the_cli_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs/cli_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/cli.md").read_text()


def test_every_help_has_an_example_that_parses():
    for section in (ROOT / "docs/cli.md").read_text().split("\n## ")[1:]:
        examples = re.findall(r"(?m)^    frcnn (.*)", section.split("Example:")[1])
        assert examples
        for example in examples:
            command, arguments = frcnn, shlex.split(example)
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            assert command.make_context("frcnn", arguments).params


def test_every_preset_and_setting_is_documented():
    help_text = "".join(run("propose", "--help").stdout.split())
    assert [
        name for name in PRESETS if name not in help_text or f"`{name}`" not in (ROOT / "docs/models.md").read_text()
    ] == []
    keys = [key_of(field) for field in Config.__struct_fields__ if field != "given"]
    assert [key for key in keys if f"`{key}`" not in (ROOT / "docs/settings.md").read_text()] == []
    assert f"{limits.MAX_OBJECTS:,}" in (ROOT / "docs/datasets.md").read_text()


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/datasets.md", "docs/formats.md", "docs/gallery.md", "docs/settings.md", "docs/large-runs.md"],
)
def test_documented_commands(page, folders, documented, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: Path(url.removeprefix("file://")).exists())
    documented(page)


def test_documented_python(folders, documented, require):
    require(find_spec("torch"), "PyTorch is not installed: pip install '.[torch]'")
    assert documented("docs/python.md")["loss"].isfinite()


def test_demo():
    subprocess.run([sys.executable, ROOT / "examples/demo.py"], check=True)
    assert len(list(Path("demo/visualizations").glob("*.jpg"))) == 18


def test_help_imports_nothing_heavy():
    code = "import sys, frcnn_cli.main; print({'numpy', 'cv2', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_wheel_runs_by_itself(data):
    outputs = shutil.ignore_patterns(".*", "build", "runs", "demo", "*.egg-info")
    shutil.copytree(ROOT, "source", ignore=lambda folder, names: outputs(folder, names) if Path(folder) == ROOT else ())
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", "dist", "source"], check=True)
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if "dist-info" not in name} == {
            "frcnn_cli",
            "frcnn_models",
            "frcnn_tools",
        }
        wheel.extractall("site")
    # -S hides the editable install, and leaves only the wheel and its dependencies.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["site", sysconfig.get_path("purelib")])}
    for command in (["propose", data], ["minibatch", data], ["visualize"]):
        subprocess.run([sys.executable, "-S", "-m", "frcnn_cli", *command], env=environment, check=True)
    assert Path("visualizations/gallery/gallery.js").exists()
