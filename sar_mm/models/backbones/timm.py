"""Backbones from timm, on one-channel images."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.backbones.freezing import PartlyFrozen
from sar_mm.models.backbones.scale_shift import add_scale_and_shift
from sar_mm.models.backbones.wide_linear import has_wide_vectors, use_wide_linears
from sar_mm.registry import MODELS


@MODELS.register_module()
class TimmBackbone(PartlyFrozen):
    """A timm model that gives feature maps, or with no ``out_indices`` one pooled feature.

    Args:
        name: A timm model, with the tag of its weights.
        pretrained: ``True`` fetches those weights from huggingface.co; a path loads that file.
        scale_shift: Add a trainable scale and shift after each layer of a transformer.
        options: Further arguments of the architecture.
    """

    def __init__(
        self,
        name: str,
        pretrained: bool | str = False,
        out_indices: Sequence[int] | None = None,
        frozen: Sequence[str] = (),
        scale_shift: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        # Other names make timm fetch a config; these options make it read a file.
        options = dict(options or {})
        reads_files = any(key.startswith(('pretrained', 'checkpoint')) for key in options)
        if not timm.is_model(name) or ':' in name or reads_files:
            raise ConfigError(f'{name!r} with options {options} is not a timm architecture.')
        if out_indices is None:
            options.update(num_classes=0)
        else:
            options.update(features_only=True, out_indices=tuple(out_indices))
        options.update(in_chans=1)
        super().__init__(timm.create_model(name, **options), frozen)
        self.name, self.pretrained, self.options = name, pretrained, options
        if out_indices is None:
            self.out_channels = [self.net.head_hidden_size]
        if scale_shift:
            add_scale_and_shift(self.net)
        if has_wide_vectors():
            use_wide_linears(self.net)

    def init_weights(self) -> None:
        if not self.pretrained:
            return
        overlay = dict(file=self.pretrained) if isinstance(self.pretrained, str) else None
        if overlay and not Path(overlay['file']).is_file():
            raise ConfigError(f'There are no pretrained weights at {self.pretrained}.')
        try:
            source = timm.create_model(
                self.name, pretrained=True, pretrained_cfg_overlay=overlay, **self.options
            )
        except Exception as error:  # The hub client raises many kinds.
            raise ConfigError(
                f'The pretrained weights of {self.name} could not be loaded '
                f'({type(error).__name__}). Download them from huggingface.co/timm/{self.name} '
                "and give the file as the backbone's `pretrained`."
            ) from error
        saved = source.state_dict()
        self.net.load_state_dict({k: saved.get(k, v) for k, v in self.net.state_dict().items()})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features = self.net(images)
        return tuple(features) if isinstance(features, list) else (features,)


@MODELS.register_module()
class TimmStages(TimmBackbone):
    """Some consecutive children of a timm model, so that a network can be cut in two.

    Args:
        stages: Their names, in order.
        outputs: How many of the last ones' maps to give.
    """

    def __init__(self, stages: Sequence[str], outputs: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.net = nn.ModuleDict({name: self.net.get_submodule(name) for name in stages})
        self.outputs = outputs

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [images]
        for stage in self.net.children():
            maps = [*maps, stage(maps[-1])][-self.outputs :]
        return tuple(maps)
