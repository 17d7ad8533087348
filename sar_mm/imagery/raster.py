"""An image's bands as they are stored, and the limits on their size."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
#: Bands and units are judged from a grid of this many patches to a side, each of this size.
PATCHES, PATCH_SIDE = 5, 128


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


def check_band_count(path: Path, count: int) -> None:
    if count > MAX_BANDS:
        raise DataError(f'{path}: {count} bands is past the limit of {MAX_BANDS}.')


class Band(NamedTuple):
    """A band's metadata. Its value is ``stored * scale + offset``."""

    name: str = ''
    unit: str = ''
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0


class Pixels(NamedTuple):
    #: Band, row, column.
    values: np.ndarray
    #: True where there is no data. It has one band if all bands share it.
    missing: np.ndarray | None


class Placement(NamedTuple):
    """Where an image lies: an affine transform, or control points as rows of column, row, x, y."""

    crs: Any
    affine: Any = None
    points: np.ndarray | None = None
    #: The points were computed from a smooth sensor model.
    smooth: bool = False


class Raster:
    """An open image file."""

    path: Path
    width: int
    height: int
    bands: list[Band]
    #: The stored type. For complex integers it is the type of each part.
    dtype: np.dtype
    #: The bands are the colours of a picture.
    coloured: bool = False
    #: The user's choice of bands was applied when the file was opened.
    preselected: bool = False

    @property
    def full_scale(self) -> float:
        """The largest value of an integer type; 1 for floats."""
        return float(np.iinfo(self.storage).max) if self.storage.kind in 'iu' else 1.0

    @property
    def storage(self) -> np.dtype:
        """The type of the values once any declared scale and offset have been applied."""
        scaled = any((band.scale, band.offset) != (1, 0) for band in self.bands)
        return np.result_type(self.dtype, np.float32) if scaled else self.dtype

    def read_stored(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        """The stored values, with the file's own mask."""
        raise NotImplementedError

    def placement(self) -> Placement | None:
        return None

    def close(self) -> None:
        pass

    def read(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        """Every ``step``-th pixel of some bands, with each band's nodata, scale and offset."""
        values, missing = self.read_stored(window, step, indexes)
        bands = [self.bands[index] for index in indexes]
        if any(band.nodata is not None for band in bands):
            with np.errstate(over='ignore'):
                filled = np.stack(
                    [
                        np.zeros(plane.shape, bool) if band.nodata is None else plane == band.nodata
                        for plane, band in zip(values, bands, strict=True)
                    ]
                )
            missing = filled if missing is None else filled | missing
        if any((band.scale, band.offset) != (1, 0) for band in bands):
            scale, offset = np.array([(b.scale, b.offset) for b in bands], np.float32).T
            with np.errstate(over='ignore', invalid='ignore'):
                values = values * scale[:, None, None] + offset[:, None, None]
        return Pixels(values, missing)

    def grid(self, region: Window, indexes: Sequence[int]) -> Iterator[Pixels]:
        """The same even grid of a region's pixels whatever the format, in strips from the top."""
        x1, y1, x2, y2 = region
        step = grid_step(region)
        rows = step * max(1, SAMPLE_PIXELS // ((x2 - x1) * step))
        for top in range(y1, y2, rows):
            yield self.read((x1, top, x2, min(top + rows, y2)), step, indexes)

    def patches(self, region: Window, indexes: Sequence[int]) -> np.ndarray:
        """Unbroken pixels from all over a region, side by side, with NaN for no data."""
        x1, y1, x2, y2 = region
        if (x2 - x1) * (y2 - y1) <= (PATCHES * PATCH_SIDE) ** 2:
            return _with_nans(self.read(region, 1, indexes))
        width, height = min(PATCH_SIDE, x2 - x1), min(PATCH_SIDE, y2 - y1)

        def read_at(corners: np.ndarray) -> np.ndarray:
            inside = corners.clip((y1, x1), (y2 - height, x2 - width)).astype(int).tolist()
            parts = [self.read((x, y, x + width, y + height), 1, indexes) for y, x in inside]
            return np.concatenate([_with_nans(part) for part in parts], axis=2)

        rows, columns = np.linspace((y1, x1), (y2 - height, x2 - width), PATCHES).T
        sample = read_at(np.array([(row, column) for row in rows for column in columns]))
        if self.dtype == np.uint8 or _is_data(sample).sum() >= width * height:
            return sample
        # Padding fills most of the region, so its data has to be searched for.
        lit = np.concatenate([_is_data(_with_nans(part)) for part in self.grid(region, indexes)])
        places = np.argwhere(lit) * grid_step(region) + (y1 - height // 2, x1 - width // 2)
        return read_at(places[:: math.ceil(len(places) / PATCHES**2)]) if len(places) else sample


def grid_step(region: Window) -> int:
    x1, y1, x2, y2 = region
    return math.ceil(math.sqrt((x2 - x1) * (y2 - y1) / SAMPLE_PIXELS))


def _with_nans(pixels: Pixels) -> np.ndarray:
    with np.errstate(over='ignore', invalid='ignore'):
        values = pixels.values.astype(np.complex64 if pixels.values.dtype.kind == 'c' else 'f4')
    if pixels.missing is not None:
        np.copyto(values, np.nan, where=pixels.missing)
    return values


def _is_data(values: np.ndarray) -> np.ndarray:
    """Padding of any value repeats along a row; measurements do not."""
    varies = np.zeros(values.shape, bool)
    varies[..., 1:] = values[..., 1:] != values[..., :-1]
    return (varies & np.isfinite(values)).any(axis=0)


class DecodedRaster(Raster):
    """An image that is held in memory whole."""

    def __init__(self, path: Path, pixels: np.ndarray, missing: np.ndarray | None = None) -> None:
        self.path, self.pixels, self.missing = path, pixels, missing
        count, self.height, self.width = pixels.shape
        self.bands, self.dtype = [Band()] * count, pixels.dtype

    def read_stored(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        x1, y1, x2, y2 = window
        part = np.s_[:, y1:y2:step, x1:x2:step]
        missing = None if self.missing is None else self.missing[part]
        if missing is not None and len(missing) > 1:
            missing = missing[list(indexes)]
        return Pixels(self.pixels[part][list(indexes)], missing)


class StackedRaster(Raster):
    """Several images of one size, read as the bands of one."""

    def __init__(self, path: Path, parts: Sequence[Raster], names: Sequence[str]) -> None:
        self.path, self.parts = path, parts
        self.width, self.height = parts[0].width, parts[0].height
        self.dtype = np.result_type(*(part.dtype for part in parts))
        self._sources = [(part, index) for part in parts for index in range(len(part.bands))]
        self.bands = [
            Band(name if len(part.bands) == 1 else band.name, band.unit)
            for part, name in zip(parts, names, strict=True)
            for band in part.bands
        ]
        check_band_count(path, len(self.bands))
        if any((part.width, part.height) != (self.width, self.height) for part in parts):
            raise DataError(f'{path}: {" and ".join(names)} differ in size. Choose one by --bands.')

    @property
    def storage(self) -> np.dtype:
        return np.result_type(*(part.storage for part in self.parts))

    def read_stored(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        sources = [self._sources[index] for index in indexes]
        layers = [part.read(window, step, [index]) for part, index in sources]
        values = np.concatenate([layer.values for layer in layers])
        if all(layer.missing is None for layer in layers):
            return Pixels(values, None)
        nothing = np.zeros_like(values[:1], bool)
        masks = [nothing if layer.missing is None else layer.missing for layer in layers]
        return Pixels(values, np.concatenate(masks))

    def placement(self) -> Placement | None:
        return self.parts[0].placement()

    def close(self) -> None:
        for part in self.parts:
            part.close()


def array_raster(array: Any) -> DecodedRaster:
    """Rows by columns, with any bands on the first or the last axis, whichever is shorter."""
    name = Path('<array>')
    pixels, missing = np.ma.getdata(array), np.ma.getmask(array)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in 'uifc':
        raise DataError(
            f'An image is an array of numbers with 2 or 3 axes, not {pixels.dtype} {pixels.shape}.'
        )

    def bands_first(values: np.ndarray) -> np.ndarray:
        if values.ndim == 2:
            return values[None]
        return values if values.shape[0] < values.shape[2] else np.moveaxis(values, 2, 0)

    pixels = bands_first(pixels)
    check_band_count(name, len(pixels))
    check_size(name, pixels.shape[2] * min(len(pixels), 1), pixels.shape[1])
    return DecodedRaster(name, pixels, bands_first(np.asarray(missing)) if missing.any() else None)
