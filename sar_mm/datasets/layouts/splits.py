"""Which part of a split each sample is in: by its annotation file, a list, or its folder."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    HELD_OUT_PARTS,
    has_both_sides,
    is_under,
    names_only_a_part,
    part_among_words,
    part_in,
    part_of,
)
from sar_mm.datasets.layouts.inventory import Inventory
from sar_mm.datasets.layouts.matching import ImageFinder
from sar_mm.datasets.layouts.text import read_lines
from sar_mm.datasets.samples import Problem
from sar_mm.errors import DataError

_NOT_LISTS = (Kind.YOLO, Kind.DOTA, Kind.DOCUMENT, Kind.PREDICTIONS)


class SplitSource(NamedTuple):
    """A list file or a folder that gives a part its images."""

    part: str
    path: Path
    #: The folder that a list's names are sought in, or that gives all its images to the part.
    home: str
    is_list: bool = True
    exists: bool = True


@dataclass
class Splits:
    #: The images of each part, by their relative paths.
    members: dict[str, set[str]] = field(default_factory=dict)
    #: Images that a list names.
    listed: set[str] = field(default_factory=set)
    #: Each problem with the part that it concerns.
    problems: list[tuple[str | None, Problem]] = field(default_factory=list)


def find_lists(
    inventory: Inventory, finder: ImageFinder, annotations: Collection[str], test_list: str | None
) -> list[SplitSource]:
    """Files such as ``train.txt``. VOC's ``ImageSets/Main`` comes first, then the shallowest."""
    found = defaultdict(list)
    for name, path in inventory.others.items():
        if path.suffix.lower() != '.txt' or name in annotations:
            continue
        part = part_among_words(path.stem) if names_only_a_part(path.stem) else None
        if test_list is not None:
            part = (
                'test' if test_list in (path.stem, path.name) else None if part == 'test' else part
            )
        if part and inventory.kinds[name] not in _NOT_LISTS:
            folders = name.lower().split('/')[:-1]
            rank = 'main' not in folders, 'imagesets' not in folders, len(folders)
            found[finder.home_of(name)].append((rank, part, path))
    sources = []
    for home, lists in found.items():
        best = min(rank for rank, _, _ in lists)
        for part in sorted({part for rank, part, _ in lists if rank == best}):
            paths = [path for rank, own, path in lists if (rank, own) == (best, part)]
            paths = [path for path in paths if part_of(path.stem)] or paths
            if len(paths) > 1:
                raise DataError(
                    f'{paths[0]} and {paths[1]} could each be the list of the {part} split. '
                    'Keep one.'
                )
            sources.append(SplitSource(part, paths[0], home))
    if test_list is not None and not any(source.part == 'test' for source in sources):
        raise DataError(f'{inventory.folder} has no list called {test_list}.')
    return sources


def folder_parts(paths: Mapping[str, Sequence[str]]) -> dict[str, str | None]:
    """The part that the folders of each image, or else of its annotation, name."""
    exact, loose = (
        {
            image: next(filter(None, (part_in(name, read) for name in names)), None)
            for image, names in paths.items()
        }
        for read in (part_of, part_among_words)
    )
    # A name such as `test_day` is a split only if the data then has both sides.
    use_loose = has_both_sides(loose.values()) and not has_both_sides(exact.values())
    return loose if use_loose else exact


def assign_parts(
    sources: Sequence[SplitSource],
    finder: ImageFinder,
    by_folder: Mapping[str, str | None],
    images: Collection[str],
) -> Splits:
    """Apply the sources, and then give the remaining parts their folders.

    Args:
        by_folder: The result of ``folder_parts`` for the images that are samples.
        images: Those, and the images that lack an annotation.

    Raises:
        DataError: If a list is lost or empty, so that its images would join another part.
    """
    splits, empty = Splits(), []
    for source in sources:
        if not source.exists:
            own = set()
        elif source.is_list:
            own = _read_list(source, finder, splits)
        else:
            own = {image for image in images if is_under(image, source.home)}
        if own:
            splits.members.setdefault(source.part, set()).update(own)
        else:
            empty.append(source)
    # Ultralytics insists on a `val`, so data with no split gives it the training images.
    for part in HELD_OUT_PARTS & splits.members.keys():
        if splits.members[part] == splits.members.get('train'):
            del splits.members[part]
    stated = set().union(*splits.members.values())
    rest = {image: part for image, part in by_folder.items() if image not in stated}
    stated_parts = set(splits.members)
    # A lone folder called train may be a site or a class.
    if stated_parts or HELD_OUT_PARTS.intersection(rest.values()):
        for image, named in rest.items():
            if named and named not in stated_parts:
                splits.members.setdefault(named, set()).add(image)
    placed = set().union(*splits.members.values())
    for source in empty:
        if unplaced := rest.keys() - (stated if source.is_list and not source.exists else placed):
            fault = 'names none of the images' if source.exists else 'does not exist'
            raise empty_list_error(source.path, fault, unplaced)
        if source.part == 'train':
            splits.members.setdefault('train', set())
    return splits


def empty_list_error(path: Path, fault: str, unplaced: Collection[str]) -> DataError:
    return DataError(
        f'{path}: it should give a split, but it {fault}. {len(unplaced)} images, such as '
        f'{min(unplaced)}, could belong to that split. Restore it, or remove it from the data set.'
    )


def _read_list(source: SplitSource, finder: ImageFinder, splits: Splits) -> set[str]:
    chosen, absent = set(), []
    for line in read_lines(source.path):
        if not line.strip(',;"'):
            continue
        # Further columns may hold an annotation's path or a remark.
        options = dict.fromkeys([line, re.split('[,;\t]', line)[0].strip(), line.split()[0]])
        names = (re.sub(r'(?i)\.xml$', '', option) for option in options)
        found = next(filter(None, (finder.find(n, source.home, source.part) for n in names)), [])
        if len(found) > 1:
            message = f'its entry {line} could be {found[0]} or {found[1]}. Add the folder to it.'
            splits.problems.append((source.part, Problem(source.path, message, kind='split')))
        elif not found and not line.startswith('#'):
            absent.append(line)
        chosen.update(found)
    if absent:
        # Deleting an old class's files is no fault, even if a list still names them.
        message = (
            f'{len(absent)} of its entries, such as {min(absent)}, have neither an image nor an '
            'annotation, and are left out.'
        )
        splits.problems.append((source.part, Problem(source.path, message, False, 'withdrawn')))
    splits.listed |= chosen
    return chosen
