"""The settings that a model file holds, and with which it trains its next phase."""

from __future__ import annotations

import re
from typing import Any

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.config_files import overridden
from sar_mm.engine.settings import SETTINGS, Settings, select
from sar_mm.errors import ModelFileError
from sar_mm.models.building import without_downloads
from sar_mm.models.vetting import require_registered
from sar_mm.registry import SCOPE, find_type

#: Upstream's other hooks and metrics can read and write files, so a model file may not name them.
_STORED_HOOKS = ('EMAHook', 'EarlyStoppingHook')
_STORED_STOCK_METRICS = ('CocoMetric', 'VOCMetric', 'Accuracy', 'SingleLabelMetric')


def stored_settings(config: Settings) -> Settings:
    """The part of a config that goes into a model file. It holds no path or file name."""
    stored = without_downloads(select(config, lambda setting: setting.stored))
    for part in (stored, stored.get('increment') or {}):
        if hooks := part.get('custom_hooks'):
            part['custom_hooks'] = [hook for hook in hooks if hook.get('type') in _STORED_HOOKS]
        for key in part.keys() & {'val_evaluator', 'test_evaluator'}:
            part[key] = _stored_metrics(part[key])
    return stored


def _stored_metrics(evaluator: Any) -> list[Settings]:
    def is_safe(name: str) -> bool:
        is_own = find_type(name, ['METRICS'], SCOPE) and '.' not in name
        return is_own or name.partition('.')[2] in _STORED_STOCK_METRICS

    if isinstance(evaluator, dict):
        evaluator = evaluator.get('metrics', [evaluator])
    return [
        {key: value for key, value in metric.items() if not re.search('file|dir|path', key)}
        for metric in evaluator or ()
        if isinstance(metric, dict) and is_safe(str(metric.get('type')))
    ]


def settings_to_continue(saved: ModelFile) -> Settings:
    """The settings of a model's next phase. A stored config is not trusted, so it is vetted.

    Raises:
        ModelFileError: The config names a type that is not registered, or has no later phase.
    """
    stored = saved.config
    is_closed_form = stored['train_cfg'].get('type') == 'ClosedFormLoop'
    if len(saved.phases) == 1 and 'increment' not in stored and not is_closed_form:
        raise ModelFileError(
            'The config of this model describes only its first phase, so extending it would '
            'forget: run tools/train.py with a later config and --previous.'
        )
    settings = stored_settings(overridden(stored, stored.get('increment') or {}))
    settings.pop('increment', None)
    for key, value in settings.items():
        # What is left of the standard hooks is a few numbers and names, with no type.
        if key != 'default_hooks':
            require_registered(value, *SETTINGS[key].kinds)
    for hook in settings.get('custom_hooks') or ():
        require_registered([dict(type=hook[key]) for key in hook.keys() & {'ema_type'}], 'MODELS')
    return dict(settings, scaling=saved.scaling)
