"""Pictures of detections."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from sar_mm.imagery import Scene, preview

COLOURS = ('#56b4e9', '#e69f00', '#00d49a', '#f0e442', '#ff7ac8', '#ff6b4a', '#b39dff', '#ffffff')
SMALLEST_SIDE = 384
CAPTION_HEIGHT = 28


def draw_scene(
    path: Path, predictions: Sequence[Mapping[str, Any]], classes: Sequence[str]
) -> Image.Image:
    """A scene with its boxes. A large one is drawn at a few million pixels."""
    with Scene(path) as scene:
        picture = Image.fromarray(preview(scene.overview())).convert('RGB')
        growth = max(1, SMALLEST_SIDE / max(picture.size))
        picture = picture.resize((round(picture.width * growth), round(picture.height * growth)))
        scales = [picture.width / scene.width, picture.height / scene.height] * 2
    canvas, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    for prediction in reversed(predictions):
        index = classes.index(prediction['label'])
        colour = COLOURS[index % len(COLOURS)]
        box = [value * scale for value, scale in zip(prediction['box'], scales, strict=True)]
        canvas.rectangle(box, outline=colour, width=2)
        # Pillow's own font has only Latin letters.
        name = prediction['label'] if prediction['label'].isascii() else f'class {index + 1}'
        text = f'{name}{"?" if prediction["unknown"] else ""} {prediction["score"]:.2f}'
        place = min(box[0], picture.width - font.getlength(text)), max(box[1] - 14, 0)
        canvas.text(place, text, colour, font, stroke_width=1, stroke_fill='black')
    return picture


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
