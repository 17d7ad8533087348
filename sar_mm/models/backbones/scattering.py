"""A scattering transform (Bruna and Mallat, 2013): texture at four scales, in nine cells."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.filters.gabor import wavelet_bank, wavelet_moduli

SCALES, TURNS, GRID = 4, 4, 3
COMPRESSION = 0.75


class Scattering(nn.Module):
    """The mean of a chip, of its wavelet moduli, and of their moduli at every coarser scale.

    It says little about where each scatterer lies, so it carries over to targets that were parked
    or lit differently. It takes chips of amplitude at any gain, whose side is a multiple of 48.
    """

    filters: Tensor
    out_channels = GRID**2 * (1 + SCALES * TURNS + TURNS**2 * SCALES * (SCALES - 1) // 2)

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer('filters', wavelet_bank(TURNS))

    def forward(self, chips: Tensor) -> Tensor:
        cell, rest = divmod(int(chips.shape[-1]), GRID)
        if rest or cell % 2**SCALES:
            raise ConfigError(f'Scattering needs chips of 48, 96, ... px, not {chips.shape[-1]}.')
        level = chips.mean((2, 3), keepdim=True).clamp(min=1e-12)
        # The chip comes first, then the first-order maps so far.
        carried = (chips / level).clamp(min=1e-12) ** COMPRESSION
        cells = [F.avg_pool2d(carried, cell)]
        for scale in range(1, SCALES + 1):
            moduli = wavelet_moduli(carried, self.filters)
            cells.append(F.avg_pool2d(moduli, cell >> scale))
            carried = torch.cat([F.avg_pool2d(carried, 2), moduli[:, :TURNS]], dim=1)
        return F.normalize(torch.cat(cells, dim=1).sqrt().flatten(1))
