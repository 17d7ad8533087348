"""Choosing crop, magnification, tile size and pixel scaling from a user's data."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from sar_mm.datasets.samples import Sample
from sar_mm.imagery import Scaling, Scene, read_amplitude

CHIPS_SEEN, SCENES_SEEN = 300, 20
#: Peaks this many times the clutter are intensities, or ships on calm water: take their root.
WIDE_RANGE = 300
#: The classifier's filters suit a target of about this length, in a square of this side.
TARGET_LENGTH, CANVAS = 45, 96
#: The detector's pyramid suits boxes between these lengths, in a crop and a tile of these sides.
SHORTEST_BOX, LONGEST_BOX, CROP, TILE = 14, 160, 192, 768


def _evenly(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: math.ceil(len(samples) / count)]


def choose_scaling(amplitudes: Sequence[np.ndarray]) -> dict[str, Any]:
    lit = [pixels for image in amplitudes if (pixels := image[image > 0]).size]
    ranges = [pixels.max() / np.median(pixels) for pixels in lit] or [1]
    return dict(reference='mean', curve='sqrt' if np.median(ranges) > WIDE_RANGE else 'linear')


def target_length(chip: np.ndarray) -> float:
    """The length of the bright region, or half the chip's side if nothing stands out."""
    smooth = cv2.blur(chip, (5, 5))
    points = np.argwhere(smooth > 2 * smooth.mean())
    if len(points) < 10:
        return max(chip.shape) / 2
    offsets = points - np.median(points, axis=0)
    # A few stray speckles do not move a quantile, but a tight chip's bright clutter does.
    return min(float(2.4 * np.quantile(np.hypot(*offsets.T), 0.85)), 0.7 * max(chip.shape))


def plan_chips(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for the recommended classifier."""
    chips = [np.nan_to_num(read_amplitude(s.path, s.window)) for s in _evenly(samples, CHIPS_SEEN)]
    scaling = choose_scaling(chips)
    lengths = [target_length(Scaling(**scaling).apply(chip, 1)) for chip in chips]
    ratio = np.quantile(lengths, 0.75) / TARGET_LENGTH
    # Resampling blurs speckle, so a near miss keeps the chips' own pixels.
    crop = CANVAS if 0.6 < ratio < 1.3 else max(24, 8 * round(CANVAS * ratio / 8))
    return {'scaling': scaling, **_resized(settings, 'CentreCrop', crop)}


def plan_scenes(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for the recommended detector's first phase."""
    overviews = []
    for sample in _evenly(samples, SCENES_SEEN):
        with Scene(sample.path) as scene:
            overviews.append(scene.overview())
    return {'scaling': choose_scaling(overviews), **plan_expert(samples, settings, [])}


def plan_expert(
    samples: Sequence[Sample], settings: Mapping[str, Any], earlier_zooms: Sequence[float]
) -> dict[str, Any]:
    """Overrides that fit one phase's expert to the size of its targets."""
    lengths = [max(b.x2 - b.x1, b.y2 - b.y1) for sample in samples for b in sample.boxes]
    typical, longest = np.quantile(lengths, [0.5, 0.95]).tolist()
    zoom = 1.0
    while zoom > 1 / 8 and zoom * longest > LONGEST_BOX:
        zoom /= 2
    while zoom < 4 and zoom * typical < SHORTEST_BOX and 2 * zoom * longest <= LONGEST_BOX:
        zoom *= 2
    zooms = [*earlier_zooms, zoom]
    overlap = 32 * math.ceil(1.25 * longest / 32)
    if earlier_zooms:
        overlap = max(overlap, settings['tiling']['overlap'])
    divisor = max(32, round(32 / min(zooms)))
    tile = divisor * math.ceil(max(TILE / max(zooms), 5 * overlap) / divisor)
    return {
        'model.zooms': zooms,
        'model.data_preprocessor.pad_size_divisor': divisor,
        'tiling': dict(tile=tile, overlap=overlap),
        'train_dataloader.dataset.tile': round(TILE / zoom),
        'test_dataloader.dataset.tile': 2 * tile,
        **_resized(settings, 'CropRoundTarget', round(CROP / zoom)),
    }


def _resized(settings: Mapping[str, Any], step: str, size: int) -> dict[str, Any]:
    """Overrides that give one kind of pipeline step another size."""
    return {
        f'{loader}.dataset.pipeline': [
            dict(item, size=size) if item['type'] == step else item
            for item in settings[loader]['dataset']['pipeline']
        ]
        for loader in ('train_dataloader', 'test_dataloader')
    }
