"""Stored bands to one band of amplitude."""

from __future__ import annotations

from enum import Enum

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.raster import Raster

# Past these, a value is a fill that the file does not declare, such as -9999 or 3.4e38.
LOWEST, HIGHEST = -999, 1e30
# Noise removal and resampling leave small or rare negative amplitudes; decibels leave many.
CLEARLY_NEGATIVE = -1
RARE, MOST = 0.05, 0.75
QUIETEST_DECIBELS = -60


class Encoding(Enum):
    AMPLITUDE = 'amplitude'
    DECIBELS = 'decibels'
    #: Real and imaginary parts in bands of their own.
    QUADRATURE = 'quadrature'


def find_encoding(raster: Raster) -> Encoding:
    """What a file's negative values mean. It is decided once, for the whole scene."""
    if not raster.signed:
        return Encoding.AMPLITUDE
    parts = []
    for bands, nodata in raster.sample():
        valid = np.isfinite(bands).all(axis=0) & bands.any(axis=0)
        parts.append(bands[:, valid if nodata is None else valid & ~nodata])
    values = np.concatenate(parts, axis=1)
    if not values.size or values.min() >= 0:
        return Encoding.AMPLITUDE
    if len(values) % 2 == 0 and all(map(_is_centred_on_zero, values)):
        return Encoding.QUADRATURE
    values = values[values > values.min()] if values.min() <= LOWEST else values.ravel()
    negative = np.count_nonzero(values <= CLEARLY_NEGATIVE) / max(values.size, 1)
    if negative <= RARE:
        return Encoding.AMPLITUDE
    # One value that fills most of a scene is a fill, such as -1, and no measurement.
    middle = np.median(values)
    if negative > MOST and middle > QUIETEST_DECIBELS and np.mean(values == middle) < 0.5:
        return Encoding.DECIBELS
    raise DataError(
        f'{raster.path}: {negative:.0%} of the pixels are negative, so they are not amplitudes, '
        'and they are not clearly decibels either. Convert them to amplitude, as with '
        '10 ** (dB / 20), or declare the nodata value.'
    )


def _is_centred_on_zero(band: np.ndarray) -> bool:
    below, above = band[band < 0], band[band > 0]
    if min(below.size, above.size) < 0.5 * max(below.size, above.size, 1):
        return False
    # A fill of -9999 can cover half of a scene too, but does not mirror the other half.
    depth, height = -float(np.median(below)), float(np.median(above))
    return 0.5 <= depth / height <= 2


def to_amplitude(bands: np.ndarray, nodata: np.ndarray | None, encoding: Encoding) -> np.ndarray:
    """The root mean square over colours or polarisations, as float32 with NaN for no data."""
    with np.errstate(over='ignore', invalid='ignore'):
        values = (np.abs(bands) if bands.dtype.kind == 'c' else bands).astype(np.float32)
        if bands.dtype.kind in 'if' and encoding is not Encoding.QUADRATURE:
            values[values <= LOWEST] = np.nan
            if encoding is Encoding.DECIBELS:
                # Exactly 0 dB in every band is the padding round a scene's footprint.
                values = np.where(values.any(axis=0), 10 ** (values / 20), 0)
            np.maximum(values, 0, out=values)
        amplitude = values[0]
        if len(values) > 1:
            count = len(values) // 2 if encoding is Encoding.QUADRATURE else len(values)
            power = np.einsum('bij,bij->ij', values, values, dtype=np.float64)
            amplitude = np.sqrt(power / count).astype(np.float32)
    if bands.dtype.kind != 'u':
        amplitude[amplitude > HIGHEST] = np.nan
    if nodata is not None:
        amplitude[nodata] = np.nan
    return amplitude
