"""Units, and what a sample of an image's pixels shows about them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sar_mm.imagery.raster import Raster
from sar_mm.imagery.reading import ImageryProfile
from sar_mm.imagery.speckle import Cells, decibel_step, even_share

#: Values that fill a file's empty parts without being declared.
FILLS = (-999, -9999, -32767, -32768, -99999)
HIGHEST = 1e30
# Noise removal and resampling leave small or rare negative amplitudes; decibels leave many.
CLEARLY_NEGATIVE, RARE, MOST = -1, 0.05, 0.75
#: The spread of single-look speckle, and about the widest that real amplitude has, in decibels.
SINGLE_LOOK, WIDEST_SPREAD = 5.0, 8.7
#: The range from clutter to the brightest target, in decibels, is never wider than this.
WIDEST_RANGE = 110


class Units(NamedTuple):
    """Amplitude, power, or decibels as ``gain * (stored - zero)``."""

    name: str
    gain: float = 1.0
    zero: float = 0.0

    def to_amplitude(self, values: np.ndarray) -> np.ndarray:
        if self.name == 'db':
            return np.exp((values - self.zero) * (self.gain * math.log(10) / 20))
        values = np.maximum(values, 0)
        return np.sqrt(values) if self.name == 'power' else values


AMPLITUDE, POWER = Units('amplitude'), Units('power')


class Evidence:
    """What a sample of an image's bands shows about their units."""

    def __init__(self, raster: Raster, sample: np.ndarray) -> None:
        self.storage = raster.storage
        #: A lowest value that stands for no signal, as the logarithm of zero must.
        self.floor: float | None = None
        self._sample = self._for_cells = sample
        if self.storage.kind != 'u':
            self._remove_fills()

    def _remove_fills(self) -> None:
        silent = self._sample == -np.inf
        fill = ~(np.abs(self._sample) < HIGHEST) | np.isin(self._sample, FILLS)
        self._sample = self._for_cells = np.where(fill, np.float32('nan'), self._sample)
        values = self._sample[~fill]
        lowest = values.min(initial=np.inf)
        others = values[values > lowest]
        if not others.size:
            return
        bottom = others.min()
        if lowest < 0 and values.size - others.size > 1 and (bottom >= min(lowest + 10, 0)):
            self.floor = float(lowest)
            silent |= self._sample == lowest
            self._sample[silent] = np.nan
        if silent.any():
            # Without its darkest pixels, speckle would lose its shape.
            dark = bottom - 0.25 * (np.median(others) - bottom)
            self._for_cells = np.where(silent, dark, self._sample)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self._for_cells, 128 if self.storage == np.uint8 else 1024)

    @cached_property
    def _values(self) -> np.ndarray:
        # Zero is padding more often than it is a measurement.
        return self._sample[np.abs(self._sample) > 1e-29]

    @cached_property
    def negative_share(self) -> float:
        if self.storage.kind == 'u':
            return 0.0
        return np.count_nonzero(self._values <= CLEARLY_NEGATIVE) / max(self._values.size, 1)

    @cached_property
    def _levels(self) -> np.ndarray:
        band = self._sample[0].ravel()
        band = band[np.isfinite(band)]
        return np.unique(band[:: 1 + band.size // 2**16]).astype(np.float64)

    @cached_property
    def _picture_step(self) -> float | None:
        return decibel_step(self._levels) if self.storage == np.uint8 else None

    @cached_property
    def evenly_spaced_as(self) -> str | None:
        """The units in which the distinct values are evenly spaced as amplitude.

        Products store amplitude as integers, and power or decibels computed from those keep the
        trace of it until they are calibrated or resampled.
        """
        if self.storage == np.uint8:
            return 'db' if self._picture_step else 'amplitude'
        if len(self._levels) < 6:
            return None
        with np.errstate(over='ignore'):
            shares = {
                units.name: even_share(units.to_amplitude(self._levels))
                for units in (AMPLITUDE, POWER, Units('db'))
            }
        second, best = sorted(shares.values())[1:]
        return max(shares, key=shares.__getitem__) if best > max(0.5, 1.5 * second) else None

    @property
    def is_picture(self) -> bool:
        """Whether it has 8 bits, or was copied from an image that had."""
        if self.storage == np.uint8:
            return True
        levels = self._levels
        return self.evenly_spaced_as == 'amplitude' and np.ptp(levels) < 256 * np.diff(levels).min()

    @property
    def is_short_integers(self) -> bool:
        """Whether the values are whole numbers of 16 bits, whatever their stored type."""
        return bool((self._levels % 1 == 0).all() and self._levels.max(initial=0) < 2**16)

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        if not self._values.size:
            return 0.0, 0.0
        low, high = np.percentile(self._values, (5, 99.8)).tolist()
        return low, high

    @cached_property
    def _clutter_and_peak(self) -> np.ndarray:
        values = self._values[:: 1 + self._values.size // 2**16].astype(np.float64)
        return np.percentile(values, (50, 99.9)) if values.size else np.zeros(2)

    def contrast(self, units: Units) -> float:
        """The brightest pixels over the median, in decibels, or 0 if that is not known.

        Power read as amplitude doubles it, and filtering or resampling hardly changes it.
        """
        with np.errstate(all='ignore'):
            clutter, peak = units.to_amplitude(self._clutter_and_peak)
            contrast = float(20 * np.log10(peak / clutter))
        return contrast if 0 < contrast < math.inf else 0.0

    def could_be_decibels(self, gain: float = 1.0) -> bool:
        low, high = (gain * bound for bound in self._bounds)
        in_range = high - low <= WIDEST_RANGE and low > -200 and high < 200
        return in_range and (not self.cells or 0.2 <= gain * self.cells.deviation <= 13)

    def decibels(self, profile: ImageryProfile | None, stated: bool = False) -> Units:
        """The values as decibels. If they were stretched or packed, the step is estimated."""
        if self._picture_step:
            return Units('db', self._picture_step, self._levels[-1])
        low, high = self._bounds
        in_range = max(-low, high) < 300 and self.storage != np.uint8
        in_range = (
            in_range and (low > -100 or not self.is_short_integers) and not 0 <= low <= high <= 1
        )
        if self.could_be_decibels() or (stated and in_range):
            return Units('db')
        if not self.is_picture:
            for gain in (0.1, 0.01):
                if self.could_be_decibels(gain):
                    return Units('db', gain)
        return self.stretched_decibels(profile)

    def stretched_decibels(self, profile: ImageryProfile | None) -> Units:
        """Decibels with the step that gives the speckle the spread of the training images'."""
        low, high = self._bounds
        spread = profile.speckle[0] if profile and profile.speckle else SINGLE_LOOK
        gain = spread / self.cells.deviation if self.cells else math.inf
        top = float(self._values.max(initial=high))
        return Units('db', min(gain, WIDEST_RANGE / max(top - low, 1e-6)), top)
