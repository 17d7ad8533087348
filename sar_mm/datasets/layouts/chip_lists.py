"""Chips whose classes are in list files, as MMPretrain's ``meta/train.txt`` or a CSV table."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sar_mm.datasets.layouts.annotated import Entries, Entry
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    file_name,
    is_structural,
    names_a_note,
    names_labels,
    names_only_a_part,
    part_in,
    stem_of,
    written_path,
)
from sar_mm.datasets.layouts.indexed import IndexedLayout, Record
from sar_mm.datasets.layouts.inventory import Inventory, remembered
from sar_mm.datasets.layouts.matching import ImageFinder, nearest_file, prefer
from sar_mm.datasets.layouts.splits import SplitSource, empty_list_error
from sar_mm.datasets.layouts.tables import CLASS_COLUMNS, MIN_MENTIONS, find_header, read_rows
from sar_mm.datasets.layouts.text import read_class_names, read_lines, skim_lines
from sar_mm.datasets.samples import Problem, Sample
from sar_mm.errors import DataError
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

_INDEX = re.compile(r'(-?\d{1,9})(\.0*)?')


@LAYOUTS.register_module()
class ChipLists(IndexedLayout):
    """A line gives an image and its class: a name, or a number that ``classes.txt`` names.

    If a list gives no name, the image's class folder does.
    """

    task, kind, suffixes = 'classification', Kind.LIST, ('.txt', '.csv', '.tsv')
    advice = (
        'Each line of train.txt, val.txt or test.txt is an image and its class. If the classes '
        'are numbers, classes.txt names them, one to a line, starting with class 0.'
    )

    @remembered
    def annotation_files(self, inventory: Inventory) -> list[str]:
        """Lists that give a split, or the labels of several images. Others are notes."""
        names = {file_name(name) for name in inventory.images}
        names |= set(map(stem_of, names))

        def gives_labels(path: Path) -> bool:
            lines = skim_lines(path)
            rows = [row for row in read_rows(lines) if row.file and (row.label or row.part)]
            # Remarks and measurements differ from line to line, where classes repeat.
            repeats = 2 * len({row.label for row in rows}) <= len(rows) and not names_a_note(path)
            if not (repeats or names_labels(path) or find_header(lines)):
                return False
            named = {file_name(written_path(row.file or '')) for row in rows}
            return len(named & names) >= min(MIN_MENTIONS, len(inventory.images))

        found = [
            name
            for name in inventory.of_kind(Kind.LIST)
            if names_only_a_part((path := inventory.others[name]).stem) or gives_labels(path)
        ]
        found = prefer(found, lambda name: not names_a_note(inventory.others[name]))
        # A script that splits a set writes an empty list for a part that it gives nothing.
        damaged = (n for n in self.damaged_files(inventory) if inventory.kinds[n] is not Kind.BLANK)
        return sorted(inventory.chosen) or (found and [*found, *damaged])

    def split_sources(
        self, inventory: Inventory, finder: ImageFinder, annotations: Collection[str]
    ) -> list[SplitSource]:
        own = {inventory.others[name] for name in self.annotation_files(inventory)}
        sources = super().split_sources(inventory, finder, annotations)
        return [source for source in sources if source.path not in own]

    def parse(self, source: Path, problems: list[Problem]) -> Iterator[Record]:
        for row in read_rows(read_lines(source)):
            if row.file is None:
                raise DataError(f'{source}: line {row.line} is not an image and one class.')
            yield Record(row.file, label=row.label, subset=row.part or '')

    def list_entries(self, inventory: Inventory) -> Entries:
        found = super().list_entries(inventory)
        samples = [entry.load() for entry in found.entries if entry.load]
        if len(set(filter(None, map(_class_folder, inventory.images)))) > 1:
            sources = {entry.source for entry in found.entries if entry.source}
            vague = {name for name in sources if _has_vague_labels(inventory.others[name])}
            samples = [
                replace(sample, label='') if entry.source in vague else sample
                for entry, sample in zip(found.entries, samples, strict=True)
            ]
        names = self._names(inventory, found.entries, samples)
        labels = [
            names[entry.source or '', sample.label] if sample.label else _class_folder(entry.image)
            for entry, sample in zip(found.entries, samples, strict=True)
        ]
        pairs = list(zip(found.entries, samples, labels, strict=True))
        found.entries = [
            entry._replace(load=partial(replace, sample, label=label) if label else None)
            for entry, sample, label in pairs
        ]
        agree = all(
            class_key(label) == class_key(folder)
            for entry, _, label in pairs
            if label and (folder := _class_folder(entry.image))
        )
        if not inventory.chosen:
            self._add_unlisted(found, inventory, agree)
        return found

    def _names(
        self, inventory: Inventory, entries: list[Entry], samples: list[Sample]
    ) -> dict[tuple[str, str], str | None]:
        """The class that each label of each list stands for."""
        folders: dict[str, set[str | None]] = defaultdict(set)
        labels: dict[str, set[str]] = defaultdict(set)
        for entry, sample in zip(entries, samples, strict=True):
            if sample.label:
                labels[entry.source or ''].add(sample.label)
                if entry.image in inventory.images:
                    folders[sample.label].add(_class_folder(entry.image))
        # Numbers need no names if each of them has a class folder of its own.
        only = {label: own.pop() for label, own in folders.items() if len(own) == 1}
        by_folder = len(set(filter(None, only.values()))) == len(folders)
        names: dict[tuple[str, str], str | None] = {}
        for source, own in labels.items():
            path = inventory.others[source]
            indices = {label: int(m[1]) for label in own if (m := _INDEX.fullmatch(label))}
            if len(indices) < len(own):
                names.update({(source, label): label for label in own})
                continue
            if file := nearest_file(source, inventory.of_kind(Kind.CLASS_NAMES)):
                classes = read_class_names(inventory.others[file])
                if max(indices.values()) >= len(classes):
                    raise DataError(
                        f'{path}: it has class {max(indices.values())}, but {file} names only '
                        f'classes 0 to {len(classes) - 1}.'
                    )
            elif not by_folder:
                raise DataError(
                    f'{path}: its classes are only numbers. Name them in classes.txt beside it, '
                    'one to a line, starting with class 0.'
                )
            for label, index in indices.items():
                # MMPretrain marks an unlabelled image with -1.
                name = None if index < 0 else classes[index] if file else only.get(label, label)
                names[source, label] = name
        return names

    def _add_unlisted(self, found: Entries, inventory: Inventory, agree: bool) -> None:
        """ImageNet's layout has class folders for one part and a list for another."""
        listed, parts = {e.image for e in found.entries}, {e.part for e in found.entries}
        left_out = []
        for image, path in inventory.images.items():
            if image in listed:
                continue
            label, part = _class_folder(image), part_in(image)
            if agree and label and (part not in parts or parts == {None}):
                load = partial(Sample, image, path, label)
                found.entries.append(Entry(image, None, load, None if parts == {None} else part))
            else:
                left_out.append(image)
        blank = (inventory.others[name] for name in inventory.of_kind(Kind.BLANK))
        for path in blank if left_out else ():
            if names_only_a_part(path.stem):
                raise empty_list_error(path, 'names none of the images', left_out)
        if left_out:
            message = f'{len(left_out)} images, such as this, are in no list, and are left out.'
            problem = Problem(inventory.images[left_out[0]], message, False, 'missing-annotation')
            found.problems.append((None, problem))


def _has_vague_labels(table: Path) -> bool:
    """In a table of metadata, a column such as ``type`` does not override class folders."""
    header = find_header(read_lines(table)) if names_a_note(table) else None
    return header is not None and header.column(CLASS_COLUMNS) is None


def _class_folder(image: str) -> str | None:
    folders = image.split('/')[:-1]
    return next((name for name in folders if not is_structural(name) and name != 'data'), None)
