"""CVAT's own XML format, "CVAT for images 1.1"."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from sar_mm.datasets.layouts.boxes import (
    ONLY_TAGS,
    box_around,
    check_count,
    number,
    points_of,
    polygon_box,
    stated_size,
    with_cvat_rotation,
    without_area,
)
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.indexed import IndexedLayout, Record
from sar_mm.datasets.layouts.text import MAX_LAYER_BYTES, is_true, parse_xml, read_text
from sar_mm.datasets.samples import Box, Problem
from sar_mm.errors import DataError
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class CVAT(IndexedLayout):
    """Boxes, polygons, ellipses and masks are targets. A project's subsets give the split."""

    kind, suffixes = Kind.CVAT, ('.xml',)
    advice = 'Export "CVAT for images 1.1". The folder holds annotations.xml and images/.'

    def parse(self, source: Path, problems: list[Problem]) -> Iterator[Record]:
        tree = parse_xml(source, read_text(source, MAX_LAYER_BYTES))
        if tree.find('track') is not None or tree.find('image') is None:
            raise DataError(f'{source}: it lists no images. Export it as "CVAT for images 1.1".')
        if {shape.tag for shape in tree.iterfind('image/*')} == {'tag'}:
            raise DataError(f'{source}: {ONLY_TAGS}')
        for image in tree.iterfind('image'):
            if not (name := image.get('name', '').strip()):
                raise DataError(f'{source}: each <image> needs a name.')
            shapes = [shape for shape in image if shape.tag != 'tag']
            check_count(source, len(shapes))
            boxes = tuple(_box(source, name, shape) for shape in shapes)
            size = stated_size(image.get('width'), image.get('height'))
            yield Record(name, boxes, size, subset=image.get('subset', ''))


def _box(source: Path, image: str, shape: Element) -> Box:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    if not (name := shape.get('label', '').strip()):
        raise DataError(f'{source}: a <{shape.tag}> of {image} has no label.')
    ignored = is_true(shape.findtext('attribute[@name="difficult"]'))
    points = points_of(re.split('[,;]', shape.get('points', '')))
    if shape.tag == 'box':
        x1, y1, x2, y2 = numbers('xtl', 'ytl', 'xbr', 'ybr')
        return with_cvat_rotation(Box(name, x1, y1, x2, y2, ignored), shape.get('rotation'))
    if shape.tag == 'polygon':
        return polygon_box(name, points, ignored)
    if shape.tag == 'mask':
        x, y, width, height = numbers('left', 'top', 'width', 'height')
        return Box(name, x, y, x + width, y + height, ignored)
    if shape.tag == 'ellipse':
        x, y, a, b = numbers('cx', 'cy', 'rx', 'ry')
        box = with_cvat_rotation(
            Box(name, x - a, y - b, x + a, y + b, ignored), shape.get('rotation')
        )
        if not box.corners:
            return box
        # The upright box around a rotated ellipse is smaller than the one around its corners.
        angle = math.radians(number(shape.get('rotation')))
        cos, sin = math.cos(angle), math.sin(angle)
        dx, dy = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        return box_around(name, [(x - dx, y - dy), (x + dx, y + dy)], ignored)
    if shape.tag in ('points', 'polyline'):
        return without_area(name, points)
    raise DataError(f'{source}: {image} has a <{shape.tag}>, which cannot be read as a box.')
