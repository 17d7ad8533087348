"""The files beside an image that describe it. GDAL may open these and no others."""

from __future__ import annotations

import os
from pathlib import Path
from xml.etree import ElementTree

from sar_mm.errors import DataError

MAX_SIDECAR_BYTES = 16 << 20
#: These can hold nodata values, scales and band names. The others only place the image.
METADATA_SUFFIX = '.aux.xml'


def find_sidecar(path: Path, *endings: str) -> Path | None:
    """The image's name followed by one of ``endings``, or with one in place of its suffix.

    An ending that starts with ``+`` follows the whole name.
    """
    name = os.fspath(path)
    stem = name.removesuffix(path.suffix)
    for ending in endings:
        start, end = (name, ending[1:]) if ending.startswith('+') else (stem, ending)
        for candidate in dict.fromkeys([start + end, start + end.upper()]):
            # This runs for every chip, and pathlib would take most of the time.
            if os.access(candidate, os.F_OK) and os.path.isfile(candidate):  # noqa: PTH113
                return Path(candidate)
    return None


def metadata_sidecar(path: Path) -> Path | None:
    return find_sidecar(path, f'+{METADATA_SUFFIX}')


def mask_sidecar(path: Path) -> Path | None:
    return find_sidecar(path, '+.msk')


def text_sidecars(path: Path) -> list[Path]:
    """Those of an image's ``.aux.xml``, world, ``.prj`` and RPC files that exist."""
    suffix = path.suffix.lower()
    worlds = ['.wld', *([f'{suffix[:2]}{suffix[-1]}w', f'{suffix}w'] if len(suffix) > 2 else [])]
    endings = [f'+{METADATA_SUFFIX}', *worlds, '.prj', '.rpb', '_rpc.txt', '.rpc']
    found = [sidecar for ending in endings if (sidecar := find_sidecar(path, ending))]
    for sidecar in found:
        if sidecar.stat().st_size > MAX_SIDECAR_BYTES:
            raise DataError(f'{sidecar}: it is past the limit of {MAX_SIDECAR_BYTES:,} bytes.')
        if sidecar.name.lower().endswith(METADATA_SUFFIX):
            _require_well_formed(sidecar)
    return found


def _require_well_formed(sidecar: Path) -> None:
    """GDAL passes over a damaged file without a word, and its nodata and scale with it."""
    try:
        ElementTree.fromstring(sidecar.read_text('utf-8-sig', 'replace').strip() or '<none/>')
    except (ElementTree.ParseError, OSError) as error:
        raise DataError(f'{sidecar}: it cannot be read ({error}). Repair or delete it.') from error
