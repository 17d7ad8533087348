"""An open image whose windows all share one scaling."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.amplitude import Encoding, find_encoding, to_amplitude
from sar_mm.imagery.formats import open_raster
from sar_mm.imagery.radiometry import Scaling, clutter_level
from sar_mm.imagery.raster import SAMPLE_PIXELS, DecodedRaster, Raster, Window, check_fits_in_memory
from sar_mm.imagery.reading import Reading

if TYPE_CHECKING:
    from sar_mm.imagery.georeference import Georeference

#: Decoded pictures are kept for their next window until they fill this much.
DECODED_BYTES = 128 << 20
REMEMBERED_SCENES = 2**16


@dataclass
class _Statistics:
    """What takes a pass over the whole scene to find."""

    encoding: Encoding | None = None
    levels: dict[str, float] = field(default_factory=dict)


class Scene:
    """An image of any size, read in windows. Use it in a ``with`` block."""

    def __init__(
        self, path: str | Path, scaling: Scaling | None = None, reading: Reading | None = None
    ) -> None:
        self.path = Path(path)
        self.scaling = scaling or Scaling()
        self.reading = reading or Reading()
        self._raster, self._statistics = self._open()
        self.width, self.height = self._raster.width, self._raster.height

    def _open(self) -> tuple[Raster, _Statistics]:
        return open_raster(self.path), _Statistics()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._raster.close()

    @property
    def units(self) -> str:
        return 'db' if self._encoding is Encoding.DECIBELS else 'amplitude'

    @property
    def bands(self) -> tuple[str, ...]:
        return ()

    @property
    def spacing(self) -> tuple[float, float] | None:
        return None if self.reading.spacing is None else (self.reading.spacing,) * 2

    @property
    def magnification(self) -> tuple[float, float]:
        return 1.0, 1.0

    def read(self, window: Window | None = None) -> np.ndarray:
        """Scaled pixels: finite float32. Pixels with no data take the level of the clutter."""
        amplitude = self.amplitude(window)
        whole = amplitude if amplitude.size == self.width * self.height <= SAMPLE_PIXELS else None
        absolute = self.scaling.reference == 'full-scale'
        level = self._raster.full_scale if absolute else self._level(self.scaling.reference, whole)
        nodata = np.isnan(amplitude)
        if nodata.any():
            amplitude[nodata] = self._level('median', whole) if absolute else level
        return self.scaling.apply(amplitude, level)

    def amplitude(self, window: Window | None = None) -> np.ndarray:
        """Unscaled float32, with NaN for no data. A window is cut back to the image's edges."""
        x1, y1, x2, y2 = map(int, (0, 0, self.width, self.height) if window is None else window)
        x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, self.width), min(y2, self.height)
        if x1 >= x2 or y1 >= y2:
            raise DataError(
                f'{self.path}: the window {window} holds none of its '
                f'{self.width} x {self.height} pixels.'
            )
        check_fits_in_memory(self.path, x2 - x1, y2 - y1)
        return to_amplitude(*self._raster.bands((x1, y1, x2, y2)), self._encoding)

    def overview(self) -> np.ndarray:
        """Amplitude on an even grid of at most about four million pixels. It reads them all."""
        strips = [to_amplitude(*strip, self._encoding) for strip in self._raster.sample()]
        return np.concatenate(strips)

    def to_wgs84(self, points: np.ndarray) -> np.ndarray:
        """Longitude and latitude of N x 2 points, given as x, y from the top left corner."""
        return self._georeference.to_wgs84(points)

    def from_wgs84(self, points: np.ndarray, crs: str = 'EPSG:4326') -> np.ndarray:
        """Pixel x, y of N x 2 points, given as longitude, latitude or as x, y in another CRS."""
        return self._georeference.to_pixels(points, crs)

    @cached_property
    def _georeference(self) -> Georeference:
        from sar_mm.imagery.georeference import Georeference

        return Georeference(self.path)

    @property
    def _encoding(self) -> Encoding:
        if self._statistics.encoding is None:
            self._statistics.encoding = find_encoding(self._raster)
        return self._statistics.encoding

    def _level(self, statistic: str, whole: np.ndarray | None) -> float:
        levels = self._statistics.levels
        if statistic not in levels:
            levels[statistic] = clutter_level(
                self.overview() if whole is None else whole, statistic
            )
        return levels[statistic]


@lru_cache(maxsize=REMEMBERED_SCENES)
def _statistics_of(version: tuple[object, ...]) -> _Statistics:
    return _Statistics()


class _RevisitedScene(Scene):
    """Opened again for each window, so it remembers statistics and decoded pixels.

    No file stays open, which keeps it safe in a loader's forked workers.
    """

    _decoded: OrderedDict[tuple[object, ...], DecodedRaster] = OrderedDict()  # noqa: RUF012
    _lock = threading.Lock()

    def _open(self) -> tuple[Raster, _Statistics]:
        try:
            status = self.path.stat()
        except OSError:
            return super()._open()
        version = str(self.path), status.st_ino, status.st_size, status.st_mtime_ns
        raster = self._decoded.get(version) or open_raster(self.path)
        if isinstance(raster, DecodedRaster):
            self._keep(version, raster)
        return raster, _statistics_of(version)

    def _keep(self, version: tuple[object, ...], raster: DecodedRaster) -> None:
        with self._lock:
            is_new = version not in self._decoded
            self._decoded[version] = raster
            self._decoded.move_to_end(version)
            excess = is_new * sum(r.pixels.nbytes for r in self._decoded.values()) - DECODED_BYTES
            while excess > 0 and len(self._decoded) > 1:
                excess -= self._decoded.popitem(last=False)[1].pixels.nbytes


def read_amplitude(
    path: str | Path, window: Window | None = None, reading: Reading | None = None
) -> np.ndarray:
    """An image, or a window of it, as 2-D float32 with NaN for no data."""
    with (Scene if window is None else _RevisitedScene)(path, None, reading) as scene:
        return scene.amplitude(window)


def load_image(
    path: str | Path, scaling: Scaling, window: Window | None = None, reading: Reading | None = None
) -> np.ndarray:
    """An image, or a window of it, as finite 2-D float32 at the level of the whole scene."""
    with (Scene if window is None else _RevisitedScene)(path, scaling, reading) as scene:
        return scene.read(window)


def load_chip(
    path: str | Path,
    scaling: Scaling,
    window: Window | None = None,
    reading: Reading | None = None,
    crop: int | None = None,
) -> np.ndarray:
    """As ``load_image``, for a model that keeps only a central square of ``crop`` pixels."""
    return load_image(path, scaling, window, reading)
