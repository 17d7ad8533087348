"""A phase's view of the data: only its own classes, labelled by the protocol."""

from __future__ import annotations

import copy
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mmengine.dataset import BaseDataset, Compose

from sar_mm.datasets.layouts import build_layout
from sar_mm.datasets.samples import Listing, Problem, Sample, share_of, wrong_size
from sar_mm.errors import ConfigError, DataError
from sar_mm.files import data_digest, file_digest
from sar_mm.imagery import Scaling, image_size
from sar_mm.protocol import Protocol, class_key
from sar_mm.registry import DATASETS

PROBLEMS_SHOWN = 10
# Any seed but the test split's, so that the two cuts are independent.
VALIDATION_SEED = 7919


def is_held_out(sample: Sample, share: float) -> bool:
    """Whether a training sample falls in the validation cut."""
    return share_of(sample.group or sample.id, VALIDATION_SEED) < share


class Catalog:
    """Reads each listing, and measures and hashes each file, once, however many phases ask."""

    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}
        self._digests: dict[Path, str] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def listing(self, layout: Mapping[str, Any], root: Path, split: str) -> Listing:
        key = json.dumps([layout, root, split], sort_keys=True, default=str)
        if key not in self._listings:
            self._listings[key] = build_layout(layout).read(root, split)
        return self._listings[key]

    def size(self, path: Path) -> tuple[int, int]:
        if path not in self._sizes:
            self._sizes[path] = image_size(path)
        return self._sizes[path]

    def digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]


class PhaseDataset(BaseDataset):
    """The samples that one phase may read. The engine supplies the arguments up to ``seeds``.

    Args:
        protocol: The phases up to and including this one.
        sources: Layouts by name. Each may give a ``folder`` under ``data_root``, and the
            ``classes`` to take from it; a phase that wants none of those never opens it.
        validation: A share of the training split to hold out and score in place of the test split.
        skip_missing: Leave out samples whose image is absent, instead of stopping.
        revisit: Known classes of which this phase's data brings more examples.
    """

    task: str
    data_list: list[dict[str, Any]]

    def __init__(
        self,
        protocol: Protocol,
        data_root: str,
        sources: Mapping[str, Mapping[str, Any] | None],
        scaling: Mapping[str, Any],
        test_mode: bool = False,
        validation: float | None = None,
        skip_missing: bool = False,
        revisit: Sequence[str] = (),
        catalog: Catalog | None = None,
        seeds: Mapping[str, int | None] | None = None,
        **kwargs: Any,
    ) -> None:
        if validation is not None and not 0 < validation < 1:
            raise ConfigError(f'validation is a share between 0 and 1, not {validation}.')
        self.protocol = protocol
        self.sources = sources
        self.scaling = Scaling(**scaling)
        self.validation = validation
        self.skip_missing = skip_missing
        self.catalog = catalog or Catalog()
        self.seeds = dict(seeds or {})
        self.wanted = protocol.classes if test_mode else [*protocol.new, *revisit]
        self._wanted_keys = {class_key(name) for name in self.wanted}
        #: What the user should hear about this data; none of it stops the run.
        self.notes: list[str] = []
        super().__init__(
            metainfo=dict(classes=protocol.classes),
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
            split = 'test' if self.test_mode and not self.validation else 'train'
            listing = self.catalog.listing(layout, root, split)
            problems += listing.problems
            samples = [sample for sample in listing.samples if self._on_this_side(sample)]
            if classes is not None:
                keys = set(map(class_key, classes))
                samples = [s for s in samples if not s.names or keys & set(map(class_key, s.names))]
            found.update(label for sample in samples for label in sample.names)
            chosen = self.select(samples)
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
        return not self.validation or is_held_out(sample, self.validation) == self.test_mode

    def _describe(self, source: str, sample: Sample) -> dict[str, Any]:
        return dict(
            sample=sample,
            img_id=f'{source}/{sample.id}',
            img_path=str(sample.path),
            window=sample.window,
            scaling=self.scaling,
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

        present = {class_key(name) for info in data_list for name in info['sample'].names}
        absent = [name for name in self.wanted if class_key(name) not in present]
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
        return {**self.data_list[idx], 'sample_idx': idx}

    def with_pipeline(self, pipeline: Sequence[Mapping[str, Any]]) -> PhaseDataset:
        """The same samples through other transforms."""
        other = copy.copy(self)
        other.pipeline = Compose(pipeline)
        return other

    def holding(self, data_list: list[dict[str, Any]]) -> Self:
        """Other samples through the same transforms."""
        other = copy.copy(self)
        other.data_list = data_list
        return other

    def digest(self) -> str:
        """Changes when, and only when, the images or labels that this phase reads do."""
        return data_digest(
            [
                (self.catalog.digest(sample.path), sample.window, self.annotations(sample))
                for sample in self.samples
            ]
        )


def abridge(problems: Sequence[Problem]) -> list[str]:
    lines = [str(problem) for problem in problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append(f'... and {len(problems) - PROBLEMS_SHOWN} more.')
    return lines


def build_dataset(
    config: Mapping[str, Any], protocol: Protocol, test_mode: bool, catalog: Catalog | None = None
) -> PhaseDataset:
    """Build a loader's dataset, taking what it leaves unsaid from the top of the config."""
    shared = ('data_root', 'sources', 'scaling', 'validation', 'skip_missing', 'revisit', 'seeds')
    arguments = {key: config[key] for key in shared if key in config}
    arguments.update(config['test_dataloader' if test_mode else 'train_dataloader']['dataset'])
    return DATASETS.build(dict(arguments, protocol=protocol, test_mode=test_mode, catalog=catalog))
