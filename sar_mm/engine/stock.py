"""Translating what a stock mmdet or mmpretrain config says into sar-mm's own settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine import registry as root
from mmengine.utils import get_object_from_string

from sar_mm.engine.settings import LOADERS, SETTINGS, Settings
from sar_mm.errors import ConfigError
from sar_mm.inference.windows import DEFAULT_TILING
from sar_mm.registry import SCOPE, find_type

_DATASETS = {'mmdet': 'SceneDataset', 'mmpretrain': 'ChipDataset'}
_VISUALIZERS = dict(mmdet='mmdet.DetLocalVisualizer', mmpretrain='mmpretrain.UniversalVisualizer')
_LOCATION = ('ann_file', 'data_prefix', 'split')
#: Under this key, a dataset or metric remembers the paths that upstream's config gave it.
_EXAMPLE = '_example_'
#: The options that stay with our dataset. All others go to the stock one.
_OWN: tuple[str, ...] = (
    'data_root',
    'pipeline',
    'indices',
    'max_refetch',
    'filter_cfg',
    'metainfo',
)
_OWN += ('unseen', 'keep_empty', 'tile', 'shots', 'share', 'reserve', 'skip_missing')
_EVALUATORS = dict(val_evaluator='val_dataloader', test_evaluator='test_dataloader')


def is_stock_config(path: Path) -> bool:
    homes = [Path(spec.origin).parent for spec in map(find_spec, _DATASETS) if spec and spec.origin]
    return any(path.resolve().is_relative_to(home.resolve()) for home in homes)


def _dicts(value: Any) -> Iterator[Settings]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, (list, tuple)) else ():
        yield from _dicts(item)


def mark_example_data(settings: Settings) -> Settings:
    """Upstream's configs point at COCO or ImageNet. A child's own data replaces that."""
    for part in list(_dicts([settings.get(key) for key in (*LOADERS, *_EVALUATORS)])):
        paths = {key: part[key] for key in ('data_root', *_LOCATION) if key in part}
        if paths and 'type' in part:
            part[_EXAMPLE] = paths
    return settings


def with_registered_names(settings: Settings) -> Settings:
    """A config in ``read_base()`` style names classes by their import paths."""
    for part in _dicts(settings):
        if isinstance(name := part.get('type'), str) and name.count('.') > 1:
            part['type'] = _registered_name(name)
    return settings


def _registered_name(path: str) -> str:
    named = get_object_from_string(path)
    parents = [item for item in vars(root).values() if isinstance(item, root.Registry)]
    for registry in (each for parent in parents for each in (parent, *parent.children.values())):
        for name, registered in registry.module_dict.items():
            if registered is named:
                return name if registry.scope in ('mmengine', SCOPE) else f'{registry.scope}.{name}'
    # Operators such as NMS, and our layouts and steps, go by their plain names.
    return path.rpartition('.')[2] if path.startswith(('mmcv.ops', SCOPE)) else path


def translated(settings: Settings, written_root: str | None) -> Settings:
    """The same settings with full type names, sar-mm's datasets and no nested wrappers.

    Args:
        written_root: ``data_root`` as the file gave it. Datasets there follow an override of it.
    """
    scope = settings.get('default_scope') or SCOPE
    if scope not in (SCOPE, 'mmengine', *_DATASETS):
        raise ConfigError(f'default_scope is {SCOPE}, mmdet or mmpretrain, not {scope!r}.')
    if settings.get('runner_type', 'Runner') != 'Runner':
        raise ConfigError("runner_type cannot be changed, since sar-mm's runner runs each phase.")
    settings, model = dict(settings), dict(settings['model'])
    if scope in _DATASETS:
        model.setdefault('_scope_', scope)
    if preprocessor := settings.pop('data_preprocessor', None):
        model.setdefault('data_preprocessor', preprocessor)
    for key in settings.keys() & SETTINGS.keys() - {'model', 'steps'}:
        if SETTINGS[key].kinds:
            settings[key] = _qualified(settings[key], SETTINGS[key].kinds, scope)
    for key, loader in _EVALUATORS.items():
        for metric in list(_dicts(settings.get(key))):
            _take_truth_from_dataset(metric, settings.get(loader), key)
    for key in filter(settings.get, LOADERS):
        settings[key] = _loader(settings[key], settings, written_root)
        if key != 'train_dataloader' and 'wrappers' in settings[key]:
            raise ConfigError(f'{key} cannot have a dataset wrapper: each image is scored once.')
    if 'by_epoch' in (loop := settings.get('train_cfg') or {}) and 'type' not in loop:
        loop['type'] = 'EpochBasedTrainLoop' if loop.pop('by_epoch') else 'IterBasedTrainLoop'
    if tile := (settings.get('test_dataloader') or {}).get('dataset', {}).pop('tile', None):
        settings.setdefault('tiling', dict(tile=tile))
    if tiling := settings.pop('tiling', None):
        tile = tiling.get('tile', DEFAULT_TILING['tile'])
        tiling = {'tile': tile, 'overlap': min(DEFAULT_TILING['overlap'], tile // 4), **tiling}
        if tiling.keys() - {'tile', 'overlap', 'whole'} or not 0 <= tiling['overlap'] < tile:
            raise ConfigError(f'tiling has a tile, a smaller overlap, and maybe whole: {tiling}.')
        settings['tiling'] = tiling
    if package := _package((settings.get('default_hooks') or {}).get('visualization') or {}):
        # Upstream's drawing hooks work only with their own package's visualizer.
        settings.setdefault('visualizer', dict(type=_VISUALIZERS[package]))
    # Stock models expect the grey levels of an 8-bit image.
    settings.setdefault('scaling', dict(reference='full-scale', gain=255.0))
    return dict(settings, model=model)


def _qualified(value: Any, kinds: Sequence[str], scope: str) -> Any:
    """A copy in which each upstream type has its package's prefix."""
    if isinstance(value, (list, tuple)):
        return type(value)(_qualified(item, kinds, scope) for item in value)
    if not isinstance(value, dict):
        return value
    value = dict(value)
    scope = value.pop('_scope_', None) or scope
    if isinstance(name := value.get('type'), str):
        if name.endswith('LoadImageFromFile'):
            options = {k for k, v in value.items() if v} - {'type', 'to_float32', 'color_type'}
            if options:
                raise ConfigError(f'{name} cannot take {min(options)}: sar-mm reads the images.')
            return dict(type='LoadSarImage')
        if '.' not in name:
            # mmcv fills mmengine's own registry of transforms.
            import_module('mmcv.transforms')
            homes = (SCOPE, scope, 'mmengine', *_DATASETS)
            home = next((home for home in homes if find_type(name, kinds, home)), SCOPE)
            value['type'] = f'{home}.{name}' if home in _DATASETS else name
        if 'pipeline' in value and _package(value):
            scope = _package(value)
    return {key: _qualified(item, kinds, scope) for key, item in value.items()}


