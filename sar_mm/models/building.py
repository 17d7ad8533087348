"""Building a model from a config, or from a model file without running code from it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import torch
from mmengine import ConfigDict, DefaultScope

from sar_mm.checkpoint import ModelFile
from sar_mm.errors import building
from sar_mm.models.incremental import Incremental
from sar_mm.models.vetting import require_registered
from sar_mm.protocol import Protocol
from sar_mm.registry import MODELS, SCOPE

MODEL_KINDS = ('MODELS', 'TASK_UTILS', 'WEIGHT_INITIALIZERS')


def build_model(config: Mapping[str, Any], protocol: Protocol) -> Incremental:
    """An untrained model with one output for each class of the protocol."""
    arguments = ConfigDict(copy.deepcopy(dict(config)), phase_sizes=protocol.sizes)
    with DefaultScope.overwrite_default_scope(SCOPE), building('model'):
        model = MODELS.build(arguments)
    for parameter in model.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return model


def restore_model(saved: ModelFile) -> Incremental:
    """The model in a model file, frozen and ready to predict."""
    config = without_downloads(
        {k: v for k, v in saved.config['model'].items() if k != 'distillers'}
    )
    require_registered(config, *MODEL_KINDS)
    # Building draws random weights, which must not shift a run's own random numbers.
    with torch.random.fork_rng(devices=[]):
        model = build_model(config, saved.protocol)
    model.inherit(saved.weights)
    model.memory = saved.memory
    return model.requires_grad_(False).eval()


def without_downloads(config: Any) -> Any:
    """A model's config less its pretrained weights, for when saved ones will replace them."""
    if isinstance(config, Mapping):
        if config.get('type') == 'Pretrained':
            return None
        return {k: without_downloads(v) for k, v in config.items() if k != 'pretrained'}
    if isinstance(config, list):
        kept = [without_downloads(item) for item in config]
        return [
            new for new, old in zip(kept, config, strict=True) if new is not None or old is None
        ]
    return config
