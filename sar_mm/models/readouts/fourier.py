"""Random Fourier features (Rahimi and Recht, 2007), which turn a Gaussian kernel into sums."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from sar_mm.models.precision import full_precision


def random_signs(rows: int, columns: int, seed: int = 0) -> Tensor:
    """The same ±1 matrix everywhere: NumPy guarantees that this generator never changes."""
    noise = np.random.RandomState(seed).bytes(-(-rows * columns // 8))
    bits = np.unpackbits(np.frombuffer(noise, np.uint8), count=rows * columns)
    return torch.from_numpy(bits.view(np.int8) * 2 - 1).view(rows, columns).float()


class RandomFourier(nn.Module):
    """Maps ``a`` and ``b`` to vectors whose dot product is about exp(-|a - b|²).

    Each feature has its own direction and phase. Pairs of a sine and a cosine would let the
    holder of a Gram matrix separate the examples in it. Nothing is stored in the model file.
    """

    signs: Tensor
    phases: Tensor

    def __init__(self, in_channels: int, width: int, seed: int = 0) -> None:
        super().__init__()
        self.width = width
        phases = np.random.RandomState([seed, 1]).uniform(0, 2 * math.pi, width)
        self.register_buffer('signs', random_signs(in_channels, width, seed), persistent=False)
        self.register_buffer('phases', torch.from_numpy(phases).float(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features) as exact:
            angles = (2**0.5 * exact) @ self.signs.to(exact) + self.phases
            return (angles.cos() * (2 / self.width) ** 0.5).float()
