"""Changing an image's pixel spacing."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.raster import SAMPLE_PIXELS, Window, check_fits_in_memory

#: Spacings this close, as a ratio, are the same. Products of one sensor vary by about as much.
SAME_SPACING = 1.03
#: Enlarging further invents detail, and either extreme is more likely a wrong spacing.
MAX_ENLARGEMENT, MAX_REDUCTION = 8, 32
#: A smaller reduction interpolates. Averaging would smooth the speckle that the model knows.
AVERAGE_BELOW = 0.6


def magnification(path: Path, spacing: tuple[float, float], wanted: float) -> tuple[float, float]:
    """The factors in x and y that bring pixels to the ``wanted`` spacing.

    Raises:
        DataError: If either is past the limits.
    """
    factors = [side / wanted for side in spacing]
    if max(factors) > MAX_ENLARGEMENT or min(factors) < 1 / MAX_REDUCTION:
        raise DataError(
            f'{path}: its pixels are {spacing[0]:g} x {spacing[1]:g} m, and the model was trained '
            f'on {wanted:g} m. That is past the limit: images are enlarged at most '
            f'{MAX_ENLARGEMENT} times and reduced at most {MAX_REDUCTION} times. If the spacing '
            'is wrong, give the right one with --spacing.'
        )
    x, y = (1.0 if 1 / SAME_SPACING <= factor <= SAME_SPACING else factor for factor in factors)
    return x, y


def resample(
    path: Path,
    read: Callable[[Window], np.ndarray],
    window: Window,
    factors: tuple[float, float],
    average: bool,
) -> np.ndarray:
    """A window of amplitude, magnified. It is read in strips, so that reducing takes little memory.

    Args:
        read: Gives finite amplitude for a window.
        average: Average for any reduction, however small.
    """
    x1, y1, x2, y2 = window
    width, height = max(1, round((x2 - x1) * factors[0])), max(1, round((y2 - y1) * factors[1]))
    check_fits_in_memory(path, width, max(height, y2 - y1))
    rows = max(1, SAMPLE_PIXELS // (x2 - x1))
    strips = (read((x1, top, x2, min(top + rows, y2))) for top in range(y1, y2, rows))
    # One axis at a time, as one may shrink while the other grows.
    limit = 1 if average else AVERAGE_BELOW
    across, down = (cv2.INTER_AREA if factor < limit else cv2.INTER_CUBIC for factor in factors)
    narrowed = np.concatenate([_resize(strip, width, len(strip), across) for strip in strips])
    return np.maximum(_resize(narrowed, width, height, down), 0)


def _resize(pixels: np.ndarray, width: int, height: int, method: int) -> np.ndarray:
    if pixels.shape == (height, width):
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=method)
