"""Hierarchical frequency-knowledge reconstruction (doi:10.3390/rs17183214)."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.outputs import DenseOutputs
from sar_mm.models.wavelets import dwt2, require_orthogonal
from sar_mm.registry import MODELS


@MODELS.register_module()
class HFKR(nn.Module):
    """Rebuild each pyramid map from one model's low band and the other's high bands, both ways,
    and penalise the squared difference of the two.

    With equal band weights, as in the paper, this is feature MSE whatever the wavelet.

    Args:
        low_weight: The weight of the low band's squared error.
        high_weight: The weight of the three high bands' squared error.
        levels: ``sum`` or ``mean`` of the levels' losses.
    """

    task = 'detection'

    def __init__(
        self,
        wavelet: str = 'haar',
        weight: float = 0.25,
        low_weight: float = 1.0,
        high_weight: float = 1.0,
        levels: str = 'sum',
    ) -> None:
        super().__init__()
        require_orthogonal(wavelet)
        if levels not in ('sum', 'mean') or min(low_weight, high_weight) < 0:
            raise ConfigError('HFKR takes levels of sum or mean, and band weights of 0 or more.')
        self.wavelet, self.weight, self.levels = wavelet, weight, levels
        self.low_weight, self.high_weight = low_weight, high_weight

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        losses = list(map(self.level_loss, student.features, teacher.features))
        share = 1 / len(losses) if self.levels == 'mean' else 1
        return dict(hfkr=self.weight * share * sum(losses[1:], losses[0]))

    def level_loss(self, student: Tensor, teacher: Tensor) -> Tensor:
        """The transform is linear and orthonormal, so this is the energy in the bands of the two
        maps' difference, and neither reconstruction has to be computed."""
        student, teacher = student.float(), teacher.float()
        loss = self.high_weight * F.mse_loss(student, teacher)
        if self.low_weight == self.high_weight:
            return loss
        low, _ = dwt2((student - teacher).contiguous(), self.wavelet)
        return loss + (self.low_weight - self.high_weight) * low.square().sum() / student.numel()
