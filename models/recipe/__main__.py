"""Trains the bundled models. Run it again to go on after an interruption."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import onnx
from msgspec.structs import replace

from frcnn_tools import Entry, Proposals, evaluate_recall, imdb_proposals, load_roidb
from frcnn_tools.proposals.export.selection import distinct_rows
from frcnn_tools.rpn.convert.onnx_files import stamp, verified
from frcnn_tools.rpn.description import Description, Origin, Selection
from frcnn_tools.rpn.trunk import Trunk
from frcnn_tools.training.export import DENSE_HEAD
from frcnn_tools.training.framing import PLAIN_INPUT
from frcnn_tools.training.int8 import GraphWriter
from frcnn_tools.training.threshold import measure_threshold
from frcnn_tools.training.views import Sample

from .heads import Heads
from .merge import MERGED_HEAD, merged
from .photo_share import write_photo_share
from .photos import labelled_photos
from .plans import MODELS, PLANS
from .released import HEAD_REVISION, TRUNKS_REVISION, released_graph
from .simplify import simplified
from .sources import other_kinds

HOLD_OUT_EVERY = 12
_DETR = "facebook/detr-resnet-50"


def _without_near_copies(proposals: Proposals) -> Proposals:
    """As `frcnn export` keeps them."""
    kept = distinct_rows(proposals.boxes)
    return Proposals(proposals.boxes[kept], proposals.scores[kept])


def finish(
    name: str,
    dense: onnx.ModelProto,
    photos: Sequence[Sample],
    kinds: Sequence[Sequence[Sample]],
    held_out: Sequence[Entry],
    work: Path,
) -> None:
    """Writes a model, with the threshold that it has on the held-out photos."""
    model, path = MODELS[name], work / f"{name}.onnx"
    plan = PLANS[model.plan]
    spec = replace(PLAIN_INPUT, short_side=model.short_side, max_side=model.max_side, max_aspect=2.2)
    graph, head = dense, DENSE_HEAD
    if model.blend:
        writer = GraphWriter("merge")
        photo = write_photo_share(Trunk(dense), spec, photos, kinds, model.blend.photo_odds, writer)
        graph, head = merged(dense, released_graph(plan.trunk, work), model.blend, photo, writer), MERGED_HEAD
    graph = simplified(graph)
    description = Description(
        input=spec,
        head=head,
        selection=Selection(pre_nms_top=model.pre_nms_top, nms=model.nms, min_size=1),
        origin=Origin(
            started_from=(
                f"frcnn 0.5.0's fast.onnx ({HEAD_REVISION})",
                f"frcnn 0.3.0's {plan.trunk}.onnx ({TRUNKS_REVISION})",
                _DETR,
            ),
            dataset="VOC 2007 trainval, drawn scenes and the sets in the model card",
            images=len(photos) + sum(map(len, kinds)),
            steps=plan.total_steps,
            seed=plan.seed,
        ),
    )
    with verified(stamp(graph, description), path) as net:
        found = list(imdb_proposals(net, held_out))
    threshold = measure_threshold([_without_near_copies(proposals) for proposals in found], held_out)
    onnx.save(stamp(graph, replace(description, threshold=threshold.score)), path)
    recalls = (f"AR@{top} {100 * row['ar']:.1f}" for top, row in evaluate_recall(found, held_out).items() if row["ar"])
    print(f"{path}, held out: {', '.join(recalls)}; {threshold}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models.recipe", description=__doc__)
    parser.add_argument("voc", type=Path, help="VOC 2007's year folder")
    parser.add_argument("clones", type=Path, help="a folder with a clone of each repository in sources.csv")
    parser.add_argument("--model", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for labels, checkpoints and the models")
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    options.work.mkdir(parents=True, exist_ok=True)

    kinds = other_kinds(options.clones)
    entries = load_roidb(options.voc, split="trainval").entries
    photos = labelled_photos([entry for index, entry in enumerate(entries) if index % HOLD_OUT_EVERY], options.work)
    heads = Heads(photos, kinds, options.work)
    for name in options.model:
        finish(name, heads.graph(MODELS[name].plan), photos, kinds, entries[::HOLD_OUT_EVERY], options.work)


if __name__ == "__main__":
    main()
