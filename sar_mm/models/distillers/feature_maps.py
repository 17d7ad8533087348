"""Distilling intermediate maps: the parts of SID and RILOD."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS

_LOSSES = {'mse': F.mse_loss, 'smooth-l1': F.smooth_l1_loss}


@MODELS.register_module()
class FeatureMaps(nn.Module):
    """Match the pyramid's ``features`` or the head's ``towers``, summed over maps."""

    task = 'detection'

    def __init__(self, maps: str = 'features', loss: str = 'mse', weight: float = 1.0) -> None:
        super().__init__()
        if maps not in ('features', 'towers') or loss not in _LOSSES:
            raise ConfigError('FeatureMaps matches features or towers, by mse or smooth-l1.')
        self.maps, self.loss, self.weight = maps, loss, weight

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        pairs = zip(getattr(student, self.maps), getattr(teacher, self.maps), strict=True)
        losses = [_LOSSES[self.loss](ours.float(), theirs.float()) for ours, theirs in pairs]
        return dict(maps=self.weight * torch.stack(losses).sum())


@MODELS.register_module()
class PairDistances(nn.Module):
    """SID's inter-related term: two images' tower maps stay as far apart as the teacher's."""

    task = 'detection'

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        def distances(towers: list[Tensor]) -> Tensor:
            gaps = [maps.float() - maps.roll(1, dims=0) for maps in towers]
            return torch.stack([gap.square().mean((1, 2, 3)) for gap in gaps])

        errors = (distances(student.towers) - distances(teacher.towers)).square()
        return dict(pairs=self.weight * errors.sum(0).mean())
