"""TIFF, and pictures too large to decode whole, read in windows through rasterio."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from sar_mm.errors import DataError
from sar_mm.imagery.raster import MAX_BANDS, Raster, Window, check_size

#: Holds a row of tiles, so that no strip is decoded twice. GDAL's own cap is 5% of the memory.
CACHE_BYTES = 256 << 20
#: A strip or tile is decoded whole.
MAX_BLOCK_BYTES = 1 << 30
# All threads share one list of filters.
_WARNING_FILTERS = threading.Lock()


@contextmanager
def gdal_errors(path: Path) -> Iterator[None]:
    try:
        yield
    # GDAL's own exception classes are not public, and rasterio lets some of them through.
    except (rasterio.errors.RasterioError, rasterio._err.CPLE_BaseError, ValueError) as error:
        raise DataError(f'{path}: the image cannot be read: {error.__cause__ or error}') from error


def open_dataset(path: Path, driver: str) -> Any:
    """One driver and an absolute path: no file can send GDAL to another file or to a URL."""
    with (
        _WARNING_FILTERS,
        warnings.catch_warnings(action='ignore', category=NotGeoreferencedWarning),
    ):
        return rasterio.open(path.absolute(), driver=driver)


def _alpha_band(colours: tuple[ColorInterp, ...], dtype: np.dtype) -> int | None:
    # Picture libraries label any four bands RGBA, polarisations and complex parts included.
    if colours[0] == ColorInterp.red and dtype.kind != 'u':
        return None
    return len(colours) if len(colours) > 1 and colours[-1] == ColorInterp.alpha else None


class GdalRaster(Raster):
    def __init__(self, path: Path, driver: str) -> None:
        self.path = path
        with self._reading():
            self._dataset = open_dataset(path, driver)
            try:
                self._read_header()
            except BaseException:
                self.close()
                raise

    @contextmanager
    def _reading(self) -> Iterator[None]:
        settings = rasterio.Env(
            GDAL_CACHEMAX=CACHE_BYTES,
            # GDAL would open a mask or an overview beside the file with any of its drivers.
            GDAL_DISABLE_READDIR_ON_OPEN='EMPTY_DIR',
            GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        )
        with gdal_errors(self.path), settings:
            yield

    def _read_header(self) -> None:
        dataset = self._dataset
        self.width, self.height = dataset.width, dataset.height
        check_size(self.path, self.width, self.height)
        if dataset.count > MAX_BANDS:
            raise DataError(f'{self.path}: {dataset.count} bands is past the limit of {MAX_BANDS}.')
        dtype = np.dtype(dataset.dtypes[0].replace('complex_int16', 'complex64'))
        rows, columns = dataset.block_shapes[0]
        if rows * columns * dataset.count * dtype.itemsize > MAX_BLOCK_BYTES:
            raise DataError(
                f'{self.path}: one of its strips or tiles is past the limit of '
                f'{MAX_BLOCK_BYTES:,} bytes. Store the scene as a tiled TIFF.'
            )
        # GDAL makes no mask of an alpha band that is signed, or that comes with a nodata value.
        self._alpha = _alpha_band(dataset.colorinterp, dtype)
        self._masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._indexes = [index for index in dataset.indexes if index != self._alpha]
        self._palette = None
        if dataset.colorinterp[0] == ColorInterp.palette:
            self._palette = np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3].T
            dtype = self._palette.dtype
        self._units = None
        if set(dataset.scales) != {1} or set(dataset.offsets) != {0}:
            units = np.array([dataset.scales, dataset.offsets], np.float32)
            self._units = units[:, np.subtract(self._indexes, 1), None, None]
            dtype = np.result_type(dtype, np.float32)
        self._white_is_zero = dataset.tags(ns='IMAGE_STRUCTURE').get('MINISWHITE') == 'YES'
        self._bits = int(dataset.tags(1, ns='IMAGE_STRUCTURE').get('NBITS', 8 * dtype.itemsize))
        self._set_type(dtype)

    def bands(self, window: Window, step: int = 1) -> tuple[np.ndarray, np.ndarray | None]:
        x1, y1, x2, y2 = window
        part, grid = ((y1, y2), (x1, x2)), np.s_[..., ::step, ::step]
        gaps = []
        with self._reading():
            pixels = self._dataset.read(self._indexes, window=part)[grid]
            if self._masked:
                gaps.append(self._dataset.read_masks(1, window=part)[grid] == 0)
            if self._alpha:
                gaps.append(self._dataset.read(self._alpha, window=part)[grid] == 0)
        fill = self._dataset.nodata
        if fill is not None and not self._masked:
            with np.errstate(over='ignore'):
                filled = pixels == fill
            # Zero in one band alone is a dark pixel.
            gaps.append(filled.any(axis=0) if fill else filled.all(axis=0))
        if self._palette is not None:
            pixels = self._palette.take(pixels[0], axis=1, mode='clip')
        elif self._units is not None:
            pixels = pixels * self._units[0] + self._units[1]
        elif self._white_is_zero and pixels.dtype.kind == 'u':
            pixels = (2**self._bits - 1) - pixels
        return pixels, reduce(np.logical_or, gaps) if gaps else None

    def close(self) -> None:
        self._dataset.close()
