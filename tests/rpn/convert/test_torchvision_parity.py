"""Our proposals against torchvision's own, by each import route. Heads are random and seeded."""

import argparse
import importlib.util
import os
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import im_proposals, load_model, read_image
from frcnn_tools.boxes import clip, from_continuous
from helpers import matched_share, read_pickle, run

SIZE = ["--set", "TEST.SCALES=300", "--set", "TEST.MAX_SIZE=500"]


@pytest.fixture(scope="module")
def torch(require):
    require(importlib.util.find_spec("torchvision"), "torchvision is not installed: pip install '.[torch]'")
    return importlib.import_module("torch")


@pytest.fixture(scope="module")
def images(photos):
    """Square, landscape, portrait and wide."""
    astronaut, cat, coffee, rocket = map(read_image, photos)
    return [astronaut, cat, np.ascontiguousarray(coffee[:, 150:401]), rocket[100:290]]


def as_tensor(torch, image):
    return torch.from_numpy(image[..., ::-1].copy()).permute(2, 0, 1) / 255


def build(torch, name, images):
    from torchvision.models import detection

    torch.manual_seed(0)
    if name in ("resnet18", "keypoints"):
        backbone = detection.backbone_utils.resnet_fpn_backbone(
            backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d, trainable_layers=5
        )
        model = (detection.FasterRCNN if name == "resnet18" else detection.KeypointRCNN)(
            backbone, 2, min_size=300, max_size=500
        )
    else:
        size = {} if "320" in name else {"min_size": 300, "max_size": 500}
        model = getattr(detection, name)(
            weights=None, weights_backbone=None, num_classes=2, rpn_score_thresh=0.05 * ("mobile" in name), **size
        )
    # Statistics of real photos, and heads strong enough to move the boxes, as training would leave them.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # Without this shift a deep random network is chaotic, and magnifies rounding a thousandfold.
            torch.nn.init.constant_(layer.bias, 1)
    with torch.no_grad():
        model.eval()
        batch = model.transform([as_tensor(torch, image) for image in images])[0].tensors
        features = list(model.backbone.train()(batch).values())
        for layer, maps, spread in zip(
            (model.rpn.head.cls_logits, model.rpn.head.bbox_pred), model.rpn.head(features), (1, 0.3), strict=True
        ):
            layer.weight *= spread / maps[0].std()
    return model.eval()


def assert_parity(torch, model, path, images):
    from torchvision.models.detection.transform import resize_boxes

    net = load_model(path)
    for image in images:
        with torch.no_grad():
            batch = model.transform([as_tensor(torch, image)])[0]
            theirs = resize_boxes(
                model.rpn(batch, model.backbone(batch.tensors))[0][0], batch.image_sizes[0], image.shape[:2]
            )
        ours = im_proposals(net, image, top=model.rpn.post_nms_top_n())[0]
        assert len(theirs) > 50
        assert abs(len(ours) - len(theirs)) <= 0.01 * len(theirs)
        assert matched_share(clip(from_continuous(theirs.numpy()), *image.shape[1::-1]), ours, 0.5) >= 0.99


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("resnet18", SIZE),
        ("keypoints", SIZE),
        ("maskrcnn_resnet50_fpn_v2", SIZE),
        ("fasterrcnn_mobilenet_v3_large_fpn", SIZE),
        ("fasterrcnn_mobilenet_v3_large_320_fpn", ["--preset", "torchvision-mobilenet-320"]),
    ],
)
def test_checkpoint(torch, images, name, flags):
    model = build(torch, name, images)
    wrapped = {f"module.{key}": value for key, value in model.state_dict().items()}
    torch.save({"epoch": 3, "args": argparse.Namespace(), "model": wrapped}, "a.pth")
    run("model", "import", "a.pth", *flags)
    assert_parity(torch, model, "a-rpn.onnx", images)


def test_checkpoint_with_the_old_names(torch, images):
    model = build(torch, "resnet18", images)
    old = {re.sub(r"(_blocks\.\d|head\.conv)(\.0)+", r"\1", key): value for key, value in model.state_dict().items()}
    torch.save(old, "a.pth")
    run("model", "import", "a.pth", *SIZE)
    assert_parity(torch, model, "a-rpn.onnx", images[:1])


def export(torch, module, example, path, **options):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), path, input_names=["x"], opset_version=11, dynamo=False, **options)


@pytest.mark.parametrize("name", ["resnet18", "fasterrcnn_mobilenet_v3_large_fpn"])
def test_whole_detector(torch, images, name):
    model = build(torch, name, images)
    export(torch, model, [as_tensor(torch, images[1])], "a.onnx")
    assert "frcnn model import" in run("propose", "a.onnx", "--model", "a.onnx", status=1).stderr
    assert "--preset takes" in run("model", "import", "a.onnx", status=2).stderr
    run(
        "model", "import", "a.onnx", "--preset", "torchvision" if name == "resnet18" else "torchvision-mobilenet", *SIZE
    )
    assert_parity(torch, model, "a-rpn.onnx", images)


def test_head_graph_and_one_that_works_at_one_size(torch, images):
    model = build(torch, "resnet18", images)

    class Heads(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, image):
            return self.model.rpn.head(list(self.model.backbone(image).values()))[::-1]

    export(torch, Heads().eval(), torch.zeros(1, 3, 320, 416), "fixed.onnx")
    assert (
        "exported for one image size"
        in run("model", "import", "fixed.onnx", "--preset", "torchvision", *SIZE, status=1).stderr
    )
    assert os.listdir() == ["fixed.onnx"]
    export(torch, Heads().eval(), torch.zeros(1, 3, 320, 416), "a.onnx", dynamic_axes={"x": {2: "h", 3: "w"}})
    run("model", "import", "a.onnx", "--preset", "torchvision", *SIZE)
    assert_parity(torch, model, "a-rpn.onnx", images)


def test_a_checkpoint_runs_no_code(torch):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"model": Payload()}, "a.pth")
    assert "state_dict" in run("model", "import", "a.pth", status=1).stderr
    assert not Path("ran").exists()


def test_the_manuals_walk_from_checkpoint_to_detectron2(torch, images, data, documented):
    torch.save(build(torch, "resnet18", images).state_dict(), "checkpoint.pth")
    shutil.copytree(data, "labelled")
    shutil.copytree(data, "images")
    documented("docs/models.md", "From a torchvision checkpoint to a Detectron2 proposal file")
    assert read_pickle("proposals.pkl")["ids"] == ["a", "b", "c"]
