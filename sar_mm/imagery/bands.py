"""Which of a file's bands hold backscatter."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.raster import Band, Raster
from sar_mm.imagery.reading import Reading

POLARISATIONS = frozenset({'vv', 'vh', 'hh', 'hv', 'rh', 'rv', 'lh', 'lv'})
_CALIBRATED = frozenset({'sigma', 'gamma', 'beta', 'rcs', 'nrcs'})
_BACKSCATTER = _CALIBRATED | {'amplitude', 'magnitude', 'intensity', 'power', 'backscatter'}
_OTHER = frozenset(
    {'angle', 'incidence', 'inc', 'lia', 'theta', 'deg', 'degree', 'degrees', 'rad', 'radians'}
    | {'elevation', 'dem', 'height', 'latitude', 'longitude', 'lat', 'lon', 'date', 'time'}
    | {'mask', 'layover', 'shadow', 'qa', 'quality', 'flag', 'flags', 'count', 'alpha'}
    | {'phase', 'coherence', 'coh', 'ratio', 'rvi', 'noise', 'nesz', 'entropy'}
)
#: After a polarisation, as in ``Sigma0_VV_stdDev``, these name something computed from it.
_DERIVED = frozenset(
    {'angle', 'std', 'stddev', 'dev', 'var', 'variance', 'cv', 'uncertainty', 'error', 'texture'}
    | {'contrast', 'homogeneity', 'dissimilarity', 'correlation', 'entropy', 'energy', 'asm'}
)
_STATED_UNITS = dict(
    db='db', decibel='db', decibels='db', amplitude='amplitude', magnitude='amplitude'
) | dict(intensity='power', power='power')
_REAL, _IMAGINARY = {'i', 're', 'real'}, {'q', 'im', 'imag', 'imaginary'}


def _words(text: str) -> list[str]:
    """``Sigma0_VVdB`` gives sigma, vv and db."""
    spaced = re.sub(r'dB|[VH]{2}|[A-Z][a-z]+', r' \g<0> ', text[:200])
    return re.findall(r'[a-z]+', spaced.lower())


def polarisation(name: str) -> str | None:
    found = POLARISATIONS.intersection(_words(name))
    return next(iter(found)).upper() if len(found) == 1 else None


def stated_units(band: Band) -> str | None:
    """The units that a band's metadata states."""
    found = [_STATED_UNITS.get(word) for word in _words(f'{band.unit} {band.name}')]
    return 'db' if 'db' in found else next(filter(None, found), None)


def is_calibrated(band: Band) -> bool:
    """Sigma, beta and gamma nought are power, or decibels."""
    return bool(_CALIBRATED.intersection(_words(band.name))) or band.unit.lower() == 'm2/m2'


def is_quadrature(bands: Sequence[Band]) -> bool:
    """Whether the names say that these are pairs of real and imaginary parts."""
    parts = [_part(band) for band in bands]
    return parts.count('real') == parts.count('imaginary') == len(bands) / 2


def _part(band: Band) -> str | None:
    words = set(_words(f'{band.name} {band.unit}'))
    return 'real' if words & _REAL else 'imaginary' if words & _IMAGINARY else None


def _is_backscatter(band: Band) -> bool | None:
    """``None`` if the name does not tell."""
    words = _words(band.name)
    others = _OTHER.intersection(words + _words(band.unit))
    # Two polarisations in one name are a ratio or a difference.
    if len(POLARISATIONS.intersection(words)) > 1 or others & {'mask', 'ratio', 'noise', 'phase'}:
        return False
    if words and words[-1] in _DERIVED:
        return False
    if words and words[0] in _BACKSCATTER:
        return True
    if others:
        return False
    return True if (POLARISATIONS | _BACKSCATTER).intersection(words) or _part(band) else None


def band_names(raster: Raster) -> list[str]:
    """A band with no name goes by its number, from 1."""
    return [band.name or str(number) for number, band in enumerate(raster.bands, 1)]


def choose_bands(
    raster: Raster, reading: Reading, sample: Callable[[Sequence[int]], np.ndarray]
) -> list[int]:
    """The indexes of the bands to read. ``sample`` gives patches of the bands asked for.

    Raises:
        DataError: If a band that the user named is absent, or none holds backscatter.
    """
    bands, names = raster.bands, band_names(raster)
    if reading.bands and not raster.preselected:
        return sorted({index for name in reading.bands for index in _find(raster, name)})
    if len(bands) == 1 and not bands[0].name:
        return [0]
    trained = reading.profile.bands if reading.profile else ()
    if reading.profile and reading.profile.chosen_from == len(bands) and set(trained) <= set(names):
        return [index for index, name in enumerate(names) if name in trained]
    verdicts = [_is_backscatter(band) for band in bands]
    if named := [index for index, verdict in enumerate(verdicts) if verdict]:
        # A model that learned from VV alone is given VV alone.
        known = set(map(polarisation, trained))
        shared = [index for index in named if polarisation(names[index]) in known - {None}]
        return _one_form(bands, shared if shared and None not in known else named)
    unnamed = [index for index, verdict in enumerate(verdicts) if verdict is None]
    if not unnamed:
        raise DataError(
            f'{raster.path}: none of its bands ({", ".join(names)}) is backscatter, by its name. '
            'To read one anyway, name it with --bands.'
        )
    if len(unnamed) == 1 or raster.coloured:
        return unnamed
    return [unnamed[index] for index in _speckled(sample(unnamed))]


