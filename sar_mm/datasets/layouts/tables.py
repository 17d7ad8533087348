"""Lists of images, with or without labels, as scripts and spreadsheets write them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sar_mm.imagery.discovery import IMAGE_SUFFIXES

#: A title may come before the header.
HEADER_SEARCH_LINES = 20
MAX_LINE_LENGTH = 4096
#: A note may mention an image or two. A list of labels mentions more.
MIN_MENTIONS = 3
_FILE_COLUMNS = (
    *('file', 'filename', 'filepath', 'path', 'image', 'imagename', 'imagepath', 'imagefile'),
    *('img', 'imgname', 'imgpath', 'imageid', 'id', 'name'),
)
#: What tables and GIS layers call the class, the most likely first.
LABEL_COLUMNS = (
    *('label', 'classname', 'class', 'categoryname', 'category', 'labelname', 'labels', 'type'),
    *('target', 'classid', 'labelid'),
)
_BOX_COLUMNS = frozenset({'xmin', 'x1', 'x', 'left', 'bbox', 'box', 'cx', 'xcenter', 'lon'})
_SUFFIXES = '|'.join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_ROW = re.compile(rf'"?(.+?(?:{_SUFFIXES}|\.0\d\d))"?(?:[\s,;|]+(.*))?', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    #: ``None`` if the line cannot be understood.
    file: str | None
    label: str = ''


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]

    @property
    def has_boxes(self) -> bool:
        return not _BOX_COLUMNS.isdisjoint(self.columns)

    def column(self, names: Sequence[str]) -> int | None:
        return next((self.columns.index(name) for name in names if name in self.columns), None)


def column_key(name: str) -> str:
    return re.sub(r'[\W_]', '', name.lower())


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line[:MAX_LINE_LENGTH]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def find_header(lines: Sequence[str]) -> Header | None:
    """The line that names a column of files and a column of labels, if there is one."""
    for position, line in enumerate(lines[:HEADER_SEARCH_LINES], 1):
        for delimiter in ',;\t| ':
            header = Header(position, delimiter, list(map(column_key, _cells(line, delimiter))))
            # Words with spaces between them could be a sentence.
            is_table = delimiter != ' ' or len(header.columns) == 2
            if is_table and None not in map(header.column, (_FILE_COLUMNS, LABEL_COLUMNS)):
                return header
    return None


def read_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Each line's file and label. Without a header, the file comes first and the label last."""
    header = find_header(lines)
    for position, line in enumerate(lines, 1):
        if not line.strip(',;|\t" ') or (header and position <= header.line):
            continue
        if header and header.delimiter != ' ':
            cells = _cells(line, header.delimiter) + [''] * len(header.columns)
            file, label = (cells[header.column(c) or 0] for c in (_FILE_COLUMNS, LABEL_COLUMNS))
            yield Row(position, file or None, label)
        elif len(line) <= MAX_LINE_LENGTH and (match := _ROW.fullmatch(line)):
            label = (match[2] or '').strip(',;|\t" ')
            # Several columns or numbers could be boxes, or several labels.
            is_one_label = not re.search(r'[,;|\t]|^[-\d.]+\s+[-\d.]+(\s|$)', label)
            yield Row(position, match[1] if is_one_label else None, label)
        elif not line.startswith('#'):
            yield Row(position, None)
