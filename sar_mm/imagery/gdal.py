"""TIFF, NITF, JPEG 2000 and large pictures, read in windows through rasterio."""

from __future__ import annotations

import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import RPCTransformer

from sar_mm.errors import DataError
from sar_mm.imagery.raster import (
    Band,
    Pixels,
    Placement,
    Raster,
    Window,
    check_band_count,
    check_size,
)
from sar_mm.imagery.sidecars import mask_sidecar, metadata_sidecar, text_sidecars

WGS84 = 'EPSG:4326'
#: Holds a row of tiles, so that no strip is decoded twice. GDAL's own cap is 5% of the memory.
CACHE_BYTES = 256 << 20
#: A compressed strip or tile is decoded whole.
MAX_BLOCK_BYTES = 1 << 30
#: From a larger uncompressed strip, only the rows that are needed are read.
DIRECT_BLOCK_BYTES = 8 << 20
#: Rational polynomial coefficients are evaluated on a grid of this many points to a side.
RPC_GRID = 15
# All threads share one list of filters.
WARNING_FILTERS = threading.Lock()
# GDAL's own exception classes are not public, and rasterio lets some of them through.
GDAL_ERRORS = (rasterio.errors.RasterioError, rasterio._err.CPLE_BaseError, ValueError, OSError)


@contextmanager
def gdal_errors(path: Path, **options: Any) -> Iterator[None]:
    """Run GDAL with bounded memory and no sight of other files, and name the file in errors."""
    settings = dict(
        GDAL_CACHEMAX=CACHE_BYTES,
        # GDAL would open a mask or an overview beside the file with any of its drivers.
        GDAL_DISABLE_READDIR_ON_OPEN='EMPTY_DIR',
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        GDAL_PAM_ENABLED=False,
    )
    try:
        with rasterio.Env(**{**settings, **options}):
            yield
    except GDAL_ERRORS as error:
        raise DataError(f'{path}: the image cannot be read: {error.__cause__ or error}') from error


def open_dataset(source: Path | str, driver: str) -> Any:
    """One driver and an absolute path: no file can send GDAL to another file or to a URL."""
    with (
        WARNING_FILTERS,
        warnings.catch_warnings(action='ignore', category=NotGeoreferencedWarning),
    ):
        name = source.absolute() if isinstance(source, Path) else source
        return rasterio.open(name, driver=driver)


@contextmanager
def open_with_sidecars(path: Path, driver: str) -> Iterator[Any]:
    """A dataset for its metadata alone. GDAL sees the image and its text sidecars, nothing else."""
    with (
        gdal_errors(path, GDAL_DISABLE_READDIR_ON_OPEN=False, GDAL_PAM_ENABLED=True),
        tempfile.TemporaryDirectory(prefix='sar-mm-') as folder,
    ):
        for file in {path, *text_sidecars(path)}:
            Path(folder, file.name).symlink_to(file.absolute())
        with open_dataset(Path(folder, path.name), driver) as dataset:
            yield dataset


def band_metadata(dataset: Any) -> list[Band]:
    bands = []
    columns = dataset.descriptions, dataset.units, dataset.nodatavals, dataset.scales
    for index, name, unit, nodata, scale, offset in zip(
        dataset.indexes, *columns, dataset.offsets, strict=True
    ):
        tags = {key.lower(): value for key, value in dataset.tags(index).items()}
        names = [tags.get(key) for key in ('long_name', 'polarization', 'polarisation')]
        name = name or next(filter(None, names), '') or tags.get('nitf_isubcat', '')
        unit = unit or tags.get('units') or tags.get('unit', '')
        bands.append(Band(name.strip(), unit.strip(), nodata, scale, offset))
    return bands


def placement_of(dataset: Any, crs: Any = None) -> Placement | None:
    """The affine transform, or else the control points, or else the RPCs."""
    crs = dataset.crs or crs
    if crs and not dataset.transform.is_identity:
        return Placement(crs, dataset.transform)
    points, points_crs = dataset.gcps
    if points and points_crs:
        return Placement(points_crs, points=np.array([(p.col, p.row, p.x, p.y) for p in points]))
    try:
        rpcs = dataset.rpcs
    except (KeyError, IndexError) as error:
        raise ValueError(f'its RPCs lack {error}') from error
    if rpcs is None:
        return None
    # Sea level, unless the whole scene lies above it.
    height = 0 if abs(rpcs.height_off) <= rpcs.height_scale else rpcs.height_off
    axes = np.linspace((0, 0), (dataset.width, dataset.height), RPC_GRID).T
    columns, rows = (axis.ravel() for axis in np.meshgrid(*axes))
    with RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001) as model:
        places = model.xy(rows, columns, np.full(len(rows), height), offset='ul')
    return Placement(WGS84, points=np.column_stack([columns, rows, *places]), smooth=True)


def sidecar_placement(path: Path, driver: str) -> Placement | None:
    """Where an image lies by its own metadata and its sidecars together."""
    with open_with_sidecars(path, driver) as dataset:
        # GDAL reads a world file, which has no coordinate system, but not the .prj that has.
        projections = [file for file in text_sidecars(path) if file.suffix.lower() == '.prj']
        crs = None
        if projections and not dataset.crs:
            crs = rasterio.CRS.from_wkt(projections[0].read_text('utf-8-sig', 'replace'))
        return placement_of(dataset, crs)


def _alpha_band(colours: tuple[ColorInterp, ...], dtype: np.dtype) -> int | None:
    # Picture libraries label any four bands RGBA, polarisations and complex parts included.
    if colours[0] == ColorInterp.red and dtype.kind != 'u':
        return None
    return len(colours) if len(colours) > 1 and colours[-1] == ColorInterp.alpha else None


