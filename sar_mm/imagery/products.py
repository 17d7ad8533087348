"""Products that hold several images, or that keep their metadata as XML.

GDAL reads the pixels. Its SAFE driver is not used, as it opens whatever paths a manifest names.
"""

from __future__ import annotations

import base64
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import TiffImagePlugin

from sar_mm.errors import DataError
from sar_mm.imagery.gdal import (
    WARNING_FILTERS,
    WGS84,
    GdalRaster,
    gdal_errors,
    open_dataset,
)
from sar_mm.imagery.raster import MAX_BANDS, Band, Placement, Raster, StackedRaster
from sar_mm.imagery.safe import measurements, read_annotation

MAX_XML_BYTES = 64 << 20
#: The private TIFF tag in which SNAP describes its bands.
SNAP_TAG = 65000


@contextmanager
def _metadata_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ElementTree.ParseError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise DataError(f'{path}: its metadata cannot be read: {error}.') from error


def _parse(text: bytes | str) -> ElementTree.Element:
    if len(text) > MAX_XML_BYTES:
        raise ValueError(f'its XML is past the limit of {MAX_XML_BYTES:,} bytes')
    # Expat fetches no external entity, and stops the expansion of internal ones by itself.
    return ElementTree.fromstring(text)


def _numbers(element: ElementTree.Element, *names: str) -> list[float]:
    return [float(element.findtext(f'{{*}}{name}', '')) for name in names]


def _stack(
    build: Callable[[list[Raster]], Raster], path: Path, driver: str, sources: Sequence[str]
) -> Raster:
    with ExitStack() as opened:
        parts: list[Raster] = []
        for source in sources:
            parts.append(GdalRaster(path, driver, source))
            opened.callback(parts[-1].close)
        raster = build(parts)
        opened.pop_all()
    return raster


class SafeRaster(StackedRaster):
    """A Sentinel-1 GRD product. Its polarisations are the bands."""

    def __init__(self, path: Path, parts: Sequence[Raster], members: dict[str, str]) -> None:
        super().__init__(path, parts, list(members))
        self.bands = [band._replace(unit='amplitude') for band in self.bands]
        self._member = next(iter(members.values()))

    def placement(self) -> Placement | None:
        placement = super().placement()
        if placement is not None:
            return placement
        # Recompressing a measurement file can lose its copy of the geolocation grid.
        with _metadata_errors(self.path):
            text = read_annotation(self.path, self._member, MAX_XML_BYTES + 1)
            grid = [] if text is None else _parse(text).findall('.//geolocationGridPoint')
            points = [_numbers(point, 'pixel', 'line', 'longitude', 'latitude') for point in grid]
        return Placement(WGS84, points=np.array(points)) if points else None


def open_safe(path: Path) -> Raster:
    members = measurements(path)
    folder = str(path.absolute()) if path.is_dir() else f'/vsizip/{{{path.absolute()}}}'
    sources = [f'{folder}/{member}' for member in members.values()]
    return _stack(lambda parts: SafeRaster(path, parts, members), path, 'GTiff', sources)


