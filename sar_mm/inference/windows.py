"""Which windows of a scene a detector is run on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import Any, NamedTuple

from sar_mm.imagery import Scene, Window, tile_windows

#: For a model whose config says nothing. It takes the papers' largest scenes whole.
DEFAULT_TILING = dict(tile=2048, overlap=256)
_NOT_GEOMETRY = ('LoadSarImage', 'LoadImageFromFile', 'LoadAnnotations', 'Inputs')


class Tile(NamedTuple):
    #: In the file's pixels, as ``overlap`` is.
    window: Window
    overlap: int
    #: The pass that it belongs to, or ``None`` if it is the whole scene.
    reduction: int | None


def geometry_of(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The transforms of a config's test pipeline that crop or resize."""
    pipeline = config['test_dataloader']['dataset']['pipeline']
    return [item for item in pipeline if not item['type'].endswith(_NOT_GEOMETRY)]


def tiling_like(sizes: Iterable[tuple[int, int]]) -> dict[str, int]:
    """Tiling for a detector that resizes its input, from its training images' sizes.

    A large scene is cut into tiles of their usual size, so that its targets are magnified as
    theirs were. An image no larger than the largest of them is taken whole, as that one was.
    """
    sides = [max(size) for size in sizes]
    return dict(tile=median_low(sides), overlap=median_low(sides) // 4, whole=max(sides))


def plan_tiles(scene: Scene, tiling: Mapping[str, int], reductions: Sequence[int]) -> list[Tile]:
    """The tiles of each pass. The sizes in ``tiling`` are in the pixels that the model sees."""
    lengths = scene.width, scene.height
    longest = max(n * factor for n, factor in zip(lengths, scene.magnification, strict=True))
    if longest <= max(tiling['tile'], tiling.get('whole', 0)):
        return [Tile((0, 0, *lengths), 0, None)]
    tiles = []
    for reduction in reductions:
        sides = [math.ceil(tiling['tile'] * reduction / f) for f in scene.magnification]
        overlaps = [int(tiling['overlap'] * reduction / f) for f in scene.magnification]
        columns, rows = (
            [window[::2] for window in tile_windows(length, 1, side, overlap)]
            for length, side, overlap in zip(lengths, sides, overlaps, strict=True)
        )
        windows = [(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns]
        tiles += [Tile(window, min(overlaps), reduction) for window in windows]
    return tiles
