"""mmpretrain's way of naming a timm model. It lives here since mmpretrain is slow to import."""

from __future__ import annotations

from typing import Any

from mmpretrain.models.backbones import TIMMBackbone
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.backbones.timm import any_input_size, channels_first
from sar_mm.registry import MODELS


@MODELS.register_module('TIMMBackbone')
class StockTimmBackbone(TIMMBackbone):
    """mmpretrain's ``TIMMBackbone``, for any input size, and with Swin's maps channels first."""

    def __init__(self, model_name: str, **kwargs: Any) -> None:
        try:
            super().__init__(model_name, **{**any_input_size(model_name, kwargs), **kwargs})
        except (OSError, RuntimeError) as error:
            raise ConfigError(f'timm cannot build or load {model_name}: {error}') from error

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return channels_first(self.timm_model, super().forward(images))