def _package(config: Settings) -> str:
    package = str(config.get('type')).partition('.')[0]
    return package if package in _DATASETS else ''


def _take_truth_from_dataset(metric: Settings, loader: Any, key: str) -> None:
    """``CocoMetric`` would take the order of classes from its ``ann_file``."""
    example, path = metric.pop(_EXAMPLE, {}), metric.pop('ann_file', None)
    files = tuple(part['ann_file'] for part in _dicts(loader) if part.get('ann_file'))
    if path not in (None, example.get('ann_file')) and not path.endswith(files):
        raise ConfigError(f"{key}.ann_file is not its dataset's annotation file. Remove it.")


def _loader(loader: Settings, settings: Settings, written_root: str | None) -> Settings:
    if 'dataset' not in loader:
        return loader
    dataset, wrappers = loader['dataset'], list(loader.get('wrappers', ()))
    while 'dataset' in dataset:
        wrappers.insert(0, {k: v for k, v in dataset.items() if k not in ('dataset', _EXAMPLE)})
        dataset = dataset['dataset']
    loader = dict(loader, dataset=_dataset(dataset, settings, written_root))
    return dict(loader, wrappers=wrappers) if wrappers else loader


def _dataset(dataset: Settings, settings: Settings, written_root: str | None) -> Settings:
    dataset = dict(dataset)
    if 'datasets' in dataset:
        parts = [_dataset(part, settings, written_root) for part in dataset['datasets']]
        return _concatenated(parts, settings)
    example = dataset.pop(_EXAMPLE, {})
    if dataset.pop('backend_args', None):
        raise ConfigError('backend_args cannot be set, since sar-mm reads only local files.')
    # The engine knows which data is for testing.
    dataset.pop('test_mode', None)
    if 'data_root' in settings and dataset.get('data_root') in (
        written_root,
        example.get('data_root'),
    ):
        dataset.pop('data_root', None)
    if not (package := _package(dataset)):
        return dataset
    own = {key: dataset.pop(key) for key in _OWN if key in dataset}
    if 'filter_empty_gt' in (own.get('filter_cfg') or {}):
        own.setdefault('keep_empty', not own['filter_cfg'].pop('filter_empty_gt'))
    if 'sources' not in settings or any(dataset.get(k) != example.get(k) for k in _LOCATION):
        stock = dict(dataset, metainfo=own['metainfo']) if 'metainfo' in own else dataset
        own['sources'] = dict(stock=dict(dataset=stock))
    elif unused := dataset.keys() - {'type', *_LOCATION}:
        raise ConfigError(f"The dataset's {min(unused)} has no effect on `sources`. Remove it.")
    return dict(own, type=_DATASETS[package])


def _concatenated(parts: list[Settings], settings: Settings) -> Settings:
    """One dataset that reads the sources of all the parts."""
    sources = {}
    for number, part in enumerate(parts, start=1):
        home = (
            Path(part.pop('data_root')).expanduser().absolute() if 'data_root' in part else Path()
        )
        for name, source in part.pop('sources', settings.get('sources', {})).items():
            if source:
                sources[f'{name}-{number}'] = dict(
                    source, folder=str(home / source.get('folder', ''))
                )
    if any(part != parts[0] or 'dataset' in part for part in parts):
        raise ConfigError('The parts of a ConcatDataset may differ only in where their data is.')
    return dict(parts[0], sources=sources)
