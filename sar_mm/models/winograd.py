"""Winograd's 3 × 3 convolution, which needs a fraction of the multiplications."""

from __future__ import annotations

import torch
from torch import Tensor, nn

#: Below these, its transforms cost more than they save.
FEWEST_CHANNELS, FEWEST_PIXELS = 64, 400


class WinogradConv(nn.Conv2d):
    """For prediction only. NNPACK, which ships inside torch, does the work."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing() or maps.shape[2] * maps.shape[3] < FEWEST_PIXELS:
            return super().forward(maps)
        return torch._nnpack_spatial_convolution(maps.contiguous(), self.weight, self.bias, 1)


class PointwiseConv(nn.Conv2d):
    """A 1 × 1 convolution as one matrix product, which needs no reordering of channels."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return super().forward(maps)
        maps = maps[:, :, :: self.stride[0], :: self.stride[1]]
        mixed = (self.weight.flatten(1) @ maps.flatten(2)).unflatten(2, maps.shape[2:])
        return mixed if self.bias is None else mixed.add_(self.bias[:, None, None])


def winograd_pays() -> bool:
    """It is twice as fast as torch's default with AVX2. Wider processors keep the default."""
    # Asking for NNPACK also starts it.
    return torch.backends.cpu.get_cpu_capability() == 'AVX2' and torch._nnpack_available()


def use_winograd(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is nn.Conv2d and layer.in_channels >= FEWEST_CHANNELS:
            # NNPACK takes channels first, and changing the order between layers is slow.
            layer.weight.data = layer.weight.data.clone(memory_format=torch.contiguous_format)
            shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and layer.padding_mode == 'zeros':
                layer.__class__ = WinogradConv
            elif (layer.kernel_size, layer.padding, layer.groups) == ((1, 1), (0, 0), 1):
                layer.__class__ = PointwiseConv
