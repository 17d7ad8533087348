"""A small residual network that trains from scratch in minutes on a CPU."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle

from sar_mm.models.backbones.freezing import PartlyFrozen
from sar_mm.registry import MODELS


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return ConvModule(inputs, outputs, 3, stride, 1, norm_cfg=dict(type='BN'))


class _Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


@MODELS.register_module()
class CompactNet(PartlyFrozen):
    """Stages that halve the resolution, after a first one at a stride of ``stem_stride``.

    Args:
        widths: The channels of each stage.
        depths: How many residual convolutions follow each stage's strided one.
        out_indices: The stages whose maps to give; with ``None``, the last one's mean.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        depths: Sequence[int] = (1, 2, 2, 1),
        out_indices: Sequence[int] | None = None,
        stem_stride: int = 4,
        in_channels: int = 1,
        frozen: Sequence[str] = (),
    ) -> None:
        net, inputs = nn.Sequential(), in_channels * stem_stride**2
        for width, depth in zip(widths, depths, strict=True):
            blocks = [_Residual(_conv(width, width)) for _ in range(depth)]
            net.append(nn.Sequential(_conv(inputs, width, stride=2 if len(net) else 1), *blocks))
            inputs = width
        super().__init__(net, frozen)
        self.out_indices, self.stem_stride = out_indices, stem_stride
        self.out_channels = [widths[index] for index in out_indices or [-1]]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        # As channels, the pixels of a cell convolve much faster than one channel does.
        cells = pixel_unshuffle(images, self.stem_stride) if self.stem_stride > 1 else images
        maps = [cells.contiguous(memory_format=torch.channels_last)]
        for stage in self.net.children():
            maps.append(stage(maps[-1]))
        if self.out_indices is None:
            return (maps[-1].mean((2, 3)),)
        return tuple(maps[1:][index] for index in self.out_indices)
