"""Reading annotation and list files, however Windows and labelling tools saved them."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from xml.etree import ElementTree

from sar_mm.errors import DataError

#: For the annotations of one image.
MAX_ANNOTATION_BYTES = 64 << 20
#: For a file that covers a whole data set. COCO's own training file has 450 MB.
MAX_INDEX_BYTES = 1 << 30

_DECLARATION = re.compile(rb'\s*<\?xml[^>]{0,80}?encoding\s*=\s*["\']([\w.-]{1,40})["\']')
# Editors that say GB2312 or GBK write any character of their superset.
_SUPERSETS = {'gb2312': 'gb18030', 'gbk': 'gb18030'}


def read_text(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> str:
    """Text in UTF-8, unless a byte order mark or an XML declaration says otherwise."""
    try:
        if path.stat().st_size > limit:
            raise DataError(f'{path}: the file is past the limit of {limit:,} bytes.')
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f'{path}: the file cannot be read: {error.strerror}.') from error
    encoding = 'utf-8'
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = 'utf-16'
    elif declared := _DECLARATION.match(content):
        encoding = declared[1].decode().lower()
    try:
        return content.decode(_SUPERSETS.get(encoding, encoding)).removeprefix('\ufeff')
    except LookupError as error:
        raise DataError(f'{path}: it declares an unknown encoding, {encoding}.') from error
    except UnicodeError as error:
        raise DataError(f'{path}: it is not {encoding.upper()} text. Save it as UTF-8.') from error


def read_lines(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> list[str]:
    """Every line, stripped. Joining files leaves byte order marks between them."""
    text = read_text(path, limit)
    if '\0' in text:
        raise DataError(f'{path}: it is not UTF-8 text. Save it as UTF-8.')
    return [line.replace('\ufeff', '').replace('\x1a', '').strip() for line in text.splitlines()]


def parse_xml(path: Path, text: str) -> ElementTree.Element:
    if '<!ENTITY' in text:
        raise DataError(f'{path}: XML that defines entities is refused.')
    try:
        return ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, UnicodeError) as error:
        raise DataError(f'{path}: the XML is malformed: {error}.') from error
