"""The one training loop. Some threads make views and run the trunk, while the others train the head."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..files.outputs import whole_file
from ..rpn.trunk import Trunk
from ..runs.parallel import ordered_map, usable_cpus
from .head import DenseHead
from .losses import Targets, dense_loss, targets_of
from .muon import Muon
from .views import View

# The views of a step. They depend on its number alone, so a run repeats, and goes on exactly from a checkpoint.
Batches = Callable[[int], Sequence[View]]

_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.6
_WEIGHT_DECAY = 0.03
# Biases and the output layers are left to Adam, at this share of Muon's rate.
_ADAM_SHARE = 0.2
_SECONDS_BETWEEN_CHECKPOINTS = 5


class Budget(NamedTuple):
    """Training ends at whichever comes first."""

    steps: float = float("inf")
    seconds: float = float("inf")


class Step(NamedTuple):
    number: int  # from 1
    share_done: float
    loss: float


def as_maps(levels: Sequence[np.ndarray]) -> list[Tensor]:
    """The trunk's arrays (B, H, W, C) as tensors (B, C, H, W), in the same memory."""
    return [torch.from_numpy(array).permute(0, 3, 1, 2) for array in levels]


def _device_and_precision() -> tuple[torch.device, torch.dtype]:
    """bfloat16 only where there are instructions for it: emulated, it is many times slower than float32."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float32
    return torch.device("cpu"), torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def _repeatable_torch(threads: int) -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(earlier)


def train(
    head: DenseHead,
    trunk: Trunk,
    batches: Batches,
    budget: Budget,
    learning_rate: Callable[[int], float],
    checkpoint: Path,
    on_step: Callable[[Step], None],
) -> int:
    """Trains `head` in place, and returns its steps. Keeps `checkpoint` fresh, and goes on from it if it exists.

    `learning_rate` is given a step's number, from 1. The loop adds the warm-up and the final decay.
    """

    def prepare(step: int) -> tuple[list[Tensor], Targets]:
        views = batches(step)
        return as_maps(trunk(view.pixels for view in views)), targets_of(views)

    device, precision = _device_and_precision()
    head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = (
        Muon([weight for weight in head.parameters() if weight.dim() == 4], learning_rate(1), _WEIGHT_DECAY, precision),
        torch.optim.Adam([weight for weight in head.parameters() if weight.dim() < 4], betas=(0.9, 0.99)),
    )
    parts: tuple[DenseHead | torch.optim.Optimizer, ...] = (head, *optimizers)
    step, seconds = 0, 0.0
    if checkpoint.exists():
        step, seconds, states = torch.load(checkpoint, device)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def share_done() -> float:
        return min(1.0, max(step / budget.steps, seconds / budget.seconds))

    workers = max(1, usable_cpus() // 2) if device.type == "cpu" else usable_cpus()
    started, saved_at = time.monotonic() - seconds, seconds
    with (
        _repeatable_torch(max(1, usable_cpus() - workers)),
        closing(ordered_map(prepare, count(step), workers)) as ready,
    ):
        while share_done() < 1:
            maps, targets = next(ready)
            rate = learning_rate(step + 1) * min(1, (step + 1) / _WARM_UP_STEPS, (1 - share_done()) / _DECAY_SHARE)
            with torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16):
                levels = head([stage.to(device).to(precision) for stage in maps])
            loss = dense_loss(levels, Targets(*(tensor.to(device) for tensor in targets)))
            head.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
            for optimizer, share in zip(optimizers, (1, _ADAM_SHARE), strict=True):
                optimizer.param_groups[0]["lr"] = rate * share
                optimizer.step()
            step, seconds = step + 1, time.monotonic() - started
            if seconds - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS or share_done() == 1:
                saved_at = seconds
                with whole_file(checkpoint) as file:
                    torch.save((step, seconds, [part.state_dict() for part in parts]), file)
            on_step(Step(step, share_done(), loss.item()))
    head.cpu()
    return step
