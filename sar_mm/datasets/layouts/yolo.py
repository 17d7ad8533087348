"""YOLO: one text file for each image, with classes as numbers and boxes as shares of its size."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from sar_mm.datasets.layouts.annotated import Entries
from sar_mm.datasets.layouts.boxes import check_count, number, points_of, polygon_box
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import (
    parent_of,
    part_of,
    relative_id,
    stem_of,
    tails,
    written_path,
)
from sar_mm.datasets.layouts.inventory import Inventory, inventory_of, remembered
from sar_mm.datasets.layouts.matching import ImageFinder, nearest_file
from sar_mm.datasets.layouts.per_image import Annotation, PerImageLayout
from sar_mm.datasets.layouts.splits import SplitSource
from sar_mm.datasets.layouts.text import read_class_names, read_lines, read_text
from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError
from sar_mm.imagery import image_size
from sar_mm.registry import LAYOUTS

MAX_SETTINGS_BYTES = 1 << 20


@LAYOUTS.register_module()
class YOLO(PerImageLayout):
    """An image with no label file holds no target. An oriented box keeps its corners."""

    kind, suffix, absent_means_empty, accepts_file = Kind.YOLO, '.txt', True, True
    advice = (
        'A YOLO folder holds images/ and labels/, either of which may be in or around train/, '
        'val/ and test/, and the class names in data.yaml or classes.txt.'
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        #: For each folder of labels: its class names, and whether keypoints follow each box.
        self._formats: dict[Path, tuple[dict[int, str], bool]] = {}

    @remembered
    def inventory(self, data: Path) -> Inventory:
        inventory = super().inventory(data)
        files = self._settings_files(inventory)
        if len(files) == 1 and (inventory.chosen or not inventory.images):
            # The YAML file may lie apart from the data that its `path` names.
            source = inventory.others[files[0]]
            stated = _read_settings(source).get('path')
            folder = source.parent / written_path(str(stated or '.'))
            if _exists(folder) and not folder.resolve().is_relative_to(inventory.folder.resolve()):
                found = inventory_of(folder.resolve())
                others = {**found.others, source.name: source}
                return replace(found, others=others, chosen={source.name})
        return inventory

    def sample_id(self, image: str, source: str | None) -> str:
        return re.sub(r'(?i)(?<![^/])images/', 'images/', stem_of(image))

    def _settings_files(self, inventory: Inventory) -> list[str]:
        """One YAML file for each folder that has any."""
        names = sorted(inventory.chosen) or inventory.of_kind(Kind.SETTINGS)
        ranked = sorted(names, key=lambda name: inventory.others[name].stem != 'data')
        return list({parent_of(name): name for name in reversed(ranked)}.values())

    def list_entries(self, inventory: Inventory) -> Entries:
        found = super().list_entries(inventory)
        folders = {parent_of(entry.source): entry.source for entry in found.entries if entry.source}
        settings, lists = self._settings_files(inventory), inventory.of_kind(Kind.CLASS_NAMES)
        for label in folders.values():
            if name := nearest_file(label, settings):
                content = _read_settings(inventory.others[name])
                names = _names_in_settings(inventory.others[name], content.get('names'))
            elif name := nearest_file(label, lists):
                content, names = {}, dict(enumerate(read_class_names(inventory.others[name])))
            else:
                raise DataError(
                    f'{inventory.folder}: its YOLO labels are only numbers. Name the classes in '
                    'classes.txt, one to a line, or under `names` in data.yaml.'
                )
            self._formats[inventory.others[label].parent] = names, 'kpt_shape' in content
        return found

    def split_sources(
        self, inventory: Inventory, finder: ImageFinder, annotations: Collection[str]
    ) -> list[SplitSource]:
        files = self._settings_files(inventory) if self.test_list is None else []
        stated = [source for name in files for source in _stated_sources(inventory, finder, name)]
        parts = {source.part for source in stated if source.exists}
        usual = super().split_sources(inventory, finder, annotations)
        usual = [source for source in usual if source.part not in parts]
        # A list in the usual place stands in for one at a path of another machine.
        parts = {source.part for source in usual}
        return [source for source in stated if source.part not in parts] + usual

    def parse(self, source: Path, image: Path | None) -> Annotation:
        names, has_keypoints = self._formats.get(source.parent, ({}, False))
        lines = read_lines(source)
        check_count(source, len(lines))
        # With no image to give a size, the boxes stay shares of it.
        width, height = size = image_size(image) if image else (1, 1)
        boxes = []
        for position, line in enumerate(lines, 1):
            if not line or line.startswith('#'):
                continue
            index, *values = map(number, line.split())
            if has_keypoints:
                del values[4:]
            # A last, odd number is the score that a detector gave the box.
            if len(values) < 4 or len(values) == 7 or not math.isfinite(index + sum(values)):
                raise DataError(
                    f'{source}: line {position} is not five numbers with spaces between them: the '
                    'class, then the centre x, centre y, width and height from 0 to 1.'
                )
            if index not in names:
                raise DataError(
                    f'{source}: line {position} has class {index:g}, which has no name.'
                )
            points = [(x * width, y * height) for x, y in points_of(values)[: len(values) // 2]]
            if len(points) > 2:
                boxes.append(polygon_box(names[int(index)], points))
            else:
                (x, y), (w, h) = points
                boxes.append(Box(names[int(index)], x - w / 2, y - h / 2, x + w / 2, y + h / 2))
        # As in Ultralytics, a repeated line is one target.
        return Annotation(tuple(dict.fromkeys(boxes)), size if image else None)


@remembered
def _read_settings(path: Path) -> dict[str, Any]:
    try:
        # This loader builds only text, so a class called `no` or `007` keeps its name.
        content = yaml.load(read_text(path, MAX_SETTINGS_BYTES).rstrip('\x1a'), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        reason = ' '.join(str(error).split())
        raise DataError(f'{path}: the YAML is malformed: {reason}') from error
    return content if isinstance(content, dict) else {}


def _names_in_settings(source: Path, names: object) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch(r'\d{1,9}', key) and isinstance(name, str) and name.strip()
        for key, name in names.items()
    ):
        raise DataError(f'{source}: `names` is a list of class names, or maps numbers to them.')
    return {int(key): name.strip() for key, name in names.items()}


def _stated_sources(inventory: Inventory, finder: ImageFinder, name: str) -> Iterator[SplitSource]:
    """The folders and lists that a YAML file gives for each part."""
    source, top = inventory.others[name], inventory.folder.resolve()
    settings = _read_settings(source)
    stated = written_path(str(settings.get('path') or '.'))
    bases = [source.parent / stated, *(source.parent / tail for tail in tails(stated))]
    bases += [source.parent, inventory.folder]
    for key, entries in settings.items():
        if entries in ('', 'null', '~') or not (part := part_of(key)):
            continue
        if key != part and part in settings:
            continue
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise DataError(f'{source}: {key} is a path or a list of paths.')
            written = written_path(entry)
            is_list = written.lower().endswith('.txt')
            options = [base / tail for tail in [written, *tails(written)] for base in bases]
            # Links are kept, since images are known by the path that leads to them.
            paths = [Path(os.path.abspath(path)) for path in options if _exists(path)]  # noqa: PTH100
            folder = Path(os.path.abspath(inventory.folder))  # noqa: PTH100
            inside = [path for path in paths if path.is_relative_to(folder)]
            inside += [folder / p.relative_to(top) for p in paths if p.is_relative_to(top)]
            if is_list and paths:
                yield SplitSource(part, (inside or paths)[0], finder.home_of(name))
            elif inside:
                yield SplitSource(part, inside[0], relative_id(inside[0], folder), is_list=False)
            else:
                yield SplitSource(part, options[0], '', is_list, exists=False)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
