"""Features that need no training: Gabor filters over two views of the target."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.backbones.gabor import gabor_waves
from sar_mm.models.backbones.scattering import Scattering
from sar_mm.registry import MODELS

# Even, so that a mirrored chip is sampled at the mirrored places.
FILTER_SIDE = 12
CELL = 8
ALIGNED_SIDE = 48
COMPRESSION, POOLED_COMPRESSION = 0.75, 0.7
#: Smoothed pixels count as target from this multiple of the mean, and fully from one more.
TARGET_LEVEL = 2.0


def gabor_bank(wavelengths: Sequence[float], turns: int, width: float) -> Tensor:
    """An even and an odd filter of zero mean and unit norm, for each wavelength and direction."""
    flat = gabor_waves(FILTER_SIDE, wavelengths, turns, width)[1].flatten(1)
    return F.normalize(flat - flat.mean(1, keepdim=True)).view(-1, 1, FILTER_SIDE, FILTER_SIDE)


def _axis(side: int, like: Tensor) -> Tensor:
    return torch.arange(side, device=like.device, dtype=like.dtype) - (side - 1) / 2


def find_pose(chips: Tensor, recentre: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The bright target's centre in whole pixels from the chip's, and its long axis's angle."""
    side = chips.shape[-1]
    level = chips.mean((2, 3), keepdim=True).clamp(min=1e-12)
    bright = (F.avg_pool2d(chips / level, 5, 1, 2) - TARGET_LEVEL).clamp(0, 1)[:, 0] + 1e-6
    axis = _axis(side, chips)
    x = y = torch.zeros_like(bright[:, :1, 0])
    # A window that follows the centre keeps a neighbour at the edge from dragging it away.
    for _ in range(3 if recentre else 1):
        across, down = (-(((axis - c) / (0.36 * side)) ** 4) for c in (x, y))
        mass = bright * down.exp()[:, :, None] * across.exp()[:, None]
        mass = mass / mass.sum((1, 2), keepdim=True)
        if recentre:
            x, y = ((mass.sum(dim) * axis).sum(1, keepdim=True) for dim in (1, 2))
    dx, dy = (axis - x)[:, None], (axis - y)[:, :, None]
    skew, stretch = ((mass * moment).sum((1, 2)) for moment in (2 * dx * dy, dx**2 - dy**2))
    # The margin keeps rounding from choosing the angle of a round target, or of plain clutter.
    return x[:, 0].round(), y[:, 0].round(), torch.atan2(skew, stretch + 0.1) / 2


def view(chips: Tensor, side: int, x: Tensor, y: Tensor, angle: Tensor) -> Tensor:
    """A square round (x, y), whose rows run along the angle."""
    x, y, angle = (value[:, None, None] for value in (x, y, angle))
    along, across = _axis(side, chips), _axis(side, chips)[:, None]
    cos, sin = angle.cos(), angle.sin()
    grid = torch.stack([x + along * cos - across * sin, y + along * sin + across * cos], dim=-1)
    grid = grid * (2 / chips.shape[-1])
    return F.grid_sample(chips, grid, padding_mode='reflection', align_corners=False)


@MODELS.register_module()
class FixedFilters(nn.Module):
    """Takes square chips of amplitude, at any gain.

    The upright view keeps the shadow and the aspect, which tell look-alikes apart once there are
    many chips. The aligned view turns the target onto its long axis and folds its four mirror
    images together, so a few chips speak for every aspect.

    Args:
        side: The upright view's side, a multiple of 8.
        recentre: Centre the views on the bright target, and not on the chip.
        weights: Of the upright and the aligned view in a squared distance; 0 leaves one out.
        scattering: The same for the whole chip's ``Scattering`` features, which come last.
    """

    filters: Tensor
    mirrored: Tensor

    def __init__(
        self,
        side: int = 64,
        recentre: bool = True,
        weights: Sequence[float] = (1.8, 2.7),
        wavelengths: Sequence[float] = (10.0, 20.0),
        turns: int = 6,
        width: float = 3.5,
        scattering: float = 0.0,
    ) -> None:
        super().__init__()
        self.side, self.recentre, self.weights = side, recentre, tuple(weights)
        filters = gabor_bank(wavelengths, turns, width)
        signed = torch.cat([filters, -filters])
        # Which channel each becomes, when the chip is mirrored top to bottom and left to right.
        matches = [signed.flip(dim).flatten(1) @ signed.flatten(1).T for dim in (2, 3)]
        self.register_buffer('filters', filters)
        self.register_buffer('mirrored', torch.stack(matches).argmax(-1))
        cells = (side // CELL) ** 2, (ALIGNED_SIDE // CELL // 2) ** 2
        channels = len(signed) * sum(n for n, w in zip(cells, weights, strict=True) if w)
        self.scattering = Scattering() if scattering else None
        self.scattering_weight = scattering
        self.out_channels = [channels + (Scattering.out_channels if scattering else 0)]

    def maps(self, views: Tensor) -> Tensor:
        """Each filter's strong responses, pooled over overlapping cells."""
        pixels = (views / views.mean((2, 3), keepdim=True).clamp(min=1e-12)).clamp(min=1e-12)
        pixels = pixels**COMPRESSION
        pixels = (pixels - pixels.mean((2, 3), keepdim=True)).to(memory_format=torch.channels_last)
        responses = F.conv2d(pixels, self.filters, stride=2, padding=FILTER_SIDE // 2 - 1)
        energy = (responses.square().mean(1, keepdim=True) + 1e-12).sqrt()
        # The second term silences clutter, which in a data set often goes with the class.
        floor = 0.5 * energy + 0.3 * energy.mean((2, 3), keepdim=True)
        strong = torch.cat([responses - floor, -floor - responses], dim=1).relu_()
        return (F.avg_pool2d(strong, CELL, CELL // 2, CELL // 4) + 1e-8) ** POOLED_COMPRESSION

    def forward(self, chips: Tensor) -> tuple[Tensor]:
        x, y, angle = find_pose(chips.detach(), self.recentre)
        upright, aligned = self.weights
        parts = []
        if upright:
            maps = self.maps(view(chips, self.side, x, y, torch.zeros_like(angle)))
            parts.append(upright**0.5 * F.normalize(maps.flatten(1)))
        if aligned:
            maps = self.maps(view(chips, ALIGNED_SIDE, x, y, angle))
            half = ALIGNED_SIDE // CELL // 2
            maps = (maps + maps.flip(2)[:, self.mirrored[0]])[:, :, :half]
            maps = (maps + maps.flip(3)[:, self.mirrored[1]])[..., :half]
            parts.append(aligned**0.5 * F.normalize(maps.flatten(1)))
        if self.scattering is not None:
            parts.append(self.scattering_weight**0.5 * self.scattering(chips))
        return (torch.cat(parts, dim=1),)
