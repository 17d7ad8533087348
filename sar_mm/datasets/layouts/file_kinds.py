"""What a file beside the images is, judged by its content."""

from __future__ import annotations

import math
import re
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from sar_mm.datasets.layouts.boxes import number
from sar_mm.datasets.layouts.tables import find_header, read_rows
from sar_mm.datasets.layouts.text import (
    MAX_INDEX_BYTES,
    START_BYTES,
    read_start,
    read_text,
    split_lines,
)
from sar_mm.errors import DataError

#: The value of ``format`` in the file that the review page saves.
DECISIONS_FORMAT = 'sar-mm-decisions'
DOTA_HEADER = re.compile(r'(imagesource|gsd|acquisition dates?)\s*:', re.IGNORECASE)
#: Files that may hold labels, and that no layout reads.
BINARY_SUFFIXES = frozenset({'.xlsx', '.xls', '.ods', '.shp', '.gpkg', '.kmz', '.parquet'})
TEXT_SUFFIXES = frozenset(
    {'.xml', '.json', '.geojson', '.txt', '.csv', '.tsv', '.names', '.yaml', '.yml'}
    | {'.jsonl', '.ndjson', '.lst', '.kml'}
)
_DOCUMENT = re.compile(
    r'(?<![a-z])(read_?me|licen[cs]e|copying|notice|citation|changelog|requirements'
    r'|submission|checksums?|(md5|sha\d+)(sums?)?)(?![a-z])'
)
#: The usual names of what ``--mask`` and ``--area`` are given.
_REGION = re.compile(
    r'(aoi|area|footprints?|(land|water)?_?mask|land|coast(line)?)\.(geojson|shp|gpkg|km[lz])'
)
_SIDECARS = ('.aux.xml', '_rpc.txt')
_NAME_FILES = frozenset(
    {'classes.txt', 'class_names.txt', 'classnames.txt', 'predefined_classes.txt', 'synsets.txt'}
)
_XML_ROOT = re.compile(r'<([A-Za-z_][\w.:-]*)')
_LINES_TESTED = 5


class Kind(Enum):
    VOC = auto()
    CVAT = auto()
    COCO = auto()
    LABELME = auto()
    GEOJSON = auto()
    YOLO = auto()
    DOTA = auto()
    DECISIONS = auto()
    #: A list of images, with or without a label for each.
    LIST = auto()
    CLASS_NAMES = auto()
    #: A YAML file with ``names``.
    SETTINGS = auto()
    #: The output of ``predict``.
    PREDICTIONS = auto()
    #: A README, a licence or a sidecar.
    DOCUMENT = auto()
    BLANK = auto()
    BROKEN = auto()
    OTHER = auto()


def kind_of(path: Path) -> Kind:
    """The kind of a file. Its start is enough, except for some large JSON files."""
    name = path.name.lower()
    if name.endswith(_SIDECARS):
        return Kind.DOCUMENT
    if name in _NAME_FILES or name.endswith('.names'):
        return Kind.CLASS_NAMES
    found = _kind_by_content(path, path.suffix.lower())
    if _REGION.fullmatch(name) and not (found is Kind.GEOJSON and _has_classes(path)):
        return Kind.DOCUMENT
    is_unclear = found in (Kind.OTHER, Kind.LIST, Kind.BLANK, Kind.BROKEN)
    return Kind.DOCUMENT if is_unclear and _DOCUMENT.search(name) else found


def _has_classes(layer: Path) -> bool:
    return bool(re.search(r'(?i)"(label|class|category)\w*"\s*:', read_start(layer)))


def _kind_by_content(path: Path, suffix: str) -> Kind:
    if suffix not in TEXT_SUFFIXES:
        return Kind.OTHER
    try:
        text = read_start(path)
        if '\0' in text:
            return Kind.BROKEN
        if not text.strip('\x1a \t\r\n'):
            return Kind.BLANK
        if suffix in ('.json', '.geojson'):
            kind = _json_kind(text)
            if kind is Kind.OTHER and path.stat().st_size > START_BYTES:
                return _json_kind(read_text(path, MAX_INDEX_BYTES))
            return kind
    except DataError:
        return Kind.BROKEN
    if suffix == '.xml':
        root = _XML_ROOT.search(re.sub(r'<!--.*?(-->|$)', '', text, flags=re.DOTALL))
        kinds = {'annotation': Kind.VOC, 'annotations': Kind.CVAT}
        return kinds.get(root[1], Kind.OTHER) if root else Kind.BROKEN
    if suffix in ('.yaml', '.yml'):
        return (
            Kind.SETTINGS
            if re.search(r"""(?m)(^|[\r{,]) *["']?names["']? *:""", text)
            else Kind.OTHER
        )
    return (
        _text_kind(split_lines(text), suffix) if suffix in ('.txt', '.csv', '.tsv') else Kind.OTHER
    )


def _json_kind(text: str) -> Kind:
    def has(*keys: str) -> bool:
        return all(re.search(rf'"{key}"\s*:', text) for key in keys)

    opening = text.lstrip()[:1]
    if opening == '[':
        return Kind.PREDICTIONS if has('file', 'label', 'score', 'unknown') else Kind.OTHER
    if opening != '{':
        return Kind.BROKEN
    if f'"{DECISIONS_FORMAT}"' in text:
        return Kind.DECISIONS
    if has('stac_version'):
        return Kind.DOCUMENT
    if '"FeatureCollection"' in text:
        # The prediction for a chip is the outline of the whole image, with no box.
        is_chip = has('file', 'label', 'score', 'unknown') and not (has('box') or has('x1'))
        return Kind.PREDICTIONS if is_chip else Kind.GEOJSON
    if has('shapes') or has('imagePath'):
        return Kind.LABELME
    # A truncated file may have lost either key. It is then reported, and not skipped.
    if has('images', 'file_name') or has('annotations', 'image_id'):
        is_ours = re.search(r'"info"\s*:\s*\{[^{}]{0,1000}sar-mm', text[:START_BYTES])
        return Kind.PREDICTIONS if is_ours else Kind.COCO
    return Kind.OTHER


def _text_kind(lines: list[str], suffix: str) -> Kind:
    if header := find_header(lines):
        if {'score', 'unknown'} <= set(header.columns):
            return Kind.PREDICTIONS
        return Kind.OTHER if header.has_shapes else Kind.LIST
    if suffix == '.txt':
        content = (line for line in lines if line and not line.startswith('#'))
        for line in islice(content, _LINES_TESTED):
            if kind := _line_kind(line):
                return kind
    rows = list(islice(read_rows(lines), _LINES_TESTED))
    return Kind.LIST if any(row.file for row in rows) else Kind.OTHER


def _line_kind(line: str) -> Kind | None:
    if DOTA_HEADER.match(line):
        return Kind.DOTA
    values = list(map(number, line.split()))
    is_number = list(map(math.isfinite, values))
    if len(values) >= 9 and all(is_number[:8]) and not is_number[8]:
        return Kind.DOTA
    # YOLO's coordinates are shares of the image's size.
    if len(values) >= 5 and all(is_number) and values[0].is_integer() and max(values[1:5]) < 2:
        return Kind.YOLO
    return None
