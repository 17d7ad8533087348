"""Backbones from timm, on one-channel images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.backbones.freezing import PartlyFrozen
from sar_mm.models.backbones.scale_shift import add_scale_and_shift
from sar_mm.registry import MODELS


def is_timm_architecture(name: Any, options: Mapping[str, Any]) -> bool:
    """False if building it would make timm fetch a config or read a file."""
    reads_files = any(str(key).startswith(('pretrained', 'checkpoint')) for key in options)
    return isinstance(name, str) and ':' not in name and timm.is_model(name) and not reads_files


def any_input_size(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with which timm's transformers take images of other sizes than they had."""
    if 'img_size' in options or not timm.is_model(name):
        return {}
    family = timm.model_entrypoint(name).__module__.rpartition('.')[2]
    if family.startswith('swin_transformer'):
        return dict(strict_img_size=False)
    return dict(dynamic_img_size=True) if family in ('vision_transformer', 'deit', 'eva') else {}


def channels_first(net: nn.Module, outputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    """A timm model's outputs as a tuple, with any maps as B×C×H×W."""
    outputs = [outputs] if isinstance(outputs, Tensor) else outputs
    is_last = getattr(net, 'output_fmt', None) == 'NHWC'
    return tuple(x.permute(0, 3, 1, 2) if is_last and x.ndim == 4 else x for x in outputs)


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
        options = dict(options or {})
        if not is_timm_architecture(name, options):
            raise ConfigError(f'{name!r} with options {options} is not a timm architecture.')
        if out_indices is None:
            options.update(num_classes=0)
        else:
            options.update(features_only=True, out_indices=tuple(out_indices))
        options = {**any_input_size(name, options), **options, 'in_chans': 1}
        super().__init__(timm.create_model(name, **options), frozen)
        self.name, self.pretrained, self.options = name, pretrained, options
        net: Any = self.net
        self.out_channels: list[int] | None = (
            [net.head_hidden_size] if out_indices is None else net.feature_info.channels()
        )
        if scale_shift:
            add_scale_and_shift(self.net)

    def init_weights(self) -> None:
        if not self.pretrained:
            return
        overlay = None
        if isinstance(self.pretrained, str):
            path = Path(self.pretrained).expanduser()
            if not path.is_file():
                raise ConfigError(f'There are no pretrained weights at {self.pretrained}.')
            # Some ViTs were first published as .npz, and timm would read any file as one.
            overlay = dict(file=str(path), custom_load=path.suffix == '.npz')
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
        return channels_first(self.net, self.net(images))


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
        # They depend on the input, which need not be an image.
        self.out_channels = None

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [images]
        for stage in self.net.children():
            maps = [*maps, stage(maps[-1])][-self.outputs :]
        return tuple(maps)
