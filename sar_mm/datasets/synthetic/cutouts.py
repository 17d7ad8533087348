"""Separating a chip's target and shadow from its clutter, by the pixels alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

CHIP_SIDE = 128
# In multiples of the chip's clutter level, after smoothing.
TARGET_LEVEL = 2.2
SHADOW_LEVEL = 0.55
MARGIN = 3


@dataclass
class Cutout:
    """Amplitudes in multiples of the clutter level, so that no class keeps its own gain."""

    pixels: np.ndarray
    #: 1 on the target and its shadow, fading to 0 in the clutter.
    opacity: np.ndarray

    def cropped(self) -> Cutout:
        (extent,) = ndimage.find_objects((self.opacity > 0).astype(int))
        return Cutout(self.pixels[extent], self.opacity[extent])


def normalised_centre(chip: np.ndarray) -> np.ndarray:
    top, left = (max(0, (side - CHIP_SIDE) // 2) for side in chip.shape)
    centre = np.nan_to_num(chip[top : top + CHIP_SIDE, left : left + CHIP_SIDE])
    return centre / max(float(np.median(centre)), 1e-6)


def target_mask(chip: np.ndarray) -> np.ndarray:
    """The bright region with the most energy near the centre of a normalised chip."""
    smooth = ndimage.gaussian_filter(chip, 1.5)
    rows, columns = np.indices(chip.shape) - np.reshape(chip.shape, (2, 1, 1)) / 2
    nearness = np.exp(-(rows**2 + columns**2) / (2 * (min(chip.shape) / 6) ** 2))
    bright = smooth > min(TARGET_LEVEL, 0.9 * smooth[nearness > 0.5].max())
    regions, _ = ndimage.label(ndimage.binary_dilation(bright, iterations=2))
    energies = np.bincount(regions[bright], (smooth * nearness)[bright], minlength=1)
    return bright & (regions == energies.argmax())


def opacity_of(chip: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The target, the dark regions that touch it, and a soft margin round both."""
    regions, _ = ndimage.label(ndimage.gaussian_filter(chip, 2.5) < SHADOW_LEVEL)
    distance = ndimage.distance_transform_edt(~target)
    touching = np.isin(regions, regions[(distance < 8) & (regions > 0)]) & (distance < 32)
    outside = ndimage.distance_transform_edt(~(target | touching))
    return np.clip(2 - outside / MARGIN, 0, 1).astype(np.float32)
