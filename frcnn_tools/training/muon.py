"""Muon: momentum whose update to each convolution is made orthogonal, which converges in fewer steps than Adam.

PyTorch's own takes only matrices and always works in bfloat16, which is very slow on some CPUs.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
# Keller Jordan's quintic, which takes every singular value to about 1 in five rounds.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ROUNDS = 5


def _orthogonal(matrix: Tensor) -> Tensor:
    """Cheapest for a matrix (M, N) with M <= N."""
    matrix = matrix / (matrix.norm() + 1e-12)
    first, third, fifth = _QUINTIC
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                direction = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                update = _orthogonal(direction.to(self._precision)).view(weight.shape)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
