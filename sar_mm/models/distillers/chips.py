"""Distillers for classifiers: the parts of LwF, iCaRL, LUCIR, BiC and the hybrid loss."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.distillers.divergence import softened_kl
from sar_mm.models.outputs import ChipOutputs, old_share
from sar_mm.registry import MODELS


@MODELS.register_module()
class OldLogits(nn.Module):
    """KL between the softened outputs over the old classes, with no factor of T².

    Args:
        balance: Also weigh it by (old classes / all classes) ** balance.
    """

    task = 'classification'

    def __init__(
        self, weight: float = 1.0, temperature: float = 2.0, balance: float | None = None
    ) -> None:
        super().__init__()
        self.weight, self.temperature, self.balance = weight, temperature, balance

    def forward(self, student: ChipOutputs, teacher: ChipOutputs) -> dict[str, Tensor]:
        num_old, num_classes = len(teacher.class_vectors), len(student.class_vectors)
        divergence = softened_kl(student.logits[:, :num_old], teacher.logits, self.temperature)
        share = old_share(num_old, num_classes, self.balance or 0)
        return dict(kl=self.weight * share * divergence.mean() / self.temperature**2)


@MODELS.register_module()
class FeatureDirection(nn.Module):
    """LUCIR's less-forget term: 1 - cosine, weighed by √(old classes / new classes)."""

    task = 'classification'

    def __init__(self, weight: float = 5.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, student: ChipOutputs, teacher: ChipOutputs) -> dict[str, Tensor]:
        num_old = len(teacher.class_vectors)
        ratio = num_old / max(1, len(student.class_vectors) - num_old)
        distance = 1 - F.cosine_similarity(student.features, teacher.features)
        return dict(cosine=self.weight * ratio**0.5 * distance.mean())


@MODELS.register_module()
class Separation(nn.Module):
    """An exemplar's cosine to its own class beats that to the nearest new ones by a margin.

    This is LUCIR's margin ranking loss, and the hybrid loss's Eq. 7 with D read as 1 - cosine.
    """

    task = 'classification'

    def __init__(self, weight: float = 1.0, margin: float = 0.5, negatives: int = 2) -> None:
        super().__init__()
        self.weight, self.margin, self.negatives = weight, margin, negatives

    def forward(self, student: ChipOutputs, teacher: ChipOutputs) -> dict[str, Tensor]:
        assert student.labels is not None
        num_old = len(teacher.class_vectors)
        is_old = student.labels < num_old
        cosines = F.normalize(student.features[is_old]) @ F.normalize(student.class_vectors).T
        own, new = cosines.gather(1, student.labels[is_old, None]), cosines[:, num_old:]
        nearest = new.topk(min(self.negatives, new.shape[1])).values
        violations = (self.margin - own + nearest).relu()
        return dict(margin=self.weight * violations.sum() / max(1, violations.numel()))
