"""The files of a Sentinel-1 product, in a SAFE folder or in its zip."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path, PurePosixPath

from sar_mm.errors import DataError

MANIFEST = 'manifest.safe'
_MEASUREMENT = re.compile(
    r'(?:[\w .()-]+/)*measurement/s1[a-z]-\w+-(?P<kind>[a-z]+)-(?P<band>[hv]{2})-[\w-]+\.tiff?',
    re.IGNORECASE,
)


def _members(path: Path) -> list[str]:
    try:
        if path.is_dir():
            return sorted(f'measurement/{file.name}' for file in path.glob('measurement/*'))
        with zipfile.ZipFile(path) as archive:
            return sorted(name for name in archive.namelist() if '..' not in name)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise DataError(f'{path}: the product cannot be read: {error}.') from error


def is_safe_folder(path: Path) -> bool:
    return path.suffix.lower() == '.safe' or (path / MANIFEST).is_file()


def is_safe_zip(path: Path) -> bool:
    """A product whose download was cut short counts too, so that it is reported."""
    if re.match(r'S1[A-Z]_', path.name):
        return True
    try:
        return any(map(_MEASUREMENT.fullmatch, _members(path)))
    except DataError:
        return False


def measurements(path: Path) -> dict[str, str]:
    """Each polarisation's file, relative to the product. The co-polarised one is first."""
    found = [match for name in _members(path) if (match := _MEASUREMENT.fullmatch(name))]
    if not found:
        raise DataError(f'{path}: it holds no Sentinel-1 measurement file.')
    if any(match['kind'].lower() != 'grd' for match in found):
        raise DataError(
            f'{path}: only GRD products of Sentinel-1 are read. Convert this one to a GeoTIFF, '
            'for example with SNAP.'
        )
    found.sort(key=lambda match: len(set(match['band'].lower())))
    members = {match['band'].upper(): match[0] for match in found}
    if len(members) < len(found):
        raise DataError(f'{path}: it holds more than one product. Unpack it and give each one.')
    return members


def read_annotation(path: Path, measurement: str, max_bytes: int) -> bytes | None:
    """The start of the XML file that describes a measurement file, if the product has it."""
    image = PurePosixPath(measurement)
    name = str(image.parent.with_name('annotation') / f'{image.stem}.xml')
    if path.is_dir():
        if not (path / name).is_file():
            return None
        with (path / name).open('rb') as stream:
            return stream.read(max_bytes)
    with zipfile.ZipFile(path) as archive:
        if name not in archive.namelist():
            return None
        with archive.open(name) as member:
            return member.read(max_bytes)
