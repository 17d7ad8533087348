"""Reading annotation and list files, however Windows and labelling tools saved them."""

from __future__ import annotations

import codecs
import json
import math
import re
import stat
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sar_mm.errors import DataError

#: For the annotations of one image.
MAX_ANNOTATION_BYTES = 64 << 20
#: For a file that covers a whole data set. COCO's own training file has 450 MB.
MAX_INDEX_BYTES = 1 << 30
#: For a CVAT or GeoJSON file, which takes about ten times its size in memory once parsed.
MAX_LAYER_BYTES = 256 << 20
START_BYTES = 16 << 10

_DECLARATION = re.compile(rb'\s*<\?xml[^>]{0,80}?encoding\s*=\s*["\']([\w.-]{1,40})["\']')
# Editors that say GB2312 or GBK write any character of their superset.
_SUPERSETS = {'gb2312': 'gb18030', 'gbk': 'gb18030'}


def read_text(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> str:
    """Text in UTF-8, unless a byte order mark or an XML declaration says otherwise."""
    return _decode(path, _read_bytes(path, limit), 'strict')


def read_start(path: Path) -> str:
    """Enough of a file to tell its format. Bytes that are not text are replaced."""
    return _decode(path, _read_bytes(path, count=START_BYTES), 'replace')


def _read_bytes(path: Path, limit: float = math.inf, count: int = -1) -> bytes:
    try:
        status = path.stat()
        # Opening a named pipe would wait for ever.
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f'{path}: it is not a regular file.')
        if status.st_size > limit:
            raise DataError(f'{path}: the file is past the limit of {limit:,} bytes.')
        with path.open('rb') as stream:
            return stream.read(count)
    except OSError as error:
        raise DataError(f'{path}: the file cannot be read: {error.strerror}.') from error


def _decode(path: Path, content: bytes, errors: str) -> str:
    encoding = 'utf-8'
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = 'utf-16'
    elif declared := _DECLARATION.match(content):
        encoding = declared[1].decode().lower()
    try:
        return content.decode(_SUPERSETS.get(encoding, encoding), errors).removeprefix('\ufeff')
    except LookupError as error:
        raise DataError(f'{path}: it declares an unknown encoding, {encoding}.') from error
    except UnicodeError as error:
        raise DataError(f'{path}: it is not {encoding.upper()} text. Save it as UTF-8.') from error


def read_lines(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> list[str]:
    """Every line, stripped. Joining files leaves byte order marks between them."""
    text = read_text(path, limit)
    if '\0' in text:
        raise DataError(f'{path}: it is not UTF-8 text. Save it as UTF-8.')
    return split_lines(text)


def skim_lines(path: Path) -> list[str]:
    """The lines of a file that may turn out to be a note, whose encoding then does not matter."""
    return split_lines(_decode(path, _read_bytes(path, count=MAX_ANNOTATION_BYTES), 'replace'))


def split_lines(text: str) -> list[str]:
    return [line.replace('\ufeff', '').replace('\x1a', '').strip() for line in text.splitlines()]


def read_class_names(path: Path) -> list[str]:
    """The names in a file such as ``classes.txt``. The first is class 0."""
    names = '\n'.join(read_lines(path)).strip().split('\n')
    if not all(names):
        raise DataError(f'{path}: it needs one name to a line, with no empty line between.')
    return names


def read_json(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> Any:
    try:
        return json.loads(read_text(path, limit).strip().removesuffix('\x1a'))
    except (ValueError, RecursionError) as error:
        raise DataError(f'{path}: the JSON is malformed: {error}.') from error


def records(source: Path, content: object, key: str) -> list[dict[str, Any]]:
    """The list of objects that a JSON object holds under ``key``."""
    found = content.get(key) if isinstance(content, dict) else None
    if not isinstance(found, list) or not all(isinstance(record, dict) for record in found):
        raise DataError(f'{source}: it needs a list of objects called "{key}".')
    return found


def name_in(value: object) -> str:
    """A name from JSON, where a number may stand for it. Anything else gives ``''``."""
    is_name = isinstance(value, (str, int, float)) and not isinstance(value, bool)
    return str(value).replace('\0', '').strip() if is_name else ''


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ('1', '1.0', 'true', 'yes')


def parse_xml(path: Path, text: str) -> ElementTree.Element:
    if '<!ENTITY' in text:
        raise DataError(f'{path}: XML that defines entities is refused.')
    try:
        return ElementTree.fromstring(text.strip().removesuffix('\x1a'))
    except (ElementTree.ParseError, UnicodeError) as error:
        raise DataError(f'{path}: the XML is malformed: {error}.') from error
