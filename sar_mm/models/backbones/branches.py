"""IncSAR's branches: several backbones, each with its own view of a chip."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from mmengine import MessageHub
from mmengine.model import BaseModule, ModuleDict
from torch import Tensor
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.functional import center_crop

from sar_mm.errors import ConfigError
from sar_mm.models.parts import build_part
from sar_mm.registry import MODELS, SCOPE


def random_views(chips: Tensor, size: int) -> Tensor:
    """torchvision's ``RandomResizedCrop`` and horizontal flip of each chip, in one operation."""
    draws = [
        (*RandomResizedCrop.get_params(chip, [0.8, 1.0], [3 / 4, 4 / 3]), torch.rand(1).item())
        for chip in chips
    ]
    top, left, height, width, coin = torch.tensor(draws, device=chips.device).T[..., None]
    centres = (torch.arange(size, device=chips.device) + 0.5) / size

    def positions(start: Tensor, length: Tensor, side: int) -> Tensor:
        # A resized crop repeats its edge pixels, and never reads the pixels around it.
        within = (centres * length).clamp(min=0.5).minimum(length - 0.5)
        return 2 * (start + within) / side - 1

    x, y = positions(left, width, chips.shape[3]), positions(top, height, chips.shape[2])
    x = x.flip(1).where(coin < 0.5, x)
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), dim=-1)
    return F.grid_sample(chips.float(), grid, align_corners=False)


class Branch(BaseModule):
    """
    Args:
        size: The backbone's input. Outside training it is a centre crop, padded with zeros.
        train_crop: In training, a random part of this centre crop is zoomed to ``size``.
        denoiser: Applied before either view.
        every: Train on every n-th iteration, which makes the branch's schedule n times shorter.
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
        self.size, self.train_crop, self.every = size, train_crop, every

    def forward(self, chips: Tensor) -> Tensor | None:
        step = MessageHub.get_current_instance().get_info('iter', 0)
        if self.training and (not self.every or step % self.every):
            return None
        if self.denoiser is not None:
            chips = self.denoiser(chips)
        if self.training:
            centres = center_crop(chips, [self.train_crop, self.train_crop])
            return self.backbone(random_views(centres, self.size))[-1]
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
            raise ConfigError('No branch trains on this iteration. Give one of them every=1.')
        return features
