"""Cutting a scene into overlapping tiles."""

from __future__ import annotations

from sar_mm.errors import ConfigError
from sar_mm.imagery.raster import Window


def tile_windows(width: int, height: int, size: int, overlap: int) -> list[Window]:
    """Row by row. The last tile is flush with the edge, so only a small scene gives small ones."""
    if not 0 <= overlap < size:
        raise ConfigError(f'Tiles of {size} px cannot overlap by {overlap} px.')

    def spans(length: int) -> list[tuple[int, int]]:
        last = max(length - size, 0)
        starts = [*range(0, last, size - overlap), last]
        return [(start, min(start + size, length)) for start in starts]

    columns = spans(width)
    return [(x1, y1, x2, y2) for y1, y2 in spans(height) for x1, x2 in columns]
