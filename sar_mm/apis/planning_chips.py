"""Choosing a classifier's crop and pixel scaling from a user's chips."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from sar_mm.apis.planning import choose_scaling, evenly, resized
from sar_mm.datasets.samples import Sample
from sar_mm.imagery import Scaling, read_amplitude

CHIPS_SEEN = 300
#: The classifier's filters suit a target of about this length, in a square of this side.
TARGET_LENGTH, CANVAS = 45, 96


def target_length(chip: np.ndarray) -> float:
    """The length of the bright region, or half the chip's side if nothing stands out."""
    smooth = cv2.blur(chip, (5, 5))
    points = np.argwhere(smooth > 2 * smooth.mean())
    if len(points) < 10:
        return max(chip.shape) / 2
    offsets = points - np.median(points, axis=0)
    # A few stray speckles do not move a quantile, but a tight chip's bright clutter does.
    return min(float(2.4 * np.quantile(np.hypot(*offsets.T), 0.85)), 0.7 * max(chip.shape))


def plan_chips(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for the recommended classifier."""
    chips = [np.nan_to_num(read_amplitude(s.path, s.window)) for s in evenly(samples, CHIPS_SEEN)]
    scaling = choose_scaling(chips)
    lengths = [target_length(Scaling(**scaling).apply(chip, 1)) for chip in chips]
    ratio = np.quantile(lengths, 0.75) / TARGET_LENGTH
    # Resampling blurs speckle, so a near miss keeps the chips' own pixels.
    crop = CANVAS if 0.6 < ratio < 1.3 else max(24, 8 * round(CANVAS * ratio / 8))
    return {'scaling': scaling, **resized(settings, 'CentreCrop', crop)}
