"""Pixels to longitude and latitude."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from scipy.interpolate import RBFInterpolator

from sar_mm.errors import DataError
from sar_mm.imagery.formats import format_of, is_turned
from sar_mm.imagery.gdal import gdal_errors, open_dataset

WGS84 = 'EPSG:4326'
#: Sentinel-1 has about 210. Past this many, only each point's nearest ones are used.
CONTROL_POINTS_AT_ONCE = 1000
NEIGHBOURS = 64


class Georeference:
    """A file's affine transform or, if it has none, a thin-plate spline through control points."""

    def __init__(self, path: Path) -> None:
        self.path = path
        driver = format_of(path)
        self._spline = None
        if is_turned(path):
            raise DataError(
                f'{path}: its EXIF orientation turns it, and georeferencing describes only '
                'unturned pixels. Remove that tag.'
            )
        if driver in ('GTiff', 'PNG', 'JPEG'):
            with gdal_errors(path), rasterio.Env(), open_dataset(path, driver) as dataset:
                self._affine, self._crs = dataset.transform, dataset.crs
                points, points_crs = dataset.gcps
            if self._crs and not self._affine.is_identity:
                return
            if points and points_crs:
                self._crs = points_crs
                self._fit(np.array([(p.col, p.row, p.x, p.y) for p in points]))
                return
        raise DataError(
            f'{path}: it is not georeferenced: it needs a coordinate system, with an affine '
            'transform or control points.'
        )

    def _fit(self, points: np.ndarray) -> None:
        points = points[np.isfinite(points).all(axis=1)]
        pixels, first = np.unique(points[:, :2], axis=0, return_index=True)
        places = points[first, 2:]
        if len(pixels) < 3 or np.linalg.matrix_rank(pixels - pixels[0]) < 2:
            raise DataError(f'{self.path}: its control points all lie on one line.')
        if self._crs.is_geographic:
            # A scene across the antimeridian has neighbours at 179 and -179 degrees.
            places[:, 0] = places[0, 0] + _wrap(places[:, 0] - places[0, 0])
        neighbours = NEIGHBOURS if len(pixels) > CONTROL_POINTS_AT_ONCE else None
        self._spline = RBFInterpolator(pixels, places, neighbors=neighbours)
        self._inverse = RBFInterpolator(places, pixels, neighbors=neighbours)

    def to_wgs84(self, points: np.ndarray) -> np.ndarray:
        points = np.asarray(points, np.float64).reshape(-1, 2)
        if not len(points):
            return points
        with gdal_errors(self.path):
            if self._spline is None:
                matrix = np.reshape(self._affine[:6], (2, 3))
                places = points @ matrix[:, :2].T + matrix[:, 2]
            else:
                places = self._spline(points)
            longitude, latitude = warp.transform(self._crs, WGS84, *places.T)
        if not (np.isfinite(longitude).all() and (np.abs(latitude) <= 90).all()):
            raise DataError(f'{self.path}: its georeferencing puts pixels off the Earth.')
        return np.column_stack([_wrap(np.asarray(longitude)), latitude])

    def to_pixels(self, points: np.ndarray, crs: str) -> np.ndarray:
        points = np.asarray(points, np.float64).reshape(-1, 2)
        if not len(points):
            return points
        with gdal_errors(self.path):
            places = np.column_stack(warp.transform(crs, self._crs, *points.T))
        if self._spline is not None:
            return self._inverse(places)
        matrix = np.reshape((~self._affine)[:6], (2, 3))
        return places @ matrix[:, :2].T + matrix[:, 2]


def _wrap(degrees: np.ndarray) -> np.ndarray:
    return degrees - 360 * np.round(degrees / 360)
