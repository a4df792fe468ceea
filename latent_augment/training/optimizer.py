"""Adam, with the updates of hidden matrices made orthogonal as in Muon (Jordan and others, 2024).

torch's own Muon takes no convolutions and works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.99
WEIGHT_DECAY = 0.02
ORTHOGONAL_SIDES = (15, 128)  # the range of a matrix's shorter side in which it pays


class OrthogonalAdam(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if (gradient := weight.grad) is None:
                continue
            state = self.state[weight]
            if not state:
                state.update(mean=torch.zeros_like(weight), square=gradient.square())
            update = state["mean"].lerp_(gradient, 1 - MOMENTUM)
            rows = len(weight)
            if ORTHOGONAL_SIDES[0] < min(rows, weight.numel() // rows) <= ORTHOGONAL_SIDES[1]:
                update = _orthogonal(gradient.lerp(update, MOMENTUM).flatten(1)).view(weight.shape)
            else:
                update = update / state["square"].lerp_(gradient.square(), 1 - SQUARE_MOMENTUM).sqrt().add_(1e-8)
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY * (weight.ndim > 1)).sub_(update, alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values near each other, by Newton-Schulz rounds, at the size of an Adam update."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return (wide.T if tall else wide) * (0.3 * wide.shape[1] ** 0.5)
