"""Finding where a target lies in its chip, and sampling a view of it."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

#: Smoothed pixels count as target from this multiple of the mean, and fully from one more.
TARGET_LEVEL = 2.0


def centred_axis(side: int, like: Tensor) -> Tensor:
    """The coordinates of a row of pixels, with 0 in the middle."""
    return torch.arange(side, device=like.device, dtype=like.dtype) - (side - 1) / 2


def find_pose(chips: Tensor, recentre: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The bright target's offset from the centre in whole pixels, and its long axis's angle."""
    side = chips.shape[-1]
    level = chips.mean((2, 3), keepdim=True).clamp(min=1e-12)
    bright = (F.avg_pool2d(chips / level, 5, 1, 2) - TARGET_LEVEL).clamp(0, 1)[:, 0] + 1e-6
    axis = centred_axis(side, chips)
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
    """A square centred on (x, y), whose rows run along the angle."""
    x, y, angle = (value[:, None, None] for value in (x, y, angle))
    along, across = centred_axis(side, chips), centred_axis(side, chips)[:, None]
    cos, sin = angle.cos(), angle.sin()
    grid = torch.stack([x + along * cos - across * sin, y + along * sin + across * cos], dim=-1)
    grid = grid * (2 / chips.shape[-1])
    return F.grid_sample(chips, grid, padding_mode='reflection', align_corners=False)
