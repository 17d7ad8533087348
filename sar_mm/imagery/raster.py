"""An image's bands as they are stored, and the limits on their size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sar_mm.errors import DataError

#: x1, y1, x2, y2 in pixels; x2 and y2 are outside.
Window = tuple[int, int, int, int]

#: A Sentinel-1 scene has about a tenth of this.
MAX_PIXELS = 2**32
MAX_SIDE = 2**18
#: Larger images are read in windows.
MAX_PIXELS_AT_ONCE = 2**28
MAX_BANDS = 16
#: A scene's statistics come from an even grid of at most about this many pixels.
SAMPLE_PIXELS = 2**22


def check_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < 1:
        raise DataError(f'{path}: the image has no pixels.')
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise DataError(
            f'{path}: {width} x {height} px is past the limit of {MAX_PIXELS:,} pixels and '
            f'{MAX_SIDE:,} to a side.'
        )


def check_fits_in_memory(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS_AT_ONCE:
        raise DataError(
            f'{path}: {width} x {height} px is past the limit of {MAX_PIXELS_AT_ONCE:,} pixels '
            'read at once. Store the scene as a tiled TIFF and read it in windows.'
        )


class Raster:
    """An open image file."""

    path: Path
    width: int
    height: int
    #: The largest value of an integer type; 1 for floats.
    full_scale: float
    #: Whether the stored values can be negative.
    signed: bool

    def bands(self, window: Window, step: int = 1) -> tuple[np.ndarray, np.ndarray | None]:
        """Every ``step``-th pixel as (band, row, column), and a mask of those with no data."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    def sample(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """The same grid of pixels whatever the format, in strips from top to bottom."""
        step = math.ceil(math.sqrt(self.width * self.height / SAMPLE_PIXELS))
        rows = step * max(1, SAMPLE_PIXELS // (self.width * step))
        for top in range(0, self.height, rows):
            yield self.bands((0, top, self.width, min(top + rows, self.height)), step)

    def _set_type(self, dtype: np.dtype) -> None:
        self.full_scale = float(np.iinfo(dtype).max) if dtype.kind in 'iu' else 1.0
        self.signed = dtype.kind in 'if'


class DecodedRaster(Raster):
    """An image that is held in memory whole."""

    def __init__(self, path: Path, pixels: np.ndarray, nodata: np.ndarray | None = None) -> None:
        self.path = path
        self.pixels = pixels
        self.nodata = nodata
        _, self.height, self.width = pixels.shape
        self._set_type(pixels.dtype)

    def bands(self, window: Window, step: int = 1) -> tuple[np.ndarray, np.ndarray | None]:
        x1, y1, x2, y2 = window
        part = np.s_[..., y1:y2:step, x1:x2:step]
        return self.pixels[part], None if self.nodata is None else self.nodata[part]
