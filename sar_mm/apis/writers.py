"""Predictions as JSON, CSV and GeoJSON."""

from __future__ import annotations

import csv
import io
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sar_mm.files import atomic_write, write_json
from sar_mm.imagery import Scene

SUFFIXES = ('.json', '.csv', '.geojson')
Prediction = dict[str, Any]


def footprints(path: Path, predictions: list[Prediction]) -> list[dict[str, Any]]:
    """Each box, or a whole chip, as a GeoJSON polygon in WGS 84."""
    with Scene(path) as scene:
        whole = [0, 0, scene.width, scene.height]
        # The scene's own corners come first, so that one with no target is checked as well.
        boxes = np.array([whole, *(p.get('box', whole) for p in predictions)], dtype=float)
        corners = boxes[:, [0, 1, 0, 3, 2, 3, 2, 1, 0, 1]].reshape(-1, 2)
        rings = scene.to_wgs84(corners).reshape(-1, 5, 2)[1:]
    # A box across the antimeridian stays small.
    rings[..., 0] = np.unwrap(rings[..., 0], period=360)
    rings[..., 0] -= 360 * ((rings[..., 0].min(axis=1, keepdims=True) + 180) // 360)
    sides = np.diff(rings[:, :3], axis=1)
    clockwise = np.linalg.det(sides) < 0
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


def write_predictions(
    path: Path, predictions: list[Prediction], outlines: list[dict[str, Any]], boxes: bool
) -> None:
    if path.suffix.lower() == '.json':
        write_json(path, predictions)
    elif path.suffix.lower() == '.csv':
        _write_csv(path, predictions, boxes)
    else:
        features = [
            dict(type='Feature', geometry=outline, properties=prediction)
            for prediction, outline in zip(predictions, outlines, strict=True)
        ]
        write_json(path, dict(type='FeatureCollection', features=features))


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple('=+-@＝＋－＠')) else cell


def _write_csv(path: Path, predictions: list[Prediction], boxes: bool) -> None:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(
        ['file', 'label', 'score', *(['x1', 'y1', 'x2', 'y2'] if boxes else []), 'unknown']
    )
    for row in predictions:
        texts = _as_text(row['file']), _as_text(row['label'])
        writer.writerow([*texts, row['score'], *row.get('box', ()), str(row['unknown']).lower()])
    text = table.getvalue()
    with atomic_write(path) as stream:
        # Excel reads UTF-8 only after a byte order mark.
        stream.write(text.encode('ascii' if text.isascii() else 'utf-8-sig', 'backslashreplace'))
