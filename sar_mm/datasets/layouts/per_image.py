"""Formats that have one annotation file for each image."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sar_mm.datasets.layouts.annotated import AnnotatedLayout, Entries, Entry
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    bare_stem,
    file_name,
    is_in,
    pairing_key,
    parent_of,
    part_among_words,
    stem_of,
    written_path,
)
from sar_mm.datasets.layouts.inventory import Inventory, remembered
from sar_mm.datasets.layouts.matching import pair_by_stem, prefer
from sar_mm.datasets.layouts.text import read_text
from sar_mm.datasets.samples import Box, Problem, Sample
from sar_mm.errors import DataError


class Annotation(NamedTuple):
    """What a parser reads from one file."""

    boxes: tuple[Box, ...]
    size: tuple[int, int] | None = None
    #: The image's name, which decides between images that have the same stem.
    image_name: str = ''


class PerImageLayout(AnnotatedLayout):
    """A subclass sets ``kind`` and ``suffix``, and implements ``parse``."""

    suffix: str
    #: The usual name of the folder of images.
    image_folder = 'images'
    #: Whether an image with no annotation file is a scene with no target.
    absent_means_empty = False

    def parse(self, source: Path, image: Path | None) -> Annotation:
        """Read one file, or raise ``DataError``. ``image`` is ``None`` if it is missing."""
        raise NotImplementedError

    def sample_id(self, image: str, source: str | None) -> str:
        return pairing_key(stem_of(source or image))

    @remembered
    def annotation_files(self, inventory: Inventory) -> list[str]:
        """Files of this format, and damaged ones that lie where its files would."""
        keys = {pairing_key(stem_of(image)) for image in inventory.images}
        chosen = []
        for name, kind in inventory.kinds.items():
            if not name.lower().endswith(self.suffix):
                continue
            has_image = pairing_key(stem_of(name)) in keys
            in_label_folder = is_in(name, LABEL_FOLDERS)
            if kind in (Kind.BLANK, Kind.BROKEN):
                is_list = part_among_words(file_name(name)) and not has_image
                is_own = (has_image or in_label_folder) and not is_list
            elif kind is Kind.OTHER:
                # SAR products put XML and JSON metadata beside their images.
                is_own = has_image and (in_label_folder or self.suffix == '.txt')
            else:
                is_own = kind is self.kind
            if is_own:
                chosen.append(name)
        # A blank file means "no target" wherever the other files of its folder are labels.
        folders, known = set(map(parent_of, chosen)), set(chosen)
        stems = {file_name(key) for key in keys}
        return chosen + [
            name
            for name in inventory.of_kind(Kind.BLANK, Kind.BROKEN)
            if name not in known
            and name.lower().endswith(self.suffix)
            and parent_of(name) in folders
            and bare_stem(name) in stems
        ]

    def list_entries(self, inventory: Inventory) -> Entries:
        pairing = pair_by_stem(self.annotation_files(inventory), inventory.images)
        found, sources = Entries(), defaultdict(list)
        for source, candidates in pairing.images.items():
            usual = frozenset({self.image_folder.lower()})
            images = prefer(candidates, partial(is_in, folders=usual))
            if len(images) > 1:
                images = self._named_by(inventory, source, images)
            sources[images[0] if images else self._absent_image(source)].append((source, images))
        for image, pairs in sources.items():
            load = partial(self._load, inventory, image, [name for name, _ in pairs], pairs[0][1])
            found.entries.append(Entry(image, pairs[0][0], load))
        taken = {image for images in pairing.images.values() for image in images}
        self._add_unannotated(found, inventory, taken)
        if pairing.spare:
            message = f'{len(pairing.spare)} annotation files, such as this, lie apart from the '
            message += 'others or repeat them, and are left out.'
            path = inventory.others[pairing.spare[0]]
            found.problems.append((None, Problem(path, message, False, 'layout')))
        return found

    def _absent_image(self, source: str) -> str:
        *folders, stem = stem_of(source).split('/')
        folders = [self.image_folder if f.lower() in LABEL_FOLDERS else f for f in folders]
        return '/'.join([*folders, f'{stem}.jpg'])

    def _named_by(self, inventory: Inventory, source: str, images: list[str]) -> list[str]:
        try:
            stated = self.parse(inventory.others[source], None).image_name
        except DataError:
            return images
        names = {source.rpartition('.')[0].rpartition('/')[2], file_name(written_path(stated))}
        return prefer(images, lambda image: file_name(image) in names)

    def _load(
        self, inventory: Inventory, image: str, sources: list[str], candidates: list[str]
    ) -> Sample:
        source, *others = (inventory.others[name] for name in sources)
        path = inventory.images.get(image)
        annotation = self.parse(source, path)
        if len(candidates) > 1:
            same_folder = len(set(map(parent_of, candidates))) == 1
            names = [file_name(name) if same_folder else name for name in candidates[:3]]
            raise DataError(f'{source}: it does not say whether it describes {" or ".join(names)}.')
        for other in others:
            if read_text(other) != read_text(source):
                raise DataError(f'{source}: {other} gives the same image other labels. Keep one.')
        identifier = self.sample_id(image, sources[0])
        path = path or inventory.folder / image
        return Sample(identifier, path, boxes=annotation.boxes, size=annotation.size)

    def _add_unannotated(self, found: Entries, inventory: Inventory, taken: set[str]) -> None:
        """Images among the annotated ones are entries. Others, such as plots, are not."""
        folders = {parent_of(entry.image) for entry in found.entries}
        stems = {bare_stem(image) for image in taken}
        elsewhere = []
        for image, path in inventory.images.items():
            if image in taken:
                continue
            if is_in(image, IMAGE_FOLDERS) or parent_of(image) in folders:
                load = partial(Sample, self.sample_id(image, None), path)
                found.entries.append(Entry(image, None, load if self.absent_means_empty else None))
            elif '/' in image and path.stem not in stems:
                elsewhere.append(path)
        if elsewhere:
            message = f'{len(elsewhere)} images, such as this, are in folders that have no '
            message += 'annotations, and are left out.'
            problem = Problem(elsewhere[0], message, False, 'missing-annotation')
            found.problems.append((None, problem))
