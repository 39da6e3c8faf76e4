import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import counted

from .options import PATH, config_options, dataset_options, example, force_option, json_option, read_config
from .progress import report_dataset, say, show, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.minibatch.anchor_fit import AnchorReport, Coverage


def _describe(coverage: "Coverage") -> str:
    settings = coverage.settings
    sizes, ratios, strides, scales = (
        ", ".join(map(str, settings[key]))
        for key in ("ANCHOR_SIZES", "ANCHOR_RATIOS", "ANCHOR_STRIDES", "TRAIN.SCALES")
    )
    longest = coverage.config.max_size
    return f"sizes {sizes}; ratios {ratios}; stride {strides}; short side {scales}, long side up to {longest}"


def _print_table(report: "AnchorReport") -> None:
    current, suggested = report.current, report.suggested
    width = max(map(len, [*current.by_class, "covered at IoU 0.5"]))
    show(f"{'covered at IoU 0.5':<{width}}{'objects':>11}{'current':>11}{'suggested':>11}")
    show(f"{'all':<{width}}{report.objects:>11,}{current.covered:>11.1%}{suggested.covered:>11.1%}")
    for before, after in ((current.by_size, suggested.by_size), (current.by_class, suggested.by_class)):
        show()
        for name, share in before.items():
            show(f"{name:<{width}}{share.objects:>11,}{share.covered:>11.1%}{after[name].covered:>11.1%}")


def _print_advice(report: "AnchorReport") -> None:
    current, suggested = report.current, report.suggested
    show(f"\ncurrent:   {_describe(current)}")
    show(f"suggested: {'keep them' if suggested is current else _describe(suggested)}")
    if suggested.stride < current.stride:
        show(f"Sizes and ratios alone are not enough: the network needs a feature map of stride {suggested.stride}.")
    if suggested.config.max_size > current.config.max_size:
        pixels = (suggested.config.max_size / current.config.max_size) ** 2
        show(f"The objects are too small at the current scale; the suggested one has {pixels:.3g} times the pixels.")
    show(f"\nfrcnn:\n  {suggested.flags}")
    show(f"torchvision, as arguments of fasterrcnn_resnet50_fpn with weights=None:\n  {suggested.torchvision}")
    show(f"Detectron2, for a model with an RPN input of stride {suggested.stride} or less (the FPN models have 4):")
    for key, value in suggested.detectron2.items():
        show(f"  cfg.{key} = {value}")


@click.command(
    short_help="Measure how well anchors fit a dataset, and suggest better ones.",
    epilog=example(
        "frcnn anchors VOC2007 --split trainval", "frcnn anchors drones/ --set ANCHOR_SIZES=16,32,64 --plot anchors.png"
    ),
)
@click.argument("dataset", type=PATH)
@json_option
@click.option(
    "--plot",
    type=click.Path(),
    metavar="FILE",
    help="Draw the objects' shapes and the anchors as a .png, .svg or .pdf file.",
)
@config_options
@dataset_options
@force_option
def anchors(
    dataset: Path,
    as_json: bool,
    plot: str | None,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    force: bool,
) -> None:
    """Print the share of DATASET's objects that the anchors cover, and settings that cover more.

    An object is covered if its IoU is 0.5 or more with an anchor that lies on the grid and inside the image, at the
    training scale. The anchors are TFFRCNN's, unless the ANCHOR_ keys change them.
    """
    from frcnn_tools.minibatch.anchor_fit import fit_anchors
    from frcnn_tools.visualize.anchor_plot import plot_anchors

    report = fit_anchors(dataset, read_config(cfg, assignments), **vars(options))
    report_dataset(report.dataset)
    if report.left_out:
        count = counted(len(report.left_out), "bad annotation")
        warn(f"warning: left out {count}, which `frcnn check` lists; the first is {report.left_out[0]}")
    if plot:
        plot_anchors(report, plot, force)
        say(f"wrote {plot}")
    if as_json:
        click.echo(json.dumps(report.as_json(), indent=2))
    else:
        _print_table(report)
        _print_advice(report)
    if report.left_out:
        raise SystemExit(1)
