"""The shapes of a dataset's objects, with the anchors over them."""

from typing import TYPE_CHECKING

import numpy as np

from ..boxes import sides
from ..errors import SettingError
from ..files.outputs import new_file
from ..files.paths import StrPath
from ..minibatch.anchor_fit import AnchorReport, Coverage
from ..minibatch.coverage import COVERED_IOU
from .plot import plot_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 5000
_COVERED, _MISSED = "#0072b2", "#e69f00"


def _anchor_shapes(coverage: Coverage) -> np.ndarray:
    return np.concatenate([sides(grid.first_cell) for grid in coverage.grids])


def _draw_panel(axes: "Axes", name: str, coverage: Coverage, span: np.ndarray) -> None:
    rows = np.random.default_rng(0).permutation(len(coverage.overlaps))[:_MOST_POINTS]
    shapes, covered = sides(coverage.objects.boxes[rows]), coverage.overlaps[rows] >= COVERED_IOU
    area = 8 if len(rows) > 500 else 20
    for chosen, color, label in ((covered, _COVERED, "covered object"), (~covered, _MISSED, "object not covered")):
        axes.scatter(shapes[chosen, 0], shapes[chosen, 1], s=area, c=color, alpha=0.5, linewidths=0, label=label)

    anchors = _anchor_shapes(coverage)
    axes.scatter(anchors[:, 0], anchors[:, 1], s=45, c="black", marker="s", edgecolors="white", label="anchor")
    lengths = np.geomspace(span[0], span[1], 300)
    best = np.zeros((len(lengths), len(lengths)))
    for width, height in anchors:
        shared = np.outer(np.minimum(lengths, height), np.minimum(lengths, width))
        best = np.maximum(best, shared / (np.outer(lengths, lengths) + width * height - shared))
    axes.contour(lengths, lengths, best, [COVERED_IOU], colors="black", linewidths=0.8)
    axes.plot([], [], color="black", linewidth=0.8, label=f"IoU {COVERED_IOU} with an anchor centred on the object")

    strides = ", ".join(str(grid.stride) for grid in coverage.grids)
    scales = ", ".join(map(str, coverage.config.scales))
    title = f"{name}: {coverage.covered:.1%} covered\nstride {strides}, short side {scales}"
    axes.set(title=title, xlabel="width at the training scale, in pixels", xlim=span, ylim=span, aspect="equal")


def plot_anchors(report: AnchorReport, output: StrPath, force: bool = False) -> None:
    """Writes a .png, .svg, .pdf or .jpg file with a panel for the current anchors, and one for the suggested."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

    if not isinstance(report, AnchorReport):
        raise SettingError(f"plot_anchors takes what fit_anchors returns, not {type(report).__name__}")
    format = plot_format(output)
    panels = {"Current anchors": report.current, "Suggested anchors": report.suggested}
    lengths = np.concatenate(
        [shapes for panel in panels.values() for shapes in (sides(panel.objects.boxes), _anchor_shapes(panel))]
    )
    span = np.array([lengths.min() / 1.5, lengths.max() * 2.2])
    figure = Figure(figsize=(11, 6.2), dpi=110, layout="constrained")
    for axes, (name, coverage) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.set(xscale="log", yscale="log")
        _draw_panel(axes, name, coverage, span)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(2, numticks=16))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("height")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    with new_file(output, force, report.dataset.input_files(), "--plot") as file:
        figure.savefig(file, format=format)
