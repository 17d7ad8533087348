"""Finding a config's mistakes before any phase is trained."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine.dataset import Compose

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.data import PhaseData
from sar_mm.engine.phases import Phase
from sar_mm.engine.runner import PhaseRunner
from sar_mm.engine.scoring import ScoringLoop
from sar_mm.engine.settings import SETTINGS, Settings, setting_of
from sar_mm.engine.stored import stored_settings
from sar_mm.errors import MISTAKES, ConfigError, ModelFileError, blame_config, building
from sar_mm.imagery import Scaling
from sar_mm.inference.windows import geometry_of
from sar_mm.models import build_model
from sar_mm.models.building import require_restorable, without_downloads
from sar_mm.models.vetting import require_registered

_REQUIRED = ('train_dataloader.dataset.type', 'test_dataloader.dataset.pipeline', 'train_cfg')
#: No constructor takes these settings, so none would refuse a misspelt option.
_OPTIONS = dict(
    seeds={'order', 'shots'},
    auto_scale_lr={'enable', 'base_batch_size'},
    env_cfg={'cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'},
)


def check_overrides(phase: Phase) -> None:
    """The config's own variables were already used when the file was read."""
    for key in phase.overrides:
        if not setting_of(key) and not phase.config.get('custom_imports'):
            raise ConfigError(
                f'The override {key} would change nothing, because it is only a variable of the '
                'config. Override the setting that uses it.'
            )


def check_settings(phases: Sequence[Phase], previous: ModelFile | None) -> None:
    """What can be checked without data, for the phases that follow ``previous``."""
    check_overrides(phases[-1])
    scaling = previous.scaling if previous else None
    for phase in phases:
        _require(phase, *_REQUIRED)
        _refuse_unread(phase.config)
        if not phase.is_closed_form:
            _require(phase, 'optim_wrapper')
        if phase.needs_scores and not phase.validates:
            raise ConfigError('save_best and early stopping need validation, which is turned off.')
        if phase.config.get('sync_bn') not in (None, 'torch', 'mmcv'):
            raise ConfigError("sync_bn is 'torch' or 'mmcv'.")
        if not isinstance(phase.config.get('compile'), bool | dict | None):
            raise ConfigError("compile is True, False, or a dict of torch.compile's options.")
        with building('scaling'):
            own = asdict(Scaling(**phase.config['scaling']))
        if own != (scaling := scaling or own):
            raise ConfigError(
                f'Phase {phase.number} scales pixels by {own}, but the model that it '
                f'continues was trained with {scaling}.'
            )
        stored = stored_settings(phase.config)
        with blame_config('The model file would not open again', ModelFileError):
            require_restorable(stored['model'])
            require_registered(stored['test_dataloader']['dataset']['pipeline'], 'TRANSFORMS')
    overridden = {key.partition('.')[0] for key in phases[-1].overrides}
    if previous and phases[-1].overrides.get('load_from'):
        raise ConfigError('load_from can start only the first phase.')
    unused = overridden & {'optim_wrapper', 'param_scheduler', 'auto_scale_lr'}
    if unused and not previous and all(phase.is_closed_form for phase in phases):
        raise ConfigError(f'{min(unused)} would change nothing: no phase takes a gradient step.')


def _refuse_unread(config: Settings) -> None:
    options = _OPTIONS if config.get('custom_imports') else dict(_OPTIONS, increment=set(SETTINGS))
    for key, known in options.items():
        if unknown := set(config.get(key) or ()) - known:
            raise ConfigError(f'{key}.{min(unknown)} is not a setting.')
    checkpoint = (config.get('default_hooks') or {}).get('checkpoint') or {}
    homes = dict(val_interval=config['train_cfg'], save_best=checkpoint)
    for name, home in homes.items():
        if config.get(name) is not None and name not in home:
            key = next(key for key in SETTINGS if key.endswith(f'.{name}'))
            raise ConfigError(f'{name} has no effect at the top of a config. Set {key}.')


def _require(phase: Phase, *keys: str) -> None:
    for key in keys:
        value = phase.config
        for name in key.split('.'):
            value = value.get(name) or {}
        if not value:
            raise ConfigError(f'The config does not set {key}.')


def rehearse(
    phases: Sequence[Phase], data: Sequence[PhaseData], previous: ModelFile | None
) -> None:
    """Build all that the phases after the first will need. The first is about to do so itself."""
    if len(phases) < 2:
        return
    first = phases[0]
    weights = build_model(without_downloads(first.config['model']), first.protocol).weights()
    start = ModelFile('', [], {}, {}, {}, previous.memory if previous else {})
    for before, phase, own in zip(phases, phases[1:], data[1:], strict=False):
        if dict(before.config, phases=None) == dict(phase.config, phases=None):
            continue
        # Nothing of a rehearsal may reach an experiment tracker.
        silent = replace(phase, config=dict(phase.config, visualizer=None))
        with (
            tempfile.TemporaryDirectory() as folder,
            PhaseRunner(silent, Path(folder), own, start, quiet=True) as runner,
        ):
            runner.student.inherit(weights)
            weights = runner.student.weights()
            check_runner(runner)
            runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
            runner.build_param_scheduler(runner.param_schedulers or [])
            runner.call_hook('before_run')


# Trial samples must not shift the random numbers that initialise the weights.
@torch.random.fork_rng(devices=[])
def check_runner(runner: PhaseRunner) -> None:
    """Try the pipelines and the metrics, which would otherwise fail late."""
    tasks = runner.student.task, runner.data.train.task
    if tasks[0] != tasks[1]:
        raise ConfigError('The model is for {}, but the data is for {}.'.format(*tasks))
    errors = (*MISTAKES, IndexError, cv2.error)
    dataset = runner.train_dataloader.dataset
    if not runner.phase.is_closed_form:
        with blame_config('The training pipeline fails', *errors):
            dataset[0]
    with blame_config('The test pipeline fails', *errors):
        image = np.ones((256, 256), np.float32)
        Compose(geometry_of(runner.phase.config))(dict(img=image, img_shape=image.shape))
    for loop in filter(None, (runner.val_loop, runner.test_loop)):
        if not isinstance(loop, ScoringLoop):
            raise ConfigError(f'{type(loop).__name__} would not predict as `evaluate` does.')
        loop.score_names()
