"""Hierarchical frequency-knowledge reconstruction (doi:10.3390/rs17183214)."""

from __future__ import annotations

from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.outputs import DenseOutputs
from sar_mm.models.wavelets import dwt2, idwt2, require_orthogonal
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
        self.low_gain, self.high_gain = low_weight**0.5, high_weight**0.5

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        losses = list(map(self.level_loss, student.features, teacher.features))
        share = 1 / len(losses) if self.levels == 'mean' else 1
        return dict(hfkr=self.weight * share * sum(losses[1:], losses[0]))

    def level_loss(self, student: Tensor, teacher: Tensor) -> Tensor:
        student_low, student_high = self._weighted_bands(student)
        teacher_low, teacher_high = self._weighted_bands(teacher)
        teacher_to_student = idwt2(teacher_low, student_high, self.wavelet)
        student_to_teacher = idwt2(student_low, teacher_high, self.wavelet)
        return (teacher_to_student - student_to_teacher).square().sum() / student.numel()

    def _weighted_bands(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        low, high = dwt2(maps.float().contiguous(), self.wavelet)
        return low * self.low_gain, high * self.high_gain
