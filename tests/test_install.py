import runpy
from importlib.metadata import version

from helpers import ROOT

requirements = runpy.run_path(str(ROOT / "install.py"))["requirements"]


def test_what_an_environment_has_stays_as_it_is():
    bare, furnished = requirements(["heic"], []), requirements(["heic"], ["cv2", "onnxruntime"])
    assert {item.split(">=")[0] for item in set(bare) - set(furnished)} == {
        "onnxruntime",
        "opencv-contrib-python",
        "opencv-contrib-python-headless",
    }
    pins = [item.split("==") for item in set(furnished) - set(bare)]
    assert len(pins) >= 2 and all(version(name) == pinned for name, pinned in pins)
    assert "pillow-heif>=1" in furnished
