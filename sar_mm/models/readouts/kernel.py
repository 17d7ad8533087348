"""Class-balanced ridge regression under a Gaussian kernel, from statistics alone."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.readouts import calibration
from sar_mm.models.readouts.base import Readout, Statistics
from sar_mm.models.readouts.fourier import random_signs
from sar_mm.registry import MODELS

#: Every class weighs as much as this many chips.
CLASS_WEIGHT = 100
CHIPS_AT_ONCE = 1024
#: Calibration reads this many chips of a class, and no more than the second figure in all.
CALIBRATION_CHIPS = 100, 2000
STRIPES = 8
#: Closeness to the training chips is judged on this many of the features.
CLOSENESS_WIDTH = 1024


def _calibration_chips(labels: Tensor) -> Tensor:
    present = labels.unique()
    count = max(2, min(CALIBRATION_CHIPS[0], CALIBRATION_CHIPS[1] // len(present)))
    members = [(labels == label).nonzero()[:, 0] for label in present]
    return torch.cat([own[:: -(-len(own) // count)] for own in members])


class Solution(NamedTuple):
    #: The Cholesky factor of the penalised Gram matrix.
    root: Tensor
    #: For each class, the weight of one chip, and the mean score of its training chips.
    weights: Tensor
    fit: Tensor


@MODELS.register_module()
class KernelRidge(Readout):
    """Random Fourier features make exp(-|a - b|²) a dot product, so the kernel's solution needs
    only sums over chips. Their size does not grow with the data, and the classes' order does not
    matter. Summed chips cannot be weighted again, so a class that is revisited gains some weight,
    and no lesson can be subtracted. ``KernelEnsemble`` has neither limit; model files of format
    version 1 use this readout.

    A target is unknown if its best score is low for that class, or if it is far from every
    training chip: its variance under the matching Gaussian process is high.

    Args:
        width: How many such features. The statistics take 2 × width² bytes.
        calibrate: Even out the classes' scores, make them probabilities, and mark unknown targets.
        coarse: A second regression, on the last ``channels`` features alone, with a ``width`` and
            a ``share`` of the score. Far from every training chip, where the first one's scores
            fade, it decides. In one regression, the fine features would leave it nothing to learn.
    """

    signs: Tensor
    weight: Tensor
    gains: Tensor
    whitener: Tensor
    thresholds: Tensor
    spreads: Tensor

    def __init__(
        self,
        in_channels: int,
        width: int = 6144,
        penalty: float = 0.1,
        calibrate: bool = True,
        coarse: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(width, **kwargs)
        self.penalty, self.calibrate = penalty, calibrate
        self.register_buffer('signs', random_signs(in_channels, width // 2), persistent=False)
        self.register_buffer('weight', torch.zeros(self.num_classes, width))
        self.register_buffer('gains', torch.ones(self.num_classes))
        self.register_buffer('whitener', torch.eye(min(width, CLOSENESS_WIDTH)))
        # For the score and for closeness.
        self.register_buffer('thresholds', torch.full((self.num_classes, 2), -1e3))
        self.register_buffer('spreads', torch.ones(2))
        self.coarse, self.coarse_share = None, 0.0
        if coarse:
            self.coarse_share = coarse['share']
            self.coarse = KernelRidge(
                coarse['channels'], coarse['width'], penalty, False, num_classes=self.num_classes
            )

    def _hidden(self, features: Tensor) -> Tensor:
        phases = (2**0.5 * features[..., -len(self.signs) :]) @ self.signs
        return (
            torch.stack([phases.cos(), phases.sin()], dim=-1).flatten(-2) * (2 / self.width) ** 0.5
        )

    def forward(self, features: Tensor) -> Tensor:
        return self._scores(features, self._hidden(features))

    def _scores(self, features: Tensor, hidden: Tensor) -> Tensor:
        scores = hidden @ self.weight.T
        if self.coarse is not None:
            scores = scores.lerp(self.coarse(features), self.coarse_share)
        return self.gains * scores

    def _whitened(self, hidden: Tensor) -> Tensor:
        return hidden[..., : self.whitener.shape[0]] @ self.whitener.T

    def judge(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self._hidden(features)
        scores = self._scores(features, hidden)
        best, label = scores.max(1)
        closeness = -self._whitened(hidden).square().sum(1).log()
        margins = (torch.stack([best, closeness], dim=1) - self.thresholds[label]) / self.spreads
        return (self.scale * scores).softmax(1), margins.amin(1)

    def learn(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        views = features.view(len(labels), -1, features.shape[-1])
        statistics, solution = self._solve(views, labels, earlier)
        if self.coarse is not None:
            statistics['coarse'], coarse = self.coarse._solve(
                views, labels, earlier.get('coarse', {})
            )
        if not self.calibrate:
            return statistics
        chosen = _calibration_chips(labels)
        probes = views[chosen], labels[chosen]
        (scores, closeness), fit = self._leave_out(*probes, solution), solution.fit
        if self.coarse is not None:
            scores = scores.lerp(self.coarse._leave_out(*probes, coarse)[0], self.coarse_share)
            fit = fit.lerp(coarse.fit, self.coarse_share)
        levels = self._calibrate(scores, closeness, probes[1], fit, statistics['counts'], earlier)
        return {**statistics, **levels}

    def _solve(
        self, views: Tensor, labels: Tensor, earlier: Statistics
    ) -> tuple[Statistics, Solution]:
        added = labels.bincount(minlength=self.num_classes).float()
        counts = self.widened(earlier.get('counts'), added) + added
        # More chips of a known class share its weight with those that came before.
        weights = CLASS_WEIGHT / counts.clamp(min=1)
        mass = self.widened(earlier.get('mass'), added) + views.shape[1] * added * weights

        # Only the lower triangle of the Gram matrix is kept, in stripes of rows.
        edges = [self.width * stripe // STRIPES for stripe in range(STRIPES + 1)]
        stripes = [np.s_[top:bottom, :bottom] for top, bottom in pairwise(edges)]
        gram = views.new_zeros(self.width, self.width)
        for stripe, saved in zip(stripes, earlier.get('gram', ()), strict=False):
            gram[stripe] = saved
        sums = self.widened(earlier.get('sums'), self.weight)
        for chips, names in zip(
            views.split(CHIPS_AT_ONCE), labels.split(CHIPS_AT_ONCE), strict=True
        ):
            names = names.repeat_interleave(views.shape[1])
            hidden = self._hidden(chips.flatten(0, 1))
            weighted = hidden * weights[names, None]
            sums.index_add_(0, names, weighted)
            for rows, columns in stripes:
                gram[rows, columns].addmm_(weighted[:, rows].T, hidden[:, columns])
        statistics = dict(
            gram=[gram[s].clone() for s in stripes], sums=sums, counts=counts, mass=mass
        )

        gram.diagonal().add_(self.penalty)
        root = torch.linalg.cholesky(gram)
        self.weight.copy_(torch.cholesky_solve(sums.T, root).T)
        fit = ((sums * self.weight).sum(1) / mass.clamp(min=1e-6)).clamp(min=1e-6)
        return statistics, Solution(root, weights, fit)

    def _leave_out(
        self, views: Tensor, labels: Tensor, solution: Solution
    ) -> tuple[Tensor, Tensor]:
        """Each of these chips' exact scores and closeness under the solution without it."""
        hidden, (root, weights, _) = self._hidden(views), solution

        def without_own(whitened: Tensor, values: Tensor) -> Tensor:
            leverage = weights[labels, None, None] * whitened @ whitened.mT
            spare = torch.eye(views.shape[1], device=root.device) - leverage
            return torch.linalg.solve(spare, values)[:, 0]

        whitened = torch.linalg.solve_triangular(root, hidden.flatten(0, 1).T, upper=False)
        whitened = whitened.T.reshape(hidden.shape)
        targets = F.one_hot(labels, self.num_classes)[:, None].to(hidden)
        scores = targets[:, 0] - without_own(whitened, targets - hidden @ self.weight.T)

        # A Cholesky factor's corner is the factor of the matrix's corner.
        side = len(self.whitener)
        self.whitener.copy_(torch.linalg.inv(root[:side, :side]))
        part = whitened[..., :side]
        variances = without_own(part, part @ part.mT)[:, 0]
        return scores, -variances.clamp(min=1e-12).log()

    def _calibrate(
        self,
        scores: Tensor,
        closeness: Tensor,
        labels: Tensor,
        fit: Tensor,
        counts: Tensor,
        earlier: Statistics,
    ) -> Statistics:
        # An old class's scores fall as similar classes arrive, as its mean training score does.
        evidence = torch.stack(
            [scores.gather(1, labels[:, None])[:, 0] / fit[labels], closeness], 1
        )
        measured = calibration.class_levels(evidence, labels, self.num_classes)
        before = self.widened(earlier.get('counts'), counts)
        share = calibration.new_share(before, counts - before)
        levels = self.widened(earlier.get('levels'), measured).lerp(measured, share[:, None, None])
        self.gains.copy_(calibration.gains(counts))
        units = torch.stack([fit * self.gains, torch.ones_like(fit)], dim=1)
        mean, low = (levels * units[:, None]).unbind(1)
        self.thresholds.copy_(low)
        self.spreads.copy_((counts @ (mean - low) / counts.sum()).clamp(min=1e-3))
        losses = calibration.losses_by_scale(self.gains * scores, labels).cpu()
        losses += earlier.get('losses', 0)
        self.scale.copy_(calibration.SCALES[losses.argmin()])
        return dict(levels=levels, losses=losses)
