"""MSTAR's Phoenix files: a text header, big-endian magnitudes, then phases."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.raster import check_fits_in_memory, check_size

SIGNATURE = b'[PhoenixHeaderVer'
MAX_HEADER_BYTES = 16 << 10


class Header(NamedTuple):
    width: int
    height: int
    offset: int
    dtype: np.dtype


def read_header(path: Path) -> Header:
    with path.open('rb') as stream:
        text, end, _ = stream.read(MAX_HEADER_BYTES).partition(b'[EndofPhoenixHeader]')

    def number(key: str) -> int | None:
        match = re.search(rb'^%b= *(\d{1,12})\s*$' % key.encode(), text, re.MULTILINE)
        return int(match[1]) if match else None

    width, height, length = map(number, ('NumberOfColumns', 'NumberOfRows', 'PhoenixHeaderLength'))
    if width is None or height is None or length is None or not end or length < len(text):
        raise DataError(f'{path}: the Phoenix header is damaged.')
    check_size(path, width, height)
    # Chips are calibrated floats. Full scenes, which alone have a native header, are integers.
    native = number('native_header_length') or 0
    return Header(width, height, length + native, np.dtype('>u2' if native else '>f4'))


def read_magnitude(path: Path) -> np.ndarray:
    width, height, offset, dtype = read_header(path)
    check_fits_in_memory(path, width, height)
    if path.stat().st_size < offset + dtype.itemsize * width * height:
        raise DataError(f'{path}: the file ends before its {width} x {height} pixels do.')
    magnitude = np.fromfile(path, dtype, width * height, offset=offset)
    return magnitude.astype(dtype.newbyteorder('=')).reshape(height, width)
