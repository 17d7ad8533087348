"""Every config key, declared once. Its role decides what is fingerprinted, stored and inherited."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from sar_mm.models.building import MODEL_KINDS

Settings = dict[str, Any]
LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')


class Role(Enum):
    """The values are the descriptions on the reference page."""

    MODEL = 'These say what is trained. A change trains the phase again.'
    SCHEDULE = (
        'These say how it is trained. A change trains the phase again. '
        'An override given to `fit` or `extend` ends with that command.'
    )
    DATA = (
        'These choose the data. A phase is trained again only if the images or labels that it '
        'reads change. No model file holds them.'
    )
    VALIDATION = (
        'These control validation during training. A change trains the phase again only if it '
        'changes the training data, or if the scores steer training, as with `save_best`. '
        'An override given to `fit` or `extend` ends with that command.'
    )
    EVALUATION = 'These say how a model predicts and is scored. A change only scores it again.'
    RUNTIME = 'These say how the run is carried out. A change repeats nothing.'


@dataclass(frozen=True)
class Setting:
    """A key, with everything under it that is not declared separately."""

    role: Role
    meaning: str
    #: The model file holds it, and ``extend`` inherits it.
    stored: bool = False
    #: The registries that hold the types it may name.
    kinds: tuple[str, ...] = ()

    @property
    def outlives_command(self) -> bool:
        return self.role in (Role.MODEL, Role.EVALUATION)


MODEL, SCHEDULE, DATA, VALIDATION, EVALUATION, RUNTIME = Role
_LOADER = ('DATASETS', 'DATA_SAMPLERS', 'TRANSFORMS')
_OPTIMISER = ('OPTIM_WRAPPERS', 'OPTIMIZERS')

#: ``*_dataloader`` stands for each of the three loaders.
SETTINGS: dict[str, Setting] = {
    'phases': Setting(MODEL, 'The class names of each phase. They alone decide output indices.'),
    'increment': Setting(MODEL, 'Settings merged into every phase after the first.', True),
    'model': Setting(MODEL, 'The network, with its `distillers`.', True, MODEL_KINDS),
    'data_preprocessor': Setting(MODEL, 'The default of `model.data_preprocessor`.'),
    'scaling': Setting(MODEL, '[Pixel scaling](data.md). No later phase may change it.', True),
    'steps': Setting(MODEL, 'Work before or after the gradient steps, by name.', True, ('STEPS',)),
    'load_from': Setting(MODEL, 'A checkpoint or model file that starts the first phase.'),
    'custom_imports': Setting(MODEL, 'The modules of plug-ins.'),
    'default_scope': Setting(MODEL, 'The package in which a type without a prefix is found.'),
    'train_dataloader.dataset': Setting(MODEL, 'The dataset type and its `pipeline`.', True),
    'train_dataloader': Setting(SCHEDULE, "mmengine's loader options.", False, _LOADER),
    'train_dataloader.batch_size': Setting(SCHEDULE, 'Samples per step on each rank.', True),
    'train_dataloader.sampler': Setting(SCHEDULE, 'By default, a shuffle for each epoch.', True),
    'train_dataloader.batch_sampler': Setting(SCHEDULE, 'Groups samples into batches.', True),
    'train_dataloader.drop_last': Setting(SCHEDULE, 'Skip an incomplete batch.', True),
    'train_dataloader.wrappers': Setting(SCHEDULE, 'Dataset wrappers, innermost first.', True),
    'train_cfg': Setting(SCHEDULE, 'The training loop and its length.', True, ('LOOPS',)),
    'optim_wrapper': Setting(SCHEDULE, 'The optimiser and its options.', True, _OPTIMISER),
    'optim_wrapper.constructor': Setting(SCHEDULE, 'Builds the parameter groups.'),
    'param_scheduler': Setting(SCHEDULE, 'Learning rate schedule.', True, ('PARAM_SCHEDULERS',)),
    'auto_scale_lr': Setting(SCHEDULE, 'Scale the learning rate with the batch size.', True),
    'amp': Setting(SCHEDULE, "Mixed precision: `True`, `False` or `'auto'`.", True),
    'randomness': Setting(SCHEDULE, 'The `seed` of training, 0 by default.', True),
    'sync_bn': Setting(SCHEDULE, 'Share batch norm statistics between GPUs.'),
    'activation_checkpointing': Setting(SCHEDULE, 'Modules that are recomputed to save memory.'),
    'efficient_conv_bn_eval': Setting(SCHEDULE, 'Modules whose frozen batch norms are fused.'),
    'default_hooks': Setting(SCHEDULE, 'The standard hooks, by name.', False, ('HOOKS',)),
    'custom_hooks': Setting(
        SCHEDULE,
        'More hooks. Only `EMAHook` and `EarlyStoppingHook` are stored.',
        True,
        ('HOOKS',),
    ),
    'data_root': Setting(DATA, "The data set's own folder."),
    'sources': Setting(DATA, '[Layouts](data.md) by name, each with a `folder` and `classes`.'),
    'imagery': Setting(DATA, 'The `units`, `bands` and `spacing` of the images.'),
    'validation': Setting(DATA, 'Score on this share of the training split, not the test split.'),
    'seeds': Setting(DATA, '`order` shuffles the classes, and `shots` draws the chips.'),
    'skip_missing': Setting(DATA, 'Continue without missing images.'),
    'exclude': Setting(DATA, 'The ids of training samples to leave out.'),
    'revisit': Setting(DATA, 'Known classes of which the phase brings more examples.'),
    'complete': Setting(DATA, 'Every target of every known class is labelled.'),
    **{
        f'*_dataloader.dataset.{key}': Setting(DATA, meaning)
        for key, meaning in dict(
            data_root='Replaces `data_root` for this loader.',
            sources='Replaces `sources` for this loader.',
            validation='Replaces `validation` for this loader.',
            seeds='Replaces `seeds` for this loader.',
            skip_missing='Replaces `skip_missing` for this loader.',
            revisit='Replaces `revisit` for this loader.',
            split='The split to read: `train`, `test` or `all`.',
            indices='Only the first N samples, or those listed.',
            shots='Chips per class after the first phase.',
            share='The share of each class to use.',
            unseen='Targets of later classes are `background`, `ignore` or `drop`.',
            keep_empty='Keep scenes without a target.',
            filter_cfg="mmdet's `filter_empty_gt` and `min_size`.",
            metainfo="Its `classes` name a stock dataset's labels.",
            ann_file="A stock dataset's annotation file.",
            data_prefix="A stock dataset's image folder.",
            datasets='The parts of a `ConcatDataset`.',
        ).items()
    },
    'val_cfg': Setting(VALIDATION, '`{}` turns validation on, and `None` off.', True, ('LOOPS',)),
    'val_share': Setting(VALIDATION, 'The share of training data held out, 0.1 by default.', True),
    'val_dataloader': Setting(VALIDATION, 'Validation data of your own.', False, _LOADER),
    'val_evaluator': Setting(VALIDATION, 'By default, `test_evaluator`.', True, ('METRICS',)),
    'train_cfg.val_interval': Setting(VALIDATION, 'Epochs or iterations between scores.', True),
    'train_cfg.val_begin': Setting(VALIDATION, 'The first epoch or iteration to score.', True),
    'train_cfg.dynamic_intervals': Setting(VALIDATION, 'Later values of `val_interval`.', True),
    'default_hooks.checkpoint.save_best': Setting(
        VALIDATION, "End on the weights with the best value of this score, or `'auto'`.", True
    ),
    'default_hooks.checkpoint.rule': Setting(VALIDATION, '`greater` or `less` is better.', True),
    'model.test_cfg': Setting(EVALUATION, "A detector's threshold, NMS and limits.", True),
    'tiling': Setting(EVALUATION, '`tile` and `overlap`, 2,048 and 256 px by default.', True),
    'test_dataloader.dataset': Setting(
        EVALUATION, 'Its `pipeline` is the preprocessing. With `steps`, it shapes training.', True
    ),
    'test_dataloader.dataset.tile': Setting(EVALUATION, 'Sets `tiling`, if that is absent.'),
    'test_evaluator': Setting(EVALUATION, 'Metrics beside mAP50 or top-1.', True, ('METRICS',)),
    'test_cfg': Setting(EVALUATION, 'The test loop.', False, ('LOOPS',)),
    'test_dataloader': Setting(RUNTIME, 'Loader options for `steps` and hooks.', False, _LOADER),
    'test_dataloader.batch_size': Setting(RUNTIME, 'The batch size of `steps`.', True),
    '*_dataloader.num_workers': Setting(RUNTIME, 'By default 0 on a CPU, and up to 4 on a GPU.'),
    '*_dataloader.persistent_workers': Setting(RUNTIME, 'Keep workers between epochs.'),
    '*_dataloader.prefetch_factor': Setting(RUNTIME, 'Batches that each worker loads ahead.'),
    '*_dataloader.pin_memory': Setting(RUNTIME, 'On by default on a GPU.'),
    'device': Setting(RUNTIME, '`cpu`, `cuda` or `cuda:N`. By default a GPU, if there is one.'),
    'work_dir': Setting(RUNTIME, 'The default of `--work-dir`.'),
    'resume': Setting(RUNTIME, 'The same as `--resume`.'),
    'show_dir': Setting(RUNTIME, 'Draw the predictions on the test images into this folder.'),
    'launcher': Setting(RUNTIME, '`pytorch`, `slurm` or `mpi`. torchrun needs no setting.'),
    'env_cfg': Setting(RUNTIME, "mmengine's `dist_cfg`, `mp_cfg` and `cudnn_benchmark`."),
    'find_unused_parameters': Setting(RUNTIME, 'For a model that skips parts, on several ranks.'),
    'model_wrapper_cfg': Setting(RUNTIME, 'Options of the distributed wrapper.'),
    'compile': Setting(RUNTIME, 'Run the training step through `torch.compile`.'),
    'default_hooks.checkpoint': Setting(RUNTIME, 'Saves the state that `--resume` needs.'),
    'default_hooks.checkpoint.interval': Setting(RUNTIME, '1 by default; 0 never saves.', True),
    'default_hooks.checkpoint.by_epoch': Setting(RUNTIME, '`False` counts iterations.', True),
    'default_hooks.logger': Setting(RUNTIME, 'Writes the log every `interval` iterations.'),
    'default_hooks.timer': Setting(RUNTIME, 'Times each iteration.'),
    'default_hooks.visualization': Setting(RUNTIME, "mmdet's or mmpretrain's drawing hook."),
    'visualizer': Setting(
        RUNTIME, 'Its `vis_backends` get losses and scores.', False, ('VISUALIZERS', 'VISBACKENDS')
    ),
    'log_level': Setting(RUNTIME, 'The least important messages to log.'),
    'log_processor': Setting(RUNTIME, 'Formats the log.', False, ('LOG_PROCESSORS',)),
    'experiment_name': Setting(RUNTIME, 'Names the run in the log.'),
}
_PARENTS = {key[: dot.start()] for key in SETTINGS for dot in re.finditer(r'\.', key)}


def _spellings(key: str) -> tuple[str, str]:
    # The options of a wrapped dataset have the same roles as those of a plain one.
    key = re.sub(r'(\.dataset)+\b', '.dataset', key)
    return key, re.sub(rf'^({"|".join(LOADERS)})\b', '*_dataloader', key)


def setting_of(key: str) -> Setting | None:
    """The declaration that covers a dotted key, or ``None`` for a config's own variable."""
    while key:
        if found := [SETTINGS[name] for name in _spellings(key) if name in SETTINGS]:
            return found[0]
        key = key.rpartition('.')[0]
    return None


