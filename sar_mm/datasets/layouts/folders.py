"""Finding a layout's folders and files, whatever their case."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

from sar_mm.datasets.layouts.text import read_lines
from sar_mm.imagery.discovery import IMAGE_SUFFIXES, is_image, list_folder, walk

# Unpacking an archive often adds a folder or two round the data.
MAX_WRAPPERS = 3
MAX_DEPTH = 16
_PARTS = {
    'train': 'train',
    'training': 'train',
    'trainval': 'trainval',
    'val': 'val',
    'valid': 'val',
    'validation': 'val',
    'test': 'test',
    'testing': 'test',
}


def child(folder: Path, *names: str) -> Path | None:
    """The first of the named sub-folders that exists."""
    for name in names:
        if (folder / name).is_dir():
            return folder / name
    folders = {path.name.lower(): path for path in list_folder(folder)[0]}
    return next((folders[name.lower()] for name in names if name.lower() in folders), None)


def part_of(name: str) -> str | None:
    """The part that a name such as ``TRAIN``, ``valid`` or ``val2017`` stands for."""
    return _PARTS.get(re.sub(r'[ _-]?(20\d\d|set|data)$', '', name.lower()))


def part_folders(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in list_folder(folder)[0]:
        if part := part_of(path.name):
            found.setdefault(part, []).append(path)
    return found


def part_in(path: str) -> str | None:
    """The part that a relative path's folders name, as in ``images/test/1``."""
    return next(filter(None, map(part_of, path.split('/')[:-1])), None)


def parts_in(paths: Iterable[str]) -> set[str]:
    """The parts that paths name, if one is held out. A lone ``train`` may be anything."""
    parts = set(filter(None, map(part_in, paths)))
    return parts if parts & {'val', 'test'} else set()


def part_lists(folder: Path | None) -> dict[str, Path]:
    """Lists such as ``train.txt``, in a folder or in its ``Main``."""
    files = list_folder(child(folder, 'Main') or folder)[1] if folder else []
    lists = {part_of(path.stem): path for path in files if path.suffix.lower() == '.txt'}
    # Scripts that split a set write an empty file for a part that they give nothing.
    return {part: path for part, path in lists.items() if part and any(read_lines(path))}


def unwrap(root: Path, is_layout: Callable[[Path], object]) -> Path | None:
    """``root``, or the folder that it merely wraps, if that is the layout."""
    for _ in range(MAX_WRAPPERS + 1):
        if is_layout(root):
            return root
        folders, files = list_folder(root)
        if len(folders) != 1 or any(map(is_image, files)):
            break
        root = folders[0]
    return None


def relative_id(path: Path, folder: Path) -> str:
    """A path under a folder, the same on every system. macOS stores accents decomposed."""
    return unicodedata.normalize('NFC', '/'.join(path.parts[len(folder.parts) :]))


def by_stem(files: Iterable[Path], folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in files:
        found.setdefault(relative_id(path, folder).rpartition('.')[0], []).append(path)
    return found


def files_by_stem(folder: Path, suffix: str) -> dict[str, list[Path]]:
    return by_stem((path for path in walk(folder) if path.suffix.lower() == suffix), folder)


def images_by_stem(folder: Path | None) -> dict[str, list[Path]]:
    return by_stem(filter(is_image, walk(folder)), folder) if folder else {}


def written_path(text: str) -> str:
    """A path as a list or an annotation gives it, in the form of an id."""
    return unicodedata.normalize('NFC', text.strip('"').replace('\\', '/')).removeprefix('./')


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition('.')
    return stem if dot + suffix.lower() in {*IMAGE_SUFFIXES, '.xml'} else name


def tails(name: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c``: a path written on another machine ends like the one here."""
    parts = [part for part in name.split('/') if part not in ('', '.', '..')][-MAX_DEPTH:]
    return ['/'.join(parts[start:]) for start in range(len(parts))] or ['.']


def listed_stems(line: str) -> list[str]:
    """What a line of a list may stand for: a stem, a file name or a path, in its first column."""
    names = dict.fromkeys([line, re.split('[,;\t]', line)[0].strip()])
    paths = map(written_path, names)
    return [stem for path in paths for stem in (path, *tails(without_suffix(path)))]
