"""The parts of a scene that were not searched, as text short enough for a field of a GIS layer."""

from __future__ import annotations

import re
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sar_mm.imagery.regions import SearchRegion

#: The name of the field.
UNSEARCHED = 'unsearched'
#: Cells to a side. A Shapefile's field holds 254 characters, and each stands for four cells.
GRID = 30
_DIGITS = GRID * GRID // 4


def _edges(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    return np.linspace(0, width, GRID + 1), np.linspace(0, height, GRID + 1)


def encode_unsearched(region: SearchRegion, width: int, height: int) -> str:
    """One bit for each cell of a grid over a scene, set unless all of the cell is searched."""
    xs, ys = np.meshgrid(*_edges(width, height))
    cells = np.stack([xs[:-1, :-1], ys[:-1, :-1], xs[1:, 1:], ys[1:, 1:]], axis=-1)
    # The letter keeps a spreadsheet from taking the text for a number.
    return 'x' + np.packbits(~region.covers(cells.reshape(-1, 4))).tobytes().hex()[:_DIGITS]


def decode_unsearched(text: str, width: int, height: int) -> list[tuple[float, ...]]:
    """Rectangles x1, y1, x2, y2 that together are the cells that were not searched.

    Raises:
        ValueError: If ``encode_unsearched`` did not write the text.
    """
    if not re.fullmatch(f'x[0-9a-f]{{{_DIGITS}}}', text):
        raise ValueError(text)
    bits = f'{int(text[1:], 16):0{GRID * GRID}b}'
    xs, ys = (edges.tolist() for edges in _edges(width, height))
    rectangles: list[tuple[float, ...]] = []
    top = 0
    for row, same in groupby(bits[start : start + GRID] for start in range(0, len(bits), GRID)):
        bottom = top + len(list(same))
        for run in re.finditer('1+', row):
            rectangles.append((xs[run.start()], ys[top], xs[run.end()], ys[bottom]))
        top = bottom
    return rectangles
