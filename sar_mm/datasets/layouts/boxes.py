"""Checking a scene's boxes, whichever format they came in."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.datasets.samples import Box, Listing, Problem, Sample
from sar_mm.errors import DataError
from sar_mm.imagery import image_size

MAX_BOXES = 100_000
#: Tools that count pixels from 1, or that round, put a box this far past the edge.
EDGE_TOLERANCE = 1.0
#: A box with less of its area in the image was drawn on another image, or in other units.
LEAST_INSIDE = 0.5


def number(value: Any) -> float:
    """A coordinate, or NaN, which the box's check then reports."""
    # A comma is a decimal one, but 1,234 could as well be a thousand and more.
    if isinstance(value, str) and ',' in value and not re.search(r'[1-9]\d*,\d{3}\s*$', value):
        value = value.replace(',', '.')
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Labelling tools write 0 when they do not know."""
    width, height = number(width), number(height)
    return (round(width), round(height)) if 1 <= width < 2**31 and 1 <= height < 2**31 else None


def enclose_rotated(box: Box, rotation: object) -> Box:
    """CVAT writes a rotated box unrotated, with its degrees about the centre as an attribute."""
    angle = math.radians(number(rotation))
    width, height = box.x2 - box.x1, box.y2 - box.y1
    if not (angle and math.isfinite(angle) and width > 0 and height > 0):
        return box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    dx, dy = (width * cos + height * sin - width) / 2, (width * sin + height * cos - height) / 2
    return box._replace(x1=box.x1 - dx, y1=box.y1 - dy, x2=box.x2 + dx, y2=box.y2 + dy)


def check_count(source: Path, count: int) -> None:
    if count > MAX_BOXES:
        raise DataError(
            f'{source}: {count:,} boxes in one image is past the limit of {MAX_BOXES:,}.'
        )


def add_scene(listing: Listing, sample: Sample, source: Path, found: bool, where: str = '') -> None:
    """List a scene with its sound boxes, and report the others against the file ``source``."""
    size = sample.size
    # The header is read only if the annotation's own size does not vouch for every box.
    if found and sample.boxes and not (size and all(_is_inside(b, size) for b in sample.boxes)):
        with suppress(DataError):
            size = image_size(sample.path)
    boxes, problems = _check_boxes(sample.boxes, size, source, where)
    listing.problems += problems
    if problems or sample.size is None:
        sample = replace(sample, boxes=boxes, size=sample.size or size)
    (listing.samples if found else listing.missing).append(sample)


def _check_boxes(
    boxes: tuple[Box, ...], size: tuple[int, int] | None, source: Path, where: str = ''
) -> tuple[tuple[Box, ...], list[Problem]]:
    kept, problems = [], []
    for box in boxes:
        sound, fault, fatal = _judge(box, size)
        if sound:
            kept.append(sound)
        if fault:
            corners = ', '.join(f'{value:g}' for value in box[1:5])
            message = f'the {box.name} box ({corners}){where} {fault}.'
            problems.append(Problem(source, message, fatal, 'box', (box.name,)))
    return tuple(kept), problems


def _judge(box: Box, size: tuple[int, int] | None) -> tuple[Box | None, str, bool]:
    """The box to keep, what is wrong with it, and whether that is fatal."""
    x1, y1, x2, y2 = box[1:5]
    if not math.isfinite(x1 + y1 + x2 + y2):
        return None, 'has a coordinate that is missing or not a number', True
    if x2 < x1 or y2 < y1:
        return None, 'is inverted: its second corner comes before its first', True
    if x2 == x1 or y2 == y1:
        return None, 'has no area, and is left out', False
    if size is None or _is_inside(box, size):
        return box, '', False
    width, height = size
    cut = box._replace(x1=max(x1, 0), y1=max(y1, 0), x2=min(x2, width), y2=min(y2, height))
    inside = max(cut.x2 - cut.x1, 0) / (x2 - x1) * max(cut.y2 - cut.y1, 0) / (y2 - y1)
    if inside < LEAST_INSIDE:
        return None, f'lies outside the {width} x {height} px image', True
    return cut, f'reaches past the {width} x {height} px image, and is cut back', False


def _is_inside(box: Box, size: tuple[int, int]) -> bool:
    return (
        -EDGE_TOLERANCE <= box.x1 < size[0]
        and -EDGE_TOLERANCE <= box.y1 < size[1]
        and 0 < box.x2 <= size[0] + EDGE_TOLERANCE
        and 0 < box.y2 <= size[1] + EDGE_TOLERANCE
    )
