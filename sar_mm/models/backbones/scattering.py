"""A scattering transform (Bruna and Mallat, 2013): texture at four scales, in nine cells."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.backbones.gabor import gabor_waves

SCALES, TURNS, GRID = 4, 4, 3
COMPRESSION = 0.75


class Scattering(nn.Module):
    """The mean of a chip, of its wavelet moduli, and of their moduli at every coarser scale.

    It says little of where each scatterer lies, so it carries over to targets that were parked
    or lit differently. It takes chips of amplitude at any gain, whose side is a multiple of 48.
    """

    filters: Tensor
    out_channels = GRID**2 * (1 + SCALES * TURNS + TURNS**2 * SCALES * (SCALES - 1) // 2)

    def __init__(self) -> None:
        super().__init__()
        envelope, waves = gabor_waves(side=8, wavelengths=[4.0], turns=TURNS, width=1.6)
        waves = waves - envelope * waves.sum((1, 2), keepdim=True) / envelope.sum()
        self.register_buffer('filters', F.normalize(waves.flatten(1)).view_as(waves)[:, None])

    def moduli(self, maps: Tensor) -> Tensor:
        """Each map's response in each direction, at half the resolution."""
        planes = maps.flatten(0, 1)[:, None].to(memory_format=torch.channels_last)
        energy = F.conv2d(planes, self.filters, stride=2, padding=3).square()
        moduli = (energy[:, 0::2] + energy[:, 1::2] + 1e-12).sqrt()
        return moduli.reshape(-1, maps.shape[1] * TURNS, *moduli.shape[2:])

    def forward(self, chips: Tensor) -> Tensor:
        cell, rest = divmod(int(chips.shape[-1]), GRID)
        if rest or cell % 2**SCALES:
            raise ConfigError(f'Scattering needs chips of 48, 96, ... px, not {chips.shape[-1]}.')
        level = chips.mean((2, 3), keepdim=True).clamp(min=1e-12)
        # The chip comes first, then the first-order maps so far.
        carried = (chips / level).clamp(min=1e-12) ** COMPRESSION
        cells = [F.avg_pool2d(carried, cell)]
        for scale in range(1, SCALES + 1):
            moduli = self.moduli(carried)
            cells.append(F.avg_pool2d(moduli, cell >> scale))
            carried = torch.cat([F.avg_pool2d(carried, 2), moduli[:, :TURNS]], dim=1)
        return F.normalize(torch.cat(cells, dim=1).sqrt().flatten(1))
