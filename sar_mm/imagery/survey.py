"""Summarising training images as the profile that a model keeps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sar_mm.errors import DataError
from sar_mm.imagery.evidence import Evidence
from sar_mm.imagery.reading import ImageryProfile, Reading
from sar_mm.imagery.scene import Scene

SURVEYED_IMAGES = 200
#: The least tolerance in the logarithm of the speckle's spread, and in its skewness.
MIN_TOLERANCE = 0.1, 0.1
#: The least tolerance in the logarithm of the contrast.
MIN_CONTRAST_TOLERANCE = 0.15


class _Image(NamedTuple):
    units: str
    storage: str
    bands: tuple[str, ...]
    band_count: int
    spacing: tuple[float, float] | None
    speckle: tuple[float, float] | None
    contrast: float


def survey_imagery(paths: Iterable[str | Path], reading: Reading | None = None) -> ImageryProfile:
    """The profile of a set of training images, from up to 200 of them.

    Images that cannot be read are passed over here, and reported when they are used.

    Raises:
        DataError: If none can be read.
    """
    reading = replace(reading or Reading(), profile=None)
    unique = sorted(set(map(Path, paths)))
    count = min(len(unique), SURVEYED_IMAGES)
    chosen = [unique[index] for index in np.linspace(0, len(unique) - 1, count).astype(int)]
    images = _examine_all(chosen, reading)
    profile = _summarise(images, reading)
    if len({image.units for image in images}) > 1:
        # Doubtful images follow the others, unless the set really mixes units.
        lenient = replace(profile, any_units=True)
        images = _examine_all(chosen, replace(reading, profile=lenient))
    return _summarise(images, reading)


def _examine_all(paths: list[Path], reading: Reading) -> list[_Image]:
    images, errors = [], []
    for path in paths:
        try:
            images.append(_examine(path, reading))
        except DataError as error:
            errors.append(error)
    if errors and not images:
        raise errors[0]
    return images


def _examine(path: Path, reading: Reading) -> _Image:
    with Scene(path, reading=reading) as scene:
        encoding, raster = scene.encoding, scene.raster
        sample = raster.patches((0, 0, scene.width, scene.height), encoding.indexes)
        if encoding.is_complex:
            sample = np.abs(sample) if sample.dtype.kind == 'c' else np.hypot(*sample[:2])[None]
        evidence = Evidence(raster, sample)
        cells = evidence.cells
        speckle = cells.as_amplitude(encoding.units.to_amplitude) if cells else (0.0, 0.0)
        return _Image(
            encoding.units.name,
            raster.storage.name,
            scene.bands,
            len(raster.bands),
            scene.spacing,
            speckle if speckle[0] > 0 and np.isfinite(speckle).all() else None,
            evidence.contrast(encoding.units),
        )


def _summarise(images: list[_Image], reading: Reading) -> ImageryProfile:
    if not images:
        return ImageryProfile('amplitude', spacing=reading.spacing, any_units=reading.any_units)
    units, storage = Counter((image.units, image.storage) for image in images).most_common(1)[0][0]
    spacings = [np.sqrt(np.prod(image.spacing)) for image in images if image.spacing]
    spacing = None
    if 2 * len(spacings) >= len(images):
        spacing = float(f'{sorted(spacings)[(len(spacings) - 1) // 2]:.4g}')
    return ImageryProfile(
        units=units,
        bands=tuple(dict.fromkeys(name for image in images for name in image.bands)),
        spacing=reading.spacing or spacing,
        speckle=_typical_speckle([image.speckle for image in images if image.speckle]),
        contrast=_typical_contrast([image.contrast for image in images if image.contrast]),
        storage=storage,
        declared=reading.units is not None,
        chosen_from=max(image.band_count for image in images) if reading.bands else None,
        any_units=reading.any_units,
    )


def _typical_contrast(measured: list[float]) -> tuple[float, ...] | None:
    if not measured:
        return None
    low, middle, high = np.percentile(np.log(measured), (16, 50, 84))
    tolerance = max((high - low) / 2, MIN_CONTRAST_TOLERANCE)
    return tuple(float(f'{value:.3g}') for value in (np.exp(middle), tolerance))


def _typical_speckle(measured: list[tuple[float, float]]) -> tuple[float, ...] | None:
    if not measured:
        return None
    values = np.array([(np.log(spread), skewness) for spread, skewness in measured])
    low, middle, high = np.percentile(values, (16, 50, 84), axis=0)
    tolerance = np.maximum((high - low) / 2, MIN_TOLERANCE)
    return tuple(float(f'{value:.3g}') for value in (np.exp(middle[0]), middle[1], *tolerance))
