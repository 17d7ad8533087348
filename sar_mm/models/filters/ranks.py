"""A grey scale that depends only on the order of a chip's pixels.

Amplitude, power, decibels and any gamma put the pixels in the same order, so they give the same
result. Everything here takes B×1×H×W tensors and can be traced to ONNX.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

#: Added to the length of each level's outline. It limits the step up to a lone bright pixel.
MIN_OUTLINE = 8.0


def valid_pixels(chips: Tensor) -> Tensor:
    """False for negative pixels, which mark padding, and for any constant block of 8×8 or more.

    Speckle is never constant, so such a block is padding or nodata, whatever its value. The
    exception is a block at the chip's maximum, which is a saturated target.
    """
    corner = chips[..., 1:, 1:]
    flat = (corner == chips[..., 1:, :-1]) & (corner == chips[..., :-1, 1:])
    # A morphological opening, by shifts: several times faster than pooling.
    for shift in (1, 2, 3):
        flat = flat[..., shift:, :] & flat[..., :-shift, :]
        flat = flat[..., shift:] & flat[..., :-shift]
    for shift in (1, 1, 2, 3):
        flat = F.pad(flat, (shift,) * 4)
        flat = flat[..., shift:, :] | flat[..., :-shift, :]
        flat = flat[..., shift:] | flat[..., :-shift]
    return (chips >= 0) & ~(flat & (chips < chips.amax((2, 3), keepdim=True)))


def _darker_minus_brighter(chips: Tensor, valid: Tensor) -> Tensor:
    """For each pixel, the number of its four neighbours that are darker minus the brighter ones."""
    across = (chips[..., 1:] - chips[..., :-1]).sign() * (valid[..., 1:] & valid[..., :-1])
    down = (chips[..., 1:, :] - chips[..., :-1, :]).sign() * (
        valid[..., 1:, :] & valid[..., :-1, :]
    )
    return (
        F.pad(across, (1, 0))
        - F.pad(across, (0, 1))
        + F.pad(down, (0, 0, 1, 0))
        - F.pad(down, (0, 0, 0, 1))
    )


def log_amplitude_from_ranks(chips: Tensor, valid: Tensor) -> Tensor:
    """An estimate of log amplitude, up to a factor. Its mean is 0, and it is 0 where not valid.

    Speckle is multiplicative, so the difference in log amplitude between neighbours is about the
    same at every brightness. By the coarea formula, the step from one grey level to the next is
    then its number of pixels divided by the length of the outline around the brighter pixels.
    Unlike histogram matching, this recovers part of the target's contrast. Ties stay ties.
    """
    values, order = chips.flatten(1).sort(1)
    level = F.pad((values[:, 1:] > values[:, :-1]).long(), (1, 0)).cumsum(1)

    def by_level(pixels: Tensor) -> Tensor:
        return torch.zeros_like(values).scatter_add(1, level, pixels.flatten(1).gather(1, order))

    counts = by_level(valid.to(chips.dtype))
    change = by_level(_darker_minus_brighter(chips, valid))
    outline = -change.cumsum(1)
    steps = counts / (outline + change / 2 + MIN_OUTLINE)
    total = counts.sum(1, keepdim=True).clamp(min=1)
    # Oversampled images have shorter outlines at every level; the last factor undoes that.
    logs = (steps.cumsum(1) - steps / 2) * (outline.amax(1, keepdim=True) / total)
    logs = logs - (logs * counts).sum(1, keepdim=True) / total
    return torch.zeros_like(values).scatter(1, order, logs.gather(1, level)).view_as(chips) * valid
