"""HFKR's analysis: how far apart two models' pyramids lie, band by band."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
import pywt

from sar_mm.errors import ConfigError
from sar_mm.evaluation.results import format_table

#: The map itself, and then its bands in PyWavelets' order.
VIEWS = ('map', 'LL', 'LH', 'HL', 'HH')
#: One image's C×H×W maps, finest first.
Pyramid = Sequence[np.ndarray]


def split_bands(maps: np.ndarray, wavelet: str) -> list[np.ndarray]:
    """The ``VIEWS`` of C×H×W maps."""
    # Unlike the loss, this pads no odd side with zeros, which would count as activations.
    low, high = pywt.dwt2(maps, wavelet, mode='periodization')
    return [maps, low, *high]


def wasserstein(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each channel, the 1-Wasserstein distance between its values in two sets of maps."""
    first, second = (np.sort(maps.reshape(len(maps), -1)) for maps in (first, second))
    n, m = first.shape[1], second.shape[1]
    # Both quantile functions are flat between these steps, which count in units of 1 / nm.
    steps = np.union1d(np.arange(n) * m, np.arange(m) * n)
    widths = np.diff(steps, append=n * m) / (n * m)
    return np.abs(first[:, steps // m] - second[:, steps // n]) @ widths


def band_distances(
    pairs: Iterable[Sequence[Pyramid]], wavelet: str = 'haar', relative: bool = False
) -> np.ndarray:
    """V×2L×2L: for each view, the mean distance between any two of both models' L levels.

    Args:
        pairs: For each image, the first and the second model's pyramid.
        relative: Divide each distance by the mean standard deviation of the two maps' channels.
    """
    by_image = []
    for first, second in pairs:
        if len(first) != len(second) or len({len(maps) for maps in [*first, *second]}) > 1:
            raise ConfigError('The two pyramids must have the same levels and channels.')
        levels = [split_bands(maps, wavelet) for maps in [*first, *second]]
        distances = np.zeros((len(VIEWS), len(levels), len(levels)))
        for view, maps in enumerate(zip(*levels, strict=True)):
            spreads = [level.std((1, 2)).mean() for level in maps]
            for i, j in combinations(range(len(maps)), 2):
                unit = (spreads[i] + spreads[j]) / 2 if relative else 1
                distance = wasserstein(maps[i], maps[j]).mean() / (unit or 1)
                distances[view, i, j] = distances[view, j, i] = distance
        by_image.append(distances)
    return np.mean(by_image, axis=0)


def format_distances(distances: np.ndarray) -> str:
    """A table of the distance between the two models at the same level."""
    across = distances.diagonal(distances.shape[1] // 2, 1, 2).T
    rows = [[f'p{level}', *(f'{d:.4f}' for d in row)] for level, row in enumerate(across)]
    return format_table([['Level', *VIEWS], *rows])
