"""Muon (Jordan et al., 2024) for convolutions, with AdamW for all other parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from sar_mm.compat import cpu_has_bf16
from sar_mm.registry import OPTIMIZERS

#: A kernel with fewer rows or columns than this is a first or last layer, which AdamW suits.
FEWEST_CHANNELS = 32


def orthogonalised(update: Tensor) -> Tensor:
    """A matrix with its singular values pushed towards 1, by Newton-Schulz iteration."""
    dtype = torch.bfloat16 if update.is_cpu and cpu_has_bf16() else torch.float32
    tall = update.shape[0] > update.shape[1]
    matrix = (update.T if tall else update).div(update.norm() + 1e-7).to(dtype)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.T if tall else matrix


@OPTIMIZERS.register_module()
class ConvMuon(torch.optim.Optimizer):
    """``torch.optim.Muon`` takes only matrices, and leaves biases to a second optimiser.

    An update has the size of an AdamW update, so one learning rate serves both.

    Args:
        weight_decay: Decoupled, and applied only to parameters of two or more dimensions.
    """

    def __init__(
        self, params: Iterable[Any], lr: float, weight_decay: float = 0.05, momentum: float = 0.9
    ) -> None:
        super().__init__(params, dict(lr=lr, weight_decay=weight_decay, momentum=momentum))

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group['params']:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, rate, momentum = self.state[parameter], group['lr'], group['momentum']
        if not state:
            state['mean'] = torch.zeros_like(parameter)
        mean = state['mean'].lerp_(gradient, 1 - momentum)
        if parameter.ndim > 1:
            parameter.mul_(1 - rate * group['weight_decay'])
        rows = len(parameter) if parameter.ndim == 4 else 1
        if min(rows, parameter.numel() // rows) >= FEWEST_CHANNELS:
            # This order of axes needs no copy of a channels-last kernel.
            update = gradient.lerp(mean, momentum).permute(0, 2, 3, 1)
            flat = orthogonalised(update.flatten(1))
            change = flat.reshape(update.shape).permute(0, 3, 1, 2)
            parameter.add_(change, alpha=-rate * 0.2 * max(flat.shape) ** 0.5)
            return
        steps = state['steps'] = state.get('steps', 0) + 1
        square = state.setdefault('square', torch.zeros_like(parameter))
        spread = square.lerp_(gradient.square(), 0.01).div(1 - 0.99**steps).sqrt_().add_(1e-8)
        parameter.addcdiv_(mean, spread, value=-rate / (1 - momentum**steps))
