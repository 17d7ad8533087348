"""Statistics of small cells of an image, which depend on its units but hardly on its content."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

CELL = 8
#: With fewer cells than this, nothing is concluded.
MIN_CELLS = 8
#: Fewer gaps between levels could follow a logarithm by chance.
FEWEST_GAPS = 12
# The 16th and 84th percentiles of a sorted cell, one standard deviation from a normal mean.
_LOW, _HIGH = 10, 53


class Cells:
    """Those 8 x 8 px cells of a sample that hold speckle, not padding or saturated pixels.

    Args:
        sample: Band, row, column, with NaN for no data.
    """

    def __init__(self, sample: np.ndarray, max_cells: int = 1024) -> None:
        bands, rows, columns = len(sample), sample.shape[1] // CELL, sample.shape[2] // CELL
        grid = sample[:, : rows * CELL, : columns * CELL].reshape(bands, rows, CELL, columns, CELL)
        # The diagonal of each cell is enough to pass over padding.
        diagonals = np.einsum('bricj->brcij', grid).diagonal(axis1=3, axis2=4)
        with np.errstate(invalid='ignore'):
            usable = np.argwhere(diagonals.max(axis=3) > diagonals.min(axis=3))
        chosen = np.linspace(0, len(usable) - 1, min(len(usable), max_cells)).astype(int)
        band, row, column = usable[chosen].T
        self._squares = grid[band, row, :, column]
        cells = np.sort(self._squares.reshape(-1, CELL * CELL)).astype(np.float64)
        cells = cells[np.isfinite(cells).all(axis=1)]
        if len(cells):
            saturated = cells[:, -3] == cells[:, -1].max()
            cells = cells[(cells[:, 16] < cells[:, 47]) & ~saturated]
        self.values = cells

    def __bool__(self) -> bool:
        return len(self.values) >= MIN_CELLS

    @cached_property
    def skewness(self) -> float:
        """Of the stored values: about 0.6 for single-look amplitude, 1.6 power, -0.9 decibels."""
        return _skewness(self.values)

    @property
    def uncertainty(self) -> float:
        """The standard error of ``skewness``."""
        return 0.4 / np.sqrt(len(self.values))

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the stored values in a typical cell."""
        return float(np.median(self.values[:, _HIGH] - self.values[:, _LOW])) / 2

    @cached_property
    def roughness(self) -> float:
        """1 if neighbouring pixels are independent, and about 0.2 after a 3 x 3 filter."""
        with np.errstate(divide='ignore', invalid='ignore'):
            levels = np.log(self._squares)
            steps = sum((np.diff(levels, axis=axis) ** 2).mean(axis=(1, 2)) for axis in (1, 2))
            ratios = steps / 4 / levels.var(axis=(1, 2))
        ratios = ratios[np.isfinite(ratios)]
        return float(np.median(ratios)) if ratios.size else 1.0

    def as_amplitude(self, convert: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
        """The speckle's spread in decibels and its skewness, once converted to amplitude.

        The spread is 5 dB for one look and 2 dB for the 4.4 looks of Sentinel-1.
        """
        with np.errstate(over='ignore', invalid='ignore'):
            cells = convert(self.values)
            cells = cells[(cells[:, _LOW] > 0) & (cells[:, _HIGH] > cells[:, _LOW])]
            if not len(cells):
                return 0.0, 0.0
            spread = 10 * np.median(np.log10(cells[:, _HIGH] / cells[:, _LOW]))
            return float(spread), _skewness(cells)


def _skewness(cells: np.ndarray) -> float:
    centred = cells - cells.mean(axis=1, keepdims=True)
    squares = centred * centred
    return float(np.median((squares * centred).mean(axis=1) / squares.mean(axis=1) ** 1.5))


def decibel_step(levels: np.ndarray) -> float | None:
    """The decibels per grey level, if a picture's sorted levels are logarithms of whole numbers.

    The darkest levels then lie far apart, at gaps that shrink in a known way.
    """
    # The lowest level stands for 0 or 1. With a higher start, a gamma curve would fit too.
    levels = levels[1:]
    sparse = levels[: np.argmax(np.append(np.diff(levels) < 2, True)) + 1]
    if len(sparse) < FEWEST_GAPS:
        return None
    decibels = 20 * np.log10(np.array([[1], [2]]) + np.arange(len(sparse)))
    slopes = np.ptp(sparse) / np.ptp(decibels, axis=1)
    errors = np.ptp(sparse - slopes[:, None] * decibels, axis=1)
    # Rounding moves each level by up to half a step.
    return float(1 / slopes[errors.argmin()]) if errors.min() < 1.5 else None


def even_share(levels: np.ndarray) -> float:
    """The share of neighbouring levels that are exactly one common step apart."""
    with np.errstate(invalid='ignore'):
        gaps = np.diff(levels)
        step = np.sort(gaps)[len(gaps) // 4]
        return float(np.mean(np.abs(gaps - step) < 0.003 * step))
