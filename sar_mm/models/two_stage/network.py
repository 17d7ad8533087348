"""The neck that all lessons share, and the small head that each lesson adds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.two_stage.geometry import corners_of, shapes_of
from sar_mm.models.two_stage.layers import ConvUnit
from sar_mm.models.two_stage.refiner import Refiner

#: Pixels to a cell of the neck's map, and of a head's output.
MAP_STRIDE, CELL = 8, 4
#: An image's sides must be multiples of this.
COARSEST_STRIDE = 32
#: A head looks at the scene shrunk by some of these factors. Each is a *level*.
REDUCTIONS = 1, 3, 9, 27
#: At a level, longer boxes are left to a coarser one and shorter boxes to a finer one, if any.
SHORTEST_BOX, LONGEST_BOX = 18.0, 128.0


class Maps(NamedTuple):
    """What the shared network makes of a batch."""

    stride4: Tensor
    stride8: Tensor
    stride16: Tensor
    neck: Tensor


def _doubled(maps: Tensor) -> Tensor:
    return F.interpolate(maps, scale_factor=2)


class Neck(nn.Module):
    """Adds context at stride 32 to the trunk's maps, and joins all four at stride 8."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.context = nn.Sequential(
            ConvUnit(channels[2], 2 * width, 3, 2),
            ConvUnit(2 * width, 2 * width),
            ConvUnit(2 * width, width, 1),
            ConvUnit(width, width),
        )
        self.from4 = ConvUnit(channels[0], width, 2, 2)
        self.from8, self.from16 = (ConvUnit(count, width, 1) for count in channels[1:])
        self.mix16, self.mix8 = ConvUnit(width, width), ConvUnit(width, width)

    def forward(self, stride4: Tensor, stride8: Tensor, stride16: Tensor) -> Tensor:
        coarse = self.mix16(self.from16(stride16) + _doubled(self.context(stride16)))
        return self.mix8(self.from4(stride4) + self.from8(stride8) + _doubled(coarse))


class Head(nn.Module):
    """Gives each cell of 4 × 4 pixels a logit that a target is centred there, and its shape.

    Args:
        channels: Those of the four ``Maps``.
        first: The neck was trained for this head. A later head also reads the trunk, since the
            neck has dropped what the first lesson did not need.
    """

    #: Which classes it proposes, and at which of ``REDUCTIONS``.
    covers: Tensor
    levels: Tensor
    rotated: Tensor
    #: The slope and intercept that turn the logit of a raw score into that of a probability.
    calibration: Tensor
    #: How far the labels lie from its boxes on average, in x and y. Flipped crops hide this.
    shift: Tensor
    #: Whether the box classifier has learned this head's lesson.
    classified: Tensor

    def __init__(
        self, channels: Sequence[int], width: int, refiner_width: int, num_classes: int, first: bool
    ) -> None:
        super().__init__()
        self.first, self.refiner = first, Refiner(refiner_width)
        if first:
            self.tower = nn.Sequential(ConvUnit(channels[3], width), ConvUnit(width, width))
        else:
            self.from8, self.from_neck = (ConvUnit(channels[i], width, 1) for i in (1, 3))
            self.from16 = nn.Sequential(ConvUnit(channels[2], width, 1), ConvUnit(width, width))
            self.tower = nn.Sequential(ConvUnit(width, width))
        self.last = nn.Conv2d(width, 6 * (MAP_STRIDE // CELL) ** 2, 1)
        nn.init.normal_(self.last.weight, std=0.01)
        with torch.no_grad():
            self.get_parameter('last.bias').zero_().view(6, -1)[0] = -4.6
        self.register_buffer('covers', torch.zeros(num_classes))
        self.register_buffer('levels', torch.eye(len(REDUCTIONS))[0])
        self.register_buffer('rotated', torch.zeros(()))
        self.register_buffer('calibration', torch.tensor([1.0, 0.0]))
        self.register_buffer('shift', torch.zeros(2))
        self.register_buffer('classified', torch.zeros(()))

    @property
    def reductions(self) -> list[int]:
        return [factor for factor, on in zip(REDUCTIONS, self.levels.tolist(), strict=True) if on]

    def forward(self, maps: Maps) -> Tensor:
        """B×6×H×W, with H and W in cells."""
        joined = maps.neck
        if not self.first:
            coarse = _doubled(self.from16(maps.stride16))
            joined = self.from_neck(joined) + self.from8(maps.stride8) + coarse
        features = self.tower(joined)
        with torch.autocast(features.device.type, enabled=False):
            return F.pixel_shuffle(self.last(features.float()), MAP_STRIDE // CELL)

    def refine(self, image: Tensor, corners: Tensor) -> tuple[Tensor, Tensor]:
        """The corrected corners of one image's boxes, and the IoU that each should have."""
        shapes, quality = self.refiner.refine(image, shapes_of(corners), self.rotated)
        return corners_of(shapes), quality


def lengths_at(reduction: int, reductions: Sequence[int]) -> tuple[float, float]:
    """The shortest and longest box that one of these levels reports, in its own pixels."""
    shortest = 0 if reduction == min(reductions) else SHORTEST_BOX
    return shortest, math.inf if reduction == max(reductions) else LONGEST_BOX


def decode(outputs: Tensor, centres: Tensor, rotated: Tensor | bool) -> Tensor:
    """N×5 shapes from a head's N×5 outputs at cells with these N×2 centres."""
    size = (outputs[:, 2:3] + math.log(24)).clamp(0, 7)
    offsets = outputs[:, :2] * (size.detach().exp() / 4 + CELL)
    elongation = outputs[:, 3:].clamp(-2.5, 2.5)
    return torch.cat([centres + offsets, size, elongation[:, :1], elongation[:, 1:] * rotated], 1)
