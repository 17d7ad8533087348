"""Where detections lie on the Earth, and how large they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sar_mm.errors import DataError
from sar_mm.evaluation.drawing import outline_of
from sar_mm.imagery import Scene

#: One target, with the fields that ``predict`` documents.
Prediction = dict[str, Any]


def add_map_fields(scene: Scene, predictions: Sequence[Prediction]) -> None:
    """Give each detection of a georeferenced scene its position and its size in metres.

    The fields are ``lon``, ``lat``, ``length_m`` and ``width_m``. One with ``corners`` also gets
    ``orientation_deg``: its long side's angle clockwise from true north, from 0 to 180.
    If the scene cannot be placed on the Earth, its detections are left as they are.
    """
    if not predictions:
        return
    outlines = np.array([outline_of(prediction) for prediction in predictions])
    try:
        centres, places = scene.to_wgs84(outlines.mean(axis=1)), scene.to_wgs84(outlines)
    except DataError:
        return
    from sar_mm.imagery.georeference import ground_offsets

    corners = ground_offsets(centres[:, None], places.reshape(-1, 4, 2))
    edges = np.roll(corners, -1, axis=1) - corners
    # Opposite edges run in opposite directions.
    for prediction, centre, sides in zip(
        predictions, centres.round(7).tolist(), (edges[:, :2] - edges[:, 2:]) / 2, strict=True
    ):
        lengths = np.hypot(*sides.T)
        prediction.update(
            lon=centre[0],
            lat=centre[1],
            length_m=round(float(lengths.max()), 2),
            width_m=round(float(lengths.min()), 2),
        )
        if prediction.get('corners') is not None:
            bearing = np.degrees(np.arctan2(*sides[lengths.argmax()]))
            prediction['orientation_deg'] = round(float(bearing) % 180, 1) % 180


def footprints(scene: Scene, predictions: Sequence[Prediction]) -> list[dict[str, Any]]:
    """Each detection, or a whole chip, as a GeoJSON polygon in WGS 84.

    Raises:
        DataError: If the scene is not georeferenced, even if it has no detection.
    """
    whole = dict(box=[0, 0, scene.width, scene.height])
    outlines = np.array([outline_of(whole | one) for one in (whole, *predictions)])
    rings = scene.to_wgs84(outlines[:, [0, 1, 2, 3, 0]]).reshape(-1, 5, 2)[1:]
    # A box across the antimeridian stays small.
    rings[..., 0] = np.unwrap(rings[..., 0], period=360)
    rings[..., 0] -= 360 * ((rings[..., 0].min(axis=1, keepdims=True) + 180) // 360)
    clockwise = np.linalg.det(np.diff(rings[:, :3], axis=1)) < 0
    rings[clockwise] = rings[clockwise, ::-1]
    return [_geometry(ring) for ring in rings]


def _geometry(ring: np.ndarray) -> dict[str, Any]:
    """RFC 7946 cuts a polygon at the antimeridian. GDAL does so only when it changes the CRS."""
    if ring[:, 0].max() <= 180:
        return dict(type='Polygon', coordinates=[ring.round(8).tolist()])
    points = []
    for start, end in pairwise(ring):
        points.append(start)
        if (start[0] - 180) * (end[0] - 180) < 0:
            share = (180 - start[0]) / (end[0] - start[0])
            points.append([180, start[1] + share * (end[1] - start[1])])
    cut = np.array(points)
    halves = cut[cut[:, 0] <= 180], cut[cut[:, 0] >= 180] - (360, 0)
    closed = [[np.vstack([half, half[0]]).round(8).tolist()] for half in halves]
    return dict(type='MultiPolygon', coordinates=closed)
