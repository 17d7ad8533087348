"""The settings with which a model file trains its next phase."""

from __future__ import annotations

from typing import Any

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.phases import Settings, overridden
from sar_mm.errors import ModelFileError
from sar_mm.models.building import MODEL_KINDS, without_downloads
from sar_mm.models.vetting import require_registered

# A stored config is not trusted. Only these keys are used, and each may name only these types.
_KINDS: dict[str, tuple[str, ...]] = dict(
    model=MODEL_KINDS,
    steps=('STEPS',),
    train_cfg=('LOOPS',),
    optim_wrapper=('OPTIM_WRAPPERS', 'OPTIMIZERS'),
    param_scheduler=('PARAM_SCHEDULERS',),
    train_dataloader=('DATASETS', 'DATA_SAMPLERS', 'TRANSFORMS'),
    test_dataloader=('DATASETS', 'DATA_SAMPLERS', 'TRANSFORMS'),
    test_evaluator=('METRICS',),
    **dict.fromkeys(('amp', 'auto_scale_lr', 'randomness', 'tiling'), ()),
)
_LOADER_KEYS = ('batch_size', 'num_workers', 'sampler', 'dataset')
_OPTIMISER_KEYS = ('type', 'optimizer', 'clip_grad', 'paramwise_cfg', 'accumulative_counts')
# The rest chose which of the old data to read, and must not thin out the new.
_DATASET_KEYS = ('type', 'pipeline', 'tile', 'reserve')


def settings_to_continue(saved: ModelFile) -> Settings:
    stored = saved.config
    is_closed_form = stored['train_cfg'].get('type') == 'ClosedFormLoop'
    if len(saved.phases) == 1 and 'increment' not in stored and not is_closed_form:
        raise ModelFileError(
            'The config of this model describes only its first phase, so extending it would '
            'forget: run tools/train.py with a later config and --previous.'
        )
    settings = _only(overridden(stored, stored.get('increment', {})), *_KINDS)
    settings['model'] = without_downloads(settings['model'])
    if 'optim_wrapper' in settings:
        settings['optim_wrapper'] = _only(settings['optim_wrapper'], *_OPTIMISER_KEYS)
    for name in ('train_dataloader', 'test_dataloader'):
        loader = settings[name] = _only(settings[name], *_LOADER_KEYS)
        loader['dataset'] = _only(loader['dataset'], *_DATASET_KEYS)
    for key, value in settings.items():
        require_registered(value, *_KINDS[key])
    return dict(settings, scaling=saved.scaling)


def _only(settings: Settings, *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}
