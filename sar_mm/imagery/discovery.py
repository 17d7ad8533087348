"""Finding images among the other things that folders collect."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sar_mm.errors import DataError
from sar_mm.imagery.formats import format_of

IMAGE_SUFFIXES = frozenset({'.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff'})
_STRAYS = frozenset(
    {
        '__macosx',
        '__pycache__',
        'thumbs.db',
        'desktop.ini',
        '@eadir',
        '$recycle.bin',
        'system volume information',
        'lost+found',
    }
)


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """Sub-folders and files, sorted, without hidden ones and what operating systems leave."""
    folders: list[Path] = []
    files: list[Path] = []
    try:
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if not entry.name.startswith('.') and entry.name.lower() not in _STRAYS:
                    (folders if entry.is_dir() else files).append(folder / entry.name)
    except OSError as error:
        raise DataError(f'{folder}: the folder cannot be read: {error.strerror}.') from error
    return folders, files


def walk_folders(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """A folder and all those under it, each with its files. Links are followed, but not round."""
    pending: list[tuple[Path, tuple[Path, ...]]] = [(folder, ())]
    while pending:
        current, above = pending.pop()
        if (real := current.resolve()) not in above:
            folders, files = list_folder(current)
            yield current, files
            pending += [(path, (*above, real)) for path in reversed(folders)]


def walk(folder: Path) -> Iterator[Path]:
    """Every file under a folder, in a fixed order."""
    for _, files in walk_folders(folder):
        yield from files


def is_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    if not (len(suffix) == 4 and suffix[1:].isdigit()):
        return suffix in IMAGE_SUFFIXES
    # Phoenix files are numbered, and so are the parts of a split archive.
    try:
        return format_of(path) == 'Phoenix'
    except DataError:
        return False


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the images anywhere under the folders named, each once."""
    found: dict[Path, None] = {}
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise DataError(f'{path}: there is no such file or folder.')
        images = list(filter(is_image, walk(path))) if path.is_dir() else [path]
        if not images:
            raise DataError(f'{path}: the folder holds no TIFF, PNG, JPEG, BMP or Phoenix image.')
        found.update(dict.fromkeys(images))
    return list(found)