class GdalRaster(Raster):
    """One image of a file.

    Args:
        source: GDAL's name for the image, if it is a page of the file or lies in an archive.
    """

    def __init__(self, path: Path, driver: str, source: str | None = None) -> None:
        self.path, self._driver, self._source = path, driver, source or path
        self._mask: GdalRaster | None = None
        with gdal_errors(path):
            self.dataset = open_dataset(self._source, driver)
            try:
                self._check_limits()
                self._read_header()
            except BaseException:
                self.close()
                raise

    def _check_limits(self) -> None:
        dataset = self.dataset
        self.width, self.height = dataset.width, dataset.height
        check_size(self.path, self.width * min(dataset.count, 1), self.height)
        check_band_count(self.path, dataset.count)
        self.dtype = np.dtype(dataset.dtypes[0].removeprefix('complex_'))
        rows, columns = dataset.block_shapes[0]
        block_bytes = rows * columns * dataset.count * self.dtype.itemsize
        if block_bytes > DIRECT_BLOCK_BYTES and self._has_plain_strips():
            dataset.close()
            with gdal_errors(self.path, GTIFF_DIRECT_IO=True):
                self.dataset = open_dataset(self._source, self._driver)
        elif block_bytes > MAX_BLOCK_BYTES:
            raise DataError(
                f'{self.path}: one of its strips or tiles is past the limit of '
                f'{MAX_BLOCK_BYTES:,} bytes. Store the scene as a tiled TIFF.'
            )

    def _has_plain_strips(self) -> bool:
        """Whether GDAL can read part of a strip straight from the file."""
        dataset = self.dataset
        structure = dataset.tags(ns='IMAGE_STRUCTURE') | dataset.tags(1, ns='IMAGE_STRUCTURE')
        return (
            self._driver == 'GTiff'
            and not structure.keys() & {'COMPRESSION', 'NBITS', 'MINISWHITE'}
            and dataset.block_shapes[0][1] == self.width
            and all(dataset.get_tag_item('BLOCK_OFFSET_0_0', 'TIFF', i) for i in dataset.indexes)
        )

    def _read_header(self) -> None:
        dataset, bands = self.dataset, band_metadata(self.dataset)
        # GDAL makes no mask of an alpha band that is signed, or that comes with a nodata value.
        self._alpha = _alpha_band(dataset.colorinterp, self.dtype)
        self._masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        if self._source == self.path:
            if metadata_sidecar(self.path):
                with open_with_sidecars(self.path, self._driver) as described:
                    bands = band_metadata(described)
            if not self._masked:
                self._mask = open_mask(self)
        self.bands = bands[: -1 if self._alpha else None]
        if self._masked or self._mask:
            self.bands = [band._replace(nodata=None) for band in self.bands]
        self.coloured = dataset.colorinterp[0] == ColorInterp.red and self.dtype == np.uint8
        #: What each stored value stands for, if it is only an index.
        self.lookup: np.ndarray | None = None
        if dataset.colorinterp[0] == ColorInterp.palette:
            colours = np.array(list(dataset.colormap(1).values()), float)[:, :3]
            self.lookup = np.sqrt(np.mean(colours**2, axis=1)).astype(np.float32)
            self.bands, self.dtype = [Band(nodata=self.bands[0].nodata)], np.dtype(np.uint8)
        self._white_is_zero = dataset.tags(ns='IMAGE_STRUCTURE').get('MINISWHITE') == 'YES'
        structure = dataset.tags(1, ns='IMAGE_STRUCTURE')
        self._bits = int(structure.get('NBITS', 8 * self.dtype.itemsize))

    def read_stored(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        x1, y1, x2, y2 = window
        part, grid = ((y1, y2), (x1, x2)), np.s_[:, ::step, ::step]
        masks = [read_mask(self._mask, window, step, indexes)] if self._mask else []
        with gdal_errors(self.path):
            values = self.dataset.read([index + 1 for index in indexes], window=part)[grid]
            if self._masked:
                masks.append(self.dataset.read_masks([1], window=part)[grid] == 0)
            if self._alpha:
                masks.append(self.dataset.read([self._alpha], window=part)[grid] == 0)
        return Pixels(values, masks[0] | masks[-1] if masks else None)

    def read(self, window: Window, step: int, indexes: Sequence[int]) -> Pixels:
        values, missing = super().read(window, step, indexes)
        if self.lookup is not None:
            values = self.lookup.take(values, mode='clip')
        elif self._white_is_zero and values.dtype.kind == 'u':
            values = (2**self._bits - 1) - values
        return Pixels(values, missing)

    def placement(self) -> Placement | None:
        if self._source == self.path and text_sidecars(self.path):
            return sidecar_placement(self.path, self._driver)
        with gdal_errors(self.path), open_dataset(self._source, self._driver) as dataset:
            return placement_of(dataset)

    def close(self) -> None:
        self.dataset.close()
        if self._mask:
            self._mask.close()


def open_mask(image: Raster) -> GdalRaster | None:
    """The ``.msk`` file beside an image. Only a TIFF counts: other formats can name other files."""
    path = mask_sidecar(image.path)
    if path is None:
        return None
    with gdal_errors(path), path.open('rb') as stream:
        if stream.read(2) not in (b'II', b'MM'):
            return None
    mask = GdalRaster(path, 'GTiff', str(path.absolute()))
    if (mask.width, mask.height) != (image.width, image.height):
        mask.close()
        raise DataError(f'{path}: the mask differs in size from its image.')
    return mask


def read_mask(mask: GdalRaster, window: Window, step: int, indexes: Sequence[int]) -> np.ndarray:
    own = indexes if max(indexes) < len(mask.bands) else [0]
    return mask.read_stored(window, step, own).values == 0
