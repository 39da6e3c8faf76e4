import os
import re
import shlex
from importlib import resources
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import ROOT, labelled_folder, run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def require():
    """Skips when something optional is missing, except in CI, which must have everything."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return present

    return check


@pytest.fixture(scope="session")
def shared(require):
    folder = ROOT.parent / "shared"
    require(folder.is_dir(), "the real files and the originals' outputs are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def photos():
    """Freely licensed photos of several shapes, from scikit-image's wheel."""
    folder = Path(str(resources.files("skimage") / "data"))
    return [folder / name for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    """Three 200 x 100 images in labelImg's layout."""
    objects = {
        "a": [("dog", 11, 21, 60, 70), ("cat", 101, 11, 180, 90, 1)],
        "b": [("cat", 21, 11, 120, 60)],
        "c": [("person", 51, 1, 150, 100)],
    }
    return labelled_folder("data", objects)


@pytest.fixture
def documented():
    """Runs the `frcnn` commands and the Python blocks of a page or, given its title, of one section."""

    def execute(page, title=None):
        text = (ROOT / page).read_text()
        text = text.split(f"# {title}\n")[1].split("\n## ")[0] if title else text
        namespace, ran = {}, 0
        for language, block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", text):
            if language == "python":
                exec(block, namespace)
                ran += 1
            for command in re.findall(r"(?m)^frcnn (.*)", block.replace("\\\n", "")):
                run(*shlex.split(command, comments=True))
                ran += 1
        assert ran
        return namespace

    return execute
