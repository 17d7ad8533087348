"""Linear layers that use all of an AVX-512 processor, whoever made it."""

from __future__ import annotations

import torch
from torch import Tensor, nn

#: Each call reorders the weights, which only many rows repay. The cut-off is an estimate.
FEWEST_ROWS = 512


class WideLinear(nn.Linear):
    """The same product as a 1 × 1 convolution, which torch gives to oneDNN and not to MKL.

    On AMD's processors MKL leaves half of each vector unused.
    """

    def forward(self, rows: Tensor) -> Tensor:
        float32 = rows.dtype == torch.float32 and not torch.is_autocast_enabled('cpu')
        on_mkl = rows.is_cpu and float32 and not torch.jit.is_tracing()
        if not on_mkl or rows.numel() < FEWEST_ROWS * self.in_features:
            return super().forward(rows)
        pixels = rows.reshape(1, 1, -1, self.in_features).permute(0, 3, 1, 2)
        kernels = self.weight[:, :, None, None]
        # On one thread, conv2d would hand this back to MKL.
        mixed = torch.mkldnn_convolution(pixels, kernels, self.bias, (0, 0), (1, 1), (1, 1), 1)
        return mixed.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], self.out_features)


def has_wide_vectors() -> bool:
    return torch.backends.cpu.get_cpu_capability() == 'AVX512'


def use_wide_linears(net: nn.Module) -> None:
    for layer in net.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = WideLinear
