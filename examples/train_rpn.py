"""Trains a small RPN from a dump alone, and prints its recall on images that it does not train on.

frcnn minibatch DATASET --anchor-targets --dtype uint8 --epochs 1
python examples/train_rpn.py minibatches
"""

import argparse
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad, smooth_l1_loss
from torch.utils.data import DataLoader, Subset
from torchvision.ops import box_convert, box_iou, clip_boxes_to_image, nms

from frcnn_tools import MinibatchDump

Batch = dict[str, Tensor]
TOP = 20
# The dump's boxes are inclusive, and torchvision's are continuous.
FAR_CORNER = torch.tensor([0.0, 0.0, 1.0, 1.0])


class Rpn(nn.Module):
    def __init__(self, stride: int, anchors_a_cell: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 3
        for level in range(round(math.log2(stride))):
            width = min(8 << level, 48)
            layers += [nn.Conv2d(channels, width, 4, stride=2, padding=1), nn.GroupNorm(4, width), nn.ReLU()]
            channels = width
        for reach in (1, 2, 3):
            layers += [nn.Conv2d(channels, 48, 3, padding=reach, dilation=reach), nn.GroupNorm(4, 48), nn.ReLU()]
            channels = 48
        self.layers = nn.Sequential(*layers, nn.Conv2d(channels, 5 * anchors_a_cell, 1))
        self.stride, self.parts = stride, [anchors_a_cell, 4 * anchors_a_cell]

    def forward(self, batch: Batch) -> list[Tensor]:
        """Logits (1, A, h, w) and deltas (1, 4A, h, w), laid out as the `rpn_` blobs are."""
        (height, width), (rows, columns) = batch["data"].shape[2:], batch["rpn_labels"].shape[2:]
        # Pads or crops to whole cells, so that the output has the dump's grid however that was rounded.
        data = pad(batch["data"], (0, columns * self.stride - width, 0, rows * self.stride - height))
        return list(self.layers(data / 64).split(self.parts, 1))


def batches(dump: MinibatchDump, numbers: list[int], shuffle: bool = False) -> Iterator[Batch]:
    """As tensors, with the channels first."""
    channels_last = dump.manifest.layout == "nhwc"
    # Each item is a whole batch already.
    for blobs in DataLoader(Subset(dump, numbers), batch_size=None, shuffle=shuffle):  # type: ignore[arg-type]
        del blobs["im_name"]
        yield {name: blob.movedim(3, 1) if channels_last and blob.ndim == 4 else blob for name, blob in blobs.items()}


def loss_of(net: Rpn, batch: Batch) -> Tensor:
    logits, deltas = net(batch)
    labels = batch["rpn_labels"]
    sampled, positive = labels >= 0, labels == 1
    objectness = binary_cross_entropy_with_logits(logits[sampled], labels[sampled], reduction="sum")
    differences = batch["rpn_bbox_inside_weights"] * (deltas - batch["rpn_bbox_targets"])
    errors = smooth_l1_loss(differences, torch.zeros_like(differences), reduction="none", beta=1 / 9)
    regression = (batch["rpn_bbox_outside_weights"] * errors).sum()
    return objectness / sampled.sum().clamp(min=1) + regression / (4 * positive.sum().clamp(min=1))


def propose(net: Rpn, batch: Batch, dump: MinibatchDump) -> Tensor:
    logits, deltas = (output[0].permute(1, 2, 0) for output in net(batch))
    corners = torch.from_numpy(dump.anchors(*logits.shape[:2])).reshape(-1, 4) + FAR_CORNER
    scores, best = logits.flatten().topk(min(1000, len(corners)))
    centres, sizes = box_convert(corners[best], "xyxy", "cxcywh").split(2, 1)
    shifts, log_ratios = deltas.reshape(-1, 4)[best].split(2, 1)
    boxes = box_convert(torch.cat([centres + shifts * sizes, sizes * log_ratios.exp()], 1), "cxcywh", "xyxy")
    boxes = clip_boxes_to_image(boxes, batch["data"].shape[2:])
    proposals: Tensor = boxes[nms(boxes, scores, 0.7)[:TOP]]
    return proposals


@torch.no_grad()
def recall(net: Rpn, dump: MinibatchDump, numbers: list[int]) -> float:
    found = []
    for batch in batches(dump, numbers):
        objects = batch["gt_boxes"][:, :4] + FAR_CORNER
        found.append(box_iou(objects, propose(net, batch, dump)).amax(1) >= 0.5)
    return float(torch.cat(found).float().mean())


def split(dump: MinibatchDump) -> tuple[list[int], list[int]]:
    """The batches to train on, and those of every fifth image, mirrored or not, to test on."""
    images = [batch.images[0].image for batch in dump.manifest.batches]
    held_out = set(sorted(set(images))[::5])
    training = [number for number, image in enumerate(images) if image not in held_out]
    return training, [number for number, image in enumerate(images) if image in held_out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="minibatches")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    dump = MinibatchDump(arguments.folder)
    strides = dump.config.anchor_strides
    if not strides or strides[0].bit_count() != 1:
        parser.error("write the dump with --anchor-targets, and a stride that is a power of two")
    training, testing = split(dump)
    if not training:
        parser.error("the dump needs at least two images")
    torch.manual_seed(0)
    net = Rpn(strides[0], len(dump.anchors(1, 1)[0, 0]))
    optimizer = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, arguments.epochs * len(training))

    print(f"recall at IoU 0.5 with {TOP} proposals, on {len(testing)} held-out batches")
    print(f"untrained: {recall(net, dump, testing):.1%}")
    for epoch in range(1, arguments.epochs + 1):
        for batch in batches(dump, training, shuffle=True):
            optimizer.zero_grad()
            loss_of(net, batch).backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: {recall(net, dump, testing):.1%}", flush=True)


if __name__ == "__main__":
    main()
