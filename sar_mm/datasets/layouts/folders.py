"""What the names of a data set's folders and files mean."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from sar_mm.imagery.discovery import IMAGE_SUFFIXES, is_image, list_folder

# Unpacking an archive often adds a folder or two around the data.
MAX_WRAPPERS = 3
MAX_DEPTH = 16
IMAGE_FOLDERS = frozenset({'images', 'image', 'jpegimages', 'pngimages', 'img', 'imgs'})
LABEL_FOLDERS = frozenset(
    {'annotations', 'annotation', 'annfiles', 'labels', 'label', 'labeltxt'}
    | {'xml', 'xmls', 'json', 'jsons', 'geojson'}
)
_ROLE_FOLDERS = IMAGE_FOLDERS | LABEL_FOLDERS
TRAINING_PARTS = frozenset({'train', 'trainval'})
HELD_OUT_PARTS = frozenset({'val', 'test'})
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
_FILLER_WORDS = (
    _ROLE_FOLDERS | {'instances', 'coco', 'list', 'files', 'ids', 'set', 'data'} | {'autosplit'}
)
_LABEL_WORDS = LABEL_FOLDERS | {'gt', 'truth', 'groundtruth'}
_NOTE_WORDS = frozenset(
    {'note', 'notes', 'remarks', 'comments', 'todo', 'log'}
    | {'info', 'meta', 'metadata', 'summary', 'stats', 'statistics'}
)


def child(folder: Path, *names: str) -> Path | None:
    """The first of the named sub-folders that exists, in any letter case."""
    for name in names:
        if (folder / name).is_dir():
            return folder / name
    folders = {path.name.lower(): path for path in list_folder(folder)[0]}
    return next((folders[name.lower()] for name in names if name.lower() in folders), None)


def unwrap(root: Path, is_layout: Callable[[Path], object]) -> Path | None:
    """``root``, or the folder that it only wraps, if that is the layout."""
    for _ in range(MAX_WRAPPERS + 1):
        if is_layout(root):
            return root
        folders, files = list_folder(root)
        if len(folders) != 1 or any(map(is_image, files)):
            break
        root = folders[0]
    return None


@lru_cache(maxsize=4096)
def part_of(name: str) -> str | None:
    """The part of a split that a name such as ``TRAIN``, ``valid`` or ``val2017`` stands for."""
    return _PARTS.get(re.sub(r'[ _-]?(20\d\d|set|data)$', '', name.lower()))


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r'[^\W\d_]+', name.lower()) if word not in _FILLER_WORDS]


@lru_cache(maxsize=4096)
def part_among_words(name: str) -> str | None:
    """The one part that a longer name mentions, as in ``TEST_30`` or ``instances_train``."""
    named = set(map(part_of, _words(name))) - {None}
    return named.pop() if len(named) == 1 else None


def names_only_a_part(name: str) -> bool:
    """True for ``test`` and ``test_list``, and false for a subset such as ``test_inshore``."""
    return len(_words(name)) == 1 and part_among_words(name) is not None


def names_labels(path: Path) -> bool:
    """Whether a file's name says that it holds labels or a split, as ``gt.csv`` does."""
    words = re.findall('[a-z]+', path.stem.lower())
    return not _LABEL_WORDS.isdisjoint(words) or any(map(part_of, words))


def names_a_note(path: Path) -> bool:
    """Whether a file's name says that it holds notes or metadata, and not labels."""
    return not _NOTE_WORDS.isdisjoint(_words(path.stem)) and not names_labels(path)


def part_in(path: str, read: Callable[[str], str | None] = part_of) -> str | None:
    """The part that a relative path's folders name, as in ``images/test/1``."""
    return next(filter(None, map(read, path.split('/')[:-1])), None)


def has_both_sides(parts: Iterable[str | None]) -> bool:
    """Whether there is a part to train on and a part to test on."""
    parts = set(parts)
    return bool(parts & TRAINING_PARTS and parts & HELD_OUT_PARTS)


def relative_id(path: Path, folder: Path) -> str:
    """A path under a folder, the same on every system. macOS stores accents decomposed."""
    return unicodedata.normalize('NFC', '/'.join(path.parts[len(folder.parts) :]))


def written_path(text: str) -> str:
    """A path as a list or an annotation gives it, in the form of an id."""
    return unicodedata.normalize('NFC', text.strip('"').replace('\\', '/')).removeprefix('./')


def parent_of(name: str) -> str:
    return name.rpartition('/')[0]


def file_name(name: str) -> str:
    return name.rpartition('/')[2]


def bare_stem(name: str) -> str:
    return file_name(stem_of(name))


def ancestors(name: str) -> list[str]:
    """The folders above a relative path, the nearest first. The last is the top one, ``''``."""
    folders = name.split('/')[:-1]
    return ['/'.join(folders[:depth]) for depth in range(len(folders), -1, -1)]


def is_under(name: str, folder: str) -> bool:
    return not folder or name.startswith(f'{folder}/')


def is_in(name: str, folders: frozenset[str]) -> bool:
    """Whether any folder above a relative path has one of these names."""
    return not folders.isdisjoint(name.lower().split('/')[:-1])


def is_structural(name: str) -> bool:
    """Whether a folder's name gives only its role or its split, such as ``images`` or ``val``."""
    return name.lower() in _ROLE_FOLDERS or part_of(name) is not None


def without_suffix(name: str) -> str:
    """A written name without the suffix of an image. Other dots belong to the stem."""
    stem, dot, suffix = name.rpartition('.')
    return stem if dot and dot + suffix.lower() in IMAGE_SUFFIXES else name


def stem_of(name: str) -> str:
    """A file's relative path without its suffix. ``1.jpg.json`` loses both of them."""
    return without_suffix(name.rpartition('.')[0] or name)


def pairing_key(stem: str) -> str:
    """What the paths of an image and of its annotation have in common."""
    *folders, last = stem.split('/')
    return '/'.join([*(name for name in folders if name.lower() not in _ROLE_FOLDERS), last])


def tails(name: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c``: a path written on another machine ends like the one here."""
    parts = [part for part in name.split('/') if part not in ('', '.', '..')][-MAX_DEPTH:]
    return ['/'.join(parts[start:]) for start in range(len(parts))] or ['.']
