"""What the verifier knows of a box: means of the shared maps in it, round it and far round it."""

from __future__ import annotations

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.two_stage.network import COARSEST_STRIDE, Maps

STRIDES = 4, 8, 16, 8
#: The side of a box's surroundings, in cells of ``COARSEST_STRIDE`` pixels.
SURROUNDING_CELLS = 11
#: The points at which a box is read, in half sides from its centre.
INSIDE = list(product((-0.75, -0.25, 0.25, 0.75), repeat=2))
RING = [(2.6 * x, 2.6 * y) for x, y in INSIDE if max(abs(x), abs(y)) > 0.5]


class PooledMaps:
    """One image's maps, from which the features of any boxes can be read."""

    def __init__(self, maps: Maps) -> None:
        self.levels = list(zip(maps, STRIDES, strict=True))
        coarse = [F.avg_pool2d(level, COARSEST_STRIDE // stride) for level, stride in self.levels]
        # A bright blob on a runway looks like a ship at sea. Only the wider scene tells them apart.
        wide, side = torch.cat(coarse, 1).float(), SURROUNDING_CELLS
        wide = wide.contiguous(memory_format=torch.channels_last)
        wide = F.avg_pool2d(wide, (1, side), 1, (0, side // 2), count_include_pad=False)
        self.wide = F.avg_pool2d(wide, (side, 1), 1, (side // 2, 0), count_include_pad=False)

    def of(self, boxes: Tensor) -> Tensor:
        """For each box: C means inside, C on a ring, C in the surroundings, and the log size."""
        centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
        inside, ring = boxes.new_tensor(INSIDE), boxes.new_tensor(RING)
        offsets = [inside * halves.clamp(min=6)[:, None], ring * halves.clamp(min=10)[:, None]]
        points = centres[:, None] + torch.cat(offsets, 1)
        levels = [_at(level, (points / stride).round()) for level, stride in self.levels]
        near = [part.mean(1) for part in torch.cat(levels, 2).split(len(INSIDE), 1)]
        surroundings = _at(self.wide, centres / COARSEST_STRIDE)
        size = (2 * halves).clamp(min=2).log().mean(1, keepdim=True)
        return torch.cat([torch.cat([*near, surroundings], 1).sqrt(), size], 1)


def _at(level: Tensor, places: Tensor) -> Tensor:
    """The channels of a 1×C×H×W map at these x and y, or at the nearest edge."""
    x, y = places.long().clamp(min=0).unbind(-1)
    cells = y.clamp(max=level.shape[2] - 1) * level.shape[3] + x.clamp(max=level.shape[3] - 1)
    return level[0].permute(1, 2, 0).flatten(0, 1)[cells].float()
