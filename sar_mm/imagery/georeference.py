"""Between pixels and places on the Earth."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from rasterio import CRS, warp
from rasterio._err import CPLE_AppDefinedError

from sar_mm.errors import DataError
from sar_mm.imagery.gdal import WGS84, gdal_errors
from sar_mm.imagery.raster import Placement, Raster

#: Sentinel-1 has about 210. Past this many, only each point's nearest ones are used.
CONTROL_POINTS_AT_ONCE = 1000
NEIGHBOURS = 64
# The WGS 84 ellipsoid.
EQUATOR_RADIUS = 6_378_137.0
ECCENTRICITY_SQUARED = 0.00669437999014


class Georeference:
    """A file's affine transform or, if it has none, a thin-plate spline through control points."""

    def __init__(self, raster: Raster, placement: Placement) -> None:
        self.path, self._size = raster.path, np.array([raster.width, raster.height])
        self._crs, self._affine = CRS.from_user_input(placement.crs), placement.affine
        if placement.points is not None:
            self._fit(placement.points, placement.smooth)
        elif not np.isfinite(self._affine[:6]).all() or self._affine.is_degenerate:
            raise DataError(f'{self.path}: its affine transform gives its pixels no size.')

    def _fit(self, points: np.ndarray, smooth: bool) -> None:
        points = points[np.isfinite(points).all(axis=1)]
        self._pixels, first = np.unique(points[:, :2], axis=0, return_index=True)
        self._places = points[first, 2:]
        if self._crs.is_geographic and len(first):
            # A scene across the antimeridian has neighbours at 179 and -179 degrees.
            self._places[:, 0] = _near(self._places[:, 0], self._places[0, 0])
        self._spline = self._interpolate(self._pixels, self._places, 3 if smooth else 1)

    def _interpolate(self, source: np.ndarray, target: np.ndarray, degree: int = 1) -> Any:
        from scipy.interpolate import RBFInterpolator

        if len(source) < 3 or np.linalg.matrix_rank(source - source[0]) < 2:
            raise DataError(f'{self.path}: its control points all lie on one line.')
        neighbours = NEIGHBOURS if len(source) > CONTROL_POINTS_AT_ONCE else None
        with gdal_errors(self.path):
            return RBFInterpolator(source, target, neighbors=neighbours, degree=degree)

    @cached_property
    def _inverse(self) -> Any:
        places, first = np.unique(self._places, axis=0, return_index=True)
        return self._interpolate(places, self._pixels[first])

    def _to_places(self, points: np.ndarray) -> np.ndarray:
        return self._spline(points) if self._affine is None else _apply(self._affine, points)

    def to_wgs84(self, points: np.ndarray) -> np.ndarray:
        points = np.asarray(points, np.float64).reshape(-1, 2)
        if not len(points):
            return points
        with gdal_errors(self.path):
            longitude, latitude = warp.transform(self._crs, WGS84, *self._to_places(points).T)
        if not (np.isfinite(longitude).all() and (np.abs(latitude) <= 90).all()):
            raise DataError(f'{self.path}: its georeferencing puts pixels off the Earth.')
        return np.column_stack([_near(np.asarray(longitude), 0), latitude])

    def to_pixels(self, points: np.ndarray, crs: Any) -> np.ndarray:
        points = np.asarray(points, np.float64).reshape(-1, 2)
        if not len(points):
            return points
        with gdal_errors(self.path):
            places = transform_points(CRS.from_user_input(crs), self._crs, points)
        if self._crs.is_geographic:
            places[:, 0] = _near(places[:, 0], self._to_places(self._size[None] / 2)[0, 0])
        if self._affine is not None:
            return _apply(~self._affine, places)
        estimate, known = places.copy(), ~np.isnan(places[:, 0])
        estimate[known] = self._inverse(places[known])
        # The two splines agree only at the control points. Far from the image, neither matters.
        pixels, near = estimate.copy(), (np.abs(estimate / self._size - 0.5) < 0.7).all(axis=1)
        for _ in range(2 * bool(near.any())):
            pixels[near] += estimate[near] - self._inverse(self._spline(pixels[near]))
        return pixels

    def spacing(self) -> tuple[float, float]:
        """Metres on the ground between columns and between rows, across the image's middle."""
        ends = self._size * np.array([(0.1, 0.5), (0.9, 0.5), (0.5, 0.1), (0.5, 0.9)])
        places = self.to_wgs84(ends)
        lengths = np.hypot(*ground_offsets(places[::2], places[1::2]).T)
        x, y = (float(f'{value:.3g}') for value in lengths / (0.8 * self._size))
        return x, y


def transform_points(source: Any, target: Any, points: np.ndarray) -> np.ndarray:
    """N x 2 points in another coordinate system, with NaN for those that it cannot express."""
    try:
        places = np.column_stack(warp.transform(source, target, *points.T))
    except CPLE_AppDefinedError:
        # One such point makes GDAL refuse them all.
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        halves = np.array_split(points, 2)
        return np.concatenate([transform_points(source, target, half) for half in halves])
    return np.where(np.isfinite(places).all(axis=1, keepdims=True), places, np.nan)


def ground_offsets(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Metres east and north from each longitude and latitude in ``start`` to that in ``end``."""

    def geocentric(places: np.ndarray) -> np.ndarray:
        longitude, latitude = np.moveaxis(np.radians(places), -1, 0)
        radius = EQUATOR_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
        ring, rise = radius * np.cos(latitude), radius * np.sin(latitude)
        return np.stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), rise * (1 - ECCENTRICITY_SQUARED)]
        )

    x, y, z = geocentric(end) - geocentric(start)
    longitude, latitude = np.moveaxis(np.radians(start), -1, 0)
    outwards = x * np.cos(longitude) + y * np.sin(longitude)
    east = y * np.cos(longitude) - x * np.sin(longitude)
    return np.stack([east, z * np.cos(latitude) - outwards * np.sin(latitude)], axis=-1)


def _apply(affine: Any, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(affine[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


def _near(longitudes: np.ndarray, centre: float) -> np.ndarray:
    return longitudes - 360 * np.round((longitudes - centre) / 360)
