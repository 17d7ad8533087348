"""Gabor filters, and the pooled maps of their responses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Even, so that a mirrored chip is sampled at the mirrored places.
FILTER_SIDE = 12
CELL = 8
COMPRESSION, POOLED_COMPRESSION = 0.75, 0.7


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


def wavelet_bank(turns: int) -> Tensor:
    """Morlet wavelets of wavelength 4, as an even and an odd 8×8 filter for each direction."""
    envelope, waves = gabor_waves(side=8, wavelengths=[4.0], turns=turns, width=1.6)
    waves = waves - envelope * waves.sum((1, 2), keepdim=True) / envelope.sum()
    return F.normalize(waves.flatten(1)).view_as(waves)[:, None]


def wavelet_moduli(maps: Tensor, bank: Tensor) -> Tensor:
    """Each map's response in each direction of a ``wavelet_bank``, at half the resolution."""
    planes = maps.flatten(0, 1)[:, None].to(memory_format=torch.channels_last)
    energy = F.conv2d(planes, bank.to(planes), stride=2, padding=3).square()
    moduli = (energy[:, 0::2] + energy[:, 1::2] + 1e-12).sqrt()
    return moduli.reshape(-1, maps.shape[1] * moduli.shape[1], *moduli.shape[2:])


class GaborMaps(nn.Module):
    """A bank of Gabor filters of zero mean and unit norm, each used with both signs."""

    filters: Tensor
    #: Which channel each becomes when the view is mirrored top to bottom, and left to right.
    mirrored: Tensor

    def __init__(self, wavelengths: Sequence[float], turns: int, width: float) -> None:
        super().__init__()
        flat = gabor_waves(FILTER_SIDE, wavelengths, turns, width)[1].flatten(1)
        filters = F.normalize(flat - flat.mean(1, keepdim=True))
        filters = filters.view(-1, 1, FILTER_SIDE, FILTER_SIDE)
        signed = torch.cat([filters, -filters])
        matches = [signed.flip(dim).flatten(1) @ signed.flatten(1).T for dim in (2, 3)]
        self.channels = len(signed)
        self.register_buffer('filters', filters)
        self.register_buffer('mirrored', torch.stack(matches).argmax(-1))

    def maps(self, views: Tensor) -> Tensor:
        """Each filter's strong responses, pooled over overlapping cells."""
        pixels = (views / views.mean((2, 3), keepdim=True).clamp(min=1e-12)).clamp(min=1e-12)
        pixels = pixels**COMPRESSION
        pixels = (pixels - pixels.mean((2, 3), keepdim=True)).to(memory_format=torch.channels_last)
        responses = F.conv2d(
            pixels, self.filters.to(pixels), stride=2, padding=FILTER_SIDE // 2 - 1
        )
        energy = (responses.square().mean(1, keepdim=True) + 1e-12).sqrt()
        # The second term silences clutter, which in a data set often goes with the class.
        floor = 0.5 * energy + 0.3 * energy.mean((2, 3), keepdim=True)
        strong = torch.cat([responses - floor, -floor - responses], dim=1).relu_()
        return (F.avg_pool2d(strong, CELL, CELL // 2, CELL // 4) + 1e-8) ** POOLED_COMPRESSION

    def mirror(self, maps: Tensor) -> Tensor:
        """The maps of the view's left-to-right mirror image."""
        return maps.flip(3)[:, self.mirrored[1]]

    def fold(self, maps: Tensor) -> Tensor:
        """One quadrant of the sum over the view's four mirror images, which is the same for all."""
        half = int(maps.shape[2]) // 2
        maps = (maps + maps.flip(2)[:, self.mirrored[0]])[:, :, :half]
        return (maps + self.mirror(maps))[..., :half]
