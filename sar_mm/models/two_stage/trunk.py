"""The pretrained network on which the recommended detector is built."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.backbones.timm import TimmBackbone
from sar_mm.registry import MODELS

STAGES = 'layer1', 'layer2', 'layer3'
#: The stem is computed in bands of about this many input pixels, which stay in a CPU's cache.
BAND_PIXELS = 2**15


@MODELS.register_module()
class ShallowResNet(TimmBackbone):
    """A timm ResNet's stem and the first ``blocks`` blocks of its first three stages.

    It gives maps of stride 4, 8 and 16. The input's sides are multiples of 4.
    """

    net: Any

    def __init__(self, blocks: int = 1, **kwargs: Any) -> None:
        super().__init__(out_indices=(1, 2, 3), **kwargs)
        if getattr(getattr(self.net, 'conv1', None), 'kernel_size', None) != (7, 7):
            raise ConfigError(f'ShallowResNet needs a plain ResNet, which {self.name} is not.')
        self.net.norms_follow_convs = True
        for stage in STAGES:
            self.net[stage] = self.net[stage][:blocks]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [self._stem(images)]
        for stage in STAGES:
            maps.append(self.net[stage](maps[-1]))
        return tuple(maps[1:])

    def _stem(self, images: Tensor) -> Tensor:
        """The ReLU comes last, on fewer values, since it commutes with the maximum."""
        net, height = self.net, images.shape[2]
        if self.training or torch.jit.is_tracing() or not images.is_cpu:
            return net.maxpool(net.bn1(net.conv1(images))).relu()
        rows = max(32, BAND_PIXELS // images.shape[3] // 4 * 4)
        # A band is cheap to reorder for the next layer while it is in the cache.
        channels_first = net.layer1[0].conv2.weight.is_contiguous()
        layout = torch.contiguous_format if channels_first else torch.channels_last
        bands = []
        for top in range(0, height, rows):
            # Eight more rows above and four below hold all that the band's outputs depend on.
            start, end = max(top - 8, 0), min(top + rows, height)
            pooled = F.max_pool2d(net.bn1(net.conv1(images[:, :, start : end + 4])), 3, 2, 1)
            band = pooled[:, :, (top - start) // 4 : (end - start) // 4]
            bands.append(band.relu().contiguous(memory_format=layout))
        return torch.cat(bands, 2)
