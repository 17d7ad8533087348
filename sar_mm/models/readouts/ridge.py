"""The ridge head of RanPAC and IncSAR. Phase by phase, it reaches the joint solution."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.readouts.base import Readout, Statistics
from sar_mm.registry import MODELS

PENALTIES = 10.0 ** torch.arange(-8, 9, dtype=torch.float64, device='cpu')


def validation_errors(hidden: Tensor, targets: Tensor, fitted: int, penalties: Tensor) -> Tensor:
    """Each penalty's error on the rows after the first ``fitted``, by one decomposition."""
    known, held_out = hidden.double().split([fitted, len(hidden) - fitted])
    known_targets, held_out_targets = targets.double().split([fitted, len(hidden) - fitted])
    # HHᵀ and HᵀH give the same predictions, so decompose the smaller.
    if fitted < hidden.shape[1]:
        values, vectors = torch.linalg.eigh(known @ known.T)
        left, right = held_out @ known.T @ vectors, vectors.T @ known_targets
    else:
        values, vectors = torch.linalg.eigh(known.T @ known)
        left, right = held_out @ vectors, vectors.T @ (known.T @ known_targets)
    shrunk = right / (values.clamp(min=0)[:, None] + penalties.to(values)[:, None, None])
    return (left @ shrunk - held_out_targets).square().mean((1, 2))


@MODELS.register_module()
class RidgeHead(Readout):
    """Solves (G + λI) P = Q, where G = HᵀH and Q = HᵀY over every chip so far.

    It stores G's Cholesky factor R, and Z with Q = RᵀZ. R has no more rows than there were
    chips, so it is much smaller than G, and it is accurate in float32 where G is not.

    Args:
        penalty: λ; or ``each-phase`` or ``first-phase`` to search for it, on an 80:20 cut of that
            phase's chips.
        cosine: Logits are cosines to the columns of P, as in IncSAR's code, and not products.
    """

    weight: Tensor

    def __init__(
        self, penalty: float | str = 'each-phase', cosine: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(penalty, str) and penalty not in ('each-phase', 'first-phase'):
            raise ConfigError(f'penalty is a number, each-phase or first-phase, not {penalty!r}.')
        self.penalty, self.cosine = penalty, cosine
        self.register_buffer('weight', torch.zeros(self.num_classes, self.width))

    def learn_rows(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        hidden = self.project(features)
        targets = F.one_hot(labels, self.num_classes).to(hidden)
        penalty = self._choose_penalty(hidden, targets, earlier.get('penalty'))
        rows = torch.cat([hidden, targets], dim=1)
        if earlier:
            saved = earlier['factor'].to(rows)
            rows = torch.cat([F.pad(saved, (0, rows.shape[1] - saved.shape[1])), rows])
        factor = torch.linalg.qr(rows, mode='r').R[: self.width]
        root, rotated = factor.double().split([self.width, self.num_classes], dim=1)
        kernel = root @ root.T
        # The floor is what float32 rounding leaves uncertain, and keeps the system solvable.
        kernel.diagonal().add_(max(penalty, 1e-12 * kernel.trace().item(), 1e-30))
        self.weight.copy_(torch.cholesky_solve(rotated, torch.linalg.cholesky(kernel)).T @ root)
        return dict(factor=factor.clone(), penalty=penalty)

    def _choose_penalty(self, hidden: Tensor, targets: Tensor, last: float | None) -> float:
        if not isinstance(self.penalty, str):
            return self.penalty
        if last is not None and (self.penalty == 'first-phase' or len(hidden) < 2):
            return last
        order = torch.randperm(len(hidden))
        errors = validation_errors(hidden[order], targets[order], int(0.8 * len(order)), PENALTIES)
        return PENALTIES[int(errors.argmin())].item()

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.project(features)
        if self.cosine:
            return F.normalize(hidden) @ F.normalize(self.weight).T
        return hidden @ self.weight.T
