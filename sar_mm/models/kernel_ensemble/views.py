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
#: At most one valid pixel in this many is bright, and each has this share of the peak's contrast.
BRIGHT_ONE_IN, BRIGHT_CONTRAST = 20, 0.55
#: The radius is measured in a window of this deviation, or of this many times the last variance.
FIRST_WINDOW, WINDOW_VARIANCES = 20.0, 2.5
#: For a target up to this radius in pixels, nothing outside the central ``SIDE`` pixels is used.
SMALL_RADIUS = 15.0
#: Beyond that, the window's half side grows this many times as fast as the radius.
WINDOW_GROWTH = 12.0
#: Over these ranges of the radius, the shape features fade from one view to the next.
FADES = ((SMALL_RADIUS, 20.0), (26.0, 34.0))


class View(NamedTuple):
    """B×1×SIDE×SIDE."""

    log_amplitude: Tensor
    valid: Tensor


def subsample(chips: Tensor, stride: int) -> Tensor:
    """Pixels are picked and not averaged, because an average would depend on the units."""
    start = (CROP - SIDE * stride) // 2 + stride // 2
    lines = slice(start, start + SIDE * stride, stride)
    return chips[..., lines, lines]


def mark_nodata(chips: Tensor) -> Tensor:
    """Set the centre's nodata to -1, since a thin strip of it cannot be found in a wider view."""
    nodata = F.pad(~valid_pixels(subsample(chips, 1)), ((CROP - SIDE) // 2,) * 4)
    return chips.masked_fill(nodata, -1.0)


def _target_mass(wide: Tensor) -> Tensor:
    """B×SIDE×SIDE, positive at bright pixels that have bright neighbours, which speckle lacks."""
    valid = valid_pixels(wide)
    logs = log_amplitude_from_ranks(wide, valid)
    brightest = logs.flatten(1).topk(SIDE**2 // BRIGHT_ONE_IN + 1).values
    by_rank = brightest.gather(1, valid.flatten(1).long().sum(1, keepdim=True) // BRIGHT_ONE_IN)
    by_contrast = BRIGHT_CONTRAST * brightest[:, :8].mean(1, keepdim=True)
    threshold = torch.maximum(by_rank, by_contrast).clamp(min=1e-6)
    bright = (logs >= threshold[..., None, None]).to(wide.dtype)
    return ((F.avg_pool2d(bright, 3, 1, 1) - 0.3).clamp(min=0).square() * bright)[:, 0]


def target_radius(chips: Tensor) -> Tensor:
    """The central target's radius of gyration, in pixels.

    It is measured in a Gaussian window that starts small, and grows only while the target fills
    it. So neighbours and bright patches of clutter do not count.
    """
    stride = STRIDES[-1]
    across = stride * centred_axis(SIDE, chips)
    down = across[:, None]
    squared = across**2 + down**2
    # A faint or sparse target is taken to be a point in the centre.
    mass = _target_mass(subsample(chips, stride).detach()) + 0.1 * (squared < stride**2)
    log_mass = torch.where(mass > 0, mass.log(), -1e4)
    variance = torch.zeros_like(mass[:, :1, :1])
    for _ in range(6):
        window = (WINDOW_VARIANCES * variance).clamp(min=FIRST_WINDOW**2)
        weights = (log_mass - squared / (2 * window)).flatten(1).softmax(1).view_as(mass)
        x, y = ((weights * axis).sum((1, 2), keepdim=True) for axis in (across, down))
        squared = (across - x).square() + (down - y).square()
        variance = (weights * squared).sum((1, 2), keepdim=True) + stride**2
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
