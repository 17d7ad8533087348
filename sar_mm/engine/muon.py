"""Muon (Jordan et al., 2024) for convolutions, with AdamW for all other parameters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from sar_mm.compat import cpu_has_bf16
from sar_mm.registry import OPTIMIZERS

#: A kernel with fewer rows or columns than this is a first or last layer, which AdamW suits.
FEWEST_CHANNELS = 32


def orthogonalised(updates: Tensor) -> Tensor:
    """A batch of matrices with their singular values pushed towards 1, by Newton-Schulz steps."""
    dtype = torch.bfloat16 if updates.is_cpu and cpu_has_bf16() else torch.float32
    tall = updates.shape[1] > updates.shape[2]
    matrices = (updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    matrices = matrices.mT if tall else matrices
    for _ in range(4):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return (matrices.mT if tall else matrices).to(updates.dtype)


def _is_wide_kernel(parameter: Tensor) -> bool:
    rows = len(parameter) if parameter.ndim == 4 else 1
    return min(rows, parameter.numel() // rows) >= FEWEST_CHANNELS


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
        # mmengine gives each parameter a group of its own. Updating them one by one would leave a
        # GPU waiting for thousands of small calls.
        alike = defaultdict(list)
        for group in self.param_groups:
            for parameter in group['params']:
                if parameter.grad is not None:
                    decay = group['weight_decay'] * (parameter.ndim > 1)
                    shape = parameter.shape if _is_wide_kernel(parameter) else None
                    alike[shape, group['lr'], decay, group['momentum']].append(parameter)
        for (shape, *settings), parameters in alike.items():
            (self._muon if shape else self._adamw)(parameters, *settings)

    def _kept(self, name: str, parameters: list[Tensor]) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                start = torch.zeros(()) if name == 'step' else torch.zeros_like(parameter)
                self.state[parameter][name] = start
        return [self.state[parameter][name] for parameter in parameters]

    def _muon(self, kernels: list[Any], rate: float, decay: float, momentum: float) -> None:
        gradients, means = [kernel.grad for kernel in kernels], self._kept('mean', kernels)
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        updates = torch._foreach_lerp(gradients, means, momentum)
        # This order of axes is that of a channels-last kernel.
        stacked = torch.stack([update.permute(0, 2, 3, 1) for update in updates])
        flat = orthogonalised(stacked.flatten(2))
        changes = flat.reshape(stacked.shape).permute(0, 1, 4, 2, 3).unbind()
        torch._foreach_mul_(kernels, 1 - rate * decay)
        torch._foreach_add_(kernels, changes, alpha=-rate * 0.2 * max(flat.shape[1:]) ** 0.5)

    def _adamw(self, parameters: list[Any], rate: float, decay: float, momentum: float) -> None:
        means, squares, steps = (self._kept(n, parameters) for n in ('mean', 'square', 'step'))
        adamw(
            *(parameters, [parameter.grad for parameter in parameters], means, squares, [], steps),
            foreach=True,
            amsgrad=False,
            beta1=momentum,
            beta2=0.99,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )
