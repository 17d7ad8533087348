"""Files that may hold labels, and that keep a folder from being read as unlabelled images."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sar_mm.datasets.layouts.file_kinds import BINARY_SUFFIXES, TEXT_SUFFIXES, Kind
from sar_mm.datasets.layouts.folders import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    file_name,
    is_in,
    is_structural,
    names_a_note,
    names_labels,
    part_among_words,
    part_in,
    part_of,
    stem_of,
    written_path,
)
from sar_mm.datasets.layouts.inventory import Inventory, inventory_of, kind
from sar_mm.datasets.layouts.matching import ImageFinder
from sar_mm.datasets.layouts.tables import CLASS_COLUMNS, MIN_MENTIONS, find_header, read_rows
from sar_mm.datasets.layouts.text import read_start, skim_lines, split_lines
from sar_mm.errors import DataError
from sar_mm.imagery.discovery import list_folder
from sar_mm.protocol import class_key

SCENE_KINDS = (Kind.VOC, Kind.COCO, Kind.YOLO, Kind.DOTA, Kind.LABELME, Kind.CVAT, Kind.GEOJSON)
_HARMLESS = (Kind.DOCUMENT, Kind.PREDICTIONS, Kind.DECISIONS, Kind.CLASS_NAMES)
_TABLE_SUFFIXES = ('.txt', '.csv', '.tsv')
_SHAPE_WORDS = re.compile(
    r'(?i)["<](x_?min|bndbox|b?box(es)?|bounding_?box(es)?|objects?|\w+_objects?|shapes|regions'
    r'|annotations?|polygons?)[">\s]'
)
_CLASS_WORDS = re.compile(r'(?i)["<](label|class|category)[">\s]')
#: Four numbers in a row are likely to be a box.
_BOX = re.compile(r'(?<![\w.:/-])(\d+(\.\d+)?[ \t,;()\[\]]{1,4}){3}\d')


def unexplained_files(inventory: Inventory, classes: Mapping[Path, str]) -> Iterator[Path]:
    """Files that look like annotations of the folder's images, or like lists of them.

    Args:
        classes: The class of each folder, if the images are in the folders of several classes.
    """
    names = {file_name(name).casefold() for name in inventory.images}
    stems = set(map(stem_of, names))
    for name, found in inventory.kinds.items():
        path = inventory.others[name]
        has_image = stem_of(path.name.casefold()) in stems
        is_note = _is_note(name)
        is_suspect: object
        if found in _HARMLESS:
            continue
        if path.suffix.lower() in BINARY_SUFFIXES:
            is_suspect = not is_note
        elif found in (Kind.BLANK, Kind.BROKEN):
            is_index = (path.suffix.lower() != '.txt' and not is_note) or names_labels(path)
            is_suspect = has_image or is_index or is_in(name, LABEL_FOLDERS)
        elif found not in (Kind.OTHER, Kind.LIST, Kind.SETTINGS):
            is_suspect = True
        elif has_image:
            is_suspect = is_in(name, LABEL_FOLDERS) or _describes_targets(path, classes)
        else:
            text = read_start(path)
            header = find_header(split_lines(text))
            if _mentions(text, names, stems) >= min(MIN_MENTIONS, len(names)):
                is_suspect = not is_metadata(inventory, name, classes)
            elif part_of(path.stem) or (header and header.has_shapes):
                is_suspect = True
            else:
                # A table or a YAML file that only names the classes adds nothing to the folders.
                repeats = classes and all(label in text for label in set(classes.values()))
                is_suspect = (header or found is Kind.SETTINGS) and not (repeats or is_note)
        if is_suspect:
            yield path


def _describes_targets(path: Path, classes: Mapping[Path, str]) -> bool:
    """Whether the file named after an image holds labels. Otherwise it is the image's metadata."""
    text, label = read_start(path), classes.get(path.parent)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        # Metadata has lines such as `key: value`, or at least words and no box.
        has_words = label and re.search(r'[^\W\d_]', text) and not _BOX.search(text)
        return not (has_words or re.search('[:=]', text))
    repeats_folder = label and class_key(label) in class_key(text)
    return bool(_SHAPE_WORDS.search(text) or (_CLASS_WORDS.search(text) and not repeats_folder))


