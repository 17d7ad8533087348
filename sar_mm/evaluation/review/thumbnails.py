"""Small pictures of chips, and of detections in their surroundings."""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from sar_mm.evaluation.review.page import Target
from sar_mm.imagery import Scene, Window, preview

SIDE = 160
QUALITY = 70
#: A detection is shown in a square this many times its length, within these limits in pixels.
SURROUNDINGS, MIN_WINDOW, MAX_WINDOW = 3, 96, 4096
#: Of a larger chip only the middle is shown, where its target is.
CHIP_WINDOW = 256


def thumbnail(scene: Scene, target: Target) -> dict[str, Any]:
    """A JPEG in base64 and, for a detection, its ``outline`` in a window of size ``extent``."""
    if target.box is None:
        window = _square(scene, scene.width / 2, scene.height / 2, CHIP_WINDOW)
    else:
        x1, y1, x2, y2 = target.box
        side = np.clip(SURROUNDINGS * max(x2 - x1, y2 - y1), MIN_WINDOW, MAX_WINDOW)
        window = _square(scene, (x1 + x2) / 2, (y1 + y2) / 2, round(side))
    image, stream = Image.fromarray(preview(scene.amplitude(window))), io.BytesIO()
    extent = image.size
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    image.save(stream, 'JPEG', quality=QUALITY, optimize=True)
    picture: dict[str, Any] = dict(thumbnail=base64.b64encode(stream.getvalue()).decode())
    if target.box is not None:
        corners = target.corners or [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
        picture.update(extent=extent, outline=np.subtract(corners, window[:2]).round(1).tolist())
    return picture


def _square(scene: Scene, x: float, y: float, side: int) -> Window:
    """A window around a point, moved inwards at the scene's edge."""
    width, height = min(side, scene.width), min(side, scene.height)
    left = min(max(round(x - width / 2), 0), scene.width - width)
    top = min(max(round(y - height / 2), 0), scene.height - height)
    return left, top, left + width, top + height
