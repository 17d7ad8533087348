"""Stored bands to one band of amplitude."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from sar_mm.imagery.bands import band_names, choose_bands, is_quadrature, looks_like_quadrature
from sar_mm.imagery.evidence import AMPLITUDE, FILLS, HIGHEST, Evidence, Units
from sar_mm.imagery.raster import Pixels, Raster, Window
from sar_mm.imagery.reading import Reading
from sar_mm.imagery.units import choose_units

#: At or below this, a value is a fill that the file does not declare.
LOWEST = -999
#: So is a value above this many decibels.
LOUDEST = 200
#: SNAP writes -1e-30 dB where the power was too small to take its logarithm.
UNDERFLOW = 1e-29


@dataclass(frozen=True)
class Encoding:
    """How an image's stored values become amplitude. It is decided once, for the whole scene.

    Attributes:
        indexes: The bands that are used.
        is_complex: The values are complex, or pairs of bands hold real and imaginary parts.
        floor: A value that stands for no signal.
        zero_is_fill: For each band, whether exactly 0 dB stands for no signal.
        shares: Each band's share of the clutter's power.
        faint: For each band, the amplitude of a pixel that fell below the noise.
    """

    indexes: tuple[int, ...]
    names: tuple[str, ...]
    units: Units = AMPLITUDE
    is_complex: bool = False
    floor: float | None = None
    zero_is_fill: tuple[bool, ...] = ()
    shares: tuple[float, ...] = ()
    faint: tuple[float, ...] = ()

    def to_amplitude(self, pixels: Pixels) -> np.ndarray:
        """The root mean square over colours or polarisations, as float32 with NaN for no data."""
        with np.errstate(over='ignore', invalid='ignore'):
            bands = self._band_amplitudes(pixels)
            if len(bands) == 1:
                return bands[0]
            power = np.einsum('bij,bij->ij', bands, bands, dtype=np.float64)
            if self.shares and (gaps := np.isnan(power)).any():
                # A band with no data is taken to be in its usual proportion to the others.
                partial = bands[:, gaps].astype(np.float64) ** 2
                power[gaps] = np.nansum(partial, axis=0) / (self.shares @ ~np.isnan(partial))
            paired = self.is_complex and pixels.values.dtype.kind != 'c'
            return np.sqrt(power / (len(bands) // 2 if paired else len(bands))).astype(np.float32)

    def _band_amplitudes(self, pixels: Pixels) -> np.ndarray:
        stored, missing = pixels
        values = (np.abs(stored) if self.is_complex else stored).astype(np.float32)
        is_decibels = self.units.name == 'db'
        if missing is not None and len(missing) > 1 and not is_decibels:
            # Where nodata is zero, a zero in one band alone is a dark pixel.
            missing = missing & ((values != 0) | missing.all(axis=0))
        if stored.dtype.kind == 'u' and self.units.name == 'amplitude':
            amplitude = values
        else:
            amplitude = self.units.to_amplitude(values)
            fill = values <= LOWEST if self.units.gain == 1 else np.isin(values, FILLS)
            amplitude[fill | (values > HIGHEST)] = np.nan
        if is_decibels:
            amplitude[amplitude > 10 ** (LOUDEST / 20)] = np.nan
            silent = values == -np.inf
            silent |= (values == 0) & np.reshape(self.zero_is_fill, (-1, 1, 1))
            amplitude[silent if self.floor is None else silent | (values == self.floor)] = 0
            np.copyto(amplitude, np.reshape(self.faint, (-1, 1, 1)), where=_underflows(values))
        if missing is not None:
            np.copyto(amplitude, np.nan, where=missing)
        return amplitude


def find_encoding(raster: Raster, region: Window, reading: Reading) -> Encoding:
    """Choose an image's bands and units, from its metadata and the pixels of a region."""
    sample_of = cache(lambda indexes: raster.patches(region, indexes))
    indexes = tuple(choose_bands(raster, reading, lambda indexes: sample_of(tuple(indexes))))
    bands, all_names = [raster.bands[index] for index in indexes], band_names(raster)
    names = tuple(all_names[index] for index in indexes)
    if is_quadrature(bands):
        return Encoding(indexes, names, is_complex=True)
    sample = sample_of(indexes)
    paired = raster.storage.kind in 'if' and reading.units != 'db'
    if sample.dtype.kind == 'c' or (paired and looks_like_quadrature(sample)):
        return Encoding(indexes, names, is_complex=True)
    evidence = Evidence(raster, sample)
    units = choose_units(raster, bands, evidence, reading)
    zero_is_fill: tuple[bool, ...] = ()
    faint: tuple[float, ...] = ()
    if units.name == 'db':
        unseen = evidence.evenly_spaced_as != 'db'
        zero_is_fill = tuple(_zero_is_fill(band, unseen) for band in sample)
        faint = tuple(_faint_amplitude(band, units) for band in sample)
    shares = _power_shares(sample, units) if len(sample) > 1 else ()
    return Encoding(indexes, names, units, False, evidence.floor, zero_is_fill, shares, faint)


def _underflows(values: np.ndarray) -> np.ndarray:
    return (np.abs(values) < UNDERFLOW) & (values != 0)


def _faint_amplitude(band: np.ndarray, units: Units) -> float:
    """Pixels that underflowed were darker than all others. Half of the darkest is a fair guess.

    They are black if they form a border, or if they were the zeros of an integer image.
    """
    lost = _underflows(band)
    if not lost.any() or lost[:, 1:][lost[:, :-1]].sum() > 0.9 * lost.sum():
        return 0.0
    values = band[~lost & (band > LOWEST) & (band != 0)]
    if len(levels := np.unique(values)[:2]) < 2:
        return 0.0
    darkest, following = units.to_amplitude(levels).tolist()
    return darkest / 2 if following < 1.75 * darkest else 0.0


def _zero_is_fill(band: np.ndarray, unseen: bool) -> bool:
    """Exactly 0 dB is usually padding, but it is a measurement among values close to it.

    Args:
        unseen: The answer if the sample holds no zero.
    """
    left, right = band[:, :-1], band[:, 1:]
    beside = np.concatenate([left[right == 0], right[left == 0]])
    if not beside.size:
        return unseen
    if beside.size < 0.002 * band.size and beside.all() and np.nanmin(band) < 0 < np.nanmax(band):
        return False
    if np.mean(beside == 0) > 0.9:
        return True
    beside = beside[np.isfinite(beside) & (beside != 0)]
    if not beside.size:
        return True
    # Some exports clip bright targets at 0 dB.
    bright, top = np.percentile(band[np.isfinite(band) & (band != 0)], (90, 100))
    typical = np.median(beside)
    return not (abs(typical) <= 6 or (top < 1e-6 and typical > bright))


def _power_shares(sample: np.ndarray, units: Units) -> tuple[float, ...]:
    values = sample.reshape(len(sample), -1)[:, :: 1 + sample[0].size // 4096]
    values = values[:, ((values > LOWEST / units.gain) & (values != 0)).all(axis=0)]
    power = np.ones(len(sample))
    if values.size:
        with np.errstate(over='ignore'):
            power = units.to_amplitude(np.median(values, axis=1).astype(np.float64)) ** 2
    power = power.clip(1e-60, 1e60)
    return tuple((power / power.sum()).tolist())
