"""The recommended detector's training set: as many random crops as the lesson deserves."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from sar_mm.datasets.crops import CropSampler, Targets
from sar_mm.datasets.scene_views import View, corners_of, scene_views, within_budget
from sar_mm.datasets.scenes import SceneDataset
from sar_mm.datasets.validation import validation_cut
from sar_mm.errors import ConfigError
from sar_mm.imagery import Scene
from sar_mm.registry import DATASETS

#: Each level is this many times coarser than the one before, and there are at most this many.
LEVEL_STEP, LEVELS = 3, 4
#: Crops centre on targets between these lengths. The finest and coarsest level take the rest.
SHORTEST_BOX, LONGEST_BOX = 18, 110
#: A lesson is a rotated one from this share of rotated boxes.
ROTATED_SHARE = 0.2
#: A larger lesson is sampled down to this many pixels, but keeps this many targets of each class.
MOST_PIXELS, TARGETS_KEPT = 250e6, 3000
#: An epoch's crops have at most this many times the area of the scenes.
MOST_PASSES = 3


def choose_reductions(lengths: np.ndarray) -> tuple[int, ...]:
    """The factors by which to shrink scenes, so that each target fits a crop at one of them."""
    if not len(lengths):
        return (1,)
    short, typical, long = np.quantile(lengths, [0.05, 0.5, 0.99])
    factors = [LEVEL_STEP**level for level in range(LEVELS)]
    first = max(r for r in factors if r == 1 or (short / r >= 16 and typical / r >= 24))
    last = min(r for r in factors if r == factors[-1] or (r >= first and long / r <= LONGEST_BOX))
    return tuple(r for r in factors if first <= r <= last)


@DATASETS.register_module()
class SceneCrops(SceneDataset):
    """Each item is a new random crop, so the length is that of an epoch and not of the data.

    Args:
        crop: The side of a crop. A lesson of small targets uses smaller ones.
        crops_per_target: An epoch has this many crops for each labelled target,
        min_crops: but at least this many,
        max_crops: and at most this many.
        clutter: The share of crops that take no notice of the targets.
        mosaic: The share that are made of four smaller ones.
        radiometry: The share whose contrast, level and speckle are changed.
    """

    def __init__(
        self,
        crop: int = 128,
        crops_per_target: float = 8.0,
        min_crops: int = 1000,
        max_crops: int = 16000,
        clutter: float = 0.25,
        mosaic: float = 0.5,
        radiometry: float = 0.7,
        **kwargs: Any,
    ) -> None:
        if kwargs.get('pipeline') or kwargs.get('tile'):
            raise ConfigError(
                'SceneCrops cuts and augments its own crops: give no pipeline or tile.'
            )
        if crop % 32 or crop < 64:
            raise ConfigError(f'crop is a multiple of 32 from 64, not {crop}.')
        self.crop, self.epoch = crop, (crops_per_target, min_crops, max_crops)
        self.shares = dict(clutter=clutter, mosaic=mosaic, radiometry=radiometry)
        self._magnifications: dict[str, tuple[float, float]] = {}
        super().__init__(**kwargs)

    def _targets(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        return [box for box in info['instances'] if not box['ignore_flag']]

    @cached_property
    def rotated(self) -> bool:
        flags = ['corners' in box for info in self.data_list for box in self._targets(info)]
        return sum(flags) > ROTATED_SHARE * len(flags)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The longer side of the upright box round each target, at the model's pixel spacing."""
        corners = [
            corners_of(self._targets(info), False) * self._magnification(info)
            for info in self.data_list
        ]
        return np.ptp(np.concatenate(corners), axis=1).max(1)

    @property
    def reductions(self) -> tuple[int, ...]:
        return choose_reductions(self.lengths)

    def _magnification(self, info: dict[str, Any]) -> tuple[float, float]:
        path, profile = info['img_path'], self.reading.profile
        if profile is None or profile.spacing is None:
            return 1.0, 1.0
        if path not in self._magnifications:
            with Scene(path, reading=self.reading) as scene:
                self._magnifications[path] = scene.magnification
        return self._magnifications[path]

    def views(self, reductions: Sequence[int]) -> list[View]:
        """The scenes at these levels, or a sample of them if they are very many."""
        views = [
            view
            for info in self.data_list
            for reduction in reductions
            for view in scene_views(
                info,
                self.size_of(info['sample']),
                self._magnification(info),
                reduction,
                self.rotated,
            )
        ]
        return within_budget(views, MOST_PIXELS, TARGETS_KEPT)

    def held_out(self, share: float | None) -> Callable[[View], bool]:
        """A test for the views that validation on this share of the scenes keeps from training."""
        if not share:
            return lambda view: False
        is_held = validation_cut(self.samples, share)
        return lambda view: is_held(view.info['sample'])

    @cached_property
    def sampler(self) -> CropSampler:
        reductions = self.reductions
        views = self.views(reductions)
        targets = [
            Targets(
                view.corners,
                view.ignored,
                (
                    0 if view.reduction == reductions[0] else SHORTEST_BOX,
                    math.inf if view.reduction == reductions[-1] else LONGEST_BOX,
                ),
            )
            for view in views
        ]
        longest = self.lengths.max() / reductions[0]
        # Targets of one size, such as one type of vehicle, are known by that size.
        zoom = float(np.exp(np.log(self.lengths).std()).clip(1.15, 1.6))
        size = min(self.crop, 32 * math.ceil(longest / 32) + 64)
        images = ViewCache(views)
        return CropSampler(images.read, targets, size, self.rotated, zoom, **self.shares)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        per_target, fewest, most = self.epoch
        targets = sum(len(self._targets(info)) for info in self.data_list)
        pixels = sum(math.prod(self.size_of(sample)) for sample in self.samples)
        # In dense scenes one crop shows several targets.
        crops = min(per_target * targets, MOST_PASSES * pixels / self.crop**2)
        return min(max(round(crops), fewest), most)

    def __getitem__(self, index: int) -> dict[str, Any]:
        image, targets = self.sampler.draw()
        arrays = dict(corners=targets.corners, ignored=targets.ignored)
        samples = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return dict(inputs=torch.from_numpy(image)[None], data_samples=samples)


class ViewCache:
    """Keeps the pixels of views until they fill ``ROOM`` bytes, and reads the others each time."""

    ROOM = 2**30

    def __init__(self, views: Sequence[View]) -> None:
        self.views, self.room = views, self.ROOM
        self.pixels: dict[int, np.ndarray] = {}

    def read(self, index: int) -> np.ndarray:
        if index in self.pixels:
            return self.pixels[index]
        pixels = self.views[index].read()
        if pixels.nbytes <= self.room:
            self.room -= pixels.nbytes
            self.pixels[index] = pixels
        return pixels
