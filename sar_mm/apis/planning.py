"""What the choice of settings for chips and for scenes shares."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sar_mm.datasets.samples import Sample

#: Peaks this many times the clutter are intensities, or ships on calm water: take their root.
WIDE_RANGE = 300


def evenly(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: math.ceil(len(samples) / count)]


def choose_scaling(amplitudes: Sequence[np.ndarray]) -> dict[str, Any]:
    lit = [pixels for image in amplitudes if (pixels := image[image > 0]).size]
    ranges = [pixels.max() / np.median(pixels) for pixels in lit] or [1]
    return dict(reference='mean', curve='sqrt' if np.median(ranges) > WIDE_RANGE else 'linear')


def resized(settings: Mapping[str, Any], step: str, size: int) -> dict[str, Any]:
    """Overrides that give one kind of pipeline step another size."""
    return {
        f'{loader}.dataset.pipeline': [
            dict(item, size=size) if item['type'] == step else item
            for item in settings[loader]['dataset']['pipeline']
        ]
        for loader in ('train_dataloader', 'test_dataloader')
    }
