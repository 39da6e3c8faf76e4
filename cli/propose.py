from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import SettingError, counted
from frcnn_tools.proposals.formats.names import SUFFIXES, format_for

from .options import PATH, TOP, config_options, dataset_options, example, long_run_options, preset_option, read_config
from .progress import Progress, resumable, say

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions


def _default_output(format: str, shard: tuple[int, int]) -> Path:
    """Shards' names sort in order, so that `cat proposals-*.jsonl` joins them."""
    number, total = shard
    part = f"-{number:0{len(str(total))}d}-of-{total}" if total > 1 else ""
    return Path(f"proposals{part}{SUFFIXES[format]}")


@click.command(
    short_help="Find likely objects in images.",
    epilog=example(
        "frcnn propose images/", "frcnn propose VOC2007 --split trainval --top 2000 --format detectron2 -o voc.pkl"
    ),
)
@click.argument("source", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: proposals.jsonl]")
@click.option("--top", type=TOP, metavar="N", help="Boxes for each image.  [default: 300]")
@click.option("--model", metavar="NAME|FILE", help="default, accurate, or an ONNX file.")
@preset_option
@click.option("--method", type=click.Choice(["rpn", "selective-search"]), default="rpn")
@click.option("--mode", type=click.Choice(["fast", "quality"]), help="Of Selective Search.  [default: fast]")
@click.option("--format", type=click.Choice(list(SUFFIXES)), help="[default: jsonl]")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@config_options
@dataset_options
@long_run_options
def propose(
    source: tuple[Path, ...],
    output: Path | None,
    top: int | None,
    model: str | None,
    preset: str | None,
    method: str,
    mode: str | None,
    format: str | None,
    device: str,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    force: bool,
    resume: bool,
    workers: int | None,
    shard: tuple[int, int],
    scheduler: str | None,
) -> None:
    """Write region proposals for each image of SOURCE.

    SOURCE is an image, a folder, a text list of paths, or a dataset. A bad image is named and skipped, and the exit
    status is then 1.
    """
    from frcnn_tools.proposals.run import ProposeRun
    from frcnn_tools.proposals.selective_search import SelectiveSearch
    from frcnn_tools.proposals.sources import find_sources
    from frcnn_tools.rpn.net import load_model
    from frcnn_tools.rpn.proposer import DEFAULT_TOP, Proposer
    from frcnn_tools.runs.parallel import Shard

    format = format or format_for(output)
    output = output or _default_output(format, shard)
    if shard[1] > 1 and format != "jsonl":
        raise SettingError("only jsonl shards can be joined; cat them, then use `frcnn convert`")
    if method == "rpn" and mode:
        raise SettingError("--mode goes with --method selective-search")
    if method != "rpn" and (model or preset or device != "cpu"):
        raise SettingError("--method selective-search takes no --model, --preset or --device")
    config = read_config(cfg, assignments)
    sources = find_sources(source, options)
    net: Proposer = SelectiveSearch(quality=mode == "quality")
    if method == "rpn":
        # Many images run side by side, a thread each; a lone one gets all the threads.
        net = load_model(model or "default", preset, config, device, workers if len(sources) == 1 else 1)
        if device == "cuda" and net.is_quantized:
            say("warning: CUDA has no int8 convolutions, so they will run on the CPU; give --model a float model")
    part = Shard(*shard).of(len(sources))

    run = ProposeRun(
        net, sources[part.start : part.stop], top or config.test_rpn_post_nms_top_n or DEFAULT_TOP, output, format
    )
    with run.open(resume, force), resumable():
        if resume:
            say(f"resuming after {run.done} of {len(part)} images")
        if run.confirming:
            say(f"{output} is finished, but its format records no settings; making it again to compare")
        skipped = len(run.skipped_earlier)
        for earlier in run.skipped_earlier:
            say(f"skipped {earlier.image}: it could not be read")
        with Progress("im_proposals", "image", len(part), run.done) as progress:
            for outcome in run.outcomes(workers, scheduler):
                if outcome.problem:
                    skipped += 1
                    progress.say(f"skipped {outcome.problem}")
                progress.step(outcome.stages)
    progress.summarize()
    say(
        f"wrote proposals for {counted(len(part) - skipped, 'image')} to {output}"
        + (f"; skipped {skipped:,}" if skipped else "")
    )
    if skipped:
        raise SystemExit(1)
