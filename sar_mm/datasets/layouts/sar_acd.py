"""SAR-ACD: aircraft chips, many of which show the same parked aircraft."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sar_mm.datasets.duplicates import find_conflicts
from sar_mm.datasets.layouts.class_folders import ClassFolders
from sar_mm.datasets.samples import Listing, Sample
from sar_mm.errors import DataError
from sar_mm.imagery import read_amplitude
from sar_mm.registry import LAYOUTS

THUMBNAIL_SIDE = 24
#: Chips of one class whose thumbnails correlate this well are taken for one aircraft. At 0.7,
#: chains of look-alikes put over a third of a class in one group.
SAME_AIRCRAFT = 0.8
#: This joins chips whatever their labels.
SAME_IMAGE = 0.95
_ROWS_AT_ONCE = 512


@LAYOUTS.register_module()
class SARACD(ClassFolders):
    """It has no official split.

    Args:
        grouped: Keep look-alike chips on one side of the split. Without it, most test chips
            have a twin in training.
    """

    advice = (
        'SAR-ACD is at https://github.com/AICyberTeam/SAR-ACD. Give the folder that holds A220/, '
        'A320321/, A330/, ARJ21/, Boeing737/ and Boeing787/.'
    )

    def __init__(
        self, grouped: bool = True, test_share: float | None = 0.2, **options: Any
    ) -> None:
        super().__init__(test_share=test_share, **options)
        self.grouped = grouped

    def list_part(self, folder: Path, part: str | None) -> Listing:
        listing = super().list_part(folder, part)
        listing.problems += find_conflicts(listing.samples)
        if self.grouped and listing.samples:
            listing.samples = group_look_alikes(listing.samples)
        return listing


def group_look_alikes(samples: list[Sample]) -> list[Sample]:
    """Each group is named after its first chip."""
    thumbnails = np.stack([_thumbnail_of(sample.path) for sample in samples])
    labels = np.unique([sample.names[0] for sample in samples], return_inverse=True)[1]
    groups = np.arange(len(samples))
    for start in range(0, len(samples), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        likeness = thumbnails[rows] @ thumbnails.T
        alike = (likeness > SAME_IMAGE) | (
            (likeness > SAME_AIRCRAFT) & (labels[rows, None] == labels)
        )
        for row in alike:
            if len(joined := np.unique(groups[row])) > 1:
                groups[np.isin(groups, joined)] = joined[0]
    return [replace(s, group=samples[first].id) for s, first in zip(samples, groups, strict=True)]


def _thumbnail_of(path: Path) -> np.ndarray:
    try:
        return _thumbnail(path, path.stat().st_mtime_ns)
    except (DataError, OSError):
        # It resembles nothing, and is reported by whatever needs its pixels.
        return np.zeros(THUMBNAIL_SIDE**2, np.float32)


@lru_cache(maxsize=4096)
def _thumbnail(path: Path, modified: int) -> np.ndarray:
    """The pattern of scatterers as a unit vector, without the speckle or the central glow."""
    pixels = np.sqrt(np.nan_to_num(read_amplitude(path)))
    small = cv2.resize(pixels, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    pattern = (cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 4)).ravel()
    pattern -= pattern.mean()
    return pattern / max(float(np.linalg.norm(pattern)), 1e-3)
