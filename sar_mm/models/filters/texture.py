"""Statistics of a view: a scattering transform (Bruna and Mallat, 2013), and its peaks."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.filters.gabor import wavelet_bank, wavelet_moduli

SCALES = 4
#: The number of directions in the first and in the second order.
TURNS, SECOND_TURNS = 8, 4
#: The standard deviations of the Gaussian pooling windows, as shares of the view's side.
WINDOWS = (0.125, 0.25, 1.125)
#: Keeps the logarithm of an empty channel finite.
FLOOR = 3e-3
#: For each side of the cells over which a view is averaged, how many ranks are read.
PEAK_RANKS = {1: 11, 2: 11, 4: 10, 8: 8}


def peak_levels(views: Tensor) -> Tensor:
    """The 1st, 2nd, 4th, ... highest cell at four resolutions, which tell contrast and size."""
    levels = []
    for side, count in PEAK_RANKS.items():
        highest = F.avg_pool2d(views, side).flatten(1).topk(2 ** (count - 1)).values
        levels.append(highest[:, [2**power - 1 for power in range(count)]])
    return torch.cat(levels, dim=1)


def _mirrored_channels() -> list[int]:
    """Which channel each becomes in a mirror image, in which every direction is negated."""
    channels = [0]
    for scale in range(SCALES):
        start = len(channels)
        channels += [start + -turn % TURNS for turn in range(TURNS)]
        channels += [
            start + TURNS + (finer * TURNS + -turn % TURNS) * SECOND_TURNS + -second % SECOND_TURNS
            for finer in range(scale)
            for turn in range(TURNS)
            for second in range(SECOND_TURNS)
        ]
    return channels


class Texture(nn.Module):
    """Log statistics of a view's wavelet moduli: their means in three windows, and their maximum.

    They say little about where each scatterer lies, so they carry over to targets whose pose
    cannot be found. ``side`` is a multiple of 16.
    """

    first: Tensor
    second: Tensor
    windows: Tensor
    mirrored: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        cells = side >> SCALES
        axis = (torch.arange(cells) - (cells - 1) / 2) / cells
        squared = (axis**2 + axis[:, None] ** 2).flatten()
        windows = torch.stack([-squared / (2 * width**2) for width in WINDOWS]).softmax(1)
        self.register_buffer('first', wavelet_bank(TURNS), persistent=False)
        self.register_buffer('second', wavelet_bank(SECOND_TURNS), persistent=False)
        self.register_buffer('windows', windows.T, persistent=False)
        self.register_buffer('mirrored', torch.tensor(_mirrored_channels()), persistent=False)
        self.out_channels = len(self.mirrored) * (len(WINDOWS) + 1)

    def forward(self, views: Tensor) -> Tensor:
        """B×2×D: the features of each view and of its mirror image."""
        pooled, finer = [F.avg_pool2d(views, 2**SCALES)], views[:, :0]
        for scale in range(1, SCALES + 1):
            moduli = [wavelet_moduli(views, self.first)]
            if scale > 1:
                moduli.append(wavelet_moduli(finer, self.second))
            pooled += [F.avg_pool2d(maps, 2 ** (SCALES - scale)) for maps in moduli]
            finer = moduli[0] if scale == 1 else torch.cat([F.avg_pool2d(finer, 2), moduli[0]], 1)
            views = F.avg_pool2d(views, 2)
        cells = torch.cat(pooled, dim=1).flatten(2)
        statistics = torch.cat([cells @ self.windows.to(cells), cells.amax(2, keepdim=True)], 2)
        logs = (statistics + FLOOR).log()
        return torch.stack([logs, logs[:, self.mirrored]], dim=1).flatten(2)
