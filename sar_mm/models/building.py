"""Building a model from a config, or from a model file without running code from it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import torch
from mmengine import DefaultScope
from torch import nn

from sar_mm.checkpoint import ModelFile
from sar_mm.errors import building
from sar_mm.models.incremental import Incremental
from sar_mm.models.parts import build_part, require_kind
from sar_mm.models.pretrained import without_downloads
from sar_mm.models.vetting import require_registered
from sar_mm.protocol import Protocol
from sar_mm.registry import SCOPE

MODEL_KINDS = ('MODELS', 'TASK_UTILS', 'WEIGHT_INITIALIZERS', 'BATCH_AUGMENTS')
_MODELS = (
    "Besides its own models, it trains mmdet's GFL, ATSS, FCOS and RetinaNet, and mmpretrain's "
    'ImageClassifier.'
)


def build_model(config: Mapping[str, Any], protocol: Protocol) -> Incremental:
    """An untrained model with one output for each class of the protocol.

    Raises:
        ConfigError: The model cannot be built, or its parts cannot be trained together.
    """
    model = _build(config, protocol)
    # A model with no data, on the meta device, cannot run the checks.
    if not torch.empty(0).is_meta:
        for module in model.modules():
            if hasattr(module, 'check_settings'):
                module.check_settings()  # type: ignore[operator]
    return model


def _build(config: Mapping[str, Any], protocol: Protocol) -> Incremental:
    with DefaultScope.overwrite_default_scope(SCOPE), building('model'):
        require_kind(config, Incremental, _MODELS)
        model = build_part(copy.deepcopy(dict(config)), SCOPE, phase_sizes=protocol.sizes)
    if not any(map(_crashes_channels_last, model.modules())):
        for parameter in model.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return model


def _crashes_channels_last(layer: nn.Module) -> bool:
    """In torch 2.14, oneDNN's backward pass crashes on a narrow, strided 1 × 1 convolution."""
    if not isinstance(layer, nn.Conv2d):
        return False
    return layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.in_channels < 16


def require_restorable(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a model's config that ``restore_model`` builds.

    Raises:
        ModelFileError: A model file with this config would not be opened.
    """
    config = without_downloads({k: v for k, v in config.items() if k != 'distillers'})
    require_registered(config, *MODEL_KINDS)
    return dict(config)


def restore_model(saved: ModelFile) -> Incremental:
    """The model in a model file, frozen and ready to predict."""
    config = require_restorable(saved.config['model'])
    # Building draws random weights, which must not shift a run's own random numbers.
    with torch.random.fork_rng(devices=[]):
        model = _build(config, saved.protocol)
    model.inherit(saved.weights)
    model.memory = saved.memory
    return model.requires_grad_(False).eval()
