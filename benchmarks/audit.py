"""Plants a fault in a tenth of a dataset's images, and counts how many the audit ranks among its top fifth.

python -m benchmarks.audit /data/VOC2007 --split test --images 500
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from frcnn_tools import Dataset, Entry, Suspect, box_iou, load_model, load_roidb
from frcnn_tools.boxes import sides
from frcnn_tools.proposals.audit.evidence import Evidence, gather_evidence
from frcnn_tools.proposals.audit.ranking import rank_suspects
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


FAULTS: dict[str, Fault] = {"deleted": deleted, "halved": halved}


def plant(
    images: Sequence[Evidence], fault: Fault, random: np.random.Generator
) -> tuple[list[Evidence], dict[Entry, np.ndarray]]:
    """The images, a tenth of them with the fault in a label that is not hard; and each such label's true box (4,)."""
    planted, truth = list(images), {}
    eligible = [index for index, image in enumerate(images) if not image.hard.all()]
    for index in random.permutation(eligible)[: max(1, round(FAULTY_SHARE * len(images)))]:
        entry = images[index].entry
        row = random.choice(np.flatnonzero((entry.classes > 0) & ~entry.hard))
        planted[index] = replace(images[index], entry=fault(entry, row, random))
        truth[planted[index].entry] = entry.boxes[row]
    return planted, truth


def outcomes(suspects: Sequence[Suspect], truth: dict[Entry, np.ndarray], images: int) -> list[tuple[bool, bool]]:
    """For each fault: whether its image is among the top fifth, and whether a suspect there also boxes its object."""
    reviewed = list(dict.fromkeys(suspect.entry for suspect in suspects))[: round(REVIEWED_SHARE * images)]
    drawn: dict[Entry, list[tuple[float, ...]]] = {entry: [] for entry in reviewed}
    for suspect in suspects:
        drawn.get(suspect.entry, []).append(suspect.corners)
    return [
        (entry in drawn, bool((box_iou([box], drawn.get(entry, [])) >= 0.5).any())) for entry, box in truth.items()
    ]


def measure(images: Sequence[Evidence], dataset: Dataset, fault: Fault, size: int, rounds: int) -> np.ndarray:
    """The `outcomes` (faults, 2) of several audits, each of `size` images. The model has run once for them all."""
    found = []
    for seed in range(rounds):
        random = np.random.default_rng(seed)
        planted, truth = plant([images[index] for index in random.permutation(len(images))[:size]], fault, random)
        numbered = [replace(image, number=number) for number, image in enumerate(planted)]
        found += outcomes(rank_suspects(numbered, dataset), truth, len(planted))
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", default="default")
    parser.add_argument("--images", type=int, default=500, help="use this many, from the start")
    parser.add_argument("--sizes", type=int, nargs="+", help="audit this many at a time  [default: all]")
    parser.add_argument("--faults", type=int, default=200, help="plant about this many of each kind, over all rounds")
    options = parser.parse_args()
    dataset, net = load_roidb(options.dataset, split=options.split), load_model(options.model, threads=1)
    images = list(ordered_map(lambda entry: gather_evidence(0, entry, net), dataset.plain[: options.images]))
    print("| images | fault | planted | among the top fifth | and boxed |\n" + "|---" * 5 + "|")
    for size in options.sizes or [len(images)]:
        for name, fault in FAULTS.items():
            found = measure(images, dataset, fault, size, max(1, round(options.faults / (FAULTY_SHARE * size))))
            ranked, boxed = found.mean(0)
            print(f"| {size} | {name} | {len(found)} | {ranked:.0%} | {boxed:.0%} |", flush=True)


if __name__ == "__main__":
    main()
