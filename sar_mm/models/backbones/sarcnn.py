"""IncSAR's small network."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sar_mm.registry import MODELS


class _GreyConv(nn.Conv2d):
    """A convolution over three equal channels, for the price of one."""

    def forward(self, grey: Tensor) -> Tensor:
        return self._conv_forward(grey, self.weight.sum(1, keepdim=True), self.bias)


@MODELS.register_module()
class SARCNN(nn.Module):
    """Takes 70 × 70 chips. The layers are those of the authors' code, which the paper misstates."""

    out_channels = (1152,)

    def __init__(self, dropout: float = 0.4) -> None:
        super().__init__()
        self.net = nn.Sequential()
        for layer in (_GreyConv(3, 16, 7), nn.Conv2d(16, 32, 5), nn.Conv2d(32, 64, 5)):
            # Pooling before the ReLU gives the same maps for a quarter of the work.
            self.net.extend([layer, nn.MaxPool2d(2), nn.ReLU()])
        self.net.extend([nn.Conv2d(64, 128, 3), nn.ReLU(), nn.Dropout(dropout), nn.Flatten()])

    def forward(self, chips: Tensor) -> tuple[Tensor]:
        return (self.net(chips.to(memory_format=torch.channels_last)),)
