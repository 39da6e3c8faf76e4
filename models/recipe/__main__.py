"""From a VOC folder to the bundled int8 models. Run it again to go on after an interruption."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from frcnn_tools import Entry, evaluate_recall, imdb_proposals, load_model, load_roidb, read_image
from frcnn_tools.boxes import to_continuous
from frcnn_tools.rpn.preprocess import preprocess

from . import teacher
from .detr import load_teacher
from .export import export, input_spec
from .network import Network
from .plans import PLANS, Plan
from .slim import slim_backbone, slim_feed_forwards
from .train import train
from .views import Sample

HOLD_OUT_EVERY = 12
SLIMMING_IMAGES = 128
CALIBRATION_IMAGES = 64


def spread(entries: Sequence[Entry], count: int) -> Sequence[Entry]:
    return entries[:: max(1, len(entries) // count)][:count]


def resized(entry: Entry, short_side: int) -> np.ndarray:
    """(1, H, W, 3), as the finished model will get it."""
    return preprocess(read_image(str(entry.image)), input_spec(short_side), (entry.width, entry.height), 32)[0]


def label(entries: Sequence[Entry], cache: Path) -> list[Sample]:
    """Each image's annotated objects, and the teacher's."""
    detections = torch.load(cache) if cache.exists() else {}
    if missing := [entry for entry in entries if entry.id not in detections]:
        print(f"labelling {len(missing)} images with the teacher", flush=True)
        trunk, decoder = load_teacher()
        trunk = trunk.bfloat16().to(memory_format=torch.channels_last)
        for entry in missing:
            pixels = resized(entry, teacher.SHORT_SIDE)
            detections[entry.id] = teacher.detect(trunk, decoder, pixels, (entry.width, entry.height))
        torch.save(detections, cache)
    return [
        Sample(
            str(entry.image),
            entry.width >= entry.height,
            teacher.merge_labels(to_continuous(entry.boxes), detections[entry.id]),
        )
        for entry in entries
    ]


def starting_network(plan: Plan, entries: Sequence[Entry]) -> Network:
    torch.manual_seed(0)
    trunk, decoder = load_teacher()
    del decoder.layers[plan.decoder_layers :]
    images = [teacher.as_input(resized(entry, plan.short_side)) for entry in spread(entries, SLIMMING_IMAGES)]
    slim_feed_forwards(trunk, decoder, images, plan.feed_forward_width)
    if plan.backbone:
        slim_backbone(trunk, images, *plan.backbone)
    return Network(trunk, decoder, plan.dense_width)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models.recipe", description=__doc__)
    parser.add_argument("voc", type=Path, help="VOC 2007's year folder")
    parser.add_argument("--split", default="trainval")
    parser.add_argument("--model", nargs="+", choices=list(PLANS), default=list(PLANS))
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for labels, checkpoints and the models")
    options = parser.parse_args()
    if "test" in options.split:
        parser.error("the test split is for reported figures only")
    logging.basicConfig(level=logging.ERROR)
    options.work.mkdir(parents=True, exist_ok=True)

    everything = load_roidb(options.voc, split=options.split).entries
    held_out = everything[::HOLD_OUT_EVERY]
    entries = [entry for index, entry in enumerate(everything) if index % HOLD_OUT_EVERY]
    samples = label(entries, options.work / "labels.pt")
    calibration = [str(entry.image) for entry in spread(entries, CALIBRATION_IMAGES)]
    for name in options.model:
        plan, paths = PLANS[name], (options.work / f"{name}-float.onnx", options.work / f"{name}.onnx")
        network = train(starting_network(plan, entries), samples, plan, options.work / f"{name}.pt")
        export(network, plan.short_side, calibration, *paths)
        for path in paths:
            figures = evaluate_recall((boxes for boxes, _ in imdb_proposals(load_model(path), held_out)), held_out)
            print(f"{path}, held out:", ", ".join(f"AR@{top} {100 * row['ar']:.1f}" for top, row in figures.items()))


if __name__ == "__main__":
    main()
