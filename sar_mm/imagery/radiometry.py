"""Amplitude to the pixels that a model sees."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from sar_mm.errors import ConfigError

REFERENCES = ('mean', 'median', 'full-scale')
CURVES = {'linear': np.positive, 'sqrt': np.sqrt, 'log': np.log1p}
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Scaling:
    """``pixels = gain * min(curve(amplitude / level), ceiling)``.

    Args:
        reference: The level: the scene's ``mean`` or ``median``, which no gain or bit depth
            changes, or ``full-scale``, the largest value of its integer type (1 for floats).
        curve: ``linear``, ``sqrt``, or ``log`` for log(1 + x).
    """

    reference: str = 'mean'
    curve: str = 'linear'
    gain: float = 1.0
    ceiling: float | None = None

    def __post_init__(self) -> None:
        for name, choices in (('reference', REFERENCES), ('curve', tuple(CURVES))):
            if getattr(self, name) not in choices:
                raise ConfigError(
                    f'scaling.{name} is one of {", ".join(choices)}, not {getattr(self, name)!r}.'
                )
        for name in ('gain',) if self.ceiling is None else ('gain', 'ceiling'):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise ConfigError(f'scaling.{name} is a positive number, not {value!r}.')

    def apply(self, amplitude: np.ndarray, level: float) -> np.ndarray:
        with np.errstate(over='ignore'):
            pixels = amplitude / np.float32(level)
            CURVES[self.curve](pixels, out=pixels)
            pixels *= self.gain
        return np.minimum(pixels, min(self.gain * (self.ceiling or math.inf), _LARGEST), out=pixels)


def clutter_level(amplitude: np.ndarray, statistic: str) -> float:
    """The ``mean`` or ``median``, without nodata and without zeros, which are usually padding."""
    valid = amplitude[amplitude > 0]
    if not valid.size:
        return 1.0
    if statistic == 'mean':
        return float(valid.mean(dtype=np.float64))
    return float(np.median(valid))


def preview(pixels: np.ndarray) -> np.ndarray:
    """Amplitude or scaled pixels as 8-bit grey, stretched for the eye."""
    pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0).clip(0)
    lit = pixels[pixels > 0]
    # The second term keeps a scene of plain clutter from turning white.
    white = max(np.percentile(lit, 99.8), 3 * np.median(lit)) if lit.size else 1
    return np.rint(255 * np.minimum(pixels / white, 1) ** 0.7).astype(np.uint8)
