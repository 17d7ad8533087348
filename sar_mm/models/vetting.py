"""Checking a model file's settings before anything is built from them."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from sar_mm.errors import ModelFileError
from sar_mm.registry import SCOPE, find_type

_SCOPES = ('mmengine', SCOPE, 'mmdet', 'mmpretrain')
# Named by `type` in a detector's test settings, but in no registry.
_OPERATORS = {'nms', 'soft_nms'}
# Registered upstream, but they pass an argument to eval(), call what it names, or load weights.
_UNSAFE = (
    'CameraMotionCompensation',
    'torchvision/',
    'Albu',
    'Pretrained',
    'HuggingFace',
    'TimmClassifier',
)


def require_registered(config: Any, *kinds: str) -> None:
    """Refuse any ``type`` that is not in a registry of these kinds: mmengine would import it."""
    if isinstance(config, Mapping):
        scope = config.get('_scope_', SCOPE)
        if scope not in _SCOPES:
            raise ModelFileError(f'The model file names the unknown scope {scope!r}.')
        if any(key.endswith(('checkpoint', 'constructor')) for key in map(str, config)):
            raise ModelFileError('The model file names another file or a constructor to load.')
        if 'type' in config and not _is_registered(config['type'], kinds):
            raise ModelFileError(
                f'The model file needs {config["type"]!r}, which is not a type that sar-mm builds '
                'from a file. If a plug-in provides it, import the plug-in first.'
            )
        if str(config.get('type')).endswith('TIMMBackbone'):
            _require_plain_timm(config)
        config = list(config.values())
    if isinstance(config, (list, tuple)):
        for item in config:
            require_registered(item, *kinds)


def _require_plain_timm(config: Mapping[str, Any]) -> None:
    from sar_mm.models.backbones.timm import is_timm_architecture

    if not is_timm_architecture(config.get('model_name'), config):
        raise ModelFileError(
            f'A model file can name only an architecture that timm has built in, and not '
            f'{config.get("model_name")!r} with a file or address to load.'
        )
    if 'norm_layer' in config:
        # mmpretrain looks this name up as a type.
        require_registered(dict(type=config['norm_layer']), 'MODELS')


def _is_registered(name: Any, kinds: tuple[str, ...]) -> bool:
    if not isinstance(name, str) or any(part in name for part in _UNSAFE):
        return False
    scope, _, key = name.rpartition('.')
    if scope and scope not in _SCOPES:
        return False
    if name in _OPERATORS or (scope in ('', SCOPE) and find_type(key, kinds, SCOPE)):
        return True
    # mmcv fills mmengine's own registries.
    import_module('mmcv.cnn')
    # A name with no scope may belong to a part, such as mmdet's head, that builds in its own.
    return any(find_type(key, kinds, member) for member in ([scope] if scope else _SCOPES))
