import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from frcnn_tools import FrcnnError, im_proposals, load_model, load_roidb
from frcnn_tools.training.command import train_model
from helpers import read_lines, run, write_xml


def flagpoles(count=10, folder="poles"):
    """Each object is a square of ground round a small white dot, which no model could guess."""
    rng = np.random.default_rng(count)
    Path(folder).mkdir()
    for index in range(count):
        image = cv2.GaussianBlur(rng.integers(0, 120, (128, 160, 3), np.uint8), (0, 0), 2)
        spots = np.add(rng.integers(0, 20, (4, 2)), [(25, 20), (105, 20), (25, 80), (105, 80)]).tolist()
        for spot in spots:
            cv2.circle(image, spot, 3, (255, 255, 255), -1)
        cv2.imwrite(f"{folder}/{index}.png", image)
        write_xml(f"{folder}/{index}.xml", [("flag", x - 12, y - 12, x + 14, y + 14) for x, y in spots], (160, 128))
    return folder


def test_ten_images_teach_it_objects_that_it_could_not_guess(torch):
    result = run("model", "train", flagpoles(), "-o", "mine.onnx", "--steps", 60)
    _, objects, before, after = next(
        line for line in result.stdout.splitlines() if line.startswith("class flag")
    ).rsplit(None, 3)
    assert (objects, float(before) < 40, float(after) > 60) == ("8", True, True)
    assert [path.name for path in Path().iterdir() if path.is_file()] == ["mine.onnx"]

    description = json.loads(run("model", "info", "mine.onnx", "--json").stdout)["description"]
    assert description["input"]["scale"] == 2
    assert description["origin"]["started_from"][0].startswith("default.onnx")
    assert (description["origin"]["images"], description["origin"]["steps"]) == (8, 60)

    # On new images, and with PyTorch out of reach.
    code = "import sys; sys.modules['torch'] = None; from frcnn_cli.main import main; main()"
    subprocess.run([sys.executable, "-c", code, "propose", flagpoles(3, "new"), "--model", "mine.onnx"], check=True)
    assert json.loads(run("recall", "proposals.jsonl", "new", "--json").stdout)["10"]["recall"][0] > 0.9
    confident = [sum(score >= description["threshold"] for score in line["scores"]) for line in read_lines()]
    assert 9 <= sum(confident) <= 16

    # It keeps its scale on an image of nine times the size, which takes several tiles.
    boxes, scores = im_proposals(load_model("mine.onnx"), np.tile(cv2.imread("new/0.png"), (3, 9, 1)))
    assert np.median(boxes[:50, 2:] - boxes[:50, :2] + 1, 0) == pytest.approx([27, 27], rel=0.25)
    assert (scores >= description["threshold"]).sum() == pytest.approx(27 * confident[0], rel=0.35)


@pytest.fixture
def always_better(monkeypatch):
    """A few steps teach nothing, and the file is wanted all the same."""
    monkeypatch.setattr("frcnn_tools.training.command._is_worse", lambda before, after: False)


def test_an_interrupted_run_goes_on_to_the_same_bytes(torch, always_better, monkeypatch):
    monkeypatch.setattr("frcnn_tools.training.loop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    folder = flagpoles(3)
    train_model(folder, "whole.onnx", steps=4)

    def interrupt(done, total):
        if done == total // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(folder, "resumed.onnx", steps=4, progress=interrupt)
    with pytest.raises(FrcnnError, match="--resume finishes it"):
        train_model(folder, "resumed.onnx", steps=4)
    with pytest.raises(FrcnnError, match="have changed"):
        train_model(folder, "resumed.onnx", steps=4, seed=4, resume=True)
    reports = []
    train_model(folder, "resumed.onnx", steps=4, resume=True, progress=lambda done, total: reports.append(done))
    assert reports == [75, 100]
    assert Path("resumed.onnx").read_bytes() == Path("whole.onnx").read_bytes()

    again = train_model(load_roidb(folder), "again.onnx", start="whole.onnx", minutes=0.001)
    assert [name.split()[0] for name in again.description.origin.started_from[:2]] == ["whole.onnx", "default.onnx"]


def test_a_worse_result_is_not_written(torch, monkeypatch, photos):
    monkeypatch.setattr("frcnn_tools.training.fitting._TUNING", (20, 4))
    Path("photos").mkdir()
    for name in "ab":
        shutil.copy(photos[0], f"photos/{name}.png")
        write_xml(f"photos/{name}.xml", [("person", 20, 15, 365, 512), ("helmet", 278, 345, 505, 512)], (512, 512))
    assert "worse than default" in run("model", "train", "photos", "--steps", 2, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_imagenet_gives_torchvisions_features(torch, always_better, monkeypatch, photos):
    from safetensors.torch import save_file
    from torchvision.models import resnet18

    from frcnn_tools.rpn.trunk import Trunk
    from frcnn_tools.training import imagenet

    torch.manual_seed(0)
    resnet = resnet18().eval()
    save_file(resnet.state_dict(), "weights.safetensors")
    monkeypatch.setattr(imagenet, "hf_hub_download", lambda *_, revision: "weights.safetensors")
    image = cv2.imread(str(photos[0]))[:256, :256]
    x = (torch.tensor(image[..., ::-1] / 255) - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    with torch.no_grad():
        wanted = torch.nn.Sequential(*list(resnet.children())[:7])(x.permute(2, 0, 1)[None].float())
    found = Trunk(imagenet.imagenet_graph([image]))([image])[2]
    assert np.corrcoef(found.ravel(), wanted.permute(0, 2, 3, 1).ravel())[0, 1] > 0.99

    report = train_model(flagpoles(2), "mine.onnx", start="imagenet", steps=1)
    assert report.before is None
    assert load_model("mine.onnx").description.origin.started_from == (f"timm/resnet18.a1_in1k ({imagenet.REVISION})",)


def test_what_stops_it(torch):
    folder = flagpoles(2)
    assert "not both" in run("model", "train", folder, "--steps", 1, "--minutes", 1, status=2).stderr
    assert "above 0" in run("model", "train", folder, "--minutes", "nan", status=2).stderr
    assert "never replaced" in run("model", "train", folder, "-o", "poles/0.xml", "--force", status=1).stderr
    write_xml("poles/0.xml", [("flag", 50, 50, 20, 70)], (160, 128))
    assert "inverted" in run("model", "train", folder, status=1).stderr
    assert "needs at least 2" in run("model", "train", folder, "--drop-bad", status=1).stderr


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "frcnn_tools.training.fitting", None)
    assert "`train` extra" in run("model", "train", flagpoles(2), status=1).stderr
