"""The arguments of mmengine's runner for one phase, with sar-mm's defaults."""

from __future__ import annotations

import copy
from typing import Any

import torch
from mmengine.optim import OptimWrapper

from sar_mm import compat
from sar_mm.datasets.view import PhaseDataset
from sar_mm.engine.data import PhaseData
from sar_mm.engine.loading import loader_settings
from sar_mm.engine.phases import Phase
from sar_mm.engine.settings import Settings
from sar_mm.errors import ConfigError
from sar_mm.registry import HOOKS

#: No method works without these, so a config may replace them but not remove them.
_REQUIRED_HOOKS = dict(
    teacher='TeacherHook', seed='SeedHook', average='AverageHook', steps='StepsHook'
)
_TRAINING_HOOKS = dict(_REQUIRED_HOOKS, checkpoint='CheckpointHook', divergence='DivergenceHook')
_STANDARD_HOOKS = dict(
    runtime_info='RuntimeInfoHook',
    timer='IterTimerHook',
    sampler_seed='DistSamplerSeedHook',
    logger='LoggerHook',
    param_scheduler='ParamSchedulerHook',
)


def runner_arguments(
    phase: Phase, data: PhaseData | PhaseDataset, device: torch.device, quiet: bool
) -> dict[str, Any]:
    """For training if ``data`` holds all of a phase's datasets, and otherwise only for testing."""
    config = copy.deepcopy(phase.config)
    passed_on = ('env_cfg', 'log_level', 'visualizer')
    arguments = {key: config[key] for key in passed_on if config.get(key) is not None}
    by_epoch = config['train_cfg'].get('type') != 'IterBasedTrainLoop'
    arguments.update(
        randomness={'seed': 0, **(config.get('randomness') or {})},
        log_processor={'by_epoch': by_epoch, **(config.get('log_processor') or {})},
        **_hooks(config, isinstance(data, PhaseData), quiet, by_epoch),
    )

    def loader(key: str, dataset: PhaseDataset) -> Settings:
        settings = {**(config['test_dataloader'] if key == 'val' else {})}
        settings.update(config.get(f'{key}_dataloader') or {}, dataset=dataset)
        return loader_settings(settings, device, shuffle=key == 'train')

    test, metrics = data.test if isinstance(data, PhaseData) else data, config.get('test_evaluator')
    if len(test):
        arguments.update(
            test_dataloader=loader('test', test),
            test_cfg={'type': 'TestLoop', **(config.get('test_cfg') or {})},
            test_evaluator=metrics or [],
        )
    if not isinstance(data, PhaseData):
        return arguments
    if data.val is not None:
        arguments.update(
            val_dataloader=loader('val', data.val),
            val_cfg={'type': 'ValLoop', **config.get('val_cfg', {})},
            val_evaluator=config.get('val_evaluator') or metrics or [],
        )
    arguments.update(
        train_dataloader=loader('train', data.train),
        train_cfg=config['train_cfg'],
        load_from=config.get('load_from'),
    )
    if phase.is_closed_form:
        # mmengine insists on an optimiser, which in turn insists on a parameter.
        idle = OptimWrapper(torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.0))
        return dict(arguments, optim_wrapper=idle)
    return dict(
        arguments,
        optim_wrapper=_optim_wrapper(config, device),
        param_scheduler=config.get('param_scheduler'),
        auto_scale_lr=config.get('auto_scale_lr'),
    )


def _optim_wrapper(config: Settings, device: torch.device) -> Settings:
    wrapper, amp = dict(config['optim_wrapper']), config.get('amp')
    if amp not in (None, True, False, 'auto'):
        raise ConfigError(f"amp is True, False or 'auto', not {amp!r}.")
    kind = wrapper.get('type', 'OptimWrapper')
    if kind not in ('OptimWrapper', 'AmpOptimWrapper'):
        if amp is True:
            raise ConfigError(f'amp cannot be combined with optim_wrapper.type={kind}.')
        return wrapper
    mixed = kind == 'AmpOptimWrapper' if amp is None else amp
    if device.type == 'cuda' and mixed:
        # bfloat16 cannot overflow, but older GPUs only emulate it.
        if amp == 'auto' and torch.cuda.is_bf16_supported(including_emulation=False):
            wrapper.setdefault('dtype', 'bfloat16')
        return dict(wrapper, type='AmpOptimWrapper')
    for key in ('loss_scale', 'dtype') if kind == 'AmpOptimWrapper' else ():
        wrapper.pop(key, None)
    return dict(wrapper, type=compat.cpu_amp_wrapper() if mixed else 'OptimWrapper')


def _hooks(config: Settings, training: bool, quiet: bool, by_epoch: bool) -> dict[str, Any]:
    """``default_hooks`` and ``custom_hooks``. A setting without a ``type`` gets the usual one."""
    given, custom = config.get('default_hooks') or {}, list(config.get('custom_hooks') or ())
    if removed := [name for name in _REQUIRED_HOOKS if given.get(name, {}) is None]:
        raise ConfigError(f'default_hooks.{removed[0]} can be replaced, but not removed.')
    hooks: Settings = dict(given)
    for name, usual in {**_STANDARD_HOOKS, **_TRAINING_HOOKS}.items():
        if given.get(name, {}) is not None:
            hooks[name] = {'type': usual, **given.get(name, {})}
    if hooks['logger'] and hooks['logger']['type'] == 'LoggerHook':
        hooks['logger'] = {'interval': 50, 'log_metric_by_epoch': by_epoch, **hooks['logger']}
    # A subclass among the custom hooks also replaces one of ours.
    classes = [HOOKS.get(str(hook.get('type'))) or object for hook in custom]
    for name, usual in _TRAINING_HOOKS.items():
        if not training or any(issubclass(kind, HOOKS.get(usual)) for kind in classes):
            hooks[name] = None
    if quiet:
        custom.append(dict(type='ProgressHook'))
    if config.get('show_dir'):
        custom.append(dict(type='DrawHook', out_dir=config['show_dir']))
    # mmengine takes `None` only for the hooks that it adds itself.
    hooks = {k: v for k, v in hooks.items() if v or k in (*_STANDARD_HOOKS, 'checkpoint')}
    return dict(default_hooks=hooks, custom_hooks=custom)
