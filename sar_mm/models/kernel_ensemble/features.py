"""Three descriptions of a chip that depend on no training data and on no grey scale."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.filters.gabor import CELL, GaborMaps
from sar_mm.models.filters.pose import find_pose, view
from sar_mm.models.filters.texture import PEAK_RANKS, Texture, peak_levels
from sar_mm.models.kernel_ensemble import views
from sar_mm.models.precision import full_precision

SHAPE_SIDE = 64
#: The factors by which the estimated log amplitude is multiplied, for shape and for texture.
SHAPE_CONTRAST, TEXTURE_CONTRAST = 1.3, 2.0
#: These bring the squared distance between two unrelated targets of one size to about 1.
UPRIGHT_GAIN, ALIGNED_GAIN = 1.8, 3.0
NEAR_TEXTURE_GAIN, WIDE_TEXTURE_GAIN, PEAK_GAIN = 0.045, 0.027, 0.2


class Features(NamedTuple):
    """Each is B×V×D. Where V is 2, the second row describes the chip's mirror image."""

    #: The target as it lies, with its shadow. It separates look-alikes, given many chips.
    upright: Tensor
    #: The target turned onto its long axis, so that a few chips cover every aspect.
    aligned: Tensor
    #: Statistics of the finest and the widest view, for targets with no steady shape.
    texture: Tensor


class ChipFeatures(nn.Module):
    """Takes B×1×384×384 chips in any units, with negative values for padding."""

    def __init__(self) -> None:
        super().__init__()
        self.upright = GaborMaps(wavelengths=(10.0, 20.0), turns=6, width=3.5)
        self.aligned = GaborMaps(wavelengths=(7.0, 14.0), turns=6, width=3.0)
        self.texture = Texture(views.SIDE)
        cells, scales = (SHAPE_SIDE // CELL) ** 2, len(views.STRIDES)
        self.out_channels = (
            self.upright.channels * cells + scales,
            self.aligned.channels * cells // 4 + scales,
            2 * (self.texture.out_channels + sum(PEAK_RANKS.values())),
        )

    def forward(self, chips: Tensor) -> Features:
        if not torch.jit.is_tracing() and chips.shape[1:] != (1, views.CROP, views.CROP):
            raise ConfigError(
                f'KernelEnsemble takes chips of {views.CROP} px, not {chips.shape[-1]}: its '
                f'pipeline needs CentreCrop(size={views.CROP}, fill=-1).'
            )
        with full_precision(chips) as exact:
            pixels = views.mark_nodata(exact)
            radius = views.target_radius(pixels)
            weights = views.scale_weights(radius)
            # Most batches need no middle view, but a trace must hold every branch.
            used = [torch.jit.is_tracing() or bool(column.any()) for column in weights.unbind(1)]
            seen = {
                index: views.view_of(pixels, stride, radius)
                for index, stride in enumerate(views.STRIDES)
                if used[index] or index != 1
            }
            shapes = [self._shapes(seen[i], weights[:, i]) for i in seen if used[i]]
            upright, aligned = (torch.stack(parts).sum(0) for parts in zip(*shapes, strict=True))
            near = self._texture(seen[0], NEAR_TEXTURE_GAIN)
            wide = self._texture(seen[2], WIDE_TEXTURE_GAIN)
            return Features(
                _with_scale(UPRIGHT_GAIN * F.normalize(upright, dim=2), weights),
                _with_scale(ALIGNED_GAIN * F.normalize(aligned, dim=2), weights),
                torch.cat([near, wide], dim=2).float(),
            )

    def _shapes(self, seen: views.View, weight: Tensor) -> tuple[Tensor, Tensor]:
        amplitude = (SHAPE_CONTRAST * seen.log_amplitude).exp()
        x, y, angle = find_pose(amplitude.detach(), recentre=True)
        maps = self.upright.maps(view(amplitude, SHAPE_SIDE, x, y, torch.zeros_like(angle)))
        upright = torch.stack([maps, self.upright.mirror(maps)], dim=1).flatten(2)
        maps = self.aligned.maps(view(amplitude, SHAPE_SIDE, x, y, angle))
        aligned = self.aligned.fold(maps).flatten(1)[:, None]
        weight = weight[:, None, None]
        return weight * F.normalize(upright, dim=2), weight * F.normalize(aligned, dim=2)

    def _texture(self, seen: views.View, gain: float) -> Tensor:
        amplitude = 0.7 * (TEXTURE_CONTRAST * seen.log_amplitude).exp()
        peaks = peak_levels(seen.log_amplitude)[:, None].expand(-1, 2, -1)
        scattering = self.texture(amplitude.log1p() * seen.valid)
        return torch.cat([gain * scattering, PEAK_GAIN * peaks], dim=2)


def _with_scale(shapes: Tensor, weights: Tensor) -> Tensor:
    """Append the scale, so that a large target does not match a small one of the same shape."""
    scale = weights[:, None].expand(-1, shapes.shape[1], -1)
    return torch.cat([shapes, 0.7 * scale], dim=2).float()
