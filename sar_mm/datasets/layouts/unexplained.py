"""Files that may hold labels, and that keep a folder from being read as unlabelled images."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from sar_mm.datasets.layouts.file_kinds import BINARY_SUFFIXES, Kind
from sar_mm.datasets.layouts.folders import LABEL_FOLDERS, is_in, is_structural, part_of, stem_of
from sar_mm.datasets.layouts.inventory import Inventory, inventory_of, kind
from sar_mm.datasets.layouts.tables import MIN_MENTIONS, find_header
from sar_mm.datasets.layouts.text import read_start, split_lines
from sar_mm.errors import DataError
from sar_mm.imagery.discovery import list_folder

SCENE_KINDS = (Kind.VOC, Kind.COCO, Kind.YOLO, Kind.DOTA, Kind.LABELME, Kind.CVAT, Kind.GEOJSON)
_HARMLESS = (Kind.DOCUMENT, Kind.PREDICTIONS, Kind.DECISIONS, Kind.CLASS_NAMES)
_LABEL_WORDS = re.compile(
    r'(?i)["<](x_?min|bndbox|b?box(es)?|bounding_?box(es)?|objects?|\w+_objects?|shapes|regions'
    r'|annotations?|polygons?|label|class|category)[">\s]'
)


def unexplained_files(inventory: Inventory) -> Iterator[Path]:
    """Files that look like annotations of the folder's images, or like lists of them."""
    names = {name.rpartition('/')[2].casefold() for name in inventory.images}
    stems = set(map(stem_of, names))
    for name, found in inventory.kinds.items():
        path = inventory.others[name]
        has_image = stem_of(path.name.casefold()) in stems
        is_suspect: object
        if found in _HARMLESS:
            continue
        if found in (Kind.BLANK, Kind.BROKEN):
            is_index = path.suffix.lower() != '.txt' or path.stem.lower() in LABEL_FOLDERS
            is_suspect = has_image or is_index or is_in(name, LABEL_FOLDERS) or part_of(path.stem)
        elif found in (Kind.OTHER, Kind.LIST) and path.suffix.lower() not in BINARY_SUFFIXES:
            text = read_start(path)
            if has_image:
                is_suspect = is_in(name, LABEL_FOLDERS) or _describes_targets(path, text)
            else:
                is_suspect = _mentions(text, names, stems) >= min(MIN_MENTIONS, len(names))
                is_suspect = is_suspect or part_of(path.stem) or find_header(split_lines(text))
        else:
            is_suspect = True
        if is_suspect:
            yield path


def _describes_targets(path: Path, text: str) -> bool:
    """Whether the file named after an image holds labels. Otherwise it is the image's metadata."""
    if path.suffix.lower() in ('.txt', '.csv', '.tsv'):
        # Metadata has lines of the form `key: value` or `key = value`.
        return not any(re.search('[:=]', line) for line in split_lines(text))
    return bool(_LABEL_WORDS.search(text))


def _mentions(text: str, names: Collection[str], stems: Collection[str]) -> int:
    """How many images a text names: by file name anywhere, or by stem at the start of a line."""
    text = text.casefold()
    pieces = {*re.split(r'[\s"\'<>,;|/\\:=]+', text), *re.split(r'[\r\n\t"<>,;|/\\]+', text)}
    starts = {re.split(r'[\s,;|]', line)[0].strip('"') for line in split_lines(text)}
    return len({p.strip() for p in pieces}.intersection(names) | starts.intersection(stems))


def annotations_beside(inventory: Inventory) -> Path | None:
    """An annotation file outside a folder of images that may belong to them."""
    folder = Path(os.path.abspath(inventory.folder))  # noqa: PTH100
    names = {name.rpartition('/')[2].casefold() for name in inventory.images}
    stems = set(map(stem_of, names))
    while folder != folder.parent:
        try:
            folders, files = list_folder(folder.parent)
            for home in folders:
                if home.name.lower() in LABEL_FOLDERS:
                    files += inventory_of(home).others.values()
        except DataError:
            return None
        for path in files:
            if stem_of(path.name.casefold()) in stems and kind(path) in SCENE_KINDS:
                return path
            is_index = path.suffix.lower() in ('.json', '.xml', '.txt')
            if is_index and is_structural(folder.name) and kind(path) in (Kind.COCO, Kind.CVAT):
                return path
        if not is_structural(folder.name):
            break
        folder = folder.parent
    return None
