"""Features that need no training: Gabor filters over two views of the target."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.backbones.scattering import Scattering
from sar_mm.models.filters.gabor import CELL, GaborMaps
from sar_mm.models.filters.pose import find_pose, view
from sar_mm.models.precision import full_precision
from sar_mm.registry import MODELS

ALIGNED_SIDE = 48


@MODELS.register_module()
class FixedFilters(GaborMaps):
    """Takes square chips of amplitude, at any gain.

    The upright view keeps the shadow and the aspect, which tell look-alikes apart once there are
    many chips. The aligned view turns the target onto its long axis and folds its four mirror
    images together, so a few chips cover every aspect.

    Args:
        side: The upright view's side, a multiple of 8.
        recentre: Centre the views on the bright target, and not on the chip.
        weights: Of the upright and the aligned view in a squared distance; 0 leaves one out.
        scattering: The same for the whole chip's ``Scattering`` features, which come last.
    """

    def __init__(
        self,
        side: int = 64,
        recentre: bool = True,
        weights: Sequence[float] = (1.8, 2.7),
        wavelengths: Sequence[float] = (10.0, 20.0),
        turns: int = 6,
        width: float = 3.5,
        scattering: float = 0.0,
    ) -> None:
        super().__init__(wavelengths, turns, width)
        self.side, self.recentre, self.weights = side, recentre, tuple(weights)
        cells = (side // CELL) ** 2, (ALIGNED_SIDE // CELL // 2) ** 2
        channels = self.channels * sum(n for n, w in zip(cells, weights, strict=True) if w)
        self.scattering = Scattering() if scattering else None
        self.scattering_weight = scattering
        self.out_channels = [channels + (Scattering.out_channels if scattering else 0)]

    def forward(self, chips: Tensor) -> tuple[Tensor]:
        with full_precision(chips) as pixels:
            return (self._features(pixels).float(),)

    def _features(self, chips: Tensor) -> Tensor:
        x, y, angle = find_pose(chips.detach(), self.recentre)
        upright, aligned = self.weights
        parts = []
        if upright:
            maps = self.maps(view(chips, self.side, x, y, torch.zeros_like(angle)))
            parts.append(upright**0.5 * F.normalize(maps.flatten(1)))
        if aligned:
            maps = self.fold(self.maps(view(chips, ALIGNED_SIDE, x, y, angle)))
            parts.append(aligned**0.5 * F.normalize(maps.flatten(1)))
        if self.scattering is not None:
            parts.append(self.scattering_weight**0.5 * self.scattering(chips))
        return torch.cat(parts, dim=1)
