"""IncSAR's branches: several backbones, each with its own view of a chip."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from mmengine import MessageHub
from mmengine.model import BaseModule, ModuleDict
from torch import Tensor
from torchvision import transforms
from torchvision.transforms.functional import center_crop

from sar_mm.errors import ConfigError
from sar_mm.models.parts import build_part
from sar_mm.registry import MODELS, SCOPE


class Branch(BaseModule):
    """
    Args:
        size: The backbone's input. Outside training it is a centre crop, padded with zeros.
        train_crop: In training, a random part of this centre crop is zoomed to ``size``.
        denoiser: Applied before either view.
        every: Train on one step in so many, which is a schedule that many times shorter.
            With 0, the branch is never trained.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        size: int,
        train_crop: int,
        denoiser: dict[str, Any] | None = None,
        every: int = 1,
    ) -> None:
        super().__init__()
        self.backbone = build_part(backbone, SCOPE)
        self.denoiser = build_part(denoiser, SCOPE) if denoiser else None
        self.size, self.every = size, every
        self.augment = transforms.Compose(
            [
                transforms.CenterCrop(train_crop),
                transforms.RandomResizedCrop(size, scale=(0.8, 1.0), antialias=False),
                transforms.RandomHorizontalFlip(),
            ]
        )

    def forward(self, chips: Tensor) -> Tensor | None:
        step = MessageHub.get_current_instance().get_info('iter', 0)
        if self.training and (not self.every or step % self.every):
            return None
        if self.denoiser is not None:
            chips = self.denoiser(chips)
        if self.training:
            return self.backbone(torch.stack([self.augment(chip) for chip in chips]))[-1]
        return self.backbone(center_crop(chips, [self.size, self.size]))[-1]


@MODELS.register_module()
class Branches(BaseModule):
    """Gives one feature for each named branch; ``None`` switches a branch off."""

    def __init__(self, **branches: Mapping[str, Any] | None) -> None:
        super().__init__()
        self.branches = ModuleDict({k: Branch(**v) for k, v in branches.items() if v})
        self.out_channels = [b.backbone.out_channels[-1] for b in self.branches.values()]

    def forward(self, chips: Tensor) -> tuple[Tensor | None, ...]:
        features = tuple(branch(chips) for branch in self.branches.values())
        if all(feature is None for feature in features):
            raise ConfigError('No branch trains on this step. Give one of them every=1.')
        return features