def is_metadata(inventory: Inventory, name: str, classes: Mapping[Path, str]) -> bool:
    """Whether a file that names several images adds no shapes, splits or other classes."""
    path = inventory.others[name]
    text, is_note = read_start(path), _is_note(name)
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        says_more = _SHAPE_WORDS.search(text) or (_CLASS_WORDS.search(text) and not classes)
        return is_note and not says_more
    lines = split_lines(text)
    labelled = find_header(lines)
    header = labelled or find_header(lines, labelled=False)
    if header is None and is_note:
        return not _BOX.search(text)
    if part_among_words(path.stem) or (header and header.has_shapes):
        return False
    rows = list(read_rows(skim_lines(path), labelled is not None))
    if not classes:
        return is_note and not labelled
    finder, labels = ImageFinder(inventory.images), defaultdict(set)
    for row in rows:
        # A stem may repeat in several classes, and a table may outlive some of its images.
        if len(images := finder.find(row.file or '', finder.home_of(name))) == 1:
            if row.part not in (None, part_in(images[0])):
                return False
            labels[classes.get(inventory.images[images[0]].parent, '')].add(row.label)
    if not labels or not all(row.file for row in rows):
        return is_note
    if all(class_key(own) == class_key(folder) for folder in labels for own in labels[folder]):
        return True
    # A list of only some images is a selection, for a purpose that is not known.
    if names_labels(path) or (header is None and len(rows) < len(inventory.images)):
        return False
    if header and header.column(CLASS_COLUMNS) is None:
        return True
    # A column that the folder decides may be the class's number or its family.
    is_named = any(row.label and not row.label.isdigit() for row in rows)
    return (is_note or not is_named) and all(len(own) == 1 for own in labels.values())


def _is_note(name: str) -> bool:
    return names_a_note(Path(name)) and not is_in(name, LABEL_FOLDERS)


def _mentions(text: str, names: Collection[str], stems: Collection[str]) -> int:
    """How many images a text names: by file name anywhere, or by stem at the start of a line."""
    text = text.casefold()
    pieces = {*re.split(r'[\s"\'<>,;|/\\:=]+', text), *re.split(r'[\r\n\t"<>,;|/\\]+', text)}
    starts = {re.split(r'[\s,;|]', line)[0].strip('"') for line in split_lines(text)}
    return len({p.strip() for p in pieces}.intersection(names) | starts.intersection(stems))


def annotations_beside(inventory: Inventory) -> Path | None:
    """An annotation file or a list, outside a folder of images, that may belong to them."""
    folder = Path(os.path.abspath(inventory.folder))  # noqa: PTH100
    names = {file_name(name).casefold() for name in inventory.images}
    stems = set(map(stem_of, names))
    while folder != folder.parent:
        try:
            folders, files = list_folder(folder.parent)
            for home in folders:
                if home.name.lower() in LABEL_FOLDERS | {'meta'}:
                    files += inventory_of(home).others.values()
        except DataError:
            return None
        for path in files:
            if stem_of(path.name.casefold()) in stems and kind(path) in SCENE_KINDS:
                return path
            if path.suffix.lower() not in TEXT_SUFFIXES or not is_structural(folder.name):
                continue
            if kind(path) in (Kind.COCO, Kind.CVAT) or _labels_flat_folder(path, inventory, names):
                return path
        if not (is_structural(folder.name) or folder.parent.name.lower() in IMAGE_FOLDERS):
            break
        folder = folder.parent
    return None


def _labels_flat_folder(path: Path, inventory: Inventory, names: Collection[str]) -> bool:
    """Whether a list gives several classes to images that would be read as one."""
    if kind(path) is not Kind.LIST or any('/' in name for name in inventory.images):
        return False
    rows = read_rows(split_lines(read_start(path)))
    own = (row for row in rows if file_name(written_path(row.file or '')).casefold() in names)
    return len({row.label for row in own}) > 1
