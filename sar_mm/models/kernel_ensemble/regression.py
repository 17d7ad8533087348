"""One Gaussian-kernel ridge regression, solved from sums alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.precision import full_precision
from sar_mm.models.readouts.fourier import RandomFourier
from sar_mm.models.readouts.sums import RidgeSums


class Solution(NamedTuple):
    """A ridge solution, with leave-one-out figures from generalised cross-validation."""

    weight: Tensor
    penalty: float
    #: A chip's mean squared error.
    error: float
    #: C×C, the mean score of each class's chips for each class.
    mean_scores: Tensor


def solve(sums: RidgeSums, penalty: float) -> Solution:
    """Leaving a chip out divides its residual by 1 - leverage, and sums give the mean leverage."""
    root = sums.factor(penalty)
    weight = torch.cholesky_solve(sums.sums.T, root).T
    freedom = len(root) - penalty * _squared_norm_of_inverse(root)
    spare = max(1 - freedom / sums.total, 1e-3)
    products = sums.sums.double() @ weight.double().T
    residual = sums.counts.sum() - products.trace() - penalty * weight.double().square().sum()
    targets = torch.eye(len(weight))
    fitted = products.float() / sums.counts.clamp(min=1)[:, None]
    error = residual.item() / sums.total / spare**2
    return Solution(weight, penalty, error, targets - (targets - fitted) / spare)


def _squared_norm_of_inverse(root: Tensor, block: int = 512) -> float:
    """The inverse is triangular too, so solving by blocks of columns takes a third of the work."""
    total = 0.0
    for start in range(0, len(root), block):
        columns = torch.eye(len(root) - start, min(block, len(root) - start))
        inverse = torch.linalg.solve_triangular(root[start:, start:], columns, upper=False)
        total += inverse.square().sum(0).double().sum().item()
    return total


def solve_best(sums: RidgeSums, penalties: Sequence[float]) -> Solution:
    """Raise the penalty for as long as that lowers the leave-one-out error by 1% or more."""
    best = solve(sums, penalties[0])
    for penalty in penalties[1:]:
        if (candidate := solve(sums, penalty)).error >= 0.99 * best.error:
            break
        best = candidate
    return best


def class_similarity(sums: RidgeSums, prior: float) -> Tensor:
    """For each class, the mean kernel value between a chip and the class's other chips.

    Args:
        prior: The value for a class of one chip. It has the weight of one pair of chips.
    """
    over_pairs = (sums.sums.square().sum(1) - sums.squares) / 2
    pairs = sums.counts * (sums.counts - 1) / 2
    return ((over_pairs + prior) / (pairs + 1)).clamp(min=0.02)


def project(rows: Tensor, weight: Tensor) -> Tensor:
    with full_precision(rows) as exact:
        return F.linear(exact, weight.to(exact)).float()


class KernelRegression(nn.Module):
    """Gives B×C scores for the rows that ``embed`` made."""

    weight: Tensor

    def __init__(self, in_channels: int, width: int, num_classes: int, seed: int) -> None:
        super().__init__()
        self.fourier = RandomFourier(in_channels, width, seed)
        self.register_buffer('weight', torch.zeros(num_classes, width))

    def embed(self, features: Tensor) -> Tensor:
        """B×W from B×V×D. The mean over V makes the kernel the same for a mirror image."""
        return self.fourier(features).mean(1)

    def forward(self, rows: Tensor) -> Tensor:
        return project(rows, self.weight)
