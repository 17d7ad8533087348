"""Gabor filters."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def gabor_waves(
    side: int, wavelengths: Sequence[float], turns: int, width: float
) -> tuple[Tensor, Tensor]:
    """A Gaussian envelope, and under it an even and an odd wave for each length and direction."""
    axis = torch.arange(side) - (side - 1) / 2
    y, x = torch.meshgrid(axis, axis, indexing='ij')
    envelope = (-(x**2 + y**2) / (2 * width**2)).exp()
    waves = [
        envelope * wave(2 * math.pi / length * (x * math.cos(angle) + y * math.sin(angle)))
        for length in wavelengths
        for angle in (math.pi * turn / turns for turn in range(turns))
        for wave in (torch.cos, torch.sin)
    ]
    return envelope, torch.stack(waves)
