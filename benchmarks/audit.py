"""Plants each fault in a tenth of a dataset's images, and counts those that the audit ranks in the top fifth.

python -m benchmarks.audit /data/VOC2007 --split test --images 500
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from frcnn_tools import Dataset, Entry, Suspect, box_iou, load_model, load_roidb
from frcnn_tools.boxes import sides
from frcnn_tools.proposals.audit.evidence import Evidence, gather_evidence, least_sides
from frcnn_tools.proposals.audit.ranking import rank_suspects
from frcnn_tools.proposals.audit.run import AUDIT_MODEL
from frcnn_tools.proposals.audit.suspect import Kind
from frcnn_tools.proposals.audit.zoom import zoomed_if_it_helps
from frcnn_tools.runs.parallel import ordered_map

FAULTY_SHARE, REVIEWED_SHARE = 0.1, 0.2
Fault = Callable[[Entry, int, np.random.Generator], Entry]


def deleted(entry: Entry, row: int, random: np.random.Generator) -> Entry:
    faulty = replace(entry)
    faulty.keep_rows(np.arange(len(entry.boxes)) != row)
    return faulty


def halved(entry: Entry, row: int, random: np.random.Generator) -> Entry:
    """The box loses its left or its right half."""
    boxes, half = entry.boxes.copy(), (sides(entry.boxes)[row, 0] - 1) / 2
    boxes[row] += (half, 0, 0, 0) if random.random() < 0.5 else (0, 0, -half, 0)
    return replace(entry, boxes=boxes)


FAULTS: dict[Kind, Fault] = {"unlabelled-object": deleted, "loose-box": halved}
Truth = dict[Entry, np.ndarray]  # each faulty entry, and the box (4,) that it should have


def plant(images: Sequence[Evidence], random: np.random.Generator) -> tuple[list[Evidence], dict[Kind, Truth]]:
    """The images, with each fault in another tenth of them. It goes into any one label that is not hard."""
    planted, truths = list(images), dict[Kind, Truth]()
    eligible = iter(random.permutation([index for index, image in enumerate(images) if not image.hard.all()]))
    for kind, fault in FAULTS.items():
        truths[kind] = {}
        for index in islice(eligible, math.ceil(FAULTY_SHARE * len(images))):
            entry = images[index].entry
            row = random.choice(np.flatnonzero((entry.classes > 0) & ~entry.hard))
            planted[index] = replace(images[index], entry=fault(entry, row, random))
            truths[kind][planted[index].entry] = entry.boxes[row]
    return planted, truths


def outcomes(suspects: Sequence[Suspect], truth: Truth, images: int) -> list[tuple[bool, bool]]:
    """For each fault: whether its image is among the top fifth, and whether a suspect there also boxes its object."""
    drawn = defaultdict(list)
    for suspect in suspects:
        drawn[suspect.entry].append(suspect.corners)
    top = list(drawn)[: round(REVIEWED_SHARE * images)]
    return [(entry in top, entry in top and box_iou([box], drawn[entry]).max() >= 0.5) for entry, box in truth.items()]


def measure(images: Sequence[Evidence], dataset: Dataset, size: int, rounds: int) -> dict[Kind, np.ndarray]:
    """The `outcomes` (faults, 2) of several audits, each of `size` images. The model has run once for them all."""
    found = defaultdict[Kind, list[tuple[bool, bool]]](list)
    for seed in range(rounds):
        random = np.random.default_rng(seed)
        planted, truths = plant([images[index] for index in random.permutation(len(images))[:size]], random)
        suspects = rank_suspects([replace(image, number=number) for number, image in enumerate(planted)], dataset)
        for kind, truth in truths.items():
            found[kind] += outcomes([suspect for suspect in suspects if suspect.kind == kind], truth, len(planted))
    return {kind: np.array(rows) for kind, rows in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", default=AUDIT_MODEL)
    parser.add_argument("--images", type=int, default=500, help="use this many, from the start")
    parser.add_argument("--sizes", type=int, nargs="+", help="audit this many at a time  [default: all]")
    parser.add_argument("--faults", type=int, default=200, help="plant about this many of each kind, over all rounds")
    options = parser.parse_args()
    dataset = load_roidb(options.dataset, split=options.split)
    entries = dataset.plain[: options.images]
    net = zoomed_if_it_helps(load_model(options.model, threads=1), entries)
    least = least_sides(entries)
    images = list(ordered_map(lambda entry: gather_evidence(0, entry, net, least), entries))
    print("| images | fault | planted | among the top fifth | and boxed |\n" + "|---" * 5 + "|")
    for size in options.sizes or [len(images)]:
        for kind, found in measure(images, dataset, size, math.ceil(options.faults / (FAULTY_SHARE * size))).items():
            ranked, boxed = found.mean(0)
            print(f"| {size} | {kind} | {len(found)} | {ranked:.0%} | {boxed:.0%} |", flush=True)


if __name__ == "__main__":
    main()
