"""Heads that are trained by gradient, and gain rows as classes arrive."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models.heads import ClsHead
from torch import Tensor, nn

from sar_mm.models.outputs import old_share
from sar_mm.models.parts import build_part
from sar_mm.registry import MODELS

CROSS_ENTROPY = dict(type='mmpretrain.CrossEntropyLoss')


class GrowingHead(ClsHead):
    """The classifier supplies the arguments up to ``num_virtual``.

    Args:
        freeze_old: Labels leave the old classes' rows alone.
        new_logits_only: Take the loss over the new logits, as LwF does, if there are several.
        balance: Weigh the loss by 1 - (old classes / all classes) ** balance.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_old: int = 0,
        num_virtual: int = 0,
        freeze_old: bool = False,
        new_logits_only: bool = False,
        balance: float | None = None,
        loss: dict[str, Any] = CROSS_ENTROPY,
    ) -> None:
        super().__init__(loss=build_part(loss, 'mmpretrain'))
        self.num_old = num_old
        self.frozen_rows = num_old if freeze_old else 0
        self.first_taught = num_old if new_logits_only and num_classes - num_old > 1 else 0
        self.loss_weight = 1 - old_share(num_old, num_classes, balance) if balance else 1.0

        def rows(count: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(count, in_channels) - 1) / in_channels**0.5)

        self.weight = rows(num_classes)
        self.virtual_weight = rows(num_virtual) if num_virtual else None

    def class_vectors(self) -> Tensor:
        rows = [self.weight[: self.frozen_rows].detach(), self.weight[self.frozen_rows :]]
        if self.training and self.virtual_weight is not None:
            rows.append(self.virtual_weight)
        return torch.cat(rows)

    def loss_by_logits(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The loss for B class indices, or for B×C shares of each class."""
        first, is_blend = self.first_taught, labels.ndim == 2
        # More examples of an old class need its logit too.
        if first and (labels[:, :first] if is_blend else labels < first).any():
            first = 0
        targets = labels[:, first:] if is_blend else labels - first
        return self.loss_weight * self.loss_module(logits[:, first:].float(), targets)


@MODELS.register_module()
class LinearHead(GrowingHead):
    """Its bias is zero until a bias correction sets it."""

    bias: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.register_buffer('bias', torch.zeros(len(self.weight)))

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        rows = self.class_vectors()
        bias = F.pad(self.bias, (0, len(rows) - len(self.bias)))
        return F.linear(self.pre_logits(feats), rows, bias)


@MODELS.register_module()
class LinearClsHead(LinearHead):
    """mmpretrain's head of this name: a linear layer whose bias is trained.

    Args:
        topk: Stock configs set it. As in mmpretrain, it does not change training or predictions.
    """

    def __init__(self, topk: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        nn.init.normal_(self.weight, std=0.01)
        self.bias = nn.Parameter(self.bias)


@MODELS.register_module()
class CosineHead(GrowingHead):
    """Logits are ``scale`` times a cosine. ``margin`` is CosFace's, and is only in the loss."""

    def __init__(
        self, scale: float = 16.0, learn_scale: bool = False, margin: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.scale = nn.Parameter(torch.tensor(float(scale)), requires_grad=learn_scale)
        self.margin = margin

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        features = F.normalize(self.pre_logits(feats))
        return self.scale * F.linear(features, F.normalize(self.class_vectors()))

    def loss_by_logits(self, logits: Tensor, labels: Tensor) -> Tensor:
        shares = labels if labels.ndim == 2 else F.one_hot(labels, logits.shape[1])
        margins = self.scale * self.margin * shares
        return super().loss_by_logits(logits - margins, labels)
