"""Writing made scenes in the VOC layout."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError

Picture = tuple[np.ndarray, Sequence[Box]]


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise DataError(f'{folder} is not empty; name a new folder for the scenes.')


def write_image(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(path, quality=95)


def write_voc(root: Path, splits: Mapping[str, Iterable[Picture]], origin: str) -> None:
    """``origin`` says how the scenes were made, in the folder's README and in each annotation."""
    require_empty(root)
    for folder in ('Annotations', 'ImageSets/Main'):
        (root / folder).mkdir(parents=True)
    count = 0
    for split, pictures in splits.items():
        stems = []
        for pixels, boxes in pictures:
            count += 1
            stems.append(f'0{count}')
            write_image(root / 'JPEGImages' / f'{stems[-1]}.jpg', pixels)
            annotation = voc_annotation(pixels.shape[::-1], boxes, origin)
            annotation.write(root / 'Annotations' / f'{stems[-1]}.xml', encoding='utf-8')
        (root / 'ImageSets/Main' / f'{split}.txt').write_text('\n'.join(stems) + '\n')
    (root / 'README.txt').write_text(f'{origin}\n', encoding='utf-8')


def voc_annotation(
    size: Sequence[int], boxes: Sequence[Box], origin: str
) -> ElementTree.ElementTree:
    """The upright boxes of an image of this width and height."""

    def add(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in values.items():
            ElementTree.SubElement(element, name).text = str(value)
        return element

    root = ElementTree.Element('annotation')
    add(root, 'source', database=origin)
    add(root, 'size', width=size[0], height=size[1])
    for box in boxes:
        target = add(root, 'object', name=box.name)
        add(target, 'bndbox', xmin=box.x1, ymin=box.y1, xmax=box.x2, ymax=box.y2)
    return ElementTree.ElementTree(root)
