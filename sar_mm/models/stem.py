"""A ResNet's stem, computed in bands of rows that stay in the processor's cache."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.backbones import TimmStages

#: Rows of output to a band.
BAND = 8


class BandedStem(nn.Module):
    """A 7 × 7 convolution, a ReLU and a 3 × 3 max pool, each of stride 2. For prediction only."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        if torch.jit.is_tracing() or height % 4 or width % 4:
            return F.max_pool2d(self.conv(images), 3, 2, 1).relu()
        padded = F.pad(images, (3, 3, 5, 3))
        pooled = images.new_empty(count, self.conv.out_channels, height // 4, width // 4)
        for top in range(0, height // 4, BAND):
            band = padded[:, :, 4 * top : 4 * (top + BAND) + 7]
            maps = F.conv2d(band, self.conv.weight, self.conv.bias, stride=2)
            if top == 0:
                # This row lies above the image. After the ReLU, 0 is as good as no value.
                maps[:, :, 0] = 0
            rows = maps[:, :, :-2:2].maximum(maps[:, :, 1:-1:2]).maximum(maps[:, :, 2::2])
            best = rows[..., ::2].maximum(rows[..., 1::2])
            best[..., 1:].clamp_(min=rows[..., 1:-1:2])
            pooled[:, :, top : top + BAND] = best.relu_()
        return pooled


def use_banded_stems(model: nn.Module) -> None:
    """Call it once batch norms are folded."""
    for part in model.modules():
        if isinstance(part, TimmStages) and _has_plain_stem(part.net):
            net: Any = part.net
            net.conv1, net.act1, net.maxpool = BandedStem(net.conv1), nn.Identity(), nn.Identity()


def _has_plain_stem(net: Any) -> bool:
    layers = list(net.children())[:4]
    if list(map(type, layers)) != [nn.Conv2d, nn.Identity, nn.ReLU, nn.MaxPool2d]:
        return False
    shapes = [(layer.kernel_size, layer.stride, layer.padding) for layer in layers[::3]]
    return shapes == [((7, 7), (2, 2), (3, 3)), (3, 2, 1)]
