"""The share of objects that the standard anchors cover, and that those from `frcnn anchors` do.

python -m benchmarks.anchors /data/thermal.json /data/nuclei.json
"""

import argparse
from pathlib import Path

from frcnn_tools import fit_anchors, load_roidb

COLUMNS = ("dataset", "objects", "standard", "suggested", "held out", "sizes", "ratios", "stride", "short side")
_KEYS = ("ANCHOR_SIZES", "ANCHOR_RATIOS", "ANCHOR_STRIDES", "TRAIN.SCALES")


def row(path: Path, split: str | None) -> list[str]:
    """`held out` is for anchors that were chosen on the first half of the images, and measured on the second."""
    roidb = load_roidb(path, split=split, drop_bad=True)
    report, half = fit_anchors(roidb), len(roidb) // 2
    held_out = fit_anchors(roidb[half:], fit_anchors(roidb[:half]).suggested.config).current
    shares = (f"{coverage.covered:.1%}" for coverage in (report.current, report.suggested, held_out))
    settings = (", ".join(map(str, report.suggested.settings[key])) for key in _KEYS)
    return [path.stem, f"{report.objects:,}", *shares, *settings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--split")
    arguments = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for path in arguments.datasets:
        print("|", " | ".join(row(path, arguments.split)), "|", flush=True)


if __name__ == "__main__":
    main()
