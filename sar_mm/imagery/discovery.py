"""Finding images among the other things that folders collect."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from sar_mm.errors import DataError
from sar_mm.imagery.formats import FORMATS, format_of
from sar_mm.imagery.safe import MANIFEST, is_safe_folder, is_safe_zip, measurements

IMAGE_SUFFIXES = frozenset(
    {'.jpg', '.jpeg', '.jpe', '.jfif', '.png', '.bmp', '.tif', '.tiff', '.gtif', '.gtiff'}
    | {'.jp2', '.j2k', '.ntf', '.nitf', '.nsf', '.sicd', '.sidd'}
)
#: Images and arrays in formats that are not read. They are reported, not passed over.
UNREAD_SUFFIXES = frozenset(
    {'.gif', '.webp', '.avif', '.heic', '.pgm', '.ppm', '.npy', '.mat', '.raw', '.img', '.vrt'}
    | {'.h5', '.hdf5', '.he5', '.hdf', '.nc', '.cos', '.cphd', '.slc', '.n1'}
)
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
    """Sub-folders and files, sorted, without hidden ones and what operating systems leave.

    A SAFE folder is one image, so it is among the files.
    """
    folders: list[Path] = []
    files: list[Path] = []
    try:
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if not entry.name.startswith('.') and entry.name.lower() not in _STRAYS:
                    path = folder / entry.name
                    is_folder = os.path.isdir(path) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                    (folders if is_folder and not _is_product(path) else files).append(path)
    except OSError as error:
        raise DataError(f'{folder}: the folder cannot be read: {error.strerror}.') from error
    return folders, files


def _is_product(folder: Path) -> bool:
    # A folder that cannot be entered is reported by name when it is listed.
    return os.access(folder, os.X_OK) and is_safe_folder(folder)


def _real(path: Path) -> Path:
    # Path.resolve raises on a link that leads to itself.
    return Path(os.path.realpath(path))


def walk_folders(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """A folder and all those under it, in a fixed order, each with its files.

    Links are followed, except those that lead to a folder above them, or that repeat what the
    walk finds anyway. A folder that holds nothing but links to the tree's own images or folders,
    as ``train/`` may beside ``all/``, is a deliberate selection, and is kept.
    """
    root = _real(folder)
    found: dict[Path, list[Path]] = {}
    places: dict[Path, Path] = {}
    entered: set[Path] = set()
    above = {root, *(_real(parent) for parent in folder.absolute().parents)}
    # Level by level, so that of two ways to a folder the shorter is taken.
    pending = deque([(folder, root, False, above)])
    while pending:
        current, real, through_link, above = pending.popleft()
        if through_link:
            if real in entered:
                continue
            entered.add(real)
        folders, found[current] = list_folder(current)
        places[current] = real
        for path in folders:
            if not path.is_symlink():
                pending.append((path, real / path.name, through_link, above | {real / path.name}))
                continue
            target = _real(path)
            if any(place.is_relative_to(target) for place in above):
                continue
            if _is_walked(target, root):
                depth = len(path.relative_to(folder).parts)
                selection = len(target.relative_to(root).parts) >= depth and target.parent != real
                if not selection or any(map(is_image, found[current])):
                    continue
            pending.append((path, target, True, above | {target}))
    walked = set(places.values())
    for current in sorted(found, key=lambda path: path.parts):
        yield current, _without_repeats(found[current], walked)


def _is_walked(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) and not any(
        part.startswith('.') or part.lower() in _STRAYS for part in target.relative_to(root).parts
    )


def _without_repeats(files: list[Path], walked: set[Path]) -> list[Path]:
    """Among images of its own, a folder's links to the tree's other images are repeats."""
    links = {path for path in files if path.is_symlink()}
    if not links or not any(is_image(path) for path in files if path not in links):
        return files
    repeats = {
        link
        for link in links
        if is_image(link) and is_image(target := _real(link)) and target.parent in walked
    }
    return [path for path in files if path not in repeats]


def walk(folder: Path) -> Iterator[Path]:
    """Every file under a folder, in a fixed order."""
    for _, files in walk_folders(folder):
        yield from files


def is_image(path: Path) -> bool:
    """Whether a file found in a folder is an image in a format that is read."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return True
    if suffix == '.zip':
        return is_safe_zip(path)
    if suffix not in ('', '.safe') and not (len(suffix) == 4 and suffix[1:].isdigit()):
        return False
    # Phoenix files are numbered or have no suffix, like the parts of a split archive and READMEs.
    try:
        return format_of(path) == 'Phoenix' or path.is_dir()
    except DataError:
        return False


def image_files(path: Path) -> list[Path]:
    """The files that hold an image's pixels: the file itself, or those in a SAFE folder."""
    return [path / name for name in measurements(path).values()] if path.is_dir() else [path]


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the images anywhere under the folders named, each once.

    Images in a format that is not read are listed too, so that opening them names them.

    Raises:
        DataError: If a path does not exist, or a folder holds no image.
    """
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise DataError(f'{path}: there is no such file or folder.')
        images = [path.parent if path.name == MANIFEST else path]
        if path.is_dir() and not _is_product(path):
            images = [p for p in walk(path) if is_image(p) or p.suffix.lower() in UNREAD_SUFFIXES]
        if not images:
            raise DataError(f'{path}: the folder holds no {FORMATS} image.')
        for image in images:
            found.setdefault(_real(image), image)
    return list(found.values())
