"""Formats in which one file names many images and gives their labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sar_mm.datasets.layouts.annotated import AnnotatedLayout, Entries, Entry
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    TRAINING_PARTS,
    bare_stem,
    names_only_a_part,
    part_among_words,
    part_in,
    tails,
    written_path,
)
from sar_mm.datasets.layouts.inventory import Inventory
from sar_mm.datasets.layouts.matching import ImageFinder, prefer
from sar_mm.datasets.samples import Box, Problem, Sample
from sar_mm.errors import DataError


class Record(NamedTuple):
    """What an index file says about one image."""

    image_name: str
    boxes: tuple[Box, ...] = ()
    size: tuple[int, int] | None = None
    label: str | None = None
    #: The name of a group of images. It may be a part of the split, and the images' folder.
    subset: str = ''


class IndexedLayout(AnnotatedLayout):
    """A subclass sets ``kind`` and ``suffixes``, and implements ``parse``."""

    accepts_file = True
    suffixes: tuple[str, ...]

    def annotation_files(self, inventory: Inventory) -> list[str]:
        found = super().annotation_files(inventory)
        return found + self.damaged_files(inventory) if found and not inventory.chosen else found

    def damaged_files(self, inventory: Inventory) -> list[str]:
        """Files that are named after a split. If one were skipped, that split would be lost."""
        return [
            name
            for name in inventory.of_kind(Kind.BROKEN, Kind.BLANK, Kind.OTHER)
            if name.lower().endswith(self.suffixes) and names_only_a_part(bare_stem(name))
        ]

    def parse(self, source: Path, problems: list[Problem]) -> Iterable[Record]:
        """Read one file. Add faults of single records to ``problems``, and raise the others."""
        raise NotImplementedError

    def index_files(
        self, inventory: Inventory, finder: ImageFinder
    ) -> list[tuple[str, str | None]]:
        """The files to read, each with the part that its folder or its name gives."""
        if inventory.chosen:
            return [(name, None) for name in inventory.chosen]
        groups = defaultdict(list)
        for name in self.annotation_files(inventory):
            part = part_in(name) or part_among_words(bare_stem(name))
            groups[finder.home_of(name), part].append(name)
        is_split = any(part in TRAINING_PARTS for _, part in groups)
        return [
            (name, part)
            for (_, part), names in groups.items()
            # Beside the splits, a file of no split is the one that they were cut from.
            if part or not is_split
            for name in prefer(names, lambda name: names_only_a_part(bare_stem(name)))
        ]

    def list_entries(self, inventory: Inventory) -> Entries:
        found, finder = Entries(), ImageFinder(inventory.images)
        first: dict[tuple[str, str | None], tuple[str, Record]] = {}
        for name, part in self.index_files(inventory, finder):
            source, home, problems = inventory.others[name], finder.home_of(name), list[Problem]()
            try:
                records = list(self.parse(source, problems))
            except DataError as error:
                records, problems = [], [Problem.from_error(source, error)]
            for record in records:
                # A file that is given alone is read whole, even if its name is that of a part.
                is_whole = inventory.chosen and record.subset in name and self.kind is not Kind.LIST
                own = part or (None if is_whole else part_among_words(record.subset))
                images = finder.find(
                    record.image_name, home, own, [record.subset, 'images', 'data']
                )
                image = images[0] if images else _absent_image(inventory, home, record.image_name)
                other, earlier = first.setdefault((image, own), (name, record))
                if len(images) > 1:
                    message = f'its image {record.image_name} could be {images[0]} or {images[1]}.'
                    problems.append(Problem(source, message))
                elif earlier is record:
                    path = inventory.images.get(image) or inventory.folder / image
                    load = partial(
                        Sample, image, path, record.label, record.boxes, size=record.size
                    )
                    found.entries.append(Entry(image, name, load, own))
                elif other != name:
                    raise DataError(
                        f'{inventory.others[other]} and {source} both label {image}. Keep one, '
                        'give one as the data, or name them train and test.'
                    )
                elif record.label is None or record.label != earlier.label:
                    message = f'it has two entries for the image {record.image_name}.'
                    problems.append(Problem(source, message))
            found.problems += [(part, problem) for problem in problems]
        return found


def _absent_image(inventory: Inventory, home: str, written: str) -> str:
    name = f'{home}/{tails(written_path(written))[0]}'.lstrip('/')
    # It must not be taken for an image that exists in another part of the split.
    return f'{name} (missing)' if name in inventory.images else name
