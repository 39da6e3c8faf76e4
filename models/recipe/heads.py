"""Trains the dense heads, a stage at a time."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from frcnn_tools.rpn.trunk import Trunk
from frcnn_tools.training.export import export_model
from frcnn_tools.training.head import DenseHead
from frcnn_tools.training.loop import Budget, Step, as_maps, train
from frcnn_tools.training.views import Sample

from .mix import Mix
from .plans import PLANS
from .released import released_graph

_MEASURED_STEPS = 8
_STEPS_A_LINE = 250


def _logger(title: str) -> Callable[[Step], None]:
    losses, started = [], time.monotonic()

    def log(step: Step) -> None:
        losses.append(step.loss)
        if step.number % _STEPS_A_LINE == 0:
            loss, pace = np.mean(losses[-_STEPS_A_LINE:]), (time.monotonic() - started) / len(losses)
            print(f"{title}, step {step.number}: loss {loss:.3f}, {pace:.2f} s a step", flush=True)

    return log


def dense_graphs(
    name: str, photos: Sequence[Sample], kinds: Sequence[Sequence[Sample]], work: Path
) -> list[onnx.ModelProto]:
    """The trunk with its head, as it is after each stage."""
    plan, trunk = PLANS[name], Trunk(released_graph(name, work))
    head, graphs = None, []
    for number, stage in enumerate(plan.stages, 1):
        mix = Mix(plan, stage, photos, kinds)
        maps = as_maps(trunk(view.pixels for step in range(_MEASURED_STEPS) for view in mix(step)))
        torch.manual_seed(stage.seed)
        head = head or DenseHead(maps, plan.widths)
        log = _logger(f"{name}, stage {number}")
        train(head, trunk, mix, Budget(stage.steps), stage.rate_at, work / f"{name}-{number}.pt", log)
        graphs.append(export_model(trunk, head, maps))
    return graphs
