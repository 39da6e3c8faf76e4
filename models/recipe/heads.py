"""Trains the dense heads."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from frcnn_tools.rpn.trunk import Trunk
from frcnn_tools.training.export import export_model, import_head
from frcnn_tools.training.head import DenseHead, Lateral
from frcnn_tools.training.loop import Budget, Step, as_maps, train
from frcnn_tools.training.views import Sample

from .mix import Mix
from .plans import PLANS
from .released import HEAD_REVISION, released_file, released_graph

_MEASURED_STEPS = 12
_STEPS_A_LINE = 250
_RIDGE = 0.02


def _logger(title: str) -> Callable[[Step], None]:
    losses, started = [], time.monotonic()

    def log(step: Step) -> None:
        losses.append(step.loss)
        if step.number % _STEPS_A_LINE == 0:
            loss, pace = np.mean(losses[-_STEPS_A_LINE:]), (time.monotonic() - started) / len(losses)
            print(f"{title}, step {step.number}: loss {loss:.3f}, {pace:.2f} s a step", flush=True)

    return log


def _imitate(lateral: Lateral, inputs: Tensor, wanted: Tensor) -> None:
    """Fits `lateral`, which was measured on `inputs` (B, C, H, W), to give `wanted` (B, width, H, W)."""
    rows, answers = (values.movedim(1, -1).flatten(0, 2) for values in (inputs, wanted))
    rows = (rows - lateral.mean) / lateral.std
    gram = rows.T @ rows + _RIDGE * len(rows) * torch.eye(rows.shape[1])
    weight = torch.linalg.solve(gram, rows.T @ answers).T.contiguous()
    lateral.weight.data, lateral.get_parameter("bias").data = weight[..., None, None], answers.mean(0)


@torch.no_grad()
def _carry_over(start: DenseHead, its_maps: Sequence[Tensor], head: DenseHead, maps: Sequence[Tensor]) -> None:
    """Makes `head` do on `maps` what `start` does on `its_maps`, which are of the same images."""
    head.load_state_dict({name: values for name, values in start.state_dict().items() if "laterals" not in name}, False)
    theirs, ours = (head.pyramid.lateral_inputs([stage.float() for stage in stages]) for stages in (its_maps, maps))
    for model, its_inputs, lateral, inputs in zip(start.laterals, theirs, head.laterals, ours, strict=True):
        _imitate(lateral, inputs, model(its_inputs))


class Heads:
    """Trains each head once, when it is first needed."""

    def __init__(self, photos: Sequence[Sample], kinds: Sequence[Sequence[Sample]], work: Path) -> None:
        self._photos, self._kinds, self._work = photos, kinds, work
        self._finished: dict[str, tuple[Trunk, DenseHead, list[Tensor]]] = {}

    def _train(self, name: str) -> tuple[Trunk, DenseHead, list[Tensor]]:
        plan = PLANS[name]
        trunk = Trunk(released_graph(plan.trunk, self._work))
        mix = Mix(plan, self._photos, self._kinds)
        examples = [view.pixels for turn in range(_MEASURED_STEPS) for view in mix(turn * len(plan.view_sides))]
        maps = as_maps(trunk(examples))
        torch.manual_seed(plan.seed)
        if plan.start:
            head, (its_trunk, start, _) = DenseHead(maps), self._trained(plan.start)
            _carry_over(start, as_maps(its_trunk(examples)), head, maps)
        else:
            head = import_head(onnx.load(released_file("fast", HEAD_REVISION, self._work)), maps)
        # Drawn scenes never repeat, so the rate need not fall before the loop's own decay.
        train(
            head, trunk, mix, Budget(plan.steps), lambda _: plan.learning_rate, self._work / f"{name}.pt", _logger(name)
        )
        return trunk, head, maps

    def _trained(self, name: str) -> tuple[Trunk, DenseHead, list[Tensor]]:
        if name not in self._finished:
            self._finished[name] = self._train(name)
        return self._finished[name]

    def graph(self, name: str) -> onnx.ModelProto:
        """The trunk with its head."""
        return export_model(*self._trained(name))
