"""Augmented copies of the new scenes, on which the teacher is distilled."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.registry import MODELS


@MODELS.register_module()
class AlteredScenes(nn.Module):
    """Stretches, turns and changes the contrast of a batch of normalised scenes, at random.

    When the new scenes look nothing like the old, distilling on them preserves little.
    Targets of other sizes on smoother clutter cover more of what the teacher knows.
    """

    def forward(self, scenes: Tensor) -> Tensor:
        # In half precision, the sampling grid of a large scene is wrong by whole pixels.
        with torch.autocast(scenes.device.type, enabled=False):
            return self._altered(scenes.float())

    def _altered(self, scenes: Tensor) -> Tensor:
        def uniform(low: float, high: float, *shape: int) -> Tensor:
            return scenes.new_empty(len(scenes), *shape).uniform_(low, high)

        angle, zooms = uniform(0, 2 * torch.pi), uniform(-0.8, 0.8, 2, 1).exp()
        turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        grid = F.affine_grid(F.pad(zooms * turn, (0, 1)), list(scenes.shape), align_corners=False)
        scenes = F.grid_sample(scenes, grid, padding_mode='reflection', align_corners=False)
        bright = (scenes - uniform(0.5, 1.5, 1, 1, 1)).relu()
        calmer = uniform(0.2, 1, 1, 1, 1) * scenes + uniform(-0.4, 0, 1, 1, 1)
        return calmer + uniform(0, 2, 1, 1, 1) * bright