def _find(raster: Raster, wanted: str) -> list[int]:
    names = band_names(raster)
    if exact := [index for index, name in enumerate(names) if name.lower() == wanted.lower()]:
        return exact
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= len(names):
        return [int(wanted) - 1]
    polarised = [
        index
        for index, band in enumerate(raster.bands)
        if polarisation(band.name) == wanted.upper() and _is_backscatter(band)
    ]
    if not polarised:
        raise DataError(
            f'{raster.path}: it has no band {wanted!r}. For --bands, it has: {", ".join(names)}.'
        )
    return _one_form(raster.bands, polarised)


def _one_form(bands: Sequence[Band], indexes: list[int]) -> list[int]:
    """SNAP keeps a polarisation in several forms, such as amplitude and intensity. Take one."""
    parts = [index for index in indexes if _part(bands[index])]
    if parts and is_quadrature([bands[index] for index in parts]):
        return parts
    forms: dict[tuple[str | None, frozenset[str]], list[int]] = {}
    for index in indexes:
        quantity = frozenset(_CALIBRATED.intersection(_words(bands[index].name)))
        forms.setdefault((stated_units(bands[index]), quantity), []).append(index)
    return max(forms.values(), key=len)


def looks_like_quadrature(sample: np.ndarray) -> bool:
    """Whether the pixels say that these bands are pairs of real and imaginary parts."""
    if len(sample) % 2 or not len(sample) or not all(map(_is_centred_on_zero, sample)):
        return False
    # Decibels can be centred on zero too, but their dark tail is the longer one.
    tails = [_imbalance(band, 95) for band in sample]
    return sample[0].size < 400 or min(tails) < 1.3


def _is_centred_on_zero(band: np.ndarray) -> bool:
    below, above = int((band < 0).sum()), int((band > 0).sum())
    # A fill of -9999 can cover half of a scene too, but does not mirror the other half.
    return min(below, above) >= 0.5 * max(below, above, 1) and 0.5 <= _imbalance(band, 50) <= 2


def _imbalance(band: np.ndarray, percentile: float) -> float:
    """The size of the negative values over that of the positive ones."""
    with np.errstate(invalid='ignore'):
        sizes = [np.percentile(part, percentile) for part in (-band[band < 0], band[band > 0])]
        return float(sizes[0] / sizes[1])


def _speckled(sample: np.ndarray) -> list[int]:
    """Among bands with no names, those that look like backscatter."""
    indexes = list(range(len(sample)))
    if sample.dtype.kind == 'c' or min(sample.shape[1:]) < 8:
        return indexes
    roughness = [_roughness(band) for band in sample]
    if max(roughness) < 0.1:
        return indexes
    indexes = [index for index in indexes if roughness[index] >= 0.35 * max(roughness)]
    indexes = [index for index in indexes if not _is_phase(sample[index])] or indexes
    parts = [index for index in indexes if _is_centred_on_zero(sample[index])]
    if looks_like_quadrature(sample[parts]):
        return parts
    indexes = _on_one_scale(sample, indexes)
    if len(indexes) == 3 and _is_quotient(*sample[indexes]):
        del indexes[2]
    return [
        index
        for index in indexes
        if not any(_is_square(sample[index], sample[other]) for other in indexes if other != index)
    ] or indexes


def _on_one_scale(sample: np.ndarray, indexes: list[int]) -> list[int]:
    """Beside calibrated backscatter, angles and heights are far larger, however rough they are."""
    values = {index: sample[index][np.abs(sample[index]) > 0] for index in indexes}
    medians = {index: float(np.median(own)) for index, own in values.items() if own.size}
    small = [median for median in medians.values() if median < 1]
    limit = max(15, 100 * max(small)) if small else np.inf
    return [index for index in indexes if medians.get(index, 0) <= limit]


def _is_quotient(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bool:
    """The third band of a colour composite is the ratio of two polarisations."""
    with np.errstate(all='ignore'):
        forms = first / second, second / first, first - second, second - first
        if not (valid := np.isfinite(sum(forms) + third)).any():
            return False
        tolerance = 1e-4 * np.median(np.abs(third[valid]))
        return any(np.allclose(form[valid], third[valid], 1e-3, tolerance) for form in forms)


def _roughness(band: np.ndarray) -> float:
    """The share of pixels that are a peak or a dip in their row.

    It is 2/3 for speckle in any units, and near 0 for angles, masks and heights.
    """
    with np.errstate(invalid='ignore', over='ignore'):
        steps = np.diff(band, axis=1)
        # Rounding and interpolation leave tiny ripples on a smooth band.
        steps[np.abs(steps) < 1e-3 * np.abs(band[:, 1:])] = 0
        turns = np.sign(steps[:, 1:]) * np.sign(steps[:, :-1])
    valid = band[np.isfinite(band)]
    if not valid.size or (len(np.unique(valid[:: 1 + valid.size // 4096])) <= 4):
        return 0.0
    return int((turns < 0).sum()) / max(int(np.isfinite(turns).sum()), 1)


def _is_phase(band: np.ndarray) -> bool:
    """Phase is spread evenly over one turn, in radians or in degrees."""
    levels = np.percentile(band[np.isfinite(band)], (0, 25, 50, 75, 100))
    return any(np.allclose(np.diff(levels), quarter, rtol=0.15) for quarter in (np.pi / 2, 90))


def _is_square(band: np.ndarray, other: np.ndarray) -> bool:
    with np.errstate(over='ignore', invalid='ignore'):
        return bool(np.allclose(band, other * other, rtol=1e-4, atol=0, equal_nan=True))
