"""Keeping a few training chips of each class, as iCaRL does."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.steps.base import PhaseContext, Step
from sar_mm.registry import STEPS


def herd(features: Tensor, count: int) -> list[int]:
    """Greedily, and without repeats, the rows whose running mean stays nearest to the mean."""
    mean, total = features.mean(0), torch.zeros_like(features[0])
    chosen: list[int] = []
    for size in range(1, min(count, len(features)) + 1):
        errors = (mean - (total + features) / size).square().sum(1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
        total += features[chosen[-1]]
    return chosen


@STEPS.register_module()
class Herding(Step):
    """Stores ``per_class`` whole chips of each new class in the model file."""

    def __init__(self, per_class: int = 20) -> None:
        self.per_class = per_class

    def after_training(self, phase: PhaseContext) -> None:
        branches, labels = phase.features()
        features = F.normalize(torch.cat(branches, dim=1))
        exemplars = dict(phase.model.memory.get('exemplars', {}))
        for name in phase.protocol.new:
            own = (labels == phase.protocol.index(name)).nonzero()[:, 0]
            chosen = own[herd(features[own], self.per_class)].tolist()
            exemplars[name] = [torch.from_numpy(phase.dataset.pixels(index)) for index in chosen]
        phase.model.memory['exemplars'] = exemplars
