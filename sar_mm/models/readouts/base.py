"""Readouts: heads that are solved from statistics, and take no gradient step."""

from __future__ import annotations

from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

Statistics = dict[str, Any]


class RandomProjection(nn.Module):
    """ReLU of a fixed Gaussian projection, as in RanPAC."""

    weight: Tensor

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.register_buffer('weight', torch.randn(in_channels, width))

    def forward(self, features: Tensor) -> Tensor:
        return (features @ self.weight).relu()


class Readout(BaseModule):
    """
    Args:
        projection: First widen the features to this many, at random.
    """

    scale: Tensor

    def __init__(self, in_channels: int, num_classes: int, projection: int | None = None) -> None:
        super().__init__()
        self.num_classes, self.width = num_classes, projection or in_channels
        self.project = RandomProjection(in_channels, projection) if projection else nn.Identity()
        self.register_buffer('scale', torch.ones(()))

    def learn(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        """Solve with these chips added to the earlier statistics, and give the new statistics.

        ``features`` is N×D, or N×V×D for V views of each chip.
        """
        views = features.view(len(labels), -1, features.shape[-1])
        return self.learn_rows(
            views.flatten(0, 1), labels.repeat_interleave(views.shape[1]), earlier
        )

    def learn_rows(self, features: Tensor, labels: Tensor, earlier: Statistics) -> Statistics:
        raise NotImplementedError

    def follow(self, head: nn.Module) -> None:
        """Take over a cosine head's scale, which sets this branch's weight in a late fusion."""
        self.scale.copy_(getattr(head, 'scale', self.scale))

    def judge(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities, and a familiarity that is negative for a chip of no known class."""
        logits = self.scale * self(features)
        return logits.softmax(1), torch.zeros_like(logits[:, 0])

    def widened(self, saved: Tensor | None, like: Tensor) -> Tensor:
        """A statistic with one row for each class, given zero rows for the new classes."""
        rows = like.new_zeros(self.num_classes, *like.shape[1:])
        if saved is not None:
            rows[: len(saved)] = saved
        return rows
