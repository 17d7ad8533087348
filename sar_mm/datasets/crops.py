"""Random, augmented crops of scenes, on which the recommended detector trains."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

#: A target with less of its area than this in a crop is neither taught nor taught as background.
VISIBLE = 0.6
#: Targets shorter than this, or longer than this share of the crop, are treated likewise.
SHORTEST, LONGEST_SHARE = 3.0, 1.1
#: Clutter is measured in cells of this many pixels.
CLUTTER_CELL = 16


class Targets(NamedTuple):
    """An image's N×4×2 corners, and which of the N are to be ignored."""

    corners: np.ndarray
    ignored: np.ndarray
    #: The lengths between which a target belongs to this image's level. Crops centre on those.
    lengths: tuple[float, float] = (0, math.inf)


def clutter_map(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """How much structure each cell has, away from the targets. Open sea has almost none."""
    shape = -(-np.array(image.shape[::-1]) // (CLUTTER_CELL // 4))
    levels = np.log1p(cv2.resize(image, shape, interpolation=cv2.INTER_AREA))
    structure = np.abs(levels - cv2.blur(levels, (7, 7)))
    for box in corners * 4 / CLUTTER_CELL:
        (x1, y1), (x2, y2) = (box.min(0) - 3).clip(0).astype(int), (box.max(0) + 4).astype(int)
        structure[y1:y2, x1:x2] = 0
    return cv2.resize(structure, -(-shape // 4), interpolation=cv2.INTER_AREA) ** 2 + 1e-6


class CropSampler:
    """Draws crops with numpy's global generator, which the engine seeds.

    Most crops hold a target, and those in clutter, such as moored ships, are drawn more often. The
    rest show clutter.

    Args:
        read: Gives an image by its index, as amplitude divided by the scene's mean.
        targets: Each image's targets.
        size: The side of a crop.
        rotated: The boxes are rotated ones, so a crop may be turned by any angle.
        zoom: Crops are magnified or shrunk by up to this factor.
        clutter: The share of crops that take no notice of the targets.
        mosaic: The share that are made of four smaller crops.
        radiometry: The share whose contrast, level and speckle are changed.
    """

    def __init__(
        self,
        read: Callable[[int], np.ndarray],
        targets: Sequence[Targets],
        size: int,
        rotated: bool,
        zoom: float = 1.6,
        clutter: float = 0.25,
        mosaic: float = 0.5,
        radiometry: float = 1.0,
    ) -> None:
        self.read, self.targets, self.size, self.rotated = read, targets, size, rotated
        self.zoom, self.clutter, self.mosaic = zoom, clutter, mosaic
        self.radiometry = radiometry
        self.maps = [clutter_map(read(i), found.corners) for i, found in enumerate(targets)]
        self.image_odds = np.cumsum([cells.sum() for cells in self.maps])
        self.boxes = [
            (index, box)
            for index, (corners, ignored, (shortest, longest)) in enumerate(targets)
            for box in corners[~ignored]
            if shortest <= np.ptp(box, axis=0).max() <= longest
        ]
        self.lengths = np.array([np.ptp(box, axis=0).max() for _, box in self.boxes])
        busy = np.array([self._clutter_round(*box) for box in self.boxes])
        odds = (0.5 + busy / busy.mean()).clip(max=4)
        self.box_odds = np.cumsum(odds)
        self.small_box_odds = np.cumsum(odds * np.where(self.lengths < size / 3, 1, 1e-3))

    def _clutter_round(self, index: int, box: np.ndarray) -> float:
        x1, y1 = (box.min(0) // CLUTTER_CELL - 2).clip(0).astype(int)
        x2, y2 = (box.max(0) // CLUTTER_CELL + 3).astype(int)
        cells = self.maps[index][y1:y2, x1:x2]
        return float(cells.mean()) if cells.size else 1e-6

    def draw(self) -> tuple[np.ndarray, Targets]:
        """One crop and its targets."""
        if np.random.rand() >= self.mosaic:
            return self._pane(self.size, self.size, self.box_odds)
        x, y = np.random.randint(self.size * 3 // 8, self.size * 5 // 8, 2).tolist()
        image, corners, ignored = np.empty((self.size, self.size), np.float32), [], []
        for left, right in (0, x), (x, self.size):
            for top, bottom in (0, y), (y, self.size):
                pane, found = self._pane(right - left, bottom - top, self.small_box_odds)
                image[top:bottom, left:right] = pane
                corners.append(found.corners + np.array([left, top], np.float32))
                ignored.append(found.ignored)
        return image, Targets(np.concatenate(corners), np.concatenate(ignored))

    def _pane(self, width: int, height: int, odds: np.ndarray) -> tuple[np.ndarray, Targets]:
        extent, zoom = np.array([width, height]), self.zoom ** np.random.uniform(-1, 1)
        if np.random.rand() < self.clutter:
            index = _pick(self.image_odds)
            cells = self.maps[index]
            row, column = divmod(_pick(np.cumsum(cells)), cells.shape[1])
            focus, room = (np.array([column, row]) + 0.5) * CLUTTER_CELL, extent / 2
        else:
            chosen = _pick(odds)
            (index, box), length = self.boxes[chosen], self.lengths[chosen]
            zoom = min(zoom, extent.min() / length)
            focus, room = box.mean(0), (extent - zoom * length) / 2
        source, linear = self.read(index), self._orientation() * zoom
        # The crop stays inside the image as far as it can.
        half = np.abs(np.linalg.inv(linear)) @ extent / 2
        sides = np.array(source.shape[::-1])
        centre = focus + np.linalg.solve(linear, np.random.uniform(-room, room))
        if np.random.rand() < 0.8:
            centre = centre.clip(np.minimum(half, sides / 2), np.maximum(sides - half, sides / 2))
        shift = extent / 2 - linear @ centre
        # OpenCV puts a pixel's centre at whole coordinates.
        matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
        pane = cv2.warpAffine(source, matrix, (width, height), borderValue=0)
        corners, ignored, _ = self.targets[index]
        if np.random.rand() < self.radiometry:
            pane = _vary_radiometry(pane)
        return pane, self._visible(corners @ linear.T + shift, ignored, extent)

    def _orientation(self) -> np.ndarray:
        angle = np.random.randint(4) * math.pi / 2
        stretch = 1.15 ** np.random.uniform(-1, 1)
        if self.rotated:
            angle, stretch = angle + np.random.uniform(0, math.pi / 2) * np.random.randint(2), 1
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        return turn * [stretch, (2 * np.random.randint(2) - 1) / stretch]

    def _visible(self, corners: np.ndarray, ignored: np.ndarray, extent: np.ndarray) -> Targets:
        clipped = corners.clip(0, extent)
        sides = np.ptp(corners, axis=1)
        share = np.ptp(clipped, axis=1).prod(1) / np.maximum(sides.prod(1), 1e-6)
        longest = sides.max(1)
        ignored = ignored | (share < VISIBLE) | (longest < SHORTEST)
        ignored |= longest > LONGEST_SHARE * self.size
        # A rotated box keeps its shape past the edge, where an upright one ends at it.
        kept = corners if self.rotated else clipped
        return Targets(kept[share > 0].astype(np.float32), ignored[share > 0])


def _pick(cumulative: np.ndarray) -> int:
    index = np.searchsorted(cumulative, np.random.rand() * cumulative[-1])
    return min(int(index), len(cumulative) - 1)


def _vary_radiometry(pane: np.ndarray) -> np.ndarray:
    """Another sensor's contrast, level, speckle and noise floor."""
    if np.random.rand() < 0.1:
        pane = cv2.GaussianBlur(pane, (0, 0), np.random.uniform(0.5, 1.2))
    level = float(pane.mean()) + 1e-6
    pane = (pane / level) ** np.float32(1.35 ** np.random.uniform(-1, 1))
    pane *= level * 1.8 ** np.random.uniform(-1, 1) / (float(pane.mean()) + 1e-6)
    if np.random.rand() < 0.3:
        generator = np.random.default_rng(np.random.randint(1 << 31))
        speckle = generator.standard_exponential(pane.shape, np.float32) ** 0.5 / 0.886
        pane += np.float32(np.random.uniform(0, 0.5))
        pane *= 1 + np.float32(np.random.uniform(0.1, 0.7)) * (speckle - 1)
    return pane
