"""A plug-in distiller, written with sar-mm's public names alone."""

import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models import DenseOutputs
from sar_mm.registry import MODELS


def attention(maps: Tensor) -> Tensor:
    """Where a B×C×H×W map has its energy, as a unit vector for each image."""
    return F.normalize(maps.float().square().mean(1).flatten(1))


@MODELS.register_module()
class AttentionTransfer(nn.Module):
    """The student looks where the teacher looks (Zagoruyko and Komodakis, 2017)."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        pairs = zip(student.features, teacher.features, strict=True)
        gaps = [
            (attention(ours) - attention(theirs)).square().sum(1).mean() for ours, theirs in pairs
        ]
        return dict(attention=self.weight * sum(gaps[1:], gaps[0]))
