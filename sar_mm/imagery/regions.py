"""Polygons that leave parts of a scene out of a search, or keep the search within them."""

from __future__ import annotations

import mmap
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from rasterio import CRS

from sar_mm.errors import DataError
from sar_mm.imagery.gdal import WARNING_FILTERS, WGS84, gdal_errors
from sar_mm.imagery.georeference import transform_points
from sar_mm.imagery.raster import Window
from sar_mm.imagery.scene import Scene

#: A smaller file is read once. From a larger one, each scene reads the polygons near it.
READ_WHOLE_BYTES = 64 << 20
#: Edges are cut into this many pieces across a scene, as they bend in its pixels.
PIECES = 256
# Files that only tell GDAL where else to read, and GeoJSON's link to a coordinate system.
_POINTER = re.compile(rb'<OGRVRTDataSource|<OGRWFSDataSource|WFS_Capabilities|gdal_streamed_alg')
_LINKED_CRS = re.compile(rb'"crs"\s*:\s*\{[^}]{0,400}"(?:href|url)"\s*:', re.IGNORECASE)
_OFFLINE = dict(
    GML_DOWNLOAD_SCHEMA='NO',
    GML_DOWNLOAD_WFS_SCHEMA='NO',
    CPL_VSIL_CURL_ALLOWED_FILENAME='none',
    # curl refuses a proxy of an unknown kind before it opens any connection.
    GDAL_HTTP_PROXY='none://offline',
    GDAL_HTTPS_PROXY='none://offline',
)
Bounds = tuple[float, float, float, float]


@contextmanager
def _offline(path: Path) -> Iterator[None]:
    """Run GDAL with no network, and name the file in errors."""
    with WARNING_FILTERS, warnings.catch_warnings(action='ignore'):
        before = {key: pyogrio.get_gdal_config_option(key) for key in _OFFLINE}
        pyogrio.set_gdal_config_options(_OFFLINE)
        try:
            yield
        except (RuntimeError, ValueError, OSError, shapely.errors.ShapelyError) as error:
            raise DataError(f'{path}: its polygons cannot be read: {error}') from error
        finally:
            pyogrio.set_gdal_config_options(before)


def _require_self_contained(path: Path) -> None:
    if path.is_dir():
        return
    with path.open('rb') as stream:
        start = stream.read(4096)
        points_elsewhere = bool(_POINTER.search(start))
        if start.lstrip(b'\xef\xbb\xbf\x1e \t\r\n').startswith(b'{'):
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                points_elsewhere |= bool(_LINKED_CRS.search(content))
    if points_elsewhere:
        raise DataError(
            f'{path}: it refers to other files or to the network, which are not read. '
            'Save its polygons in a file of their own, such as a GeoPackage.'
        )


def _polygons_in(geometries: np.ndarray) -> np.ndarray:
    while (shapely.get_type_id(geometries) > shapely.GeometryType.POLYGON).any():
        geometries = shapely.get_parts(geometries)
    is_polygon = shapely.get_type_id(geometries) == shapely.GeometryType.POLYGON
    return geometries[is_polygon & ~shapely.is_empty(geometries)]


def _repaired(polygons: np.ndarray) -> np.ndarray:
    return _polygons_in(shapely.make_valid(polygons))


class _Layer:
    """The polygons of one layer, in its own coordinate system."""

    def __init__(self, path: Path, name: str, crs: str, whole: bool) -> None:
        self.path, self.name, self.crs = path, name, CRS.from_user_input(crs)
        self.tree = shapely.STRtree(self.read()) if whole else None

    def read(self, **selection: Any) -> np.ndarray:
        with _offline(self.path):
            geometries = pyogrio.raw.read(
                self.path.absolute(), layer=self.name, columns=[], force_2d=True, **selection
            )[2]
            polygons = _polygons_in(shapely.from_wkb(geometries, on_invalid='fix'))
            if not np.isfinite(shapely.get_coordinates(polygons)).all():
                raise ValueError('some coordinates are not finite numbers.')
            return polygons

    def within(self, bounds: Bounds) -> np.ndarray:
        """The parts of its polygons that lie in a rectangle."""
        frame = shapely.box(*bounds)
        if self.tree is None:
            near = self.read(bbox=bounds)
        else:
            near = self.tree.geometries[self.tree.query(frame)]
        try:
            # This takes a continent in one pass, where a true intersection is slow.
            valid = shapely.is_valid(parts := _polygons_in(shapely.clip_by_rect(near, *bounds)))
        except shapely.errors.GEOSException:
            valid = np.array([False])
        if valid.all():
            return parts
        return _polygons_in(shapely.intersection(_repaired(near), frame))

    def in_pixels(self, scene: Scene) -> list[shapely.Polygon]:
        def to_pixels(points: np.ndarray) -> np.ndarray:
            # Rounding can differ between rows, and a ring's two ends must stay exactly equal.
            distinct, places = np.unique(points, axis=0, return_inverse=True)
            return scene.from_wgs84(distinct, self.crs)[places.ravel()]

        found: list[shapely.Polygon] = []
        for bounds in self._frames(scene):
            piece = max(bounds[2] - bounds[0], bounds[3] - bounds[1]) / PIECES
            parts = shapely.segmentize(self.within(bounds), piece)
            parts = shapely.transform(parts, to_pixels)
            points, owners = shapely.get_coordinates(parts, return_index=True)
            found += list(_repaired(np.delete(parts, owners[np.isnan(points[:, 0])])))
        return found

    def _frames(self, scene: Scene) -> Iterator[Bounds]:
        """Rectangles in the layer's coordinates that cover a scene."""
        for places in _cover(scene):
            with gdal_errors(self.path):
                points = transform_points(WGS84, self.crs, places)
            points = points[~np.isnan(points[:, 0])]
            if len(points) < 2:
                continue
            low, high = points.min(axis=0), points.max(axis=0)
            (west, south), (east, north) = low - 0.01 * (high - low), high + 0.01 * (high - low)
            # Some files count longitude from 0 to 360, or run on past the antimeridian.
            for turn in (0, 360, -360) if self.crs.is_geographic else (0,):
                yield west + turn, south, east + turn, north


