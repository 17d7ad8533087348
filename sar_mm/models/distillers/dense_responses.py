"""Distilling responses with no elastic selection: the parts of LwF, SID and RILOD."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.distillers.divergence import softened_kl
from sar_mm.models.outputs import DenseOutputs, expected_distances
from sar_mm.registry import MODELS


@MODELS.register_module()
class OldScores(nn.Module):
    """Match the old classes' outputs at every location.

    Args:
        match: ``logits`` or ``scores`` by MSE, or ``softened`` scores by KL, as LwF does.
    """

    task = 'detection'

    def __init__(
        self, match: str = 'logits', weight: float = 1.0, temperature: float = 2.0
    ) -> None:
        super().__init__()
        if match not in ('logits', 'scores', 'softened'):
            raise ConfigError(f'OldScores matches logits, scores or softened, not {match!r}.')
        self.match, self.weight, self.temperature = match, weight, temperature

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        ours, theirs = student.logits_known_to(teacher), teacher.logits
        if self.match == 'logits':
            loss = F.mse_loss(ours, theirs)
        elif self.match == 'scores':
            loss = F.mse_loss(ours.sigmoid(), theirs.sigmoid())
        else:
            # A sigmoid is a softmax against a logit of zero.
            ours, theirs = (torch.stack([x, torch.zeros_like(x)], -1) for x in (ours, theirs))
            loss = softened_kl(ours, theirs, self.temperature).sum(-1).mean()
        return dict(cls=self.weight * loss)


@MODELS.register_module()
class TopBoxes(nn.Module):
    """Smooth L1 on what the head regresses, at each image's ``count`` most confident anchors.

    That is GFL's four expected distances, or another head's four offsets and its centerness.
    """

    task = 'detection'

    def __init__(self, count: int = 100, weight: float = 1.0) -> None:
        super().__init__()
        self.count, self.weight = count, weight

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        confidence = teacher.logits.amax(-1)
        top = confidence.topk(min(self.count, confidence.shape[1])).indices[..., None]

        def regressed(outputs: DenseOutputs) -> Tensor:
            if outputs.box_logits is not None:
                return expected_distances(outputs.box_logits.take_along_dim(top[..., None], dim=1))
            values = [x for x in (outputs.offsets, outputs.centerness) if x is not None]
            return torch.cat(values, dim=-1).take_along_dim(top, dim=1)

        return dict(box=self.weight * F.smooth_l1_loss(regressed(student), regressed(teacher)))
