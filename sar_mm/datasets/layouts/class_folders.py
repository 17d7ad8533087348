"""Chips in a folder for each class."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from sar_mm.datasets.layouts.base import UNLABELLED, Layout
from sar_mm.datasets.layouts.folders import (
    HELD_OUT_PARTS,
    TRAINING_PARTS,
    has_both_sides,
    part_among_words,
    part_of,
    relative_id,
)
from sar_mm.datasets.layouts.inventory import inventory_of, remembered
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.imagery.discovery import UNREAD_SUFFIXES, is_image, list_folder
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

# Folders of MSTAR's releases that name neither a class nor a split.
_STRUCTURE = re.compile(r'mstar_public_.*|col\d|scene\d|sn[_-]\w+', re.IGNORECASE)
_DEPRESSION = re.compile(r'(\d+)[ _-]?deg', re.IGNORECASE)
_DEPRESSION_PARTS = {'17': 'train', '15': 'test'}


class ChipFolder(NamedTuple):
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
        tree, folder = inventory_of(root).tree, root
        # An archive may wrap the splits in further folders.
        while not _holds_splits_of_classes(folder):
            inner = [path for path in list_folder(folder)[0] if path in tree]
            if len(inner) != 1 or any(map(is_image, tree[folder])):
                return root
            folder = inner[0]
        return folder

    def parts(self, folder: Path) -> Collection[str]:
        parts = {home.part for home in chip_folders(folder) if home.part}
        named = {part.removeprefix(UNLABELLED) for part in parts}
        return parts if named & (TRAINING_PARTS | HELD_OUT_PARTS) else ()

    def list_part(self, folder: Path, part: str | None) -> Listing:
        everything = chip_folders(folder)
        listing = Listing()
        if any(home.part in TRAINING_PARTS for home in everything):
            outside = [home for home in everything if home.part is None]
            everything = [home for home in everything if home.part]
            # ALL/ repeats the splits beside it.
            strays = [home for home in outside if (home.label or '').lower() != 'all']
            if part != 'test':
                _report_loose(listing, strays, 'in no split', fatal=False)
        chosen = [home for home in everything if part in (None, home.part)]
        if not any(home.label for home in everything):
            name = unicodedata.normalize('NFC', named_folder(folder).name).strip()
            chosen = [home._replace(label=name) for home in chosen]
        self._add_classes(listing, folder, [home for home in chosen if home.label])
        _report_lone_class(listing, everything)
        self._report_similar_names(listing, chosen)
        loose = [home for home in chosen if not home.label]
        # A picture or two beside the class folders belongs to a README. More are a class.
        are_many = sum(len(_images(home)) for home in loose) >= len(listing.samples)
        _report_loose(
            listing, loose, 'in no class folder', fatal=are_many and part in (None, *TRAINING_PARTS)
        )
        return listing

    def _report_similar_names(self, listing: Listing, chosen: list[ChipFolder]) -> None:
        """Folders such as ``1-5t`` and ``15t`` have one key, but are unlikely to be one class."""
        first: dict[tuple[str | None, str], tuple[str, list[str]]] = {}
        for home in chosen:
            label = self.names.get(class_key(home.label or ''), home.label or '')
            name = self.standard_name(label)
            numbers = re.findall(r'\d+', name)
            other, others = first.setdefault((home.part, class_key(name)), (label, numbers))
            if others != numbers and home.path.name.strip() == label:
                message = (
                    f'{label} and {other} differ only in punctuation, so they would be one class. '
                    'Rename one of them, or move the images into one folder.'
                )
                listing.problems.append(Problem(home.path, message, kind='layout', names=(label,)))

    def _add_classes(self, listing: Listing, folder: Path, chosen: list[ChipFolder]) -> None:
        tops: dict[tuple[str | None, str], ChipFolder] = {}
        filled = set()
        for home in chosen:
            label, images = home.label or '', _images(home)
            key = home.part, class_key(label)
            tops.setdefault(key, home)
            if images:
                filled |= {key, (None, key[1])}
            if home.ambiguous and images:
                message = (
                    'there is a name above its split and another below, and either could be the '
                    'class. Give the folder that holds the splits, each with a folder for a class.'
                )
                listing.problems.append(Problem(home.path, message, kind='layout'))
                continue
            listing.samples += [Sample(relative_id(path, folder), path, label) for path in images]
            if unread := [path for path in home.files if path.suffix.lower() in UNREAD_SUFFIXES]:
                message = f'{len(unread)} files, such as this, are of a format that is not read.'
                listing.problems.append(Problem(unread[0], message, False, 'format', (label,)))
        for key, home in tops.items():
            if key not in filled:
                fatal, names = home.part not in HELD_OUT_PARTS, (home.label or '',)
                message = 'this class folder holds no image that can be read.'
                listing.problems.append(Problem(home.path, message, fatal, 'empty-class', names))


@remembered
def chip_folders(folder: Path) -> list[ChipFolder]:
    """Every folder under ``folder``, with the split and the class that its path names."""
    tree = inventory_of(folder).tree
    found = [_describe(path, files, folder, {}) for path, files in tree.items()]
    # A name such as TEST_30 is a split if it holds only folders, and the data then has both sides.
    loose = {
        path.name: part
        for path in {path.parent for path in tree} & tree.keys()
        if path.parent == folder != path
        and (part := part_among_words(path.name))
        and not any(map(is_image, tree[path]))
    }
    if not has_both_sides(s.part for s in found if s.path.parent == folder) and has_both_sides(
        loose.values()
    ):
        found = [_describe(path, files, folder, loose) for path, files in tree.items()]
    # If any `<name>/<split>/` holds images itself, then the names above the splits are classes.
    if any(s.path.parent.name == s.label and _split_of(s.path.name) and _images(s) for s in found):
        found = [home._replace(ambiguous=False) for home in found]
    # Test images that are in no class folder cannot be scored.
    if labelled := {home.part for home in found if home.label}:
        found = [
            home._replace(part=f'{UNLABELLED}{home.part}')
            if home.part in HELD_OUT_PARTS - labelled
            else home
            for home in found
        ]
    train = [home for home in found if home.part == 'train']
    # Among class folders, a train/ that holds nothing but images is one more class.
    if (
        len(train) == 1
        and train[0].path.name.lower() == 'train'
        and train[0].label is None
        and {home.part for home in found} == {None, 'train'}
        and any(home.label for home in found)
    ):
        found[found.index(train[0])] = train[0]._replace(part=None, label=train[0].path.name)
    return found


def _describe(path: Path, files: list[Path], folder: Path, splits: Mapping[str, str]) -> ChipFolder:
    part = label = None
    named_above_split = ambiguous = False
    for depth, name in enumerate(path.parts[len(folder.parts) :], 1):
        if split := _split_of(name) or (depth == 1 and splits.get(name)):
            # TRAIN/17_DEG is one split; the first word on it decides.
            named_above_split = named_above_split or (
                part is None and label is not None and split in TRAINING_PARTS | HELD_OUT_PARTS
            )
            part = part or split
        elif not _is_structure(Path(*path.parts[: len(folder.parts) + depth])):
            ambiguous = named_above_split
            label = label or unicodedata.normalize('NFC', name).strip()
    return ChipFolder(path, files, part, label, ambiguous)


def _split_of(name: str) -> str | None:
    if depression := _DEPRESSION.fullmatch(name):
        return _DEPRESSION_PARTS.get(depression[1], name)
    return part_of(name)


def _is_structure(path: Path) -> bool:
    if path.name.upper() == 'TARGETS':
        return any(_split_of(inner.name) for inner in list_folder(path)[0])
    return bool(_STRUCTURE.fullmatch(path.name))


def _holds_splits_of_classes(folder: Path) -> bool:
    folders = list_folder(folder)[0]
    if has_both_sides(part_among_words(path.name) for path in folders):
        splits = [path for path in folders if part_among_words(path.name)]
    else:
        splits = [path for path in folders if _split_of(path.name)]
    inner = (path for split in splits for path in list_folder(split)[0])
    return not all(map(_is_structure, inner))


def named_folder(folder: Path) -> Path:
    """The folder that names the class, if there are no class folders. A link keeps its name."""
    path = Path(os.path.abspath(folder))  # noqa: PTH100
    while path.parent.name and (_split_of(path.name) or _STRUCTURE.fullmatch(path.name)):
        path = path.parent
    return path


def _images(home: ChipFolder) -> list[Path]:
    """MSTAR's releases put a JPEG preview beside each Phoenix file, which is no second chip."""
    images = list(filter(is_image, home.files))
    raw = {path.stem for path in images if path.suffix[1:].isdigit()}
    return [path for path in images if path.suffix[1:].isdigit() or path.stem not in raw]


def _report_lone_class(listing: Listing, found: list[ChipFolder]) -> None:
    """One class folder with only folders in it may be what an archive put around the classes."""
    named = [home for home in found if home.label]
    if len({home.label for home in named}) != 1 or named[0].part or _images(named[0]):
        return
    inner = [home.path for home in named if home.path.parent == named[0].path]
    if sum(not (_is_structure(path) or _split_of(path.name)) for path in inner) > 1:
        message = 'it is read as one class. If the folders in it are classes, give it as the data.'
        listing.problems.append(Problem(named[0].path, message, False, 'layout'))


def _report_loose(listing: Listing, loose: list[ChipFolder], place: str, fatal: bool) -> None:
    if images := [path for home in loose for path in _images(home)]:
        outcome = 'Put them in one' if fatal else 'They are left out'
        message = f'{len(images)} images, such as this, are {place}. {outcome}.'
        listing.problems.append(Problem(images[0], message, fatal, 'layout'))
