"""Telling amplitude, power and decibels apart.

The user's word comes first, then the file's metadata, then its pixels. The evidence from pixels
is a sum of margins, all in units of skewness. ``docs/images.md`` gives the measured error rates.
"""

from __future__ import annotations

import math

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.bands import is_calibrated, stated_units
from sar_mm.imagery.evidence import AMPLITUDE, MOST, POWER, RARE, WIDEST_SPREAD, Evidence, Units
from sar_mm.imagery.raster import Band, Raster
from sar_mm.imagery.reading import ImageryProfile, Reading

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
#: What the training images' contrast counts for, per unit of log likelihood: for a reading, and
#: against power if the speckle is no wider than theirs.
CONTRAST_WEIGHT, CONTRAST_VETO = 0.15, 0.25
#: Below this roughness the speckle has been filtered or enlarged, which lowers its skewness.
SMOOTHED = 0.4
#: Smoothed pixels that lean towards power by less than this could be either.
DOUBT = 0.3
#: They are amplitude if their speckle is this many times as wide as the training images',
WIDER = 1.25
#: and are refused if their contrast then has no more than this log likelihood.
UNLIKELY = math.log(0.2)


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
    if units is None:
        if lenient:
            return AMPLITUDE
        raise DataError(
            f'{raster.path}: it has been filtered or resampled, and could be amplitude or power. '
            'Neither matches the training images well. Give its units with --units.'
        )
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


def _judge(evidence: Evidence, profile: ImageryProfile | None, calibrated: bool) -> Units | None:
    """The likeliest units of pixels that are hardly ever negative, or ``None`` if in doubt."""
    cells = evidence.cells
    usual = profile.units if profile and profile.storage == evidence.storage.name else None
    # Most chips end here, at little cost.
    plain = evidence.storage == np.uint8 and usual in (None, 'amplitude') and not calibrated
    if evidence.storage == np.uint8 and cells and evidence.evenly_spaced_as == 'db':
        return evidence.decibels(profile)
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
    fit = dict.fromkeys(candidates, 0.0)
    # Even steps are strong evidence of amplitude, and the contrast is weak.
    trained = None if evidence.evenly_spaced_as or not profile else profile.contrast
    if trained:
        fit = {name: _likelihood(evidence.contrast(u), trained) for name, u in candidates.items()}
    if not fitted:
        margin += CONTRAST_WEIGHT * max(fit['db'] - max(fit['amplitude'], fit['power']), 0)
    if margin + bonus['db'] - max(bonus['amplitude'], bonus['power']) > 0:
        return candidates['db']
    if calibrated or evidence.is_picture:
        return POWER if calibrated or usual == 'power' else AMPLITUDE
    spread = cells.as_amplitude(AMPLITUDE.to_amplitude)[0]
    lean = cells.skewness - cells.uncertainty + bonus['power'] - bonus['amplitude']
    lean -= INTEGER_WEIGHT * evidence.is_short_integers
    brighter = fit['power'] - fit['amplitude']
    # Averaging looks narrows the speckle, and puts more texture, which is skewed, in each cell.
    is_narrow = profile and profile.speckle and spread < 1.1 * profile.speckle[0]
    veto = CONTRAST_VETO * min(brighter, 0) if is_narrow else 0
    if lean + veto > np.interp(spread, *POWER_BOUNDARY):
        return POWER
    if not trained or cells.roughness >= SMOOTHED:
        return AMPLITUDE
    # The smoother the speckle, the less skewed it is in any units.
    margin = lean + CONTRAST_WEIGHT * brighter - (0.45 + cells.roughness / 2)
    if 0 < margin <= DOUBT:
        if usual in ('amplitude', 'power'):
            return candidates[usual]
        # Power with speckle wider than the training images' would be clearly skewed.
        is_wide = profile and profile.speckle and spread > WIDER * profile.speckle[0]
        likelier = 'amplitude' if is_wide else 'power'
        return candidates[likelier] if fit[likelier] > UNLIKELY else None
    return POWER if margin > 0 else AMPLITUDE


def _likelihood(contrast: float, trained: tuple[float, ...]) -> float:
    """The log likelihood of a contrast, allowing for scenes unlike the training images."""
    typical, tolerance = trained
    offset = math.log(contrast / typical) / tolerance if contrast else math.inf
    return math.log(math.exp(-offset * offset / 2) / tolerance + 0.1)


def _match(measured: tuple[float, float], trained: tuple[float, ...]) -> float:
    """From 1, if the speckle is that of a typical training image, to 0."""
    (spread, skewness), (usual_spread, usual_skewness, *tolerance) = measured, trained
    if not (0 < spread < math.inf and math.isfinite(skewness)):
        return 0.0
    offsets = np.array([math.log(spread / usual_spread), skewness - usual_skewness]) / tolerance
    return math.exp(-float(offsets @ offsets) / 2)
