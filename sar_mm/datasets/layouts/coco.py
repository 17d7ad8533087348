"""COCO: one JSON file for each split."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.boxes import (
    check_count,
    number,
    points_of,
    polygon_box,
    stated_size,
    with_cvat_rotation,
)
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import written_path
from sar_mm.datasets.layouts.indexed import IndexedLayout, Record
from sar_mm.datasets.layouts.inventory import Inventory, remembered
from sar_mm.datasets.layouts.matching import ImageFinder
from sar_mm.datasets.layouts.text import MAX_INDEX_BYTES, is_true, name_in, read_json, records
from sar_mm.datasets.samples import Box, Problem
from sar_mm.errors import ConfigError, DataError
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class COCO(IndexedLayout):
    """A category is its name; its id only joins it to its boxes within one file.

    Args:
        files: The JSON file of each of ``train``, ``val`` and ``test``, if the names do not tell.
    """

    kind, suffixes = Kind.COCO, ('.json',)
    advice = (
        'A COCO folder holds annotations/train.json and test.json, or a single JSON file, with '
        'the images in images/ or in a folder for each split.'
    )

    def __init__(self, files: Mapping[str, str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.files = {part: written_path(str(name)) for part, name in (files or {}).items()}
        if unknown := self.files.keys() - {'train', 'val', 'test'}:
            raise ConfigError(f'The keys of files are train, val and test, not {sorted(unknown)}.')

    @remembered
    def inventory(self, data: Path) -> Inventory:
        inventory = super().inventory(data)
        if not self.files:
            return inventory
        named = {name: inventory.folder / name for name in self.files.values()}
        return replace(inventory, others={**inventory.others, **named}, chosen=set(named))

    def index_files(
        self, inventory: Inventory, finder: ImageFinder
    ) -> list[tuple[str, str | None]]:
        if self.files:
            return [(name, part) for part, name in self.files.items()]
        return super().index_files(inventory, finder)

    def parse(self, source: Path, problems: list[Problem]) -> Iterator[Record]:
        content = read_json(source, MAX_INDEX_BYTES)
        images = _by_id(source, content, 'images', 'file_name')
        # The test file of a challenge lists only images.
        targets = records(source, content, 'annotations') if 'annotations' in content else []
        classes = _by_id(source, content, 'categories', 'name') if targets else {}
        boxes: dict[str, list[Box]] = {key: [] for key in images}
        for position, target in enumerate(targets, 1):
            image, category = _key(target.get('image_id')), _key(target.get('category_id'))
            name = name_in(classes[category]['name']) if category in classes else None
            if name is None:
                fault = f'has the category id {category}, which is not among its categories'
            elif image not in boxes:
                fault = f'has the image id {image}, which is not among its images'
            elif not isinstance(target.get('bbox'), list) or len(target['bbox']) != 4:
                fault = 'has no bbox of x, y, width and height'
            else:
                boxes[image].append(_box(name, target))
                check_count(source, len(boxes[image]))
                continue
            names = (name,) if name else None
            problems.append(Problem(source, f'annotation {position} {fault}.', names=names))
        # CVAT puts the images of instances_NAME.json in images/NAME/, whatever the name.
        subset = source.stem.partition('instances_')[2]
        for key, record in images.items():
            size = stated_size(record.get('width'), record.get('height'))
            yield Record(name_in(record['file_name']), tuple(boxes[key]), size, subset=subset)


def _box(name: str, target: dict[str, Any]) -> Box:
    x, y, width, height = map(number, target['bbox'])
    ignored = is_true(target.get('iscrowd')) or is_true(target.get('ignore'))
    box = Box(name, x, y, x + width, y + height, ignored)
    if isinstance(attributes := target.get('attributes'), dict):
        box = with_cvat_rotation(box, attributes.get('rotation'))
    # Sets with rotated boxes store the four corners as the only polygon.
    match target.get('segmentation'):
        case [list(values)] if len(values) in (8, 10) and not box.corners:
            return box._replace(corners=polygon_box(name, points_of(values)).corners)
    return box


def _key(identifier: object) -> str:
    """Converters write one id as 1, 1.0 or "1"."""
    return str(identifier).removesuffix('.0')


def _by_id(source: Path, content: object, section: str, field: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for record in records(source, content, section):
        if record.get('id') is None or not name_in(record.get(field)):
            raise DataError(f'{source}: each of its {section} needs an "id" and a "{field}".')
        if found.setdefault(_key(record['id']), record)[field] != record[field]:
            raise DataError(f'{source}: two of its {section} have the id {record["id"]}.')
    return found
