"""LabelMe and X-AnyLabeling: one JSON file for each image."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.annotated import Entries
from sar_mm.datasets.layouts.boxes import (
    ONLY_TAGS,
    box_around,
    check_count,
    number,
    polygon_box,
    rotated_box,
    stated_size,
    without_area,
)
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.inventory import Inventory
from sar_mm.datasets.layouts.per_image import Annotation, PerImageLayout
from sar_mm.datasets.layouts.text import is_true, name_in, read_json, records
from sar_mm.datasets.samples import UNDECIDED, Box, Point
from sar_mm.errors import DataError
from sar_mm.registry import LAYOUTS

_WITHOUT_AREA = ('point', 'points', 'line', 'linestrip')


@LAYOUTS.register_module()
class LabelMe(PerImageLayout):
    """Polygons that have the same label and ``group_id`` are pieces of one target."""

    kind, suffix = Kind.LABELME, '.json'
    advice = 'LabelMe and X-AnyLabeling save a JSON file for each image. Keep both in the folder.'

    def list_entries(self, inventory: Inventory) -> Entries:
        flagged = None
        for name in self.annotation_files(inventory):
            try:
                content = read_json(source := inventory.others[name])
                if records(source, content, 'shapes'):
                    break
            except DataError:
                break
            if isinstance(flags := content.get('flags'), dict) and any(flags.values()):
                flagged = source
        else:
            if flagged:
                raise DataError(f'{flagged}: {ONLY_TAGS}')
        return super().list_entries(inventory)

    def parse(self, source: Path, image: Path | None) -> Annotation:
        content = read_json(source)
        shapes = records(source, content, 'shapes')
        check_count(source, len(shapes))
        boxes: dict[object, Box] = {}
        for position, shape in enumerate(shapes, 1):
            box = _box(source, position, shape)
            is_piece = shape.get('group_id') is not None and _shape_type(shape) == 'polygon'
            key = (box.name, str(shape['group_id'])) if is_piece else position
            if other := boxes.get(key):
                box = box_around(
                    box.name, [box[1:3], box[3:5], other[1:3], other[3:5]], box.ignored
                )
            if box.name != '_background_':
                boxes[key] = box
        size = stated_size(content.get('imageWidth'), content.get('imageHeight'))
        return Annotation(tuple(boxes.values()), size, name_in(content.get('imagePath')))


def _shape_type(shape: dict[str, Any]) -> str:
    return str(shape.get('shape_type') or 'polygon')


def _box(source: Path, position: int, shape: dict[str, Any]) -> Box:
    name, pairs, form = name_in(shape.get('label')), shape.get('points'), _shape_type(shape)
    if not name:
        raise DataError(f'{source}: shape {position} has no "label".')
    if not isinstance(pairs, list) or not all(isinstance(p, list) and len(p) == 2 for p in pairs):
        raise DataError(f'{source}: the "points" of shape {position} are not pairs of x and y.')
    points: list[Point] = [(number(x), number(y)) for x, y in pairs]
    flags = shape.get('flags')
    ignored = is_true(shape.get('difficult')) or (
        isinstance(flags, dict) and is_true(flags.get('difficult'))
    )
    if name == '__ignore__':
        name, ignored = UNDECIDED, True
    if form in _WITHOUT_AREA:
        return without_area(name, points)
    if form in ('rotation', 'oriented_rectangle') and len(points) == 4:
        return rotated_box(name, points, ignored)
    if form == 'circle' and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        return box_around(name, [(x - radius, y - radius), (x + radius, y + radius)], ignored)
    if form in ('rectangle', 'mask', 'polygon', 'quadrilateral'):
        return polygon_box(name, points, ignored)
    raise DataError(
        f'{source}: shape {position} is a {form} of {len(points)} points, which cannot be read.'
    )
