"""Joining the detections of overlapping tiles, so that a target on a seam counts once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sar_mm.imagery import Window
from sar_mm.polygons import areas, enclosing_box, intersections, is_upright

#: Two boxes are one target from this IoU, or when this much of a cut box lies in the other.
SAME_IOU, SAME_PART = 0.5, 0.6
#: A box this close to a seam may be only part of its target.
SEAM_PIXELS = 3


class Found(NamedTuple):
    """A model's ``Detections`` as arrays, in a scene's pixels."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    familiarity: np.ndarray
    corners: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def nothing(cls) -> Found:
        shapes: list[tuple[int, ...]] = [(0, 4), (0,), (0,), (0,), (0, 4, 2), (0, 0)]
        return cls(*(np.zeros(shape) for shape in shapes))._replace(labels=np.zeros(0, int))

    def scaled(self, factors: np.ndarray) -> Found:
        """Stretched in x and y."""
        return self._replace(boxes=self.boxes * np.tile(factors, 2), corners=self.corners * factors)

    def take(self, rows: np.ndarray) -> Found:
        return Found(*(column[rows] for column in self))


def place(
    found: Found, window: Window, extent: tuple[int, int], overlap: int
) -> tuple[Found, np.ndarray]:
    """Move a tile's detections into the scene, less those that a neighbour sees better.

    Also gives which of them a seam cuts.
    """
    near, far = np.array(window[:2]), np.array(window[2:])
    boxes = (found.boxes + np.tile(near, 2)).clip(np.tile(near, 2), np.tile(far, 2))
    near_seam, far_seam = np.where(near > 0, near, -np.inf), np.where(far < extent, far, np.inf)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    # Less than half the overlap, so that no target falls between two tiles' estimates of it.
    own = (np.minimum(centres - near_seam, far_seam - centres) >= 0.35 * overlap).all(1)
    own &= (boxes[:, 2:] > boxes[:, :2]).all(1)
    cut = (np.minimum(boxes[:, :2] - near_seam, far_seam - boxes[:, 2:]) < SEAM_PIXELS).any(1)
    corners = found.corners + near
    # A rotated box keeps its shape past the edge.
    corners = np.where(is_upright(corners)[:, None, None], corners.clip(near, far), corners)
    return found._replace(boxes=boxes, corners=corners).take(own), cut[own]


def _continuations(
    boxes: np.ndarray, free: np.ndarray, origin: np.ndarray, best: int
) -> np.ndarray:
    """Other tiles' cut boxes that overlap this one and line up with it: one long target's parts."""
    others = np.flatnonzero(free & (origin != origin[best]))
    near, far = boxes[others, :2], boxes[others, 2:]
    shared = np.minimum(far, boxes[best, 2:]) - np.maximum(near, boxes[best, :2])
    span = np.maximum(far, boxes[best, 2:]) - np.minimum(near, boxes[best, :2])
    return others[(shared > 0).all(1) & (shared > SAME_PART * span).any(1)]


def merge(tiles: list[tuple[Found, np.ndarray]], by_class: bool) -> Found:
    """One box for each target, or with ``by_class`` for each target and class; best first.

    The tiles may come from passes at several resolutions. A box that no seam cuts is preferred.
    """
    from scipy.spatial import KDTree  # Classifying chips should not pay for this import.

    if not tiles:
        return Found.nothing()
    found = Found(*map(np.concatenate, zip(*(tile for tile, _ in tiles), strict=True)))
    cut = np.concatenate([flags for _, flags in tiles])
    origin = np.repeat(np.arange(len(tiles)), [len(flags) for _, flags in tiles])
    boxes, corners = found.boxes.astype(float), found.corners.astype(float)
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    tree, sizes = KDTree(centres), areas(corners)
    dropped, kept = np.zeros(len(boxes), dtype=bool), []
    for best in np.lexsort((-found.scores, cut)):
        if dropped[best]:
            continue
        kept.append(best)
        dropped[best] = True
        while cut[best] and len(parts := _continuations(boxes, cut & ~dropped, origin, best)):
            dropped[parts] = True
            joined = boxes[[best, *parts]]
            boxes[best] = [*joined[:, :2].min(0), *joined[:, 2:].max(0)]
            corners[best] = enclosing_box(corners[[best, *parts]])
        near = np.array(tree.query_ball_point(centres[best], sides[best].max(), p=np.inf))
        near = near[~dropped[near] & (near != best)]
        if not len(near):
            continue
        shared = intersections(corners[near], corners[[best]])[:, 0]
        same = shared > SAME_IOU * (sizes[near] + sizes[best] - shared)
        same |= cut[near] & (shared > SAME_PART * np.minimum(sizes[near], sizes[best]))
        if by_class:
            # Within a tile, the model's own NMS has already decided.
            same &= (found.labels[near] == found.labels[best]) & (origin[near] != origin[best])
        dropped[near[same]] = True
    rows, merged = np.array(kept, dtype=int), found._replace(boxes=boxes, corners=corners)
    return merged.take(rows[np.argsort(-found.scores[rows], kind='stable')])
