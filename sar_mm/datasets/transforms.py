"""Pipeline transforms. Geometry and packing come from mmdet and mmpretrain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from sar_mm.datasets.windows import boxes_within
from sar_mm.imagery.loading import open_scene
from sar_mm.registry import TRANSFORMS


def _moved(
    instance: dict[str, Any], scale: Sequence[float], shift: Sequence[float]
) -> dict[str, Any]:
    """An instance whose box and corners are multiplied by x, y ``scale``, then shifted."""
    moved = dict(instance)
    for key in ('bbox', 'corners'):
        if instance.get(key) is not None:
            points = np.reshape(instance[key], (-1, 2)) * scale + shift
            moved[key] = points.reshape(np.shape(instance[key])).tolist()
    return moved


@TRANSFORMS.register_module()
class LoadSarImage:
    """Read an image as one float32 channel, under the model's scaling and at its pixel spacing.

    If the image is resampled, so are its ``instances``, and ``magnification`` holds the x and y
    factors. Later transforms treat the resampled image as the original.

    Args:
        cache_mb: Decoded images are kept for later epochs until they fill this much memory.
    """

    def __init__(self, cache_mb: int = 0) -> None:
        self._room = cache_mb << 20
        self._cache: dict[tuple[Any, ...], tuple[np.ndarray, tuple[float, float]]] = {}

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        # An exemplar arrives with its pixels.
        image, factors = (
            (results['img'].copy(), (1.0, 1.0)) if 'img' in results else self._read(results)
        )
        shape = image.shape[:2]
        results.update(img=image, img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0))
        results['magnification'] = factors
        if factors != (1, 1):
            results.update(height=shape[0], width=shape[1])
            if 'instances' in results:
                results['instances'] = [
                    _moved(box, factors, (0, 0)) for box in results['instances']
                ]
        return results

    def _read(self, results: dict[str, Any]) -> tuple[np.ndarray, tuple[float, float]]:
        window = results.get('window')
        key = results['img_path'], results['scaling'], window, results.get('reading')
        if key in self._cache:
            image, factors = self._cache[key]
            return image.copy(), factors
        with open_scene(*key) as scene:
            image = scene.read(window)
            x1, y1, x2, y2 = scene.clip_window(window)
        factors = image.shape[1] / (x2 - x1), image.shape[0] / (y2 - y1)
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._cache[key] = image.copy(), factors
        return image, factors


@TRANSFORMS.register_module()
class CentreCrop:
    """One common square from the middle of each chip, so that its size cannot name its class.

    Args:
        fill: What surrounds a chip that is smaller than the crop; with ``None``, its median.
        resize: Then resample the square to this side.
    """

    def __init__(self, size: int, fill: float | None = 0.0, resize: int | None = None) -> None:
        self.size, self.fill, self.resize = size, fill, resize or size

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        image = results['img']
        top, left = ((side - self.size) // 2 for side in image.shape)
        square = image[max(top, 0) :, max(left, 0) :][: self.size, : self.size]
        if min(top, left) < 0:
            before = max(-top, 0), max(-left, 0)
            sides = [(b, self.size - b - n) for b, n in zip(before, square.shape, strict=True)]
            fill = np.median(image) if self.fill is None else self.fill
            square = np.pad(square, sides, constant_values=fill)
        if self.resize != self.size:
            method = cv2.INTER_AREA if self.resize < self.size else cv2.INTER_LINEAR
            square = cv2.resize(square, (self.resize, self.resize), interpolation=method)
        return dict(results, img=square, img_shape=square.shape)


# Version 1 model files and configs use the second name.
@TRANSFORMS.register_module(['CropAroundTarget', 'CropRoundTarget'])
class CropAroundTarget:
    """A random square that usually holds a target. It goes before ``LoadAnnotations``.

    Args:
        anywhere: The share of crops that are placed without regard to targets, to teach clutter.
    """

    def __init__(self, size: int, anywhere: float = 0.25) -> None:
        self.size, self.anywhere = size, anywhere

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        instances, extent = results['instances'], np.array(results['img'].shape[::-1])
        corners = np.array([box['bbox'] for box in instances], dtype=float).reshape(-1, 4)
        side = np.minimum(extent, self.size)
        low, high = np.zeros(2), extent - side
        if instances and np.random.rand() >= self.anywhere:
            box = corners[np.random.randint(len(corners))]
            low, high = box[2:] - side, box[:2]
        x1, y1 = np.random.uniform(low, high).round().clip(0, extent - side).astype(int).tolist()
        x2, y2 = x1 + int(side[0]), y1 + int(side[1])
        kept = [
            dict(
                _moved(instances[i], (1, 1), (-x1, -y1)),
                bbox=list(box),
                ignore_flag=int(cut or instances[i]['ignore_flag']),
            )
            for i, box, cut in boxes_within(corners, (x1, y1, x2, y2))
        ]
        image = results['img'][y1:y2, x1:x2]
        return dict(results, img=image, img_shape=image.shape, instances=kept)


CropRoundTarget = CropAroundTarget


@TRANSFORMS.register_module()
class PreferClutter:
    """Drops most crops whose background is plain, such as open sea, which teach little.

    The data set draws another scene for each. It takes amplitude divided by the scene's mean, and
    goes before ``LoadAnnotations``.

    Args:
        plain: The share of plain crops to keep.
        busy: A crop is always kept if the log level of its cells varies this much off the targets.
    """

    CELL = 16

    def __init__(self, plain: float = 0.2, busy: float = 0.3) -> None:
        self.plain, self.busy = plain, busy

    def __call__(self, results: dict[str, Any]) -> dict[str, Any] | None:
        shape = -(-np.array(results['img'].shape) // self.CELL)
        cells = cv2.resize(results['img'], shape[::-1], interpolation=cv2.INTER_AREA)
        background = np.ones(shape, bool)
        for target in results['instances']:
            x1, y1, x2, y2 = (int(value) // self.CELL for value in target['bbox'])
            background[y1 : y2 + 1, x1 : x2 + 1] = False
        spread = np.log1p(cells[background]).std() if background.any() else self.busy
        return results if np.random.rand() < max(self.plain, spread / self.busy) else None
