"""IncSAR-LAtt's fusion of its two branches."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sar_mm.registry import MODELS


@MODELS.register_module()
class AttentionFusion(nn.Module):
    """Joins the branches' features, cuts them into tokens of ``width``, and encodes those.

    As in the authors' code, a token is a slice of the joined vector and not one branch.
    """

    def __init__(
        self, width: int = 672, layers: int = 4, heads: int = 8, hidden: int = 336
    ) -> None:
        super().__init__()
        self.out_channels = [width]
        self.class_token = nn.Parameter(torch.randn(1, 1, width))
        layer = nn.TransformerEncoderLayer(
            width, heads, hidden, activation='gelu', batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)

    def forward(self, features: tuple[Tensor, ...]) -> tuple[Tensor]:
        tokens = torch.cat(features, dim=1).reshape(features[0].shape[0], -1, self.out_channels[0])
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        return (self.encoder(tokens)[:, 0],)
