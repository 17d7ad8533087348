"""Reading an image, or one window of it, in one call."""

from __future__ import annotations

import threading
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path

import numpy as np

from sar_mm.imagery.formats import open_raster
from sar_mm.imagery.radiometry import Scaling
from sar_mm.imagery.raster import DecodedRaster, Raster, Window
from sar_mm.imagery.reading import Reading
from sar_mm.imagery.scene import Scene, Statistics
from sar_mm.imagery.sidecars import metadata_sidecar

#: Decoded pictures are kept for their next window until they fill this much.
DECODED_BYTES = 128 << 20
REMEMBERED_SCENES = 2**16


@lru_cache(maxsize=REMEMBERED_SCENES)
def _statistics_of(version: tuple[object, ...], reading: Reading) -> Statistics:
    return Statistics()


class _RevisitedScene(Scene):
    """Opened again for each window, so it remembers statistics and decoded pixels.

    No file stays open, which keeps it safe in a loader's forked workers.
    """

    _decoded: OrderedDict[tuple[object, ...], DecodedRaster] = OrderedDict()  # noqa: RUF012
    _lock = threading.Lock()

    def _open(self, path: Path) -> tuple[Raster, Statistics]:
        try:
            files = [file.stat() for file in (path, metadata_sidecar(path)) if file]
        except OSError:
            return super()._open(path)
        version = str(path), *((file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
        raster = self._decoded.get(version) or open_raster(path, self.reading.bands)
        if isinstance(raster, DecodedRaster):
            self._keep(version, raster)
        return raster, _statistics_of(version, self.reading)

    def _keep(self, version: tuple[object, ...], raster: DecodedRaster) -> None:
        with self._lock:
            is_new = version not in self._decoded
            self._decoded[version] = raster
            self._decoded.move_to_end(version)
            excess = is_new * sum(r.pixels.nbytes for r in self._decoded.values()) - DECODED_BYTES
            while excess > 0 and len(self._decoded) > 1:
                excess -= self._decoded.popitem(last=False)[1].pixels.nbytes


def open_scene(
    path: str | Path, scaling: Scaling | None, window: Window | None, reading: Reading | None
) -> Scene:
    """A scene from which to read one window. Other windows of the file share its statistics."""
    return (Scene if window is None else _RevisitedScene)(path, scaling, reading)


def read_amplitude(
    path: str | Path, window: Window | None = None, reading: Reading | None = None
) -> np.ndarray:
    """An image, or a window of it, as 2-D float32 in the file's pixels, with NaN for no data."""
    with open_scene(path, None, window, reading) as scene:
        return scene.amplitude(window)


def load_image(
    path: str | Path, scaling: Scaling, window: Window | None = None, reading: Reading | None = None
) -> np.ndarray:
    """An image, or a window of it, as ``Scene.read`` gives it."""
    with open_scene(path, scaling, window, reading) as scene:
        return scene.read(window)


def load_chip(
    path: str | Path,
    scaling: Scaling,
    window: Window | None = None,
    reading: Reading | None = None,
    crop: int | None = None,
) -> np.ndarray:
    """As ``load_image``, for a model that keeps only a central square of ``crop`` pixels."""
    with open_scene(path, scaling, window, reading) as scene:
        return scene.read_centre(crop) if crop and window is None else scene.read(window)
