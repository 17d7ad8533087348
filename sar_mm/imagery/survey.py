"""Summarising training images as the profile that a model keeps."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from sar_mm.imagery.reading import ImageryProfile, Reading


def survey_imagery(paths: Iterable[str | Path], reading: Reading | None = None) -> ImageryProfile:
    """The profile of a set of training images."""
    reading = reading or Reading()
    return ImageryProfile(reading.units, spacing=reading.spacing, any_units=reading.any_units)
