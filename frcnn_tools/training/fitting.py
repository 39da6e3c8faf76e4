"""Fits a head to a user's images, from one of our models or from ImageNet."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import onnx
import torch

from ..errors import FrcnnError
from ..rpn.convert.onnx_files import load_graph
from ..rpn.description import Description, Origin, Selection
from ..rpn.net import Net
from ..rpn.trunk import Trunk
from .export import DENSE_HEAD, export_model, has_head, import_head
from .framing import BATCH_SIZE, Crops, choose_framing
from .head import DenseHead
from .loop import Budget, as_maps, train
from .views import Sample

_MEASURED_STEPS = 4
# The highest learning rate, and for how many passes over the images it is kept.
_TUNING, _FRESH = (0.008, 4), (0.015, 30)
_FEW_IMAGES = 50
# Near copies come in at weights so low that they stay under any useful threshold.
_NMS = ((0.6, 1.0), (0.9, 0.16), (0.98, 0.035))


class Fitted(NamedTuple):
    graph: onnx.ModelProto
    description: Description


def _graph_of(start: Net) -> onnx.ModelProto:
    graph = load_graph(start.path)
    if not has_head(graph):
        raise FrcnnError(f"{start.path} cannot be trained further; --from takes a model that this release has trained")
    return graph


def fit(
    samples: Sequence[Sample],
    start: Net | None,
    dataset_name: str,
    budget: Budget,
    seed: int,
    checkpoint: Path,
    on_share_done: Callable[[float], None],
) -> Fitted:
    """Without `start`, the trunk is ImageNet's and the head is new."""
    framing = choose_framing(samples)
    crops = Crops(samples, framing, seed)
    examples = [view.pixels for step in range(_MEASURED_STEPS) for view in crops(step)]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if start:
            graph, earlier = _graph_of(start), start.description.origin
            started_from = (f"{start.path.name} ({start.graph.digest})", *(earlier.started_from if earlier else ()))
        else:
            from .imagenet import REPOSITORY, REVISION, imagenet_graph

            graph, started_from = imagenet_graph(examples), (f"{REPOSITORY} ({REVISION})",)
        trunk = Trunk(graph)
        maps = as_maps(trunk(examples))
        head = import_head(graph, maps) if start else DenseHead(maps)

    def rate(step: int) -> float:
        """It falls once the images have been seen a few times, or a long run would learn a small set by heart."""
        passes = step * BATCH_SIZE / max(len(samples), _FEW_IMAGES)
        highest, passes_at_highest = _TUNING if start else _FRESH
        return highest * min(1.0, math.sqrt(passes_at_highest / passes))

    steps = train(head, trunk, crops, budget, rate, checkpoint, lambda step: on_share_done(step.share_done))
    most_objects = max(len(sample.objects) for sample in samples)
    description = Description(
        input=framing.input,
        head=DENSE_HEAD,
        selection=Selection(pre_nms_top=min(max(3000, 20 * most_objects), 30_000), nms=_NMS, min_size=1),
        origin=Origin(started_from=started_from, dataset=dataset_name, images=len(samples), steps=steps, seed=seed),
    )
    return Fitted(export_model(trunk, head, maps), description)
