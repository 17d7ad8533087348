"""Which reader opens a file. Its first bytes decide, never its extension."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin

from sar_mm.errors import DataError
from sar_mm.imagery import phoenix
from sar_mm.imagery.raster import DecodedRaster, Raster, check_fits_in_memory, check_size

#: A PNG or JPEG with more pixels is read in windows.
DECODE_WHOLE_PIXELS = 2**26

# The names are those of GDAL's drivers.
_SIGNATURES = {
    'JPEG': (b'\xff\xd8\xff',),
    'PNG': (b'\x89PNG\r\n\x1a\n',),
    'GTiff': (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+'),
    'BMP': (b'BM',),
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
    with _file_errors(path), path.open('rb') as stream:
        start = stream.read(32)
    if start.lstrip().startswith(phoenix.SIGNATURE):
        return 'Phoenix'
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    reason = 'it is not a TIFF, PNG, JPEG, BMP or Phoenix image' if start else 'the file is empty'
    raise DataError(f'{path}: {reason}.')


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    path = Path(path)
    kind = format_of(path)
    with _file_errors(path):
        if kind == 'Phoenix':
            return phoenix.read_header(path)[:2]
        if kind != 'GTiff':
            return _read_header(path, kind)[:2]
    raster = _open_with_gdal(path, kind)
    raster.close()
    return raster.width, raster.height


def open_raster(path: Path) -> Raster:
    kind = format_of(path)
    with _file_errors(path):
        if kind == 'Phoenix':
            return DecodedRaster(path, phoenix.read_magnitude(path)[None])
        if kind != 'GTiff':
            picture = _read_header(path, kind)
            width, height = picture[:2]
            if kind == 'BMP' or picture.turn or width * height <= DECODE_WHOLE_PIXELS:
                check_fits_in_memory(path, width, height)
                return _decode(path, picture)
    return _open_with_gdal(path, kind)


def is_turned(path: Path) -> bool:
    """Whether a file is read in another orientation than it is stored in."""
    with _file_errors(path):
        return format_of(path) == 'JPEG' and _read_header(path, 'JPEG').turn is not None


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


def _open_with_gdal(path: Path, driver: str) -> Raster:
    # Importing rasterio takes longer than reading a folder of chips.
    from sar_mm.imagery.gdal import GdalRaster

    return GdalRaster(path, driver)


def _decode(path: Path, picture: _Picture) -> DecodedRaster:
    # From memory, OpenCV refuses a truncated JPEG; from a path, it pads it with grey.
    pixels = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise DataError(f'{path}: the image is truncated or damaged.')
    if picture.turn:
        swap, reverse = picture.turn
        pixels = np.ascontiguousarray(np.flip(pixels.swapaxes(0, 1) if swap else pixels, reverse))
    if pixels.ndim == 2:
        filled = None if picture.fill is None else pixels == picture.fill
        return DecodedRaster(path, pixels[None], filled)
    channels = list(cv2.split(pixels))
    nodata = channels.pop() == 0 if len(channels) in (2, 4) else None
    if all(np.array_equal(channels[0], other) for other in channels[1:]):
        del channels[1:]
    return DecodedRaster(path, np.stack(channels), nodata)
