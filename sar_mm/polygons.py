"""Exact areas of rotated boxes, each given as four corners in order round it."""

from __future__ import annotations

import numpy as np


def upright_corners(boxes: np.ndarray) -> np.ndarray:
    """The N×4×2 corners of N boxes given as x1, y1, x2, y2."""
    return np.asarray(boxes).reshape(-1, 4)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def is_upright(corners: np.ndarray) -> np.ndarray:
    """Whether each box's sides run along the axes, to within a hundredth of a pixel."""
    return (np.abs(corners - np.roll(corners, 1, axis=1)).min(2) < 0.01).all(1)


def areas(corners: np.ndarray) -> np.ndarray:
    first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The N×M areas that N boxes share with M others."""
    far = np.minimum(first.max(1)[:, None], second.max(1))
    shared = (far - np.maximum(first.min(1)[:, None], second.min(1))).clip(min=0).prod(2)
    rows, columns = np.nonzero((shared > 0) & ~(is_upright(first)[:, None] & is_upright(second)))
    if len(rows):
        import shapely  # Upright boxes should not pay for this import.

        # A hull is a valid polygon even if a label's corners are out of order.
        pair = (shapely.convex_hull(shapely.multipoints(x)) for x in (first[rows], second[columns]))
        shared[rows, columns] = shapely.area(shapely.intersection(*pair))
    return shared


def overlaps(first: np.ndarray, second: np.ndarray, of_union: bool = True) -> np.ndarray:
    """Each pair's intersection, as a share of its union or else of the first box."""
    first, second = first.astype(float), second.astype(float)
    shared, own = intersections(first, second), areas(first)[:, None]
    return shared / np.maximum(own + areas(second) - shared if of_union else own, 1e-12)


def enclosing_box(corners: np.ndarray) -> np.ndarray:
    """The 4×2 corners of the smallest box round N boxes. It is upright if they all are."""
    points = corners.reshape(-1, 2)
    if is_upright(corners).all():
        return upright_corners(np.append(points.min(0), points.max(0)))[0]
    import shapely

    return shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(points)))[:4]
