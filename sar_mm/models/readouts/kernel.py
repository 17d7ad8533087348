"""Class-balanced ridge regression under a Gaussian kernel, from statistics alone."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.readouts import calibration
from sar_mm.models.readouts.base import Readout, Statistics
from sar_mm.registry import MODELS

#: Every class weighs as much as this many chips.
CLASS_WEIGHT = 100
CHIPS_AT_ONCE = 1024
#: Calibration reads this many chips of a class, and no more than the second figure in all.
CALIBRATION_CHIPS = 100, 2000
STRIPES = 8


def random_signs(rows: int, columns: int) -> Tensor:
    """The same ±1 matrix everywhere: NumPy guarantees this generator's stream for good."""
    noise = np.random.RandomState(0).bytes(-(-rows * columns // 8))
    bits = np.unpackbits(np.frombuffer(noise, np.uint8), count=rows * columns)
    return torch.from_numpy(bits.view(np.int8) * 2 - 1).view(rows, columns).float()


@MODELS.register_module()
class KernelRidge(Readout):
    """Random Fourier features make exp(-|a - b|²) a dot product, so the kernel's solution needs
    only sums over chips. Their size does not grow with the data, and their order does not matter.

    Args:
        width: How many such features. The statistics take 2 × width² bytes.
        calibrate: Even out the classes' scores, make them probabilities, and mark unknown targets.
    """

    signs: Tensor
    weight: Tensor
    gains: Tensor
    thresholds: Tensor

    def __init__(
        self,
        in_channels: int,
        width: int = 6144,
        penalty: float = 0.1,
        calibrate: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(width, **kwargs)
        self.penalty, self.calibrate = penalty, calibrate
        self.register_buffer('signs', random_signs(in_channels, width // 2), persistent=False)
        self.register_buffer('weight', torch.zeros(self.num_classes, width))
        self.register_buffer('gains', torch.ones(self.num_classes))
        self.register_buffer('thresholds', torch.zeros(self.num_classes))

    def _hidden(self, features: Tensor) -> Tensor:
        phases = (2**0.5 * features) @ self.signs
        return torch.cat([phases.cos(), phases.sin()], dim=-1) * (2 / self.width) ** 0.5

    def forward(self, features: Tensor) -> Tensor:
        return self.gains * (self._hidden(features) @ self.weight.T)

    def judge(self, features: Tensor) -> tuple[Tensor, Tensor]:
        scores = self(features)
        best, label = scores.max(1)
        return (self.scale * scores).softmax(1), best - self.thresholds[label]

    def learn(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        views = features.view(len(labels), -1, features.shape[-1])
        added = labels.bincount(minlength=self.num_classes).float()
        counts = self.widened(earlier.get('counts'), added) + added
        # More chips of a known class share its weight with those that came before.
        weights = CLASS_WEIGHT / counts.clamp(min=1)
        mass = self.widened(earlier.get('mass'), added) + views.shape[1] * added * weights

        # Only the lower triangle of the Gram matrix is kept, in stripes of rows.
        edges = [self.width * stripe // STRIPES for stripe in range(STRIPES + 1)]
        stripes = [np.s_[top:bottom, :bottom] for top, bottom in pairwise(edges)]
        gram = features.new_zeros(self.width, self.width)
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
        if self.calibrate:
            left_out = self._left_out_scores(views, labels, weights, root)
            statistics.update(self._calibrate(*left_out, added, statistics, earlier))
        return statistics

    def _left_out_scores(
        self, views: Tensor, labels: Tensor, weights: Tensor, root: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Some chips' exact scores under the solution without them, and their labels."""
        present = labels.unique()
        count = max(2, min(CALIBRATION_CHIPS[0], CALIBRATION_CHIPS[1] // len(present)))
        members = [(labels == label).nonzero()[:, 0] for label in present]
        chosen = torch.cat([own[:: -(-len(own) // count)] for own in members])
        hidden, labels = self._hidden(views[chosen]), labels[chosen]
        whitened = torch.linalg.solve_triangular(root, hidden.flatten(0, 1).T, upper=False)
        whitened = whitened.T.reshape(hidden.shape)
        leverage = weights[labels, None, None] * whitened @ whitened.mT
        targets = F.one_hot(labels, self.num_classes)[:, None].to(hidden)
        spare = torch.eye(views.shape[1], device=root.device) - leverage
        residuals = torch.linalg.solve(spare, targets - hidden @ self.weight.T)
        return (targets - residuals)[:, 0], labels

    def _calibrate(
        self, left_out: Tensor, labels: Tensor, added: Tensor, now: Statistics, earlier: Statistics
    ) -> Statistics:
        # An old class's scores sink as look-alikes arrive, in step with its mean training score.
        fit = ((now['sums'] * self.weight).sum(1) / now['mass'].clamp(min=1e-6)).clamp(min=1e-6)
        measured = calibration.class_levels(left_out, labels) / fit[:, None]
        share = added / now['counts'].clamp(min=1)
        levels = self.widened(earlier.get('levels'), measured).lerp(measured, share[:, None])
        mean, low = (levels * fit[:, None]).T
        self.gains.copy_(calibration.gains(mean, now['counts']))
        self.thresholds.copy_(self.gains * low)
        losses = calibration.losses_by_scale(self.gains * left_out, labels).cpu()
        losses += earlier.get('losses', 0)
        self.scale.copy_(calibration.SCALES[losses.argmin()])
        return dict(levels=levels, losses=losses)