def select(config: Mapping[str, Any], keep: Callable[[Setting], bool], path: str = '') -> Settings:
    """The part of a config whose declarations pass a test."""
    kept = {}
    for name, value in config.items():
        key = f'{path}{name}'
        if isinstance(value, dict) and (key == 'increment' or _PARENTS & set(_spellings(key))):
            if inner := select(value, keep, '' if key == 'increment' else f'{key}.'):
                kept[name] = inner
        elif (setting := setting_of(key)) and keep(setting):
            kept[name] = value
    return kept


def combined(base: Mapping[str, Any], top: Mapping[str, Any]) -> Settings:
    """Two configs as one. Where both have a value, that of ``top`` is used."""
    result = dict(base)
    for key, value in top.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = combined(base[key], value) if nested else value
    return result


def replaced(config: Settings, source: Settings, which: Callable[[Setting], bool]) -> Settings:
    """A config whose settings of some kind are taken from another."""
    return combined(select(config, lambda setting: not which(setting)), select(source, which))


def named_types(config: Any) -> list[str]:
    """Every ``type`` in a config, at any depth."""
    if isinstance(config, dict):
        own = [config['type']] if isinstance(config.get('type'), str) else []
        return own + named_types(list(config.values()))
    items = config if isinstance(config, (list, tuple)) else ()
    return [name for item in items for name in named_types(item)]
