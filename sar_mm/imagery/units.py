"""Telling amplitude, power and decibels apart.

The user's word comes first, then the file's metadata, then its pixels. The evidence from pixels
is a sum of margins, all in units of skewness. ``docs/images.md`` gives the measured error rates.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.bands import is_calibrated, stated_units
from sar_mm.imagery.raster import Band, Raster
from sar_mm.imagery.reading import ImageryProfile, Reading
from sar_mm.imagery.speckle import Cells, even_share

#: Values that fill a file's empty parts without being declared.
FILLS = (-999, -9999, -32767, -32768, -99999)
HIGHEST = 1e30
# Noise removal and resampling leave small or rare negative amplitudes; decibels leave many.
CLEARLY_NEGATIVE, RARE, MOST = -1, 0.05, 0.75
#: The spread of single-look speckle, and about the widest that real amplitude has, in decibels.
SINGLE_LOOK, WIDEST_SPREAD = 5.0, 8.7
#: The range from clutter to the brightest target, in decibels, is never wider than this.
WIDEST_RANGE = 110
#: Cells of decibels are less skewed than the first; a picture of them, than the second.
DECIBEL_SKEWNESS, PICTURE_SKEWNESS = -0.05, -0.4
#: By the spread in decibels, the skewness above which cells are power. At one spread, power is
#: 1.7 times as skewed as amplitude. A narrow spread would be power of very many looks, which is
#: rare, so there a bright target is the likelier cause of skew.
POWER_BOUNDARY = (2.8, 3.7, 5.6, 7.5), (1.3, 0.62, 0.9, 1.15)
#: What it counts for that a reading matches the training images, or is stored as they were.
MATCH_WEIGHT, STORAGE_WEIGHT = 0.3, 0.1
#: Products store amplitude as 16-bit integers far more often than power.
INTEGER_WEIGHT = 0.5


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
    def evenly_spaced_as(self) -> str | None:
        """The units in which the distinct values are evenly spaced as amplitude.

        Products store amplitude as integers, and power or decibels computed from those keep the
        trace of it until they are calibrated or resampled.
        """
        if self.storage == np.uint8:
            return 'amplitude'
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

    def could_be_decibels(self, gain: float = 1.0) -> bool:
        low, high = (gain * bound for bound in self._bounds)
        in_range = high - low <= WIDEST_RANGE and low > -200 and high < 200
        return in_range and (not self.cells or 0.2 <= gain * self.cells.deviation <= 13)

    def decibels(self, profile: ImageryProfile | None, stated: bool = False) -> Units:
        """The values as decibels. If they were stretched or packed, the step is estimated."""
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


def choose_units(raster: Raster, bands: list[Band], evidence: Evidence, reading: Reading) -> Units:
    """The units of some bands of an image.

    Raises:
        DataError: If the pixels fit none, unless the model takes any units.
    """
    profile = reading.profile
    if reading.units:
        return evidence.decibels(profile, True) if reading.units == 'db' else Units(reading.units)
    lenient = reading.any_units or bool(profile and profile.any_units)
    stated = stated_units(bands[0])
    if evidence.negative_share > RARE:
        # Names are often left as they were when a band is converted to decibels.
        if stated == 'db' or _negatives_are_decibels(evidence):
            return evidence.decibels(profile, evidence.negative_share > MOST or stated == 'db')
        if lenient:
            # Any increasing function keeps the order of the pixels.
            return evidence.stretched_decibels(profile)
        raise DataError(
            f'{raster.path}: {evidence.negative_share:.0%} of the pixels are negative, so they are '
            'not amplitude or power, and they do not look like decibels. Give their units with '
            '--units, or declare the nodata value.'
        )
    if profile and profile.units is None:
        return AMPLITUDE
    if stated:
        return evidence.decibels(profile, True) if stated == 'db' else Units(stated)
    units = _judge(evidence, profile, is_calibrated(bands[0]))
    if profile and not lenient and evidence.cells and not evidence.evenly_spaced_as:
        spread, skewness = evidence.cells.as_amplitude(units.to_amplitude)
        trained = profile.speckle[0] if profile.speckle else math.inf
        if spread > max(WIDEST_SPREAD, 1.5 * trained) and skewness > 1.3:
            raise DataError(
                f'{raster.path}: its speckle does not match the training images as amplitude, '
                f'power or decibels (at best it spreads over {spread:.1f} dB, and theirs over '
                f'{trained:.1f} dB). Give its units with --units.'
            )
    return units


def _negatives_are_decibels(evidence: Evidence) -> bool:
    if evidence.negative_share > MOST or evidence.evenly_spaced_as == 'db':
        return True
    if not (cells := evidence.cells):
        return False
    # Texture can make cells of decibels lean a little to the bright side.
    return cells.skewness < (0.2 if evidence.could_be_decibels() else -0.1 - cells.uncertainty)


def _judge(evidence: Evidence, profile: ImageryProfile | None, calibrated: bool) -> Units:
    """The likeliest units of pixels that are hardly ever negative."""
    cells = evidence.cells
    usual = profile.units if profile and profile.storage == evidence.storage.name else None
    # Most chips end here, at little cost.
    plain = evidence.storage == np.uint8 and usual in (None, 'amplitude') and not calibrated
    if plain and (not cells or cells.skewness > PICTURE_SKEWNESS):
        return AMPLITUDE
    candidates = dict(amplitude=AMPLITUDE, power=POWER, db=evidence.decibels(profile))
    support = dict.fromkeys(candidates, 0.0)
    if cells and profile and profile.speckle:
        for name, units in candidates.items():
            support[name] = _match(cells.as_amplitude(units.to_amplitude), profile.speckle)
    if usual and profile and profile.declared and support[usual] >= max(0.1, *support.values()):
        return candidates[usual]
    if evidence.evenly_spaced_as in ('power', 'db'):
        return Units(evidence.evenly_spaced_as)
    if not cells:
        return candidates[usual or ('power' if calibrated else 'amplitude')]
    # A step that was fitted to the profile matches it by construction.
    fitted = candidates['db'].gain not in (1, 0.1, 0.01)
    bonus = {
        name: MATCH_WEIGHT * match * (not evidence.is_picture) * (name != 'db' or not fitted)
        + STORAGE_WEIGHT * (name == usual)
        for name, match in support.items()
    }
    threshold = PICTURE_SKEWNESS if evidence.is_picture or fitted else DECIBEL_SKEWNESS
    margin = threshold - cells.skewness - 2 * cells.uncertainty
    if margin + bonus['db'] - max(bonus['amplitude'], bonus['power']) > 0:
        return candidates['db']
    if calibrated or evidence.is_picture:
        return POWER if calibrated or usual == 'power' else AMPLITUDE
    spread = cells.as_amplitude(AMPLITUDE.to_amplitude)[0]
    margin = cells.skewness - np.interp(spread, *POWER_BOUNDARY) - cells.uncertainty
    margin -= INTEGER_WEIGHT * evidence.is_short_integers
    return POWER if margin + bonus['power'] - bonus['amplitude'] > 0 else AMPLITUDE


def _match(measured: tuple[float, float], trained: tuple[float, ...]) -> float:
    """From 1, if the speckle is that of a typical training image, to 0."""
    (spread, skewness), (usual_spread, usual_skewness, *tolerance) = measured, trained
    if not (0 < spread < math.inf and math.isfinite(skewness)):
        return 0.0
    offsets = np.array([math.log(spread / usual_spread), skewness - usual_skewness]) / tolerance
    return math.exp(-float(offsets @ offsets) / 2)
