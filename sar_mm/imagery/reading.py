"""What the user declares about imagery, and what a model remembers about its own."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from sar_mm.errors import ConfigError, ModelFileError

UNITS = ('amplitude', 'power', 'db')


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


@dataclass(frozen=True)
class ImageryProfile:
    """A summary of a model's training images. It holds no path and no pixels.

    Attributes:
        units: The units of most training images. ``None`` is a model that recorded nothing:
            it takes pixels as amplitude unless most of them are negative.
        bands: The names of the bands that were used.
        spacing: The pixel spacing on the ground in metres, if the images had one.
        speckle: The speckle's typical spread in decibels and its skewness, as amplitude; then
            how much the logarithm of the first, and the second, vary between images.
        contrast: How far the brightest pixels typically lie above the clutter, in decibels; then
            how much the logarithm of that varies between images.
        storage: The data type of most training images, such as ``float32``.
        declared: The user gave the units.
        chosen_from: How many bands the files had, if the user chose among them.
        any_units: The model gives the same answers in any units, so no image is refused for them.
    """

    units: str | None = None
    bands: tuple[str, ...] = ()
    spacing: float | None = None
    speckle: tuple[float, ...] | None = None
    storage: str | None = None
    declared: bool = False
    chosen_from: int | None = None
    any_units: bool = False
    contrast: tuple[float, ...] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | None) -> ImageryProfile:
        """The profile in a model file. A version 1 file has ``None``.

        Raises:
            ModelFileError: If ``stored`` is not what ``to_dict`` writes.
        """
        try:
            fields = dict(stored or {})
            fields['bands'] = tuple(map(str, fields.get('bands', ())))
            numbers = [] if fields.get('spacing') is None else [fields['spacing']]
            if fields.get('speckle') is not None:
                fields['speckle'] = tuple(map(float, fields['speckle']))
                spread, _, spread_tolerance, skewness_tolerance = fields['speckle']
                numbers += [spread, spread_tolerance, skewness_tolerance]
            if fields.get('contrast') is not None:
                contrast, tolerance = fields['contrast'] = tuple(map(float, fields['contrast']))
                numbers += [contrast, tolerance]
            profile = cls(**fields)
            if profile.units not in (None, *UNITS) or not all(map(_is_positive, numbers)):
                raise ValueError(stored)
            hash(profile)
        except (TypeError, ValueError) as error:
            raise ModelFileError(f"The model's imagery profile is damaged: {error}") from error
        return profile


@dataclass(frozen=True)
class Reading:
    """How to read images. The user's settings come before a file's metadata.

    Attributes:
        units: ``amplitude``, ``power`` or ``db``.
        bands: The bands to use, by name, polarisation or number (the first is 1).
        spacing: The images' pixel spacing on the ground, in metres.
        profile: The model's profile. Without one, each image is judged alone and none is resampled.
        any_units: See ``ImageryProfile``. ``survey_imagery`` copies it into the profile.

    Raises:
        ConfigError: If a setting is invalid or cannot take effect.
    """

    units: str | None = None
    bands: Sequence[str] | None = None
    spacing: float | None = None
    profile: ImageryProfile | None = None
    any_units: bool = False

    def __post_init__(self) -> None:
        if self.units is not None:
            if str(self.units).lower() not in UNITS:
                raise ConfigError(f'--units is amplitude, power or db, not {self.units!r}.')
            object.__setattr__(self, 'units', self.units.lower())
        if self.bands is not None:
            names = self.bands if isinstance(self.bands, (list, tuple)) else [self.bands]
            if not names:
                raise ConfigError('--bands needs at least one name or number.')
            object.__setattr__(self, 'bands', tuple(dict.fromkeys(map(str, names))))
        if self.spacing is not None:
            if not _is_positive(self.spacing):
                raise ConfigError(f'--spacing is a positive number of metres: {self.spacing!r}.')
            if self.profile is not None and self.profile.spacing is None:
                raise ConfigError(
                    '--spacing cannot take effect: the pixel spacing of the images that this '
                    'model was trained on is not known. Leave it out, or fit with --spacing.'
                )
