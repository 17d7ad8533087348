"""Lists of images, with or without labels, as scripts and spreadsheets write them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sar_mm.datasets.layouts.folders import part_of
from sar_mm.imagery.discovery import IMAGE_SUFFIXES

#: A title may come before the header.
HEADER_SEARCH_LINES = 20
MAX_LINE_LENGTH = 4096
#: A note may mention an image or two. A list of labels mentions more.
MIN_MENTIONS = 3
_FILE_COLUMNS = (
    *('file', 'filename', 'filepath', 'path', 'image', 'imagename', 'imagepath', 'imagefile'),
    *('img', 'imgname', 'imgpath', 'chip', 'imageid', 'id', 'name'),
)
#: What tables and GIS layers call the class, the most likely first.
CLASS_COLUMNS = ('label', 'classname', 'class', 'categoryname', 'category', 'labelname', 'labels')
LABEL_COLUMNS = (*CLASS_COLUMNS, 'type', 'target', 'classid', 'labelid')
_SPLIT_COLUMNS = ('split', 'subset', 'partition', 'set')
_SHAPE_COLUMNS = frozenset(
    {'xmin', 'x1', 'x', 'left', 'bbox', 'box', 'cx', 'xcenter', 'polygon', 'points'}
    | {'geometry', 'wkt', 'segmentation', 'rle', 'encodedpixels', 'regionshapeattributes'}
)
_SUFFIXES = '|'.join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_ROW = re.compile(rf'"?(.+?(?:{_SUFFIXES}|\.0\d\d))"?(?:[\s,;|]+(.*))?', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    #: ``None`` if the line cannot be understood.
    file: str | None
    label: str = ''
    #: The part of the split that a column gives.
    part: str | None = None


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]

    @property
    def has_shapes(self) -> bool:
        return not _SHAPE_COLUMNS.isdisjoint(self.columns)

    def column(self, names: Sequence[str]) -> int | None:
        return next((self.columns.index(name) for name in names if name in self.columns), None)


def column_key(name: str) -> str:
    return re.sub(r'[\W_]', '', name.lower())


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line[:MAX_LINE_LENGTH]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def find_header(lines: Sequence[str], labelled: bool = True) -> Header | None:
    """The line that names a column of files and, if ``labelled``, one of labels or splits."""
    for position, line in enumerate(lines[:HEADER_SEARCH_LINES], 1):
        for delimiter in ',;\t| ':
            header = Header(position, delimiter, list(map(column_key, _cells(line, delimiter))))
            # Words with spaces between them could be a sentence.
            is_table = delimiter != ' ' or len(header.columns) == 2
            has_labels = header.column((*LABEL_COLUMNS, *_SPLIT_COLUMNS)) is not None
            is_wanted = has_labels or not labelled
            if is_table and is_wanted and header.column(_FILE_COLUMNS) is not None:
                return header
    return None


def read_rows(lines: Sequence[str], labelled: bool = True) -> Iterator[Row]:
    """Each line's file and label. Without a header, the file comes first and the label last."""
    header = find_header(lines, labelled)
    wanted = [header and header.column(c) for c in (_FILE_COLUMNS, LABEL_COLUMNS, _SPLIT_COLUMNS)]
    for position, line in enumerate(lines, 1):
        if not line.strip(',;|\t" ') or (header and position <= header.line):
            continue
        if header and (header.delimiter != ' ' or wanted[1] is None):
            cells = _cells(line, header.delimiter) + [''] * len(header.columns)
            file, label, split = (cells[i] if isinstance(i, int) else '' for i in wanted)
            yield Row(position, file or None, label, part_of(split))
        elif len(line) <= MAX_LINE_LENGTH and (match := _ROW.fullmatch(line)):
            label = (match[2] or '').strip(',;|\t" ')
            # Several columns or numbers could be boxes, or several labels.
            is_one_label = not re.search(r'[,;|\t]|^[-\d.]+\s+[-\d.]+(\s|$)', label)
            yield Row(position, match[1] if is_one_label else None, label)
        elif not line.startswith('#'):
            yield Row(position, None)
