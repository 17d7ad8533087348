"""Views of a chip at three scales, chosen by the size of its own target and by nothing else."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.filters.pose import centred_axis
from sar_mm.models.filters.ranks import log_amplitude_from_ranks, valid_pixels

#: Each view has this side, and takes every first, second or fourth pixel.
SIDE, STRIDES = 96, (1, 2, 4)
CROP = SIDE * STRIDES[-1]
#: One valid pixel in this many counts as bright when the target's radius is measured.
BRIGHT_ONE_IN = 20
#: For a target up to this radius in pixels, nothing outside the central ``SIDE`` pixels is used.
SMALL_RADIUS = 14.0
#: Beyond that, the window's half side grows this many times as fast as the radius.
WINDOW_GROWTH = 12.0
#: Over these ranges of the radius, the shape features fade from one view to the next.
FADES = ((SMALL_RADIUS, 20.0), (24.0, 32.0))


class View(NamedTuple):
    """B×1×SIDE×SIDE."""

    log_amplitude: Tensor
    valid: Tensor


def subsample(chips: Tensor, stride: int) -> Tensor:
    """Pixels are picked and not averaged, because an average would depend on the units."""
    start = (CROP - SIDE * stride) // 2 + stride // 2
    lines = slice(start, start + SIDE * stride, stride)
    return chips[..., lines, lines]


def target_radius(chips: Tensor) -> Tensor:
    """A robust radius of gyration, in pixels, of the bright pixels that lie close together."""
    wide = subsample(chips, STRIDES[-1]).detach()
    valid = valid_pixels(wide)
    brightest = torch.where(valid, wide, -1.0).flatten(1).topk(SIDE**2 // BRIGHT_ONE_IN + 1).values
    threshold = brightest.gather(1, valid.flatten(1).long().sum(1, keepdim=True) // BRIGHT_ONE_IN)
    bright = ((wide >= threshold[..., None, None]) & valid).to(wide.dtype)
    # Bright speckle is scattered, so it has too few bright neighbours to count.
    mass = ((F.avg_pool2d(bright, 3, 1, 1) - 0.35).clamp(min=0).square() * bright)[:, 0]
    across = STRIDES[-1] * centred_axis(SIDE, wide)
    down = across[:, None]
    # A chip with nothing bright gets a point target in its centre.
    mass = mass + 1e-6 * (across.abs() + down.abs() <= STRIDES[-1])
    squared, variance = across**2 + down**2, torch.full_like(mass[:, :1, :1], 60.0**2)
    for _ in range(4):
        weights = mass / (1 + squared / (4 * variance)).square()
        weights = weights / weights.sum((1, 2), keepdim=True)
        x, y = ((weights * axis).sum((1, 2), keepdim=True) for axis in (across, down))
        squared = (across - x).square() + (down - y).square()
        variance = (weights * squared).sum((1, 2), keepdim=True) + STRIDES[-1] ** 2
    return variance.sqrt()[:, 0, 0]


def view_of(chips: Tensor, stride: int, radius: Tensor) -> View:
    """One view, cut to a window that fits the target.

    The window hides the chip's border from a small target, since chip size often goes with class.
    """
    pixels = subsample(chips, stride)
    axis = stride * centred_axis(SIDE, chips).abs()
    reach = SIDE / 2 + WINDOW_GROWTH * (radius - SMALL_RADIUS).clamp(min=0)
    inside = torch.maximum(axis, axis[:, None]) < reach[:, None, None, None]
    windowed = torch.where(inside, pixels.detach(), -1.0)
    valid = valid_pixels(windowed)
    logs = log_amplitude_from_ranks(windowed, valid)
    if pixels.requires_grad:
        # Ranks have no gradient, so saliency maps get that of a logarithm.
        logs = logs + valid * (pixels - windowed) / windowed.clamp(min=1e-6)
    return View(logs, valid)


def scale_weights(radius: Tensor) -> Tensor:
    """B×3, the weight of each view in the shape features. Each row sums to 1."""
    first, second = (((radius - low) / (high - low)).clamp(0, 1) for low, high in FADES)
    return torch.stack([1 - first, first - second, second], dim=1)
