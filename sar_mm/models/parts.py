"""Building a model's parts from sar-mm's, mmdet's, mmpretrain's or timm's own configs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import torch
from mmengine import ConfigDict, DefaultScope
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.registry import MODELS, SCOPE

# sar-mm registers an incremental version of each of these upstream types under the same name.
_WRAPPED = {
    *('GFL', 'ATSS', 'FCOS', 'RetinaNet', 'SingleStageDetector', 'ImageClassifier'),
    *('GFLHead', 'ATSSHead', 'FCOSHead', 'RetinaHead', 'LinearClsHead', 'TIMMBackbone'),
}
#: The gain and offset that turn one normalised grey channel into each colour channel.
Colours = Sequence[tuple[float, float]]
EQUAL_COLOURS = ((1.0, 0.0),) * 3


def _resolve(config: Mapping[str, Any], library: str) -> tuple[str, Any]:
    """The scope that holds a config's type, and the type's name there."""
    if not isinstance(config['type'], str):
        return library, config['type']
    prefix, _, name = config['type'].rpartition('.')
    if name in _WRAPPED or (not prefix and MODELS.get(name) is not None):
        return SCOPE, name
    if prefix in ('', SCOPE, 'mmdet', 'mmpretrain'):
        return prefix or config.get('_scope_', library), name
    return library, config['type']


def build_part(config: Mapping[str, Any], library: str, **arguments: Any) -> Any:
    """Build a module. A type with no prefix is looked up in sar-mm, and then in ``library``."""
    scope, name = _resolve(config, library)
    return MODELS.build(ConfigDict(config, **arguments, type=name, _scope_=scope))


def require_kind(config: Mapping[str, Any], kind: type, advice: str) -> None:
    """Raise ConfigError, with the advice, unless the config's type is a subclass of ``kind``."""
    scope, name = _resolve(config, SCOPE)
    with DefaultScope.overwrite_default_scope(SCOPE):
        found = MODELS.get(name) if scope == SCOPE and isinstance(name, str) else name
    if isinstance(found, str):
        found = MODELS.get(f'{scope}.{name}')
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise ConfigError(f'sar-mm cannot use the type {config["type"]!r} here. {advice}')


def grey_preprocessor(config: Mapping[str, Any]) -> tuple[dict[str, Any], Colours]:
    """A data preprocessor's config for one channel, and how to get its three channels from that."""
    grey = {k: v for k, v in config.items() if k not in ('bgr_to_rgb', 'rgb_to_bgr', 'to_rgb')}
    means, deviations = grey.get('mean') or (), grey.get('std') or ()
    if len(means) != 3:
        return grey, EQUAL_COLOURS
    mean, deviation = fmean(means), fmean(deviations)
    colours = [(deviation / s, (mean - m) / s) for m, s in zip(means, deviations, strict=True)]
    return dict(grey, mean=[mean], std=[deviation]), colours


def _to_colour(colours: Colours, backbone: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return torch.cat([inputs[0] * gain + offset for gain, offset in colours], dim=1)


def build_backbone(
    config: Mapping[str, Any], library: str, colours: Colours = EQUAL_COLOURS
) -> tuple[nn.Module, Sequence[Tensor] | None]:
    """A backbone that takes one channel, even if it was designed for three.

    Returns:
        The backbone, and its outputs for a blank image. Those are ``None`` for sar-mm's own
        backbones, which declare ``out_channels``, and for one that cannot take such an image.
    """
    backbone = build_part(config, library)
    if type(backbone).__module__.startswith('sar_mm.') and hasattr(backbone, 'out_channels'):
        return backbone, None
    for channels in (1, 3):
        try:
            outputs = evaluated(backbone, blank_image(backbone, channels))
        except (RuntimeError, AssertionError, ValueError):
            continue
        if channels == 3:
            backbone.register_forward_pre_hook(partial(_to_colour, colours))
        return backbone, [outputs] if isinstance(outputs, Tensor) else outputs
    return backbone, None


def blank_image(backbone: nn.Module, channels: int = 1) -> Tensor:
    """A batch of one image, of the backbone's fixed input size if it has one."""
    size = next(filter(None, (getattr(part, 'img_size', 0) for part in backbone.modules())), 224)
    return torch.zeros(1, channels, *((size, size) if isinstance(size, int) else size))


@torch.no_grad()
def evaluated(module: nn.Module, inputs: Any) -> Any:
    """The module's outputs, computed without moving its batch statistics."""
    module.eval()
    try:
        return module(inputs)
    finally:
        module.train()
