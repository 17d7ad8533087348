"""An open image whose windows all share one scaling."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.amplitude import Encoding, find_encoding
from sar_mm.imagery.formats import open_raster
from sar_mm.imagery.radiometry import Scaling, clutter_level
from sar_mm.imagery.raster import Raster, Window, array_raster, check_fits_in_memory, grid_step
from sar_mm.imagery.reading import Reading
from sar_mm.imagery.resampling import magnification, resample

if TYPE_CHECKING:
    from sar_mm.imagery.georeference import Georeference

#: A chip is read whole up to this many pixels to a side.
LARGEST_CHIP = 2048


@dataclass
class Statistics:
    """What is found once for a scene, because it takes more than the pixels of one window."""

    encoding: Encoding | None = None
    levels: dict[str, float] = field(default_factory=dict)
    #: Empty if the file has no spacing.
    spacing: tuple[float, ...] | None = None


class Scene:
    """An image of any size, read in windows. Use it in a ``with`` block.

    ``width``, ``height``, windows and points are always in the file's own pixels.

    Args:
        scaling: How ``read`` scales amplitude for a model.
        reading: The user's units, bands and spacing, and the model's profile.

    Raises:
        DataError: From here or from any method, if the image cannot be read. It names the file.
    """

    def __init__(
        self, path: str | Path, scaling: Scaling | None = None, reading: Reading | None = None
    ) -> None:
        self.scaling, self.reading = scaling or Scaling(), reading or Reading()
        self._attach(*self._open(Path(path)))

    def _open(self, path: Path) -> tuple[Raster, Statistics]:
        return open_raster(path, self.reading.bands), Statistics()

    def _attach(self, raster: Raster, statistics: Statistics) -> None:
        self.raster, self._statistics = raster, statistics
        self.path, self.width, self.height = raster.path, raster.width, raster.height
        #: The part of the image that the statistics describe.
        self._region = 0, 0, self.width, self.height

    @classmethod
    def _of_raster(cls, raster: Raster, scaling: Scaling | None, reading: Reading | None) -> Self:
        scene = cls.__new__(cls)
        scene.scaling, scene.reading = scaling or Scaling(), reading or Reading()
        scene._attach(raster, Statistics())
        return scene

    @classmethod
    def from_array(
        cls, array: Any, scaling: Scaling | None = None, reading: Reading | None = None
    ) -> Self:
        """A scene of real or complex pixels in memory. A masked array's mask marks no data.

        Args:
            array: Rows by columns. Bands may be on the first or the last axis.
        """
        return cls._of_raster(array_raster(array), scaling, reading)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.raster.close()

    @property
    def encoding(self) -> Encoding:
        if self._statistics.encoding is None:
            self._statistics.encoding = find_encoding(self.raster, self._region, self.reading)
        return self._statistics.encoding

    @property
    def units(self) -> str:
        """What the pixels are read as: ``amplitude``, ``power``, ``db`` or ``complex``."""
        return 'complex' if self.encoding.is_complex else self.encoding.units.name

    @property
    def bands(self) -> tuple[str, ...]:
        """The names of the bands that are used. A band with no name goes by its number."""
        return self.encoding.names

    @property
    def spacing(self) -> tuple[float, float] | None:
        """Metres on the ground between columns and between rows, if that is known."""
        if self.reading.spacing is not None:
            return self.reading.spacing, self.reading.spacing
        if self._statistics.spacing is None:
            self._statistics.spacing = self._measure_spacing()
        spacing = self._statistics.spacing
        return (spacing[0], spacing[1]) if spacing and min(spacing) > 1e-3 else None

    def _measure_spacing(self) -> tuple[float, ...]:
        try:
            return self._georeference.spacing()
        except DataError:
            # A file that cannot be placed on a map is a plain image.
            return ()

    @property
    def magnification(self) -> tuple[float, float]:
        """The factors in x and y by which ``read`` brings pixels to the model's spacing."""
        wanted = self.reading.profile.spacing if self.reading.profile else None
        if wanted is None or (spacing := self.spacing) is None:
            return 1.0, 1.0
        return magnification(self.path, spacing, wanted)

    def read(self, window: Window | None = None, reduction: int = 1) -> np.ndarray:
        """Scaled pixels at the model's spacing, as finite float32.

        Pixels with no data take the level of the clutter.

        Args:
            window: In the file's pixels. The result's sides are its sides times
                ``magnification / reduction``, rounded.
            reduction: Shrink by this much more, by averaging.
        """
        window = self.clip_window(window)
        x, y = (factor / reduction for factor in self.magnification)
        if x == y == 1:
            amplitude = self._filled(window)
        else:
            amplitude = resample(self.path, self._filled, window, (x, y), reduction > 1)
        if self.scaling.reference != 'full-scale':
            return self.scaling.apply(amplitude, self._level(self.scaling.reference))
        full_scale = self.raster.full_scale
        level = dict(amplitude=full_scale, power=math.sqrt(full_scale), db=1.0)
        return self.scaling.apply(amplitude, level[self.encoding.units.name])

    def read_centre(self, side: int) -> np.ndarray:
        """The central square of ``read()``, or as much of it as the image has.

        Of an image over 2,048 px to a side, only the middle is read, also for its statistics.
        """
        region: list[int] = []
        for length, factor in zip((self.width, self.height), self.magnification, strict=True):
            margin = max(length - max(LARGEST_CHIP, math.ceil(side / factor) + 8), 0) // 2
            region += [margin, length - margin]
        middle = self
        if region[0] or region[2]:
            middle = self._of_raster(self.raster, self.scaling, self.reading)
            middle._statistics.spacing = self._statistics.spacing
            middle._region = region[0], region[2], region[1], region[3]
        pixels = middle.read(middle._region)
        top, left = (max((length - side) // 2, 0) for length in pixels.shape)
        # A narrow chip stays whole, as the padding around it may depend on all of its pixels.
        return pixels[top : top + side, left : left + side] if min(pixels.shape) >= side else pixels

    def amplitude(self, window: Window | None = None) -> np.ndarray:
        """Unscaled float32, with NaN for no data. A window is cut back to the image's edges."""
        x1, y1, x2, y2 = window = self.clip_window(window)
        check_fits_in_memory(self.path, x2 - x1, y2 - y1)
        return self.encoding.to_amplitude(self.raster.read(window, 1, self.encoding.indexes))

    def overview(self) -> np.ndarray:
        """Amplitude on an even grid of at most about four million pixels. It reads them all."""
        strips = self.raster.grid(self._region, self.encoding.indexes)
        return np.concatenate([self.encoding.to_amplitude(strip) for strip in strips])

    @property
    def is_georeferenced(self) -> bool:
        """Whether the file says where it lies. Using what it says can still raise an error."""
        return self._placement is not None

    def to_wgs84(self, points: np.ndarray) -> np.ndarray:
        """Longitude and latitude of N x 2 points, given as x, y from the top left corner."""
        return self._georeference.to_wgs84(points)

    def from_wgs84(self, points: np.ndarray, crs: Any = 'EPSG:4326') -> np.ndarray:
        """Pixel x, y of N x 2 points, given as longitude, latitude or as x, y in another CRS.

        A point that the image's coordinate system cannot express gives NaN.
        """
        return self._georeference.to_pixels(points, crs)

    @cached_property
    def _placement(self) -> Any:
        return self.raster.placement()

    @cached_property
    def _georeference(self) -> Georeference:
        if self._placement is None:
            raise DataError(
                f'{self.path}: it is not georeferenced: it needs a coordinate system with an '
                'affine transform or control points, or RPCs.'
            )
        from sar_mm.imagery.georeference import Georeference

        return Georeference(self.raster, self._placement)

    def clip_window(self, window: Window | None) -> Window:
        """The part of a window that lies in the image. ``None`` is the whole image."""
        x1, y1, x2, y2 = map(int, (0, 0, self.width, self.height) if window is None else window)
        x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, self.width), min(y2, self.height)
        if x1 >= x2 or y1 >= y2:
            raise DataError(
                f'{self.path}: the window {window} holds none of its '
                f'{self.width} x {self.height} pixels.'
            )
        return x1, y1, x2, y2

    def _filled(self, window: Window) -> np.ndarray:
        amplitude = self.amplitude(window)
        # A small image that is read whole need not be read again for its level.
        whole = amplitude if window == self._region and grid_step(window) == 1 else None
        relative = self.scaling.reference != 'full-scale'
        missing = np.isnan(amplitude)
        if relative or missing.any():
            amplitude[missing] = self._level(
                self.scaling.reference if relative else 'median', whole
            )
        return amplitude

    def _level(self, statistic: str, whole: np.ndarray | None = None) -> float:
        levels = self._statistics.levels
        if statistic not in levels:
            levels[statistic] = clutter_level(
                self.overview() if whole is None else whole, statistic
            )
        return levels[statistic]
