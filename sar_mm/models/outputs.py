"""What a model computed for a batch, as its distillers see it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from sar_mm.errors import ConfigError


@dataclass
class ChipOutputs:
    """For B chips, D features and C classes. A teacher's classes are the student's first."""

    #: B×D, what the head sees.
    features: Tensor
    #: B×C, before the softmax.
    logits: Tensor
    #: C×D, the head's row for each class.
    class_vectors: Tensor
    #: B, the student's alone.
    labels: Tensor | None = None


def old_share(num_old: int, num_classes: int, power: float) -> float:
    """The weight of distillation, which grows with the share of old classes."""
    return (num_old / num_classes) ** power


@dataclass
class DenseOutputs:
    """For B images, N anchors over all pyramid levels, C classes and R distance bins.

    A teacher's C is the number of old classes, and they are the student's first C.
    """

    #: The pyramid's maps, finest first.
    features: list[Tensor]
    #: The last maps of the class tower and of the box tower, for each level.
    towers: list[Tensor]
    #: B×N×C, before the sigmoid.
    logits: Tensor
    #: B×N×4×R, before the softmax: left, top, right, bottom. Only GFL has them.
    box_logits: Tensor | None
    #: N×4 anchors in pixels, each centred on its location.
    anchors: Tensor
    #: N strides in pixels.
    strides: Tensor
    #: B×N×4, what a head with no ``box_logits`` regresses: anchor offsets, or distances in strides.
    offsets: Tensor | None = None
    #: B×N×1, before the sigmoid, for ATSS and FCOS.
    centerness: Tensor | None = None
    anchors_per_location: int = 1

    @property
    def box_distributions(self) -> Tensor:
        """``box_logits``, for code that cannot do without them."""
        if self.box_logits is None:
            raise ConfigError('This head predicts no box distributions: only GFLHead does.')
        return self.box_logits

    @property
    def points(self) -> Tensor:
        return (self.anchors[:, :2] + self.anchors[:, 2:]) / 2

    @property
    def level_sizes(self) -> list[int]:
        return [self.anchors_per_location * maps.shape[2] * maps.shape[3] for maps in self.features]

    def logits_known_to(self, teacher: DenseOutputs) -> Tensor:
        return self.logits[..., : teacher.logits.shape[-1]]


def expected_distances(box_logits: Tensor) -> Tensor:
    """The mean of each side's distribution, in strides."""
    bins = torch.arange(box_logits.shape[-1], device=box_logits.device)
    return (box_logits.softmax(-1) * bins).sum(-1)
