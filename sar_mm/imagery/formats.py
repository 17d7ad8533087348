"""Which reader opens a file. Its first bytes decide, never its extension."""

from __future__ import annotations

import stat
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin

from sar_mm.errors import DataError
from sar_mm.imagery import phoenix
from sar_mm.imagery.raster import (
    Band,
    DecodedRaster,
    Pixels,
    Placement,
    Raster,
    check_fits_in_memory,
    check_size,
)
from sar_mm.imagery.safe import is_safe_folder
from sar_mm.imagery.sidecars import mask_sidecar, metadata_sidecar, text_sidecars

#: A PNG or JPEG with more pixels is read in windows.
DECODE_WHOLE_PIXELS = 2**26
FORMATS = 'TIFF, PNG, JPEG, JPEG 2000, BMP, NITF, Phoenix or Sentinel-1'

# The names are those of GDAL's drivers.
_SIGNATURES = {
    'JPEG': (b'\xff\xd8\xff',),
    'PNG': (b'\x89PNG\r\n\x1a\n',),
    'GTiff': (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+'),
    'BMP': (b'BM',),
    'NITF': (b'NITF', b'NSIF'),
    'JP2OpenJPEG': (b'\0\0\0\x0cjP  ', b'\xff\x4f\xff\x51'),
    'SAFE': (b'PK\x03\x04',),
}
# Image.open would refuse a large scene as a decompression bomb.
_HEADERS: dict[str, Callable[[BinaryIO], Image.Image]] = {
    'JPEG': JpegImagePlugin.JpegImageFile,
    'PNG': PngImagePlugin.PngImageFile,
    'BMP': BmpImagePlugin.BmpImageFile,
}
# By EXIF orientation: whether rows and columns change places, then which axes are reversed.
_TURNS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


class _Picture(NamedTuple):
    """A header. The size is that of the picture as viewers and labelling tools show it."""

    width: int
    height: int
    turn: tuple[bool, tuple[int, ...]] | None
    #: A grey PNG's transparent value, which is where GDAL puts its nodata value.
    fill: int | None


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    # Pillow reports a bad header as a SyntaxError.
    except (OSError, SyntaxError, ValueError, struct.error, cv2.error) as error:
        reason = getattr(error, 'strerror', None) or error
        raise DataError(f'{path}: the image cannot be read: {reason}.') from error


def format_of(path: Path) -> str:
    """The name of a file's format.

    Raises:
        DataError: If it is no image, or one of a kind that is not read.
    """
    with _file_errors(path):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode) and is_safe_folder(path):
            return 'SAFE'
        if not stat.S_ISREG(mode):
            raise DataError(f'{path}: it is not a file.')
        with path.open('rb') as stream:
            start = stream.read(32)
    if start.lstrip().startswith(phoenix.SIGNATURE):
        return 'Phoenix'
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    reason = f'it is not a {FORMATS} image' if start else 'the file is empty'
    raise DataError(f'{path}: {reason}.')


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height, from the header alone. Of several pages, the first is measured."""
    path = Path(path)
    kind = format_of(path)
    with _file_errors(path):
        if kind == 'Phoenix':
            return phoenix.read_header(path)[:2]
        if kind in _HEADERS:
            return _read_header(path, kind)[:2]
    from sar_mm.imagery.gdal import GdalRaster

    raster = open_raster(path) if kind == 'SAFE' else GdalRaster(path, kind)
    raster.close()
    return raster.width, raster.height


def open_raster(path: Path, bands: Sequence[str] | None = None) -> Raster:
    """Open an image. ``bands`` is the user's choice, which a file of several pages needs."""
    kind = format_of(path)
    with _file_errors(path):
        if kind == 'Phoenix':
            raster = DecodedRaster(path, phoenix.read_magnitude(path)[None])
            raster.bands = [Band(unit='amplitude')]
            return raster
        if kind in _HEADERS:
            picture = _read_header(path, kind)
            width, height = picture[:2]
            if kind == 'BMP' or picture.turn or width * height <= DECODE_WHOLE_PIXELS:
                check_fits_in_memory(path, width, height)
                return _DecodedPicture(path, kind, picture)
    # Importing rasterio takes longer than reading a folder of chips.
    from sar_mm.imagery.products import open_product, open_safe

    return open_safe(path) if kind == 'SAFE' else open_product(path, kind, bands)


def _read_header(path: Path, kind: str) -> _Picture:
    turn = None
    with path.open('rb') as stream:
        header = _HEADERS[kind](stream)
        if kind == 'JPEG':
            # Viewers show a picture whose EXIF is damaged as it is stored.
            with suppress(SyntaxError, ValueError, struct.error):
                turn = _TURNS.get(header.getexif().get(ExifTags.Base.Orientation, 1))
    width, height = header.size[::-1] if turn and turn[0] else header.size
    check_size(path, width, height)
    is_grey = header.mode in ('L', 'I', 'I;16')
    return _Picture(width, height, turn, header.info.get('transparency') if is_grey else None)


class _DecodedPicture(DecodedRaster):
    """A PNG, JPEG or BMP file. GDAL is needed only if it has sidecars."""

    def __init__(self, path: Path, kind: str, picture: _Picture) -> None:
        super().__init__(path, *_decode(path, picture))
        self._kind, self._turned, self.coloured = kind, picture.turn is not None, True
        if metadata_sidecar(path) or mask_sidecar(path):
            self._read_sidecars()

    def _read_sidecars(self) -> None:
        from sar_mm.imagery.gdal import band_metadata, open_mask, open_with_sidecars, read_mask

        with open_with_sidecars(self.path, self._kind) as dataset:
            # A palette's metadata describes its indices, which OpenCV has already looked up.
            if dataset.colorinterp[0].name != 'palette':
                self.bands = band_metadata(dataset)[: len(self.bands)]
        if not self._turned and (mask := open_mask(self)):
            with closing(mask):
                self.missing = read_mask(mask, (0, 0, self.width, self.height), 1, [0])

    def placement(self) -> Placement | None:
        if not text_sidecars(self.path):
            return None
        from sar_mm.imagery.gdal import sidecar_placement

        placement = sidecar_placement(self.path, self._kind)
        if placement and self._turned:
            raise DataError(
                f'{self.path}: its EXIF orientation turns it, and georeferencing describes only '
                'unturned pixels. Remove that tag.'
            )
        return placement


def _decode(path: Path, picture: _Picture) -> Pixels:
    # From memory, OpenCV refuses a truncated JPEG; from a path, it pads it with grey.
    pixels = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise DataError(f'{path}: the image is truncated or damaged.')
    if picture.turn:
        swap, reverse = picture.turn
        pixels = np.ascontiguousarray(np.flip(pixels.swapaxes(0, 1) if swap else pixels, reverse))
    if pixels.ndim == 2:
        return Pixels(pixels[None], None if picture.fill is None else pixels[None] == picture.fill)
    channels = list(cv2.split(pixels))
    missing = channels.pop()[None] == 0 if len(channels) in (2, 4) else None
    if all(np.array_equal(channels[0], other) for other in channels[1:]):
        del channels[1:]
    # OpenCV puts blue first.
    return Pixels(np.stack(channels[::-1]), missing)
