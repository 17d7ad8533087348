"""The datasets of a phase: for training, for validation and for testing."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.catalog import Catalog
from sar_mm.datasets.inspection import find_duplicates
from sar_mm.datasets.validation import validation_cut
from sar_mm.datasets.view import PhaseDataset, abridge, build_dataset
from sar_mm.engine.phases import Phase
from sar_mm.engine.settings import Role, Settings, combined, select
from sar_mm.errors import ConfigError, DataError, building
from sar_mm.imagery import ImageryProfile, Reading, survey_imagery
from sar_mm.inference.windows import DEFAULT_TILING

DATA_FILE = 'data.json'
_TEST_DATASETS = dict(classification='ChipDataset', detection='SceneDataset')


@dataclass
class PhaseData:
    """``train`` is ``whole`` without the samples that were cut from it for ``val``."""

    whole: PhaseDataset
    train: PhaseDataset
    val: PhaseDataset | None
    test: PhaseDataset


class DataSource:
    """Builds the datasets of one run. They share a catalog of files and an imagery profile."""

    def __init__(self, previous: ModelFile | None) -> None:
        self.catalog = Catalog()
        self.profile = ImageryProfile.from_dict(previous.imagery) if previous else None

    def phase_data(self, phase: Phase) -> PhaseData:
        if self.profile is None:
            first = self._build(phase, 'train')
            self.profile = survey_imagery([sample.path for sample in first.samples], first.reading)
        whole, test = self._build(phase, 'train'), self.test_data(phase)
        train, val = self._split(phase, whole) if phase.validates else (whole, None)
        train.notes += abridge(find_duplicates(whole.samples, test.samples))
        return PhaseData(whole, train, val, test)

    def test_data(self, phase: Phase) -> PhaseDataset:
        return self._build(phase, 'test')

    def _split(self, phase: Phase, whole: PhaseDataset) -> tuple[PhaseDataset, PhaseDataset | None]:
        config = phase.config
        options = (config.get('val_dataloader') or {}).get('dataset', {})
        if 'sources' in options or 'data_root' in options:
            val = self._build(phase, 'val', validation=None, split=options.get('split', 'held-out'))
            if not len(val):
                raise DataError('val_dataloader has no sample of the classes of this phase.')
            val.notes += abridge(find_duplicates(whole.samples, val.samples))
            return whole, val
        if config.get('validation'):
            val = self._build(phase, 'val')
            return whole, val if len(val) else None
        is_held = validation_cut(whole.samples, config.get('val_share', 0.1))
        held = (name for sample in filter(is_held, whole.samples) for name in sample.taught_names)
        if not any(map(whole.wants, held)):
            whole.notes.append('There are too few samples to spare any, so none are validated.')
            return whole, None
        own = dict(_location(config), split=whole.split, wanted=whole.wanted, keep=is_held)
        train = self._build(phase, 'train', keep=lambda sample: not is_held(sample))
        return train, self._build(phase, 'val', **own)

    @building('data set')
    def _build(self, phase: Phase, use: str, **arguments: Any) -> PhaseDataset:
        config, test_mode = phase.config, use != 'train'
        loader = 'test_dataloader' if test_mode else 'train_dataloader'
        dataset = _validation_options(config) if use == 'val' else config[loader]['dataset']
        if test_mode and 'split' not in arguments:
            dataset = _scored(config, dataset)
        arguments['reading'] = Reading(**config.get('imagery') or {}, profile=self.profile)
        config = {**config, loader: dict(dataset=dataset)}
        return build_dataset(config, phase.protocol, test_mode, self.catalog, **arguments)


def _location(config: Settings) -> Settings:
    """Where the training data is."""
    own = {**config, **config['train_dataloader']['dataset']}
    return {key: own[key] for key in ('data_root', 'sources') if key in own}


def _scored(config: Settings, dataset: Settings) -> Settings:
    """With ``validation``, scores come from the training data, wherever the test data is."""
    is_moved = config.get('validation') and dataset.get('sources') != {}
    return {**dataset, **_location(config)} if is_moved else dataset


def _validation_options(config: Settings) -> Settings:
    """The test dataset's options without its data, and then those of ``val_dataloader``."""
    test = config['test_dataloader']['dataset']
    options = (config.get('val_dataloader') or {}).get('dataset', {})
    if options.get('pipeline', test['pipeline']) != test['pipeline']:
        raise ConfigError(
            "Validation runs the test pipeline, so val_dataloader's must be the same, or absent."
        )
    return {**{key: test[key] for key in ('type', 'pipeline', 'unseen') if key in test}, **options}


def describe_test_data(phase: Phase) -> Settings:
    """What ``recorded_test_data`` needs, since the model file does not say where data is."""
    record = select(phase.config, lambda setting: setting.role is Role.DATA)
    own = _scored(phase.config, record.get('test_dataloader', {}).get('dataset', {}))
    record = {k: v for k, v in {**record, **own}.items() if not k.endswith(('loader', 'increment'))}
    return dict(record, data_root=str(Path(record.get('data_root', '')).expanduser().absolute()))


def recorded_test_data(work_dir: Path, saved: ModelFile, tiled: bool = False) -> PhaseDataset:
    """The test data of a finished run.

    Args:
        tiled: Cut large scenes into windows of the model's tile size.

    Raises:
        DataError: The data has moved, or the work dir does not say where it is.
    """
    try:
        if (work_dir / DATA_FILE).is_file():
            record = json.loads((work_dir / DATA_FILE).read_bytes())
        else:
            # A version 1 model file says where its data is.
            record = combined(saved.config, saved.config['test_dataloader']['dataset'])
        # The record is not trusted. It names only layouts, which are vetted when they are read.
        keys = {'data_root', 'sources', 'validation', 'seeds', 'split', 'unseen', 'keep_empty'}
        dataset = {key: record[key] for key in keys & record.keys() | {'data_root', 'sources'}}
        dataset.update(type=_TEST_DATASETS[saved.task], skip_missing=True)
        if tiled and saved.task == 'detection':
            dataset.update(tile=saved.config.get('tiling', DEFAULT_TILING)['tile'])
        reading = Reading(**record.get('imagery') or {})
        reading = replace(reading, profile=ImageryProfile.from_dict(saved.imagery))
        config = dict(scaling=saved.scaling, test_dataloader=dict(dataset=dataset))
        return build_dataset(config, saved.protocol, True, reading=reading)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f'{work_dir} does not record where its test data is.') from error