def _cover(scene: Scene) -> list[np.ndarray]:
    """Longitudes and latitudes all over a scene, apart for each side of the antimeridian."""
    axes = np.linspace((0, 0), (scene.width, scene.height), 17).T
    places = scene.to_wgs84(np.stack(np.meshgrid(*axes), axis=-1))
    longitudes, latitudes = places.T
    if np.ptp(longitudes) <= 180:
        return [places]
    limits = [latitudes.min(), latitudes.max()]
    if np.ptp(longitudes % 360) > 180 and np.abs(latitudes).max() > 80:
        limits.append(np.copysign(90, latitudes[0]))
    return [
        np.vstack([places[side * longitudes >= 0], [(side * 180, limit) for limit in limits]])
        for side in (1, -1)
    ]


class PolygonFile:
    """The polygons in every layer of a vector file that GDAL reads.

    Raises:
        DataError: If it cannot be read, holds no polygon, or states no coordinate system.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path).expanduser()
        if not (path.is_file() or path.is_dir()):
            raise DataError(f'{path}: there is no such file.')
        with _offline(path):
            _require_self_contained(path)
            size = sum(file.stat().st_size for file in (path, *path.glob('*')))
            systems = {
                name: pyogrio.read_info(path.absolute(), layer=name)['crs']
                for name, kind in pyogrio.list_layers(path.absolute())
                if kind and not re.search('Point|LineString', kind)
            }
        if not all(systems.values()):
            raise DataError(f'{path}: it does not state its coordinate system.')
        with gdal_errors(path):
            whole = size <= READ_WHOLE_BYTES
            self._layers = [_Layer(path, name, crs, whole) for name, crs in systems.items()]
        if not any(layer.tree is None or len(layer.tree) for layer in self._layers):
            raise DataError(f'{path}: it holds no polygon. Lines and points enclose nothing.')
        for layer in self._layers:
            if layer.tree is not None and len(layer.tree) and layer.crs.is_geographic:
                _, south, _, north = shapely.total_bounds(layer.tree.geometries)
                if max(-south, north) > 90.5:
                    raise DataError(
                        f'{path}: its coordinates are not longitude and latitude, and it states '
                        'no other coordinate system.'
                    )

    def in_pixels(self, scene: Scene) -> shapely.Geometry:
        """The union of the polygons on a scene, in its pixels."""
        return shapely.union_all([p for layer in self._layers for p in layer.in_pixels(scene)])


class SearchRegion:
    """The part of one scene in which targets count, in its pixels."""

    def __init__(self, shape: shapely.Geometry) -> None:
        self._shape = shape
        shapely.prepare(shape)

    def touches(self, window: Window) -> bool:
        """Whether a tile has to be computed."""
        return bool(self._shape.intersects(shapely.box(*window)))

    def covers(self, windows: np.ndarray) -> np.ndarray:
        """For each of N x 4 windows, whether all of it is searched."""
        return shapely.covers(self._shape, shapely.box(*windows.T))

    def keeps(self, points: np.ndarray) -> np.ndarray:
        """For each of N x 2 points, such as the centres of boxes, whether it counts."""
        return shapely.intersects_xy(self._shape, np.reshape(points, (-1, 2)))


class Regions:
    """Where to search for targets.

    Args:
        mask: A file of polygons to leave out, such as land.
        area: A file of polygons to keep to.

    Raises:
        DataError: If a file cannot be used.
    """

    def __init__(self, mask: str | Path | None = None, area: str | Path | None = None) -> None:
        self._mask = None if mask is None else PolygonFile(mask)
        self._area = None if area is None else PolygonFile(area)

    def on(self, scene: Scene) -> SearchRegion:
        """The area without the mask, on a scene.

        Raises:
            DataError: If the scene is not georeferenced.
        """
        shape = shapely.box(0, 0, scene.width, scene.height)
        if self._area:
            shape = shape.intersection(self._area.in_pixels(scene))
        if self._mask:
            shape = shape.difference(self._mask.in_pixels(scene))
        return SearchRegion(shape)
