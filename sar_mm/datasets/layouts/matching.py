"""Finding the image that an annotation file or a line of a list belongs to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product

from sar_mm.datasets.layouts.folders import (
    LABEL_FOLDERS,
    ancestors,
    bare_stem,
    file_name,
    is_in,
    pairing_key,
    parent_of,
    part_among_words,
    part_in,
    part_of,
    stem_of,
    tails,
    without_suffix,
    written_path,
)


def prefer(names: list[str], *tests: Callable[[str], object]) -> list[str]:
    """Narrow a choice by each test in turn, unless that would leave nothing."""
    for test in tests:
        if len(names) > 1:
            names = list(filter(test, names)) or names
    return names


def _key(name: str) -> str:
    return pairing_key(stem_of(name)).casefold()


def _loose_part(name: str) -> str | None:
    return part_in(name, part_among_words)


@dataclass
class Pairing:
    #: The candidate images of each annotation file. It has none if its image is missing.
    images: dict[str, list[str]] = field(default_factory=dict)
    #: Annotation files that lie apart from the images and belong to none, such as backups.
    spare: list[str] = field(default_factory=list)


def pair_by_stem(annotations: Collection[str], images: Collection[str]) -> Pairing:
    """Pair files whose paths are the same but for folders such as ``images`` and ``labels``.

    A folder of annotations that has no such counterpart takes the nearest images of the same
    stems, if those have no annotation yet.
    """
    by_key = defaultdict(list)
    for image in images:
        by_key[_key(image)].append(image)
    image_folders = set(map(parent_of, by_key))
    pairing, apart = Pairing(), []
    for name in annotations:
        if (key := _key(name)) in by_key:
            pairing.images[name] = prefer(by_key[key], partial(_has_same_case, name))
        else:
            apart.append(name)
    if not apart:
        return pairing
    paired_folders = {parent_of(name) for name in pairing.images}
    taken = {image for found in pairing.images.values() for image in found}
    nearby = defaultdict(list)
    for image in images:
        for folder in ancestors(image):
            for tail in tails(_key(image))[-2:]:
                nearby[folder, tail].append(image)
    unpaired = []
    for name in apart:
        found = [] if parent_of(name) in paired_folders else _nearest(name, nearby, taken)
        if found and taken.isdisjoint(found):
            pairing.images[name] = found
        elif found and not is_in(name, LABEL_FOLDERS):
            pairing.spare.append(name)
        else:
            unpaired.append(name)
    in_use = {parent_of(name) for name in pairing.images}
    for name in unpaired:
        belongs = parent_of(name) in in_use or is_in(name, LABEL_FOLDERS)
        if belongs or not in_use or parent_of(_key(name)) in image_folders:
            pairing.images[name] = []
        else:
            pairing.spare.append(name)
    return pairing


def _has_same_case(name: str, image: str) -> bool:
    return bare_stem(name) == bare_stem(image)


def _nearest(name: str, nearby: dict[tuple[str, str], list[str]], taken: set[str]) -> list[str]:
    part = _loose_part(name)
    # The folder's name and the stem come before the stem alone.
    for folder, tail in product(ancestors(name), tails(_key(name))[-2:]):
        found = [
            image
            for image in nearby.get((folder, tail), [])
            if part is None or _loose_part(image) in (None, part)
        ]
        if found:
            break
    if not taken.isdisjoint(found):
        return found
    own = set(name.split('/')[:-1])
    shared = {image: len(own.intersection(image.split('/'))) for image in found}
    best = max(shared.values(), default=0)
    return prefer(found, lambda i: shared[i] == best, lambda i: _loose_part(i) == part)


class ImageFinder:
    """Finds images by the names that lists and index files give them.

    Such a name may be a stem, a file name, or a path from any folder of any machine.
    """

    def __init__(self, images: Iterable[str]) -> None:
        self._under: dict[str, list[str]] = defaultdict(list)
        for image in images:
            for folder in ancestors(image):
                self._under[folder].append(image)
        self._indices: dict[str, tuple[dict[str, list[str]], set[str | None]]] = {}

    def home_of(self, file: str) -> str:
        """The nearest folder above a file that holds images: those that the file is about."""
        return next((folder for folder in ancestors(file) if folder in self._under), '')

    def find(
        self, written: str, home: str = '', part: str | None = None, folders: Sequence[str] = ()
    ) -> list[str]:
        """The images under ``home`` that a name may stand for. More than one is ambiguous.

        Args:
            part: The part of the split that the naming file covers.
            folders: Names of folders that the image is likely to be in, the most likely first.
        """
        by_tail, parts = self._index(home)
        written = written_path(written)
        name = file_name(written)
        own = part_in(written) or part
        allowed = {None, own, *(('train', 'val') if own == 'trainval' else ())}
        options = tails(_key(written) if name != without_suffix(name) else _key(f'{written}.'))
        if name[-4:-3] == '.' and name[-3:].isdigit():
            options += tails(_key(written))
        for tail in options:
            found = by_tail.get(tail, [])
            if own in parts:
                # An image that is missing from train/ is not its namesake in val/.
                found = [image for image in found if _loose_part(image) in allowed]
            if tail != options[0]:
                found = [image for image in found if _is_whole(tail, image, home, folders)]
            if found:
                break
        return prefer(
            found,
            lambda image: file_name(image) == name,
            lambda image: image.lower().endswith(name.lower()),
            lambda image: _loose_part(image) == own,
            *(partial(is_in, folders=frozenset({folder.lower()})) for folder in folders),
            lambda image: _is_whole(tail, image, home, ()),
        )

    def _index(self, home: str) -> tuple[dict[str, list[str]], set[str | None]]:
        if home not in self._indices:
            images = self._under.get(home, [])
            by_tail = defaultdict(list)
            for image in images:
                for tail in tails(_key(image)):
                    by_tail[tail].append(image)
            # A spreadsheet turns 000012 into 12.
            for tail in [tail for tail in by_tail if tail.isdigit()]:
                by_tail.setdefault(tail.lstrip('0') or '0', by_tail[tail])
            self._indices[home] = by_tail, set(filter(None, map(_loose_part, images)))
        return self._indices[home]


def _is_whole(tail: str, image: str, home: str, folders: Sequence[str]) -> bool:
    """Whether only folders of splits come between ``home`` and the end of an image's path."""
    between = _key(image[len(home) :].lstrip('/')).split('/')[: -tail.count('/') - 1]
    known = {folder.casefold() for folder in folders}
    return all(part_of(folder) or folder in known for folder in between)


def nearest_file(name: str, files: Sequence[str]) -> str | None:
    """Which of ``files`` applies to ``name``: the nearest one above it, or else the only one."""
    for folder in ancestors(name):
        if found := next((file for file in files if parent_of(file) == folder), None):
            return found
    return files[0] if len(files) == 1 else None
