"""What all layouts with annotation files share. A format only adds its parser."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from sar_mm.datasets.layouts.base import UNLABELLED, Layout
from sar_mm.datasets.layouts.boxes import add_scene
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    HELD_OUT_PARTS,
    LABEL_FOLDERS,
    TRAINING_PARTS,
    relative_id,
)
from sar_mm.datasets.layouts.inventory import Inventory, inventory_of, remembered
from sar_mm.datasets.layouts.matching import ImageFinder
from sar_mm.datasets.layouts.splits import (
    Splits,
    SplitSource,
    assign_parts,
    find_lists,
    folder_parts,
)
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.errors import ConfigError, DataError


class Entry(NamedTuple):
    """An image with its annotation, which may not have been parsed yet."""

    #: The image's relative path, or the one that it would have if it is missing.
    image: str
    #: The annotation file's relative path, if there is one.
    source: str | None
    #: Gives the sample or raises ``DataError``. ``None`` if the image is not labelled.
    load: Callable[[], Sample] | None
    #: The part that the annotation file states.
    part: str | None = None


@dataclass
class Entries:
    entries: list[Entry] = field(default_factory=list)
    #: Each problem with the part that it concerns, or ``None`` for all parts.
    problems: list[tuple[str | None, Problem]] = field(default_factory=list)


class AnnotatedLayout(Layout):
    """Images whose labels are in other files. A subclass lists the entries.

    Args:
        images: The folder of the images, if it is not under the data's folder. A relative path
            starts at the data's folder.
        annotations: The folder of annotations to read, if there are several.
        test_list: The list to test on in place of ``test.txt``, such as ``test_inshore``.
    """

    task = 'detection'
    #: What the format's annotation files are recognised as.
    kind: Kind

    def __init__(
        self,
        images: str | None = None,
        annotations: str | None = None,
        test_list: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        for value in (images, annotations, test_list):
            if value is not None and not isinstance(value, (str, Path)):
                raise ConfigError(f'images, annotations and test_list are text, not {value!r}.')
        self.images, self.annotations, self.test_list = images, annotations, test_list

    def annotation_files(self, inventory: Inventory) -> list[str]:
        """The relative paths of the files that this format reads."""
        return sorted(inventory.chosen) or inventory.of_kind(self.kind)

    def list_entries(self, inventory: Inventory) -> Entries:
        raise NotImplementedError

    def split_sources(
        self, inventory: Inventory, finder: ImageFinder, annotations: Collection[str]
    ) -> list[SplitSource]:
        return find_lists(inventory, finder, annotations, self.test_list)

    @remembered
    def inventory(self, data: Path) -> Inventory:
        """The files of a folder, or those around one annotation file."""
        if data.is_dir():
            inventory = inventory_of(data)
        else:
            home = data.absolute().parent
            inventory = inventory_of(home.parent if home.name.lower() in LABEL_FOLDERS else home)
            name = relative_id(data.absolute(), inventory.folder)
            inventory = replace(inventory, others={**inventory.others, name: data}, chosen={name})
        if self.images is not None:
            found = self._option_folder(inventory, self.images).images
            inventory = replace(inventory, images={f'images/{n}': p for n, p in found.items()})
        if self.annotations is not None:
            own = set(self.annotation_files(inventory))
            found = self._option_folder(inventory, self.annotations).others
            others = {name: path for name, path in inventory.others.items() if name not in own}
            others.update({f'annotations/{name}': path for name, path in found.items()})
            inventory = replace(inventory, others=others)
        return inventory

    def _option_folder(self, inventory: Inventory, option: str) -> Inventory:
        return inventory_of(inventory.folder / Path(option).expanduser())

    def locate(self, root: Path) -> Path | None:
        inventory = self.inventory(root)
        if not self.annotation_files(inventory):
            return None
        is_explicit = (
            inventory.chosen or self.images or self.annotations or inventory.folder != root
        )
        return root if is_explicit else inventory.without_wrappers()

    def parts(self, folder: Path) -> Collection[str]:
        return self._arrange(folder)[1].members.keys()

    def list_part(self, folder: Path, part: str | None) -> Listing:
        inventory, (entries, splits) = self.inventory(folder), self._arrange(folder)
        stated = part and part.removeprefix(UNLABELLED)
        listing = Listing()
        listing.problems += [p for own, p in splits.problems if not part or own in (None, stated)]
        chosen: dict[str, Entry] = {}
        for entry in entries:
            if not part or (entry.image in splits.members[part] and entry.part in (None, stated)):
                chosen.setdefault(entry.image, entry)
        for entry in chosen.values():
            self._add(listing, inventory, entry, bool(part) and entry.image in splits.listed)
        bare = [entry.image for entry in chosen.values() if entry.load and not entry.source]
        if bare and self.task == 'detection':
            message = f'{len(bare)} images, such as this, have no label file and count as empty.'
            problem = Problem(inventory.images[bare[0]], message, False, 'missing-annotation')
            listing.problems.append(problem)
        if part in TRAINING_PARTS:
            placed = set().union(*splits.members.values())
            names = {entry.image for entry in entries if entry.load} - placed
            if unplaced := [inventory.images[name] for name in names if name in inventory.images]:
                message = (
                    f'{len(unplaced)} images, such as this, are in no split, and are left out.'
                )
                listing.problems.append(Problem(min(unplaced), message, False, 'split'))
        # A split that has no box is only known to be empty if nothing suggests lost labels.
        is_unlabelled = not any(sample.names for sample in listing.samples)
        if self.task == 'detection' and is_unlabelled and not _any_label(entries):
            listing.samples = [replace(sample, complete=True) for sample in listing.samples]
        return listing

    def _add(self, listing: Listing, inventory: Inventory, entry: Entry, listed: bool) -> None:
        found = entry.image in inventory.images
        image = inventory.images.get(entry.image) or inventory.folder / entry.image
        if entry.load is None:
            # Labelling tools save nothing for a skipped image, but a list says that it is needed.
            message = 'the image has no annotation' + ('.' if listed else ', and is left out.')
            listing.problems.append(Problem(image, message, listed, 'missing-annotation'))
            return
        source = inventory.others[entry.source] if entry.source else image
        try:
            sample = entry.load()
        except DataError as error:
            is_image = str(error).startswith(f'{image}: ')
            path, kind = (image, 'unreadable') if is_image else (source, 'annotation')
            listing.problems.append(Problem.from_error(path, error, kind))
            return
        where = '' if source.stem == image.stem else f' of {image.name}'
        add_scene(listing, sample, source, found, where)

    @remembered
    def _arrange(self, folder: Path) -> tuple[list[Entry], Splits]:
        inventory = self.inventory(folder)
        found = self.list_entries(inventory)
        entries = sorted(found.entries, key=lambda entry: entry.image.rpartition('.')[0])
        stated = {entry.part for entry in entries} | {part for part, _ in found.problems}
        if stated - {None} and self.test_list is None:
            splits = Splits({part: set() for part in stated if part})
            for entry in entries:
                if entry.part:
                    splits.members[entry.part].add(entry.image)
        else:
            entries = [entry._replace(part=None) for entry in entries]
            images = {entry.image for entry in entries}
            finder = ImageFinder(sorted(images))
            paths = {e.image: (e.image, e.source or '') for e in entries if e.load}
            sources = self.split_sources(inventory, finder, {e.source or '' for e in entries})
            splits = assign_parts(sources, finder, folder_parts(paths), images)
        splits.problems += found.problems
        faulty = {part for part, problem in splits.problems if problem.fatal}
        for part in (HELD_OUT_PARTS & splits.members.keys()) - faulty:
            own = splits.members[part]
            scored = (e for e in entries if e.image in own and e.part in (None, part))
            # Challenges publish test images without labels. Those cannot be scored.
            if not _any_label(scored) and _any_label(entries):
                splits.members[UNLABELLED + part] = splits.members.pop(part)
        return entries, splits


def _any_label(entries: Iterable[Entry]) -> bool:
    """Whether any entry has a label, or an annotation that cannot be read."""
    try:
        return any(entry.load and entry.load().names for entry in entries)
    except DataError:
        return True
