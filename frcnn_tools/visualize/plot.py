"""Recall curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import SettingError
from ..files.paths import StrPath
from ..proposals.recall import THRESHOLDS

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"


def plot_format(path: StrPath) -> str:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in _FORMATS:
        raise SettingError(f"--plot {path}: the file's name must end in .png, .svg, .pdf or .jpg")
    return format


def curve_tops(tops: Sequence[int]) -> list[int]:
    """`tops`, and enough numbers of proposals below the highest for a smooth curve."""
    steps = (digit * 10**power for power in range(5) for digit in (1, 2, 5))
    return sorted({*tops, *(step for step in steps if step < 0.8 * max(tops))})


def draw_recall(results: Mapping[str, Mapping[int, Mapping[str, Any]]], top: int, file: BinaryIO, format: str) -> None:
    """Each of `results` is a proposals file's figures by number of proposals. The IoU curve is for `top`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter, StrMethodFormatter

    figure = Figure(figsize=(12, 4.2), dpi=110, layout="constrained")
    by_iou, by_count, at_half = figure.subplots(1, 3, sharey=True)
    lines, labels = [], []
    for (name, figures), color, marker in zip(results.items(), cycle(_COLORS), cycle(_MARKERS)):
        style = {"color": color, "marker": marker, "markersize": 4, "clip_on": False}
        lines += by_iou.plot(THRESHOLDS, figures[top]["recall"], **style)
        by_count.plot(list(figures), [row["ar"] for row in figures.values()], **style)
        at_half.plot(list(figures), [row["recall"][0] for row in figures.values()], **style)
        labels.append(f"{name} (AR@{top} {100 * figures[top]['ar']:.1f})")
    by_iou.set(title=f"Recall with {top} proposals", xlabel="IoU", ylim=(0, 1))
    by_iou.yaxis.set_major_formatter(PercentFormatter(1))
    for axes, title in ((by_count, "Average recall, IoU 0.50 to 0.95"), (at_half, "Recall at IoU 0.5")):
        axes.set(title=title, xlabel="proposals an image", xscale="log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=min(3, len(lines)), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.savefig(file, format=format)