class NitfRaster(GdalRaster):
    """A NITF image, with what its SICD or SIDD metadata adds."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 'NITF')
        try:
            with gdal_errors(path):
                extensions = self.dataset.tags(ns='xml:DES').get('xml:DES')
            with _metadata_errors(path):
                self._product = _sicd_or_sidd(extensions)
                table = self._product.findall('{*}ImageData/{*}AmpTable/{*}Amplitude')
                if [band.name for band in self.bands] == ['M', 'P']:
                    self.bands = [Band('magnitude', 'amplitude')]
                    if table and self.dtype == np.uint8:
                        table.sort(key=lambda entry: int(entry.get('index', 0)))
                        self.lookup = np.array([entry.text for entry in table], np.float32)
        except DataError:
            self.close()
            raise

    def placement(self) -> Placement | None:
        # NITF's own corners are rounded to a second of arc, which is about 30 m.
        corners = self._product.findall('{*}GeoData/{*}ImageCorners/{*}ICP')
        corners = corners or self._product.findall('.//{*}Footprint/{*}Vertex')
        if len(corners) != 4 or min(self.width, self.height) < 2:
            return super().placement()
        corners.sort(key=lambda corner: corner.get('index', ''))
        with _metadata_errors(self.path):
            places = [_numbers(corner, 'Lon', 'Lat') for corner in corners]
        right, bottom = self.width - 0.5, self.height - 0.5
        pixels = [(0.5, 0.5), (right, 0.5), (right, bottom), (0.5, bottom)]
        return Placement(WGS84, points=np.hstack([pixels, places]))


def _sicd_or_sidd(extensions: str | None) -> ElementTree.Element:
    """A SIDD file also holds the SICD that it was made from, after its own metadata."""
    fields = _parse(extensions).findall('.//field[@name="DESDATA"]') if extensions else []
    for field in fields:
        # GDAL parses the extensions that are marked as XML, and encodes the others.
        for product in field.findall('xml_content/*'):
            if product.tag.endswith(('SICD', 'SIDD')):
                return product
        text = base64.b64decode(field.get('value', ''))
        if re.search(rb'<(\w+:)?SI[CD]D[\s>]', text[:1000]):
            return _parse(text.strip(b'\0 \r\n'))
    return ElementTree.Element('none')


def _snap_bands(path: Path) -> list[Band]:
    """The bands as SNAP describes them. GDAL passes over that tag."""
    with (
        WARNING_FILTERS,
        warnings.catch_warnings(action='ignore'),
        path.open('rb') as stream,
    ):
        start = stream.read(16)
        # Pillow knows BigTIFF only by its little-endian signature, and SNAP writes big-endian.
        header = b'II+\0' + start[4:] if b'+' in start[:4] else start[:8]
        try:
            tags = TiffImagePlugin.ImageFileDirectory_v2(header, prefix=start[:2])
            stream.seek(tags.next)
            tags.load(stream)
        # GDAL has opened the file, so this is a form of TIFF that Pillow does not know.
        except (SyntaxError, ValueError, OverflowError, MemoryError, struct.error):
            return []
        text = tags.get(SNAP_TAG)
    if not isinstance(text, str) or '<Dimap_Document' not in text[:1000]:
        return []
    return [
        Band(
            band.findtext('BAND_NAME', ''),
            band.findtext('PHYSICAL_UNIT', ''),
            _numbers(band, 'NO_DATA_VALUE')[0]
            if band.findtext('NO_DATA_VALUE_USED') == 'true'
            else None,
            float(band.findtext('SCALING_FACTOR', '1')),
            float(band.findtext('SCALING_OFFSET', '0')),
        )
        for band in _parse(text.strip('\0 \r\n')).iter('Spectral_Band_Info')
    ]


def _add_snap_metadata(raster: GdalRaster) -> None:
    if not any(band.name for band in raster.bands):
        with _metadata_errors(raster.path):
            described = _snap_bands(raster.path)
        if len(described) == len(raster.bands):
            raster.bands = [
                snap if own == Band() else own._replace(name=snap.name, unit=snap.unit)
                for own, snap in zip(raster.bands, described, strict=True)
            ]


def _pages(raster: GdalRaster, driver: str) -> list[str]:
    """GDAL's names for the images in a file, without smaller copies of the first."""
    with gdal_errors(raster.path):
        listed = raster.dataset.tags(ns='SUBDATASETS')
        names = [name for key, name in listed.items() if key.endswith('_NAME')]
        if len(names) > MAX_BANDS:
            return names
        pages = names[:1]
        for name in names[1:]:
            with open_dataset(name, driver) as page:
                shrink = page.width / raster.width
                if shrink > 0.51 or abs(page.height - shrink * raster.height) > 1.5:
                    pages.append(name)
    return pages


def open_product(path: Path, driver: str, bands: Sequence[str] | None) -> Raster:
    """An image file through GDAL. ``bands`` chooses among pages, if it has several."""
    raster = NitfRaster(path) if driver == 'NITF' else GdalRaster(path, driver)
    with ExitStack() as opened:
        opened.callback(raster.close)
        pages = _pages(raster, driver)
        if len(pages) < 2:
            if driver == 'GTiff':
                _add_snap_metadata(raster)
            opened.pop_all()
            return raster
    sources = {f'page{number}': page for number, page in enumerate(pages, 1)}
    names = [name.lower() for name in bands or ()]
    if not names or not set(names) <= sources.keys():
        raise DataError(
            f'{path}: it holds {len(pages)} pages. Choose one with --bands page1, or name '
            'several if they are polarisations of one scene.'
        )

    def build(parts: list[Raster]) -> Raster:
        stack = StackedRaster(path, parts, names)
        stack.preselected = True
        return stack

    return _stack(build, path, driver, [sources[name] for name in names])
