"""A phase's view of the data: only its own classes, labelled by the protocol."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from mmengine import DefaultScope
from mmengine.dataset import BaseDataset, Compose

from sar_mm.datasets.catalog import Catalog
from sar_mm.datasets.samples import Problem, Sample, wrong_size
from sar_mm.datasets.validation import is_held_out
from sar_mm.errors import ConfigError, DataError
from sar_mm.files import data_digest
from sar_mm.imagery import Reading, Scaling
from sar_mm.protocol import Protocol, class_key
from sar_mm.registry import DATASETS, SCOPE

PROBLEMS_SHOWN = 10
#: The arguments of a dataset that a config gives at its top level.
_SHARED: tuple[str, ...] = (
    'data_root',
    'sources',
    'scaling',
    'validation',
    'skip_missing',
    'seeds',
)
_SHARED += ('revisit', 'exclude', 'complete')


class PhaseDataset(BaseDataset):
    """The samples that one phase may read. The engine supplies most arguments.

    Args:
        protocol: The phases up to and including this one.
        sources: Layouts by name. Each may give a ``folder`` under ``data_root``, and the
            ``classes`` to take from it; a phase that wants none of those never opens it.
        validation: A share of the training split to hold out and score in place of the test split.
        skip_missing: Leave out samples whose image is absent, instead of stopping.
        revisit: Known classes of which this phase's data brings more examples.
        exclude: The ids of training samples to leave out.
        complete: Every target of every known class is labelled in the training scenes.
        split: ``train``, ``test``, ``all``, or ``held-out`` for the test split if there is one.
        wanted: The classes to read. By default, training reads the new and revisited ones.
        keep: Which of the selected samples to use.
    """

    task: str
    data_list: list[dict[str, Any]]

    def __init__(
        self,
        protocol: Protocol,
        sources: Mapping[str, Mapping[str, Any] | None],
        scaling: Mapping[str, Any],
        data_root: str = '',
        test_mode: bool = False,
        validation: float | None = None,
        skip_missing: bool = False,
        revisit: Sequence[str] = (),
        catalog: Catalog | None = None,
        seeds: Mapping[str, int | None] | None = None,
        reading: Reading | None = None,
        exclude: Collection[str] = (),
        complete: bool = False,
        split: str | None = None,
        wanted: Sequence[str] | None = None,
        keep: Callable[[Sample], bool] | None = None,
        metainfo: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if unknown := kwargs.keys() - {'pipeline', 'indices', 'filter_cfg', 'max_refetch'}:
            raise ConfigError(
                f'{type(self).__name__} has no option {min(unknown)}. It reads `sources`; '
                "a stock dataset such as mmdet's CocoDataset reads ann_file and data_prefix."
            )
        if complete and self.task != 'detection':
            raise ConfigError('complete is for scenes, and this data has chips.')
        if unknown := {name for name in revisit if name not in protocol}:
            raise ConfigError(f'revisit names {min(unknown)}, which is not a known class.')
        if validation is not None and not 0 < validation < 1:
            raise ConfigError(f'validation is a share between 0 and 1, not {validation}.')
        self.protocol = protocol
        self.sources = sources
        self.scaling = Scaling(**scaling)
        self.validation = validation
        self.skip_missing = skip_missing
        self.catalog = catalog or Catalog()
        self.seeds = dict(seeds or {})
        self.reading, self.keep = reading or Reading(), keep
        self.exclude = set() if test_mode else set(exclude)
        self.complete = complete and not test_mode
        self.split = split or ('test' if test_mode and not validation else 'train')
        if wanted is None:
            wanted = protocol.classes if test_mode else [*protocol.new, *revisit]
        self.wanted = list({class_key(name): name for name in wanted}.values())
        listed = set(map(class_key, (metainfo or {}).get('classes') or self.wanted))
        if unlisted := [name for name in self.wanted if class_key(name) not in listed]:
            raise ConfigError(f"The dataset's metainfo does not list the class {unlisted[0]}.")
        self._scenes: dict[Path, Sample] = {}
        self._wanted_keys = {class_key(name) for name in self.wanted}
        #: What the user should hear about this data; none of it stops the run.
        self.notes: list[str] = []
        super().__init__(
            metainfo={**(metainfo or {}), 'classes': protocol.classes},
            data_root=str(data_root),
            data_prefix={},
            test_mode=test_mode,
            serialize_data=False,
            **kwargs,
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> PhaseDataset:
        # The runner deep-copies a loader's config, and with it every sample.
        return self

    def wants(self, name: str) -> bool:
        return class_key(name) in self._wanted_keys

    def select(self, samples: list[Sample]) -> list[Sample]:
        """Those of one source's samples that belong to this phase."""
        raise NotImplementedError

    def annotations(self, sample: Sample) -> dict[str, Any]:
        """What the pipeline is told about a sample's targets."""
        raise NotImplementedError

    def remember(self, memory: Mapping[str, Any]) -> None:
        """Take in the exemplars, if any, that the previous phase's model file holds."""

    def load_data_list(self) -> list[dict[str, Any]]:
        found: Counter[str] = Counter()
        problems: list[Problem] = []
        data_list = []
        for name, source in self.sources.items():
            if source is None:
                continue
            layout = dict(source)
            root = Path(self.data_root).expanduser() / layout.pop('folder', '')
            classes = layout.pop('classes', None)
            if classes is not None and not any(map(self.wants, classes)):
                continue
            listing = self.catalog.listing(layout, root, self.split)
            problems += listing.problems
            samples = [sample for sample in listing.samples if self._on_this_side(sample)]
            if self.complete:
                samples = [replace(sample, complete=True) for sample in samples]
            if classes is not None:
                keys = set(map(class_key, classes))
                samples = [s for s in samples if not s.names or keys & set(map(class_key, s.names))]
            found.update(label for sample in samples for label in sample.names)
            self._scenes.update({s.path: s for s in samples if s.label is None})
            chosen = list(filter(self.keep, self.select(samples)))
            problems += self._wrong_sizes(chosen)
            data_list += [self._describe(name, sample) for sample in chosen]
        self._check(problems, found, data_list)
        return data_list

    def _wrong_sizes(self, samples: list[Sample]) -> list[Problem]:
        """Only headers are read, and only those of the images that this phase will open."""
        labelled = {s.path: s for s in samples if s.size and any(map(self.wants, s.names))}
        found = (wrong_size(sample, self.catalog.size(path)) for path, sample in labelled.items())
        return list(filter(None, found))

    def _on_this_side(self, sample: Sample) -> bool:
        if sample.id in self.exclude:
            return False
        return not self.validation or is_held_out(sample, self.validation) == self.test_mode

    def filter_data(self) -> list[dict[str, Any]]:
        options = dict(self.filter_cfg or {})
        min_size = options.pop('min_size', 0)
        if options:
            raise ConfigError(f'filter_cfg has no option {min(options)}.')
        if not min_size or self.test_mode:
            return self.data_list
        kept = [info for info in self.data_list if min(self.size_of(info['sample'])) >= min_size]
        if not kept:
            raise DataError(f'filter_cfg leaves no training image of {min_size} px or more.')
        return kept

    def size_of(self, sample: Sample) -> tuple[int, int]:
        """Width and height, in the file's pixels."""
        if sample.window:
            return sample.window[2] - sample.window[0], sample.window[3] - sample.window[1]
        return sample.size or self.catalog.size(sample.path)

    def _describe(self, source: str, sample: Sample) -> dict[str, Any]:
        return dict(
            sample=sample,
            img_id=f'{source}/{sample.id}',
            img_path=str(sample.path),
            window=sample.window,
            scaling=self.scaling,
            reading=self.reading,
            **self.annotations(sample),
        )

    def _check(
        self, problems: list[Problem], found: Counter[str], data_list: list[dict[str, Any]]
    ) -> None:
        fatal, oddities, skipped = [], [], 0
        for problem in problems:
            if not problem.fatal:
                oddities.append(problem)
            elif problem.names is None or any(map(self.wants, problem.names)):
                if self.skip_missing and problem.kind == 'missing-image':
                    skipped += 1
                else:
                    fatal.append(problem)
        if fatal:
            missing = any(problem.kind == 'missing-image' for problem in fatal)
            advice = ['Set skip_missing=True to go on without missing images.'] if missing else []
            raise DataError('\n'.join([*abridge(fatal), *advice]))
        self.notes += abridge(oddities)
        if skipped:
            self.notes.append(f'Skipped {skipped} samples whose image is missing.')

        present = {class_key(name) for info in data_list for name in info['sample'].taught_names}
        # A complete scene teaches a known class even by its absence.
        needed = self.protocol.new if self.complete else self.wanted
        absent = [name for name in needed if class_key(name) not in present]
        if not absent:
            return
        message = (
            f'{self.data_root} has no {"test" if self.test_mode else "training"} sample of '
            f'{", ".join(absent)}; its classes are: {", ".join(sorted(found)) or "none"}.'
        )
        if not self.test_mode and (not data_list or not skipped):
            raise DataError(message)
        self.notes.append(message)

    @property
    def samples(self) -> list[Sample]:
        return [info['sample'] for info in self.data_list if 'sample' in info]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        info = {**self.data_list[idx], 'sample_idx': idx}
        if self.task == 'detection':
            info['width'], info['height'] = self.size_of(info['sample'])
        return info

    def get_cat_ids(self, idx: int) -> list[int]:
        """A sample's labels, by which mmengine and mmdet balance classes."""
        info = self.data_list[idx]
        boxes = [box['bbox_label'] for box in info.get('instances', ()) if not box['ignore_flag']]
        return [info['gt_label']] if 'gt_label' in info else boxes

    @property
    def ids(self) -> list[str]:
        return [info['img_id'] for info in self.data_list]

    def whole_samples(self) -> list[Sample]:
        """The chips, or the scenes from which the samples were cut, with all their boxes."""
        return list(dict.fromkeys(self._scenes.get(s.path, s) for s in self.samples))

    def with_pipeline(self, pipeline: Sequence[Mapping[str, Any]]) -> PhaseDataset:
        """The same samples through other transforms."""
        other = copy.copy(self)
        with DefaultScope.overwrite_default_scope(SCOPE):
            other.pipeline = Compose(pipeline)
        return other

    def holding(self, data_list: list[dict[str, Any]]) -> Self:
        """Other samples through the same transforms."""
        other = copy.copy(self)
        other.data_list = data_list
        return other

    def digest(self) -> str:
        """Changes when, and only when, the images or labels that this phase reads do."""
        contents = [
            (self.catalog.digest(sample.path), sample.window, sample.complete, labels)
            for sample, labels in zip(
                self.samples, map(self.annotations, self.samples), strict=True
            )
        ]
        return data_digest([contents, asdict(self.reading), self.wanted])


def abridge(problems: Sequence[Problem]) -> list[str]:
    lines = [str(problem) for problem in problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append(f'... and {len(problems) - PROBLEMS_SHOWN} more.')
    return lines


def build_dataset(
    config: Mapping[str, Any],
    protocol: Protocol,
    test_mode: bool,
    catalog: Catalog | None = None,
    **arguments: Any,
) -> PhaseDataset:
    """Build the training or test dataset. What its config leaves out comes from the top level."""
    own = config['test_dataloader' if test_mode else 'train_dataloader']['dataset']
    if 'scaling' in own and 'scaling' in config:
        raise ConfigError('scaling belongs to the model, so set it at the top of the config.')
    shared = {key: config[key] for key in _SHARED if config.get(key) is not None}
    options = {**shared, **own, **arguments, 'protocol': protocol, 'test_mode': test_mode}
    if 'sources' not in options:
        raise ConfigError('The config does not set `sources`, so it has no data.')
    with DefaultScope.overwrite_default_scope(SCOPE):
        return DATASETS.build(dict(options, catalog=catalog))
