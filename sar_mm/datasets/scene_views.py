"""Windows of annotated scenes at a level of detail, small enough to hold and to compute."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sar_mm.datasets.samples import share_of
from sar_mm.datasets.windows import boxes_within
from sar_mm.imagery import Window, tile_windows
from sar_mm.imagery.loading import open_scene
from sar_mm.polygons import upright_corners

#: A view's largest side, and its overlap with its neighbours, in its own pixels.
SIDE, OVERLAP = 1536, 160


@dataclass(frozen=True, eq=False)
class View:
    """A window of a scene, shrunk by ``reduction``, with its N targets in its own pixels."""

    info: Mapping[str, Any]
    window: Window | None
    reduction: int
    #: Width and height.
    shape: tuple[int, int]
    corners: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray
    #: Each target's index among the scene's instances.
    indices: np.ndarray

    @property
    def complete(self) -> bool:
        return self.info['sample'].complete

    def target_keys(self) -> list[tuple[str, int] | None]:
        """What identifies each target in all views of its scene, or ``None`` if it is ignored."""
        pairs = zip(self.indices.tolist(), self.ignored, strict=True)
        return [None if ignored else (self.info['img_id'], index) for index, ignored in pairs]

    def read(self) -> np.ndarray:
        info = self.info
        with open_scene(info['img_path'], info['scaling'], self.window, info['reading']) as scene:
            return scene.read(self.window, self.reduction)


def corners_of(instances: Sequence[Mapping[str, Any]], rotated: bool) -> np.ndarray:
    """N×4×2. Unless ``rotated``, a rotated box gives the upright box round it."""
    corners = upright_corners(np.array([box['bbox'] for box in instances], dtype=float))
    for row, box in zip(corners, instances, strict=True):
        if rotated and 'corners' in box:
            row[:] = box['corners']
    return corners


def scene_views(
    info: Mapping[str, Any],
    size: tuple[int, int],
    magnification: tuple[float, float],
    reduction: int,
    rotated: bool,
) -> Iterator[View]:
    """The views that cover one scene of this width and height, in the file's pixels."""
    instances, scale = info['instances'], np.array(magnification) / reduction
    corners = corners_of(instances, rotated)
    boxes = np.array([box['bbox'] for box in instances], dtype=float).reshape(-1, 4)
    labels = np.array([box['bbox_label'] for box in instances], dtype=np.int64)
    flags = np.array([box['ignore_flag'] for box in instances], dtype=bool)
    windows = tile_windows(*size, int(SIDE / scale.max()), int(OVERLAP / scale.max()))
    for window in windows:
        inside = list(boxes_within(boxes, window))
        rows = np.array([index for index, _, _ in inside], dtype=int)
        cut = np.array([flag for _, _, flag in inside], dtype=bool)
        extent = np.subtract(window[2:], window[:2])
        width, height = shape = np.maximum(1, np.round(extent * scale)).astype(int)
        own = corners[rows] - window[:2]
        own = (own if rotated else own.clip(0, extent)) * shape / extent
        yield View(
            info,
            window if len(windows) > 1 else None,
            reduction,
            (int(width), int(height)),
            own.astype(np.float32),
            labels[rows],
            flags[rows] | cut,
            rows,
        )


def within_budget(views: Sequence[View], pixels: float, per_class: int) -> list[View]:
    """About that many pixels of the views, and more if a class has under ``per_class`` targets.

    The choice depends only on the scenes' ids. Views of one scene stay together in the result.
    """
    counts: Counter[int] = Counter()
    chosen = set()
    for view in sorted(views, key=lambda v: share_of(f'{v.info["sample"].id}{v.window}', 0)):
        labels = view.labels[~view.ignored].tolist()
        if pixels > 0 or any(counts[label] < per_class for label in labels):
            pixels -= view.shape[0] * view.shape[1]
            counts.update(labels)
            chosen.add(view)
    return [view for view in views if view in chosen]
