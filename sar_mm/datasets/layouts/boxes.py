"""Making and checking a scene's boxes, whichever format they came in."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.datasets.samples import Box, Listing, Point, Problem, Sample
from sar_mm.errors import DataError
from sar_mm.imagery import image_size

MAX_BOXES = 100_000
#: Tools that count pixels from 1, or that round, put a box this far past the edge.
EDGE_TOLERANCE = 1.0
#: A box with less of its area in the image was drawn on another image, or in other units.
MIN_INSIDE = 0.5
#: How far four corners drawn by hand may be from a rectangle, as a share of its diagonal.
RECTANGLE_TOLERANCE = 0.15
#: A rectangle that fills this share of the upright box around it counts as that box.
UPRIGHT_AREA = 0.97
#: Such data would otherwise be taught as scenes with no target.
ONLY_TAGS = (
    'whole images are tagged, and none has a box. To classify chips, put them in a folder for each '
    'class or list them in a CSV file. If they hold no target, add --layout EmptyScenes.'
)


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


def points_of(values: Sequence[Any]) -> list[Point]:
    """Points from a flat list: x, y, x, y and so on. A missing last y becomes NaN."""
    numbers = [*map(number, values), math.nan]
    return list(zip(numbers[:-1:2], numbers[1::2], strict=True))


def box_around(name: str, points: Sequence[Point], ignored: bool = False) -> Box:
    """The upright box around some points."""
    if not points or not math.isfinite(sum(map(sum, points))):
        return Box(name, math.nan, math.nan, math.nan, math.nan, ignored)
    xs, ys = zip(*points, strict=True)
    return Box(name, min(xs), min(ys), max(xs), max(ys), ignored)


def rotated_box(name: str, corners: Sequence[Point], ignored: bool = False) -> Box:
    """A box that keeps its four corners."""
    a, b, c, d = corners
    # Corners that were clicked in the shape of a Z enclose less area than the same ones in order.
    in_order = max([(a, b, c, d), (a, b, d, c), (a, c, b, d)], key=_area)
    return box_around(name, corners, ignored)._replace(corners=in_order)


def _area(quadrilateral: Sequence[Point]) -> float:
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = quadrilateral
    return abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / 2


def polygon_box(name: str, points: Sequence[Point], ignored: bool = False) -> Box:
    """The box around a polygon. It keeps the corners if they form a rotated rectangle."""
    box, points = box_around(name, points, ignored), list(dict.fromkeys(points))
    if len(points) != 4:
        return box
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = points
    # The diagonals of a rectangle have the same length and the same midpoint.
    diagonals = math.hypot(cx - ax, cy - ay), math.hypot(dx - bx, dy - by)
    offset = math.hypot(ax + cx - bx - dx, ay + cy - by - dy) / 2
    error = max(offset, abs(diagonals[0] - diagonals[1]))
    is_upright = _area(points) >= UPRIGHT_AREA * (box.x2 - box.x1) * (box.y2 - box.y1)
    if is_upright or not error <= RECTANGLE_TOLERANCE * max(diagonals):
        return box
    return box._replace(corners=tuple(points))


def rotate(box: Box, radians: float) -> Box:
    """A box turned clockwise on the screen about its centre, as CVAT and roLabelImg state it."""
    width, height = box.x2 - box.x1, box.y2 - box.y1
    if not (width > 0 and height > 0):
        return box
    cos, sin = (math.cos(radians), math.sin(radians)) if math.isfinite(radians) else (math.nan,) * 2
    x, y = box.x1 + width / 2, box.y1 + height / 2
    offsets = [(u * width / 2, v * height / 2) for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    corners = [(x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in offsets]
    return rotated_box(box.name, corners, box.ignored)


def with_cvat_rotation(box: Box, degrees: object) -> Box:
    """CVAT writes a rotated box unrotated, with its angle as an attribute."""
    angle = number(degrees)
    return rotate(box, math.radians(angle)) if angle and math.isfinite(angle) else box


def without_area(name: str, points: Sequence[Point]) -> Box:
    """What stands for a point or a line, which is then reported and left out."""
    return box_around(name, points[:1])


def check_count(source: Path, count: int) -> None:
    if count > MAX_BOXES:
        raise DataError(
            f'{source}: {count:,} boxes in one image is past the limit of {MAX_BOXES:,}.'
        )


def add_scene(listing: Listing, sample: Sample, source: Path, found: bool, where: str = '') -> None:
    """List a scene with its valid boxes, and report the others against the file ``source``."""
    size = sample.size
    # The header is read only if the annotation's own size does not contain every box.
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
        valid, fault, fatal = _check_box(box, size)
        if valid:
            kept.append(valid)
        if fault:
            corners = ', '.join(f'{value:g}' for value in box[1:5])
            message = f'the {box.name} box ({corners}){where} {fault}.'
            problems.append(Problem(source, message, fatal, 'box', (box.name,)))
    return tuple(kept), problems


def _check_box(box: Box, size: tuple[int, int] | None) -> tuple[Box | None, str, bool]:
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
    if inside < MIN_INSIDE:
        return None, f'lies outside the {width} x {height} px image', True
    if box.corners:
        # A rotated box around a target at the edge normally reaches past it.
        return cut, '', False
    return cut, f'reaches past the {width} x {height} px image, and is cut back', False


def _is_inside(box: Box, size: tuple[int, int]) -> bool:
    return (
        -EDGE_TOLERANCE <= box.x1 < size[0]
        and -EDGE_TOLERANCE <= box.y1 < size[1]
        and 0 < box.x2 <= size[0] + EDGE_TOLERANCE
        and 0 < box.y2 <= size[1] + EDGE_TOLERANCE
    )
