"""The peers that need PyTorch. Each returns seconds an item, after warming up."""

from typing import Any

import torch
from torchvision.models import detection

from frcnn_tools.runs.parallel import usable_cpus

from .peers import PlainBatches, paths, read, seconds_each, seconds_to_drain


def detector(name: str) -> Any:
    """With batch statistics taken from noise, so that activations have the size that trained ones do."""
    torch.manual_seed(0)
    model = getattr(detection, name)(weights=None, weights_backbone=None)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.backbone(torch.randn(2, 3, 160, 160))
    return model.eval()


def torchvision_rpn(listing: str, name: str) -> float:
    torch.set_num_threads(usable_cpus())
    model = detector(name)

    @torch.inference_mode()
    def propose(path: str) -> object:
        batch = model.transform([torch.from_numpy(read(path)).permute(2, 0, 1).flip(0) / 255])[0]
        return model.rpn(batch, model.backbone(batch.tensors))

    return seconds_each(propose, paths(listing))


def data_loader(roidb: str, count: str, folder: str = "") -> float:
    batches: Any = PlainBatches(roidb, count, folder)
    loader = iter(torch.utils.data.DataLoader(batches, batch_size=None, num_workers=2))
    next(loader)
    return seconds_to_drain(loader)
