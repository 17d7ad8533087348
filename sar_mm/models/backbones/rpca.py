"""Robust PCA as two linear layers (Han et al., 2021), which IncSAR uses against clutter."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torchvision.transforms.functional import center_crop

from sar_mm.registry import MODELS


@MODELS.register_module()
class RPCA(nn.Module):
    """Takes a low-rank background from a chip's centre, and keeps what is brighter than it.

    Only the ``FitBackbone`` step trains it.
    """

    def __init__(
        self, rank: int = 10, size: int = 128, epochs: int = 80, lr: float = 1e-4, batch: int = 64
    ) -> None:
        super().__init__()
        self.size, self.epochs, self.lr, self.batch = size, epochs, lr, batch
        self.background = nn.Sequential(
            nn.Linear(size**2, rank, bias=False), nn.Linear(rank, size**2, bias=False)
        ).requires_grad_(False)

    def _flat(self, chips: Tensor) -> Tensor:
        return center_crop(chips, [self.size, self.size]).flatten(1)

    def forward(self, chips: Tensor) -> Tensor:
        flat = self._flat(chips)
        return (flat - self.background(flat)).relu().view(-1, 1, self.size, self.size)

    @torch.enable_grad()
    def fit(self, chips: Tensor) -> None:
        flat = self._flat(chips)
        optimizer = torch.optim.Adam(self.background.requires_grad_().parameters(), self.lr)
        for _ in range(self.epochs):
            for indices in torch.randperm(len(flat)).split(self.batch):
                batch = flat[indices]
                nn.functional.l1_loss(self.background(batch), batch, reduction='sum').backward()
                optimizer.step()
                optimizer.zero_grad()
        self.background.requires_grad_(False)
