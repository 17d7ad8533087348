"""Cutting a large annotated scene into windows small enough to train on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sar_mm.datasets.samples import Box, Sample, share_of
from sar_mm.imagery import Window, image_size, tile_windows

#: A box with less of its area than this in a window is neither taught nor taught as background.
VISIBLE = 0.7
Corners = tuple[float, float, float, float]


def boxes_within(corners: np.ndarray, window: Window) -> Iterator[tuple[int, Corners, bool]]:
    """Each visible box's index, its corners in the window, and whether too much is cut off."""
    origin, far = np.array(window[:2] * 2), np.array(window[2:] * 2)
    clipped = corners.clip(origin, far) - origin
    whole = np.minimum(corners[:, 2:] - corners[:, :2], (far - origin)[:2]).prod(1)
    visible = (clipped[:, 2:] - clipped[:, :2]).prod(1) / whole
    for index in np.flatnonzero(visible > 0).tolist():
        x1, y1, x2, y2 = clipped[index].tolist()
        yield index, (x1, y1, x2, y2), bool(visible[index] < VISIBLE)


def _moved(box: Box, inside: Corners, cut: bool, window: Window) -> Box:
    corners = box.corners and tuple((x - window[0], y - window[1]) for x, y in box.corners)
    return Box(box.name, *inside, box.ignored or cut, corners)


def cut_scene(scene: Sample, tile: int, wanted: Callable[[str], bool]) -> list[Sample]:
    """The windows that hold a wanted target, and up to as many of those that hold none."""
    width, height = scene.size or image_size(scene.path)
    if max(width, height) <= tile:
        return [scene]
    corners = np.array([box[1:5] for box in scene.boxes], dtype=float).reshape(-1, 4)
    occupied: list[Sample] = []
    empty: list[Sample] = []
    for window in tile_windows(width, height, tile, tile // 4):
        boxes = tuple(
            _moved(scene.boxes[index], inside, cut, window)
            for index, inside, cut in boxes_within(corners, window)
        )
        part = replace(scene, id=f'{scene.id}@{window[0]},{window[1]}', boxes=boxes, window=window)
        (occupied if any(wanted(b.name) and not b.ignored for b in boxes) else empty).append(part)
    empty.sort(key=lambda window: share_of(window.id, 0))
    return occupied + empty[: max(1, len(occupied))]
