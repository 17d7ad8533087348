"""Scale-and-shift tuning (Lian et al., NeurIPS 2022) for timm's vision transformers."""

from __future__ import annotations

from typing import Any

import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from sar_mm.errors import ConfigError


class ScaleShift(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(1 + 0.02 * torch.randn(width))
        self.shift = nn.Parameter(0.02 * torch.randn(width))

    def forward(self, tokens: Tensor) -> Tensor:
        # Mixed precision would otherwise widen every activation to float32.
        return torch.addcmul(self.shift.to(tokens.dtype), tokens, self.scale.to(tokens.dtype))


def _modulate(layer: Any, inputs: Any, tokens: Tensor) -> Tensor:
    return layer.scale_shift(tokens)


def add_scale_and_shift(net: nn.Module) -> None:
    """Follow the patch embedding and every linear layer and layer norm. No weight is renamed."""
    if not isinstance(net, VisionTransformer):
        raise ConfigError('scale_shift needs a plain vision transformer, such as ViT-B/16.')
    layers = [m for m in net.modules() if isinstance(m, (nn.Linear, nn.LayerNorm))]
    widths = [len(layer.weight) for layer in layers]
    for layer, width in zip([net.patch_embed, *layers], [net.embed_dim, *widths], strict=True):
        layer.add_module('scale_shift', ScaleShift(width))
        layer.register_forward_hook(_modulate)
