"""Batch augmentations that invent classes, so that features stay general (SDDC, ALICE).

Each takes real chips and gives more, labelled from 0 up to its ``num_virtual``.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sar_mm.registry import MODELS


@MODELS.register_module()
class MixedClasses(nn.Module):
    """A blend of two classes' chips is a class of its own.

    Args:
        rounds: How many times the batch is paired with a shuffle of itself.
        alpha: Shares are drawn from Beta(alpha, alpha); one outside 0.4 to 0.6 becomes 0.5.
        ordered: (a, b) and (b, a) are two classes, as in SDDC, and not one, as in ALICE.
    """

    pair_labels: Tensor

    def __init__(
        self, num_classes: int, rounds: int = 4, alpha: float = 2.0, ordered: bool = True
    ) -> None:
        super().__init__()
        self.rounds, self.shares = rounds, torch.distributions.Beta(float(alpha), float(alpha))
        named = ~torch.eye(num_classes, dtype=torch.bool)
        if not ordered:
            named = named.triu()
        self.num_virtual = int(named.sum())
        labels = named.flatten().cumsum(0).view_as(named) - 1
        self.register_buffer('pair_labels', labels.where(named, labels.T), persistent=False)

    def forward(self, chips: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        first = torch.arange(len(chips)).repeat(self.rounds).to(labels.device)
        second = torch.cat([torch.randperm(len(chips)) for _ in range(self.rounds)]).to(first)
        differ = labels[first] != labels[second]
        first, second = first[differ], second[differ]
        shares = self.shares.sample((len(first), 1, 1, 1)).to(chips)
        shares[(shares - 0.5).abs() > 0.1] = 0.5
        blends = torch.lerp(chips[second], chips[first], shares)
        return blends, self.pair_labels[labels[first], labels[second]]


@MODELS.register_module()
class RotatedClasses(nn.Module):
    """Each class, turned by each number of quarter ``turns``, is a class of its own."""

    def __init__(self, num_classes: int, turns: Sequence[int] = (1, 2)) -> None:
        super().__init__()
        self.turns, self.num_classes = turns, num_classes
        self.num_virtual = num_classes * len(turns)

    def forward(self, chips: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        turned = [chips.rot90(turn, (2, 3)) for turn in self.turns]
        names = [labels + index * self.num_classes for index in range(len(self.turns))]
        return torch.cat(turned), torch.cat(names)
