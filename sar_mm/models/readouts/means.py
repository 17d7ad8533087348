"""Readouts that give a chip the class of the nearest mean."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.readouts.base import Readout, Statistics
from sar_mm.registry import MODELS


@MODELS.register_module()
class NearestMean(Readout):
    """The cosine to each class's mean, of features that ``normalise`` first sets to unit length."""

    means: Tensor

    def __init__(self, normalise: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.normalise = normalise
        self.register_buffer('means', torch.zeros(self.num_classes, self.width))

    def _hidden(self, features: Tensor) -> Tensor:
        hidden = self.project(features)
        return F.normalize(hidden) if self.normalise else hidden

    def learn_rows(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        hidden, ones = self._hidden(features), features.new_ones(len(labels))
        sums = self.widened(earlier.get('sums'), hidden).index_add(0, labels, hidden)
        counts = self.widened(earlier.get('counts'), ones).index_add(0, labels, ones)
        self.means.copy_(sums / counts.clamp(min=1)[:, None])
        return dict(sums=sums, counts=counts)

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(self.project(features)) @ F.normalize(self.means).T


@MODELS.register_module()
class Mahalanobis(NearestMean):
    """FeCAM (Goswami et al., 2023): each class has its own shrunk correlation matrix.

    Args:
        shrinkage: This multiple of the mean variance is added to each variance.
    """

    whiteners: Tensor

    def __init__(self, shrinkage: float = 1.0, **kwargs: Any) -> None:
        super().__init__(normalise=True, **kwargs)
        self.shrinkage = shrinkage
        self.register_buffer('whiteners', torch.zeros(self.num_classes, self.width, self.width))

    def learn_rows(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        statistics = super().learn_rows(features, labels, earlier)
        hidden = self._hidden(features)
        products = self.widened(earlier.get('products'), self.whiteners)
        identity = torch.eye(self.width, device=hidden.device)
        for label in statistics['counts'].nonzero()[:, 0]:
            own, mean = hidden[labels == label], self.means[label]
            products[label] += own.T @ own
            covariance = products[label] / statistics['counts'][label] - mean.outer(mean)
            # The floor serves a class of one chip, which has no variance.
            covariance += (self.shrinkage * covariance.diag().mean()).clamp(min=1e-6) * identity
            spread = covariance.diag().sqrt()
            root = torch.linalg.cholesky(covariance / spread.outer(spread))
            self.whiteners[label] = torch.linalg.solve_triangular(root, identity, upper=False)
        return dict(statistics, products=products)

    def forward(self, features: Tensor) -> Tensor:
        offsets = self._hidden(features) - self.means[:, None]
        return -(offsets @ self.whiteners.transpose(1, 2)).square().sum(-1).T
