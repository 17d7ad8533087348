"""What a backbone keeps fixed while it trains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from mmengine.model import BaseModule
from torch import nn


class PartlyFrozen(BaseModule):
    """
    Args:
        frozen: Parts of ``net`` that never change, such as ``('conv1', 'bn1')``; ``''`` is all.
    """

    def __init__(self, net: nn.Module, frozen: Sequence[str]) -> None:
        super().__init__()
        self.net, self.frozen = net, tuple(frozen)
        for part in self.frozen:
            net.get_submodule(part).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.frozen:
            self.net.get_submodule(part).eval()
        return self
