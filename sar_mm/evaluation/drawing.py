"""Pictures of detections."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sar_mm.imagery import Reading, Scene, preview

COLOURS = ('#56b4e9', '#e69f00', '#00d49a', '#f0e442', '#ff7ac8', '#ff6b4a', '#b39dff', '#ffffff')
SMALLEST_SIDE = 384
CAPTION_HEIGHT = 28
TAG_HEIGHT = 15
#: With more boxes than this, tags hold only numbers.
MAX_FULL_TAGS = 40

Rectangle = tuple[int, int, int, int]


def draw_scene(
    path: Path,
    predictions: Sequence[Mapping[str, Any]],
    classes: Sequence[str],
    reading: Reading | None = None,
) -> Image.Image:
    """A scene with its boxes, each tagged with its ``id``, and its class and score if they fit.

    A large scene is drawn at a few million pixels. A ``?`` marks an unknown target.
    """
    with Scene(path, reading=reading) as scene:
        picture = Image.fromarray(preview(scene.overview())).convert('RGB')
        growth = max(1, SMALLEST_SIDE / max(picture.size))
        picture = picture.resize((round(picture.width * growth), round(picture.height * growth)))
        scale = np.divide(picture.size, (scene.width, scene.height))
    canvas, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    outlines = [outline_of(prediction) * scale for prediction in predictions]
    labels = [classes.index(prediction['label']) for prediction in predictions]
    colours = [COLOURS[label % len(COLOURS)] for label in labels]
    covered = np.zeros((picture.height, picture.width), bool)
    for outline, colour in zip(outlines[::-1], colours[::-1], strict=True):
        ring = [tuple(point) for point in outline[[0, 1, 2, 3, 0, 1]].tolist()]
        # The black edge keeps a pale colour visible on bright land.
        canvas.line(ring, 'black', 4, joint='curve')
        canvas.line(ring, colour, 2, joint='curve')
        covered[_slices(_bounds(outline))] = True
    for index, prediction in enumerate(predictions):
        number, mark = prediction.get('id', index + 1), '?' * prediction['unknown']
        # Pillow's own font has only Latin letters.
        name = (
            prediction['label'] if prediction['label'].isascii() else f'class {labels[index] + 1}'
        )
        texts = [
            f'{number} {" ".join(name.split())}{mark} {prediction["score"]:.2f}',
            f'{number}{mark}',
        ]
        texts = texts[len(predictions) > MAX_FULL_TAGS :]
        options = [
            (text, place)
            for text in texts
            for place in _tag_places(outlines[index], round(font.getlength(text)) + 6, picture.size)
        ]
        text, place = min(options, key=lambda option: covered[_slices(option[1])].sum())
        covered[_slices(place)] = True
        canvas.rectangle((*place[:2], place[2] - 1, place[3] - 1), colours[index], 'black')
        canvas.text((place[0] + 3, place[1]), text, 'black', font)
    return picture


def outline_of(prediction: Mapping[str, Any]) -> np.ndarray:
    """The four corners of a detection: its ``corners``, or else those of its ``box``."""
    if prediction.get('corners') is not None:
        return np.array(prediction['corners'], float)
    x1, y1, x2, y2 = prediction['box']
    return np.array([(x1, y1), (x1, y2), (x2, y2), (x2, y1)], float)


def _bounds(outline: np.ndarray) -> Rectangle:
    """With room for the line."""
    (x1, y1), (x2, y2) = outline.min(axis=0) - 2, outline.max(axis=0) + 3
    return int(x1), int(y1), int(x2), int(y2)


def _slices(rectangle: Rectangle) -> tuple[slice, slice]:
    x1, y1, x2, y2 = (max(value, 0) for value in rectangle)
    return slice(y1, y2), slice(x1, x2)


def _tag_places(outline: np.ndarray, width: int, size: tuple[int, int]) -> list[Rectangle]:
    """Above, below, right and left of a box, and inside the picture."""
    x1, y1, x2, y2 = _bounds(outline)
    corners = np.array([(x1, y1 - TAG_HEIGHT), (x1, y2), (x2, y1), (x1 - width, y1)])
    corners = np.minimum(corners, np.subtract(size, (width, TAG_HEIGHT))).clip(0)
    return [(x, y, x + width, y + TAG_HEIGHT) for x, y in corners.tolist()]


def captioned_grid(rows: Mapping[str, Sequence[Image.Image]]) -> Image.Image:
    """Rows of pictures, each row under its caption."""
    pictures = [picture for row in rows.values() for picture in row]
    width = max(picture.width for picture in pictures) + 4
    height = max(picture.height for picture in pictures) + CAPTION_HEIGHT
    sheet = Image.new(
        'RGB', (width * max(map(len, rows.values())) - 4, height * len(rows)), 'white'
    )
    for line, (caption, row) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((4, line * height + 5), caption, 'black', font_size=16)
        for column, picture in enumerate(row):
            sheet.paste(picture, (column * width, line * height + CAPTION_HEIGHT))
    return sheet
