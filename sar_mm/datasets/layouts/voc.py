"""Pascal VOC: one XML file for each image, with upright or rotated boxes."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from sar_mm.datasets.layouts.boxes import (
    check_count,
    number,
    points_of,
    rotate,
    rotated_box,
    stated_size,
    with_cvat_rotation,
)
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.per_image import Annotation, PerImageLayout
from sar_mm.datasets.layouts.text import is_true, parse_xml, read_text
from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class VOC(PerImageLayout):
    """Coordinates are taken as they are written. Rotated boxes are roLabelImg's or SSDD's.

    Args:
        rotated: Of an object that has both an upright and a rotated box, take the rotated one.
    """

    kind, suffix, image_folder = Kind.VOC, '.xml', 'JPEGImages'
    advice = (
        'A VOC folder holds Annotations/ with one XML file for each image in JPEGImages/ and, '
        'if it is split, ImageSets/Main/train.txt and test.txt.'
    )

    def __init__(self, rotated: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.rotated = rotated

    def parse(self, source: Path, image: Path | None) -> Annotation:
        tree = parse_xml(source, read_text(source))
        if tree.tag != 'annotation':
            raise DataError(f'{source}: a VOC file starts with <annotation>, not <{tree.tag}>.')
        objects = tree.findall('object')
        if not objects and tree.find('*/object') is not None:
            raise DataError(f'{source}: in a VOC file, each <object> is directly in <annotation>.')
        check_count(source, len(objects))
        return Annotation(
            tuple(_box(source, n, target, self.rotated) for n, target in enumerate(objects, 1)),
            stated_size(tree.findtext('size/width'), tree.findtext('size/height')),
            tree.findtext('filename', '').strip(),
        )


def _box(source: Path, position: int, target: Element, rotated: bool) -> Box:
    def numbers(element: Element, *tags: str) -> list[float]:
        return [number(element.findtext(tag)) for tag in tags]

    name, difficult = target.findtext('name', '').strip(), is_true(target.findtext('difficult'))
    if not name:
        raise DataError(f'{source}: object {position} has no <name>.')
    rotated = rotated or target.find('bndbox') is None
    if rotated and (shape := target.find('robndbox')) is not None:
        x, y, width, height, radians = numbers(shape, 'cx', 'cy', 'w', 'h', 'angle')
        upright = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return rotate(Box(name, *upright, difficult), radians)
    if rotated and (shape := target.find('rotated_bndbox')) is not None:
        corners = numbers(shape, 'x1', 'y1', 'x2', 'y2', 'x3', 'y3', 'x4', 'y4')
        return rotated_box(name, points_of(corners), difficult)
    if (shape := target.find('bndbox')) is None:
        raise DataError(f'{source}: object {position} has no <bndbox> or <robndbox>.')
    x1, y1, x2, y2 = numbers(shape, 'xmin', 'ymin', 'xmax', 'ymax')
    degrees = target.findtext('attributes/attribute[name="rotation"]/value')
    return with_cvat_rotation(Box(name, x1, y1, x2, y2, difficult), degrees)
