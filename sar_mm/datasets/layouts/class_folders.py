"""Chips in a folder for each class."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sar_mm.datasets.layouts.base import Layout
from sar_mm.datasets.layouts.folders import part_of, relative_id, unwrap
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.imagery.discovery import IMAGE_SUFFIXES, is_image, list_folder, walk_folders
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

# Folders of MSTAR's releases that name neither a class nor a split.
_STRUCTURE = re.compile(r'mstar_public_.*|col\d|scene\d|sn[_-]\w+', re.IGNORECASE)
_DEPRESSION = re.compile(r'(\d+)[ _-]?deg', re.IGNORECASE)
_DEPRESSION_PARTS = {'17': 'train', '15': 'test'}
_UNREAD_SUFFIXES = frozenset(
    {'.gif', '.webp', '.jp2', '.pgm', '.npy', '.mat', '.raw', '.img', '.ntf', '.nitf', '.h5', '.nc'}
)


class Shelf(NamedTuple):
    """A folder, and what its path says about the files in it."""

    path: Path
    files: list[Path]
    part: str | None
    label: str | None
    #: It has a name above its split and another below, and either could be the class.
    ambiguous: bool


@LAYOUTS.register_module()
class ClassFolders(Layout):
    """The first folder that is no split names the class of every image under it."""

    task = 'classification'
    advice = (
        'Chips go in a folder for each class, as in DATA/<class>/ or DATA/train/<class>/ and '
        'DATA/test/<class>/.'
    )

    def locate(self, root: Path) -> Path | None:
        return unwrap(root, _holds_splits_of_classes) or root

    def parts(self, folder: Path) -> Collection[str]:
        parts = {shelf.part for shelf in shelves(folder) if shelf.part}
        return parts if parts & {'train', 'trainval', 'val', 'test'} else ()

    def list_part(self, folder: Path, part: str | None) -> Listing:
        everything = shelves(folder)
        listing = Listing()
        if any(shelf.part in ('train', 'trainval') for shelf in everything):
            outside = [shelf for shelf in everything if shelf.part is None]
            everything = [shelf for shelf in everything if shelf.part]
            # ALL/ repeats the splits beside it.
            strays = [shelf for shelf in outside if (shelf.label or '').lower() != 'all']
            if part != 'test':
                _report_loose(listing, strays, 'in no split', fatal=False)
        chosen = [shelf for shelf in everything if part in (None, shelf.part)]
        if not any(shelf.label for shelf in everything):
            name = unicodedata.normalize('NFC', named_folder(folder).name).strip()
            chosen = [shelf._replace(label=name) for shelf in chosen]
        self._add_classes(listing, folder, [shelf for shelf in chosen if shelf.label])
        _report_lone_class(listing, everything)
        loose = [shelf for shelf in chosen if not shelf.label]
        # A picture or two beside the class folders is a README's; more is a class with no name.
        most = sum(len(_images(shelf)) for shelf in loose) >= len(listing.samples)
        _report_loose(
            listing, loose, 'in no class folder', fatal=most and part not in ('val', 'test')
        )
        return listing

    def _add_classes(self, listing: Listing, folder: Path, chosen: list[Shelf]) -> None:
        tops: dict[tuple[str | None, str], Shelf] = {}
        filled = set()
        for shelf in chosen:
            label, images = shelf.label or '', _images(shelf)
            key = shelf.part, class_key(label)
            tops.setdefault(key, shelf)
            if images:
                filled |= {key, (None, key[1])}
            if shelf.ambiguous and images:
                message = (
                    'there is a name above its split and another below, and either could be the '
                    'class. Give the folder that holds the splits, each with a folder for a class.'
                )
                listing.problems.append(Problem(shelf.path, message, kind='layout'))
                continue
            listing.samples += [Sample(relative_id(path, folder), path, label) for path in images]
            if unread := [path for path in shelf.files if path.suffix.lower() in _UNREAD_SUFFIXES]:
                message = f'{len(unread)} files, such as this, are of a format that is not read.'
                listing.problems.append(Problem(unread[0], message, False, 'format', (label,)))
        for key, shelf in tops.items():
            if key not in filled:
                fatal, names = shelf.part not in ('val', 'test'), (shelf.label or '',)
                message = 'this class folder holds no TIFF, PNG, JPEG, BMP or Phoenix image.'
                listing.problems.append(Problem(shelf.path, message, fatal, 'empty-class', names))


def shelves(folder: Path) -> list[Shelf]:
    found = [_shelf(path, files, folder) for path, files in walk_folders(folder)]
    train = [shelf for shelf in found if shelf.part == 'train']
    # Among class folders, a train/ that holds nothing but images is one more class.
    if (
        len(train) == 1
        and train[0].path.name.lower() == 'train'
        and train[0].label is None
        and {shelf.part for shelf in found} == {None, 'train'}
        and any(shelf.label for shelf in found)
    ):
        found[found.index(train[0])] = train[0]._replace(part=None, label=train[0].path.name)
    return found


def _shelf(path: Path, files: list[Path], folder: Path) -> Shelf:
    part = label = None
    named_above_split = ambiguous = False
    for depth, name in enumerate(path.parts[len(folder.parts) :], 1):
        if split := _split_of(name):
            # TRAIN/17_DEG is one split; the first word on it decides.
            named_above_split = named_above_split or (part is None and label is not None)
            part = part or split
        elif not _is_structure(Path(*path.parts[: len(folder.parts) + depth])):
            ambiguous = named_above_split
            label = label or unicodedata.normalize('NFC', name).strip()
    return Shelf(path, files, part, label, ambiguous)


def _split_of(name: str) -> str | None:
    if depression := _DEPRESSION.fullmatch(name):
        return _DEPRESSION_PARTS.get(depression[1], name)
    return part_of(name)


def _is_structure(path: Path) -> bool:
    if path.name.upper() == 'TARGETS':
        return any(_split_of(inner.name) for inner in list_folder(path)[0])
    return bool(_STRUCTURE.fullmatch(path.name))


def _holds_splits_of_classes(folder: Path) -> bool:
    splits = [path for path in list_folder(folder)[0] if _split_of(path.name)]
    inner = (path for split in splits for path in list_folder(split)[0])
    return not all(map(_is_structure, inner))


def named_folder(folder: Path) -> Path:
    """The folder that names the class, if there are no class folders. A link keeps its name."""
    path = Path(os.path.abspath(folder))  # noqa: PTH100
    while path.parent.name and (_split_of(path.name) or _STRUCTURE.fullmatch(path.name)):
        path = path.parent
    return path


def _images(shelf: Shelf) -> list[Path]:
    """MSTAR's releases put a JPEG preview beside each Phoenix file, which is no second chip."""
    images = list(filter(is_image, shelf.files))
    raw = {path.stem for path in images if path.suffix.lower() not in IMAGE_SUFFIXES}
    return [p for p in images if not (p.suffix.lower() in IMAGE_SUFFIXES and p.stem in raw)]


def _report_lone_class(listing: Listing, found: list[Shelf]) -> None:
    """One class folder with only folders in it may be what an archive put round the classes."""
    named = [shelf for shelf in found if shelf.label]
    if len({shelf.label for shelf in named}) != 1 or named[0].part or _images(named[0]):
        return
    inner = [shelf.path for shelf in named if shelf.path.parent == named[0].path]
    if sum(not (_is_structure(path) or _split_of(path.name)) for path in inner) > 1:
        message = 'it is read as one class. If the folders in it are classes, give it as the data.'
        listing.problems.append(Problem(named[0].path, message, False, 'layout'))


def _report_loose(listing: Listing, loose: list[Shelf], place: str, fatal: bool) -> None:
    if images := [path for shelf in loose for path in _images(shelf)]:
        outcome = 'Put them in one' if fatal else 'They are left out'
        message = f'{len(images)} images, such as this, are {place}. {outcome}.'
        listing.problems.append(Problem(images[0], message, fatal, 'layout'))
