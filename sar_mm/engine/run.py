"""Running a config: train the phases that the work dir lacks, and score them all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mmengine import DefaultScope

from sar_mm import compat
from sar_mm.allocator import all_freed_memory_kept
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.inspection import find_duplicates
from sar_mm.datasets.view import Catalog, PhaseDataset, abridge, build_dataset
from sar_mm.engine.hooks import Resume
from sar_mm.engine.phases import Phase
from sar_mm.engine.runner import PhaseRunner
from sar_mm.engine.work_dir import WorkDir
from sar_mm.errors import ConfigError, DataError, ModelFileError, building
from sar_mm.evaluation.metrics import no_scores
from sar_mm.evaluation.results import summarise_phase, summarise_run
from sar_mm.files import data_digest, file_digest
from sar_mm.imagery import Scaling
from sar_mm.models import restore_model
from sar_mm.registry import SCOPE

# Settings that cannot change the weights, or that do so only through the data, which is hashed.
_NOT_TRAINING = {
    *('data_root', 'seeds', 'skip_missing', 'sources', 'validation'),
    *('increment', 'resume', 'tiling', 'work_dir'),
    *('default_hooks', 'log_level', 'log_processor', 'visualizer', 'test_evaluator'),
}


@contextmanager
def _session() -> Iterator[None]:
    if 'TORCHELASTIC_RUN_ID' in os.environ:
        compat.start_process_group()
    # The caller's default scope comes back afterwards.
    with DefaultScope.overwrite_default_scope(SCOPE), all_freed_memory_kept():
        yield


def train(
    phases: Sequence[Phase],
    work_dir: str | Path,
    previous: str | Path | None = None,
    resume: Resume = False,
    quiet: bool = False,
    borrow_from: Path | None = None,
) -> dict[str, Any]:
    """Bring a work dir up to the last of the phases, and give what ``results.json`` holds.

    Args:
        previous: A model file to start after. Its phases' training data is never opened.
        resume: Take up an interrupted phase at its last saved epoch. If its settings or data
            have changed, ``True`` is an error and ``'if-unchanged'`` starts the phase again.
        quiet: Show a progress bar, and send the log only to its file.
        borrow_from: Another work dir, whose finished phases are copied if they are the same.
    """
    run = _Run(WorkDir(Path(work_dir).expanduser(), borrow_from), resume, quiet)
    source = None if previous is None else Path(previous).expanduser()
    with _session():
        pending = list(phases)
        if source is not None:
            run.saved, run.model_digest = ModelFile.load(source), file_digest(source)
            pending = _phases_after(run.saved, source, phases)
        _require_one_scaling(pending, run.saved)
        # Every phase's data is checked before the first of them starts.
        datasets = [run.datasets(phase) for phase in pending]
        with run.work.locked():
            run.work.protect(source)
            if run.saved is not None:
                run.score_previous(phases[len(run.saved.phases) - 1], run.saved)
            for phase in pending:
                run.advance(phase, *datasets.pop(0))
            results = summarise_run(run.metric, run.summaries)
            run.work.publish(pending[-1].number, results, run.restated(pending[-1]))
    return results


def score(phases: Sequence[Phase], model: str | Path, quiet: bool = False) -> dict[str, Any]:
    """Score a model file on the test data of a config, in the form of ``results.json``."""
    saved = ModelFile.load(model)
    _require_prefix(saved, Path(model), phases)
    with _session(), tempfile.TemporaryDirectory() as folder:
        run = _Run(WorkDir(Path(folder)), resume=False, quiet=quiet)
        run.score_previous(phases[len(saved.phases) - 1], saved)
    if run.metric is None:
        raise DataError(f'The test data has no sample of the classes of {model}.')
    return summarise_run(run.metric, run.summaries)


class _Run:
    """The state that passes from each phase to the next."""

    def __init__(self, work: WorkDir, resume: Resume, quiet: bool) -> None:
        self.work, self.resume, self.quiet = work, resume, quiet
        self.catalog = Catalog()
        self.scoring_cache: dict[Any, Any] = {}
        self.saved: ModelFile | None = None
        self.model_digest: str | None = None
        self.metric: str | None = None
        self.summaries: list[dict[str, Any]] = []

    def datasets(self, phase: Phase) -> tuple[PhaseDataset, PhaseDataset]:
        training, test = self._dataset(phase, test_mode=False), self._dataset(phase, test_mode=True)
        training.notes += abridge(find_duplicates(training.samples, test.samples))
        return training, test

    @building('data set')
    def _dataset(self, phase: Phase, test_mode: bool, **settings: Any) -> PhaseDataset:
        return build_dataset({**phase.config, **settings}, phase.protocol, test_mode, self.catalog)

    def advance(self, phase: Phase, training: PhaseDataset, test: PhaseDataset) -> None:
        settings = {k: v for k, v in phase.config.items() if k not in _NOT_TRAINING}
        unspoken = _unspoken(settings, reads_weights=phase.number == 1)
        fingerprint = data_digest([settings, training.digest(), self.model_digest, *unspoken])
        test_digest = data_digest([phase.config['test_evaluator'], test.digest()])
        folder = self.work.folder(phase.number)
        record = self.work.finished(phase.number, fingerprint)
        if record is None:
            ids = [info['img_id'] for info in training.data_list]
            with PhaseRunner(phase, folder, quiet=self.quiet) as runner:
                self.saved = runner.learn(training, self.saved, fingerprint, self.resume)
                record = self.work.save_model(
                    self.saved, dict(fingerprint=fingerprint, samples=ids)
                )
                record.update(test=test_digest, scores=runner.score(test, self.scoring_cache))
        else:
            self.saved = ModelFile.load(self.work.model(phase.number))
            if record.get('test') != test_digest:
                record.update(test=test_digest, scores=self._score(phase, self.saved, test, folder))
        self.work.save_record(phase.number, record)
        self.model_digest = record['model']
        self._add(phase, record['scores'], self.saved)

    def restated(self, phase: Phase) -> ModelFile | None:
        """The last model under today's tiling, data paths and so on, if they have changed."""
        assert self.saved is not None
        config = {k: v for k, v in self.saved.config.items() if k not in _NOT_TRAINING}
        config.update({k: v for k, v in phase.config.items() if k in _NOT_TRAINING})
        return None if config == self.saved.config else replace(self.saved, config=config)

    def score_previous(self, phase: Phase, saved: ModelFile) -> None:
        test = self._dataset(phase, test_mode=True, scaling=saved.scaling)
        scores = self._score(phase, saved, test, self.work.folder(phase.number))
        self._add(phase, scores, saved)

    def _score(
        self, phase: Phase, saved: ModelFile, test: PhaseDataset, folder: Path
    ) -> dict[str, Any]:
        if not len(test):
            return no_scores()
        with PhaseRunner(phase, folder, restore_model(saved), self.quiet) as runner:
            return runner.score(test, self.scoring_cache)

    def _add(self, phase: Phase, scores: Mapping[str, Any], saved: ModelFile) -> None:
        self.metric = scores['metric'] or self.metric
        summary = summarise_phase(phase.protocol, scores)
        self.summaries.append(dict(summary, seconds=saved.seconds[-1]))


def _unspoken(settings: Any, reads_weights: bool) -> Iterator[Any]:
    """What shapes the weights besides the settings' values: order, and local files' contents."""
    if isinstance(settings, (list, tuple)):
        settings = dict(enumerate(settings))
    for key in sorted(settings, key=str) if isinstance(settings, dict) else ():
        value = settings[key]
        if key in ('steps', 'augments') and isinstance(value, dict):
            if len(names := [name for name in value if value[name]]) > 1:
                yield names
        elif key in ('pretrained', 'load_from', 'checkpoint') and isinstance(value, str):
            if reads_weights and (path := Path(value).expanduser()).is_file():
                yield file_digest(path)
        else:
            yield from _unspoken(value, reads_weights)


def _require_prefix(saved: ModelFile, path: Path, phases: Sequence[Phase]) -> None:
    protocol = phases[-1].protocol
    if not protocol.starts_with(saved.protocol):
        raise ModelFileError(
            f"{path} learned [{saved.protocol}], which is not how the config's phases "
            f'[{protocol}] begin.'
        )


def _phases_after(saved: ModelFile, path: Path, phases: Sequence[Phase]) -> list[Phase]:
    _require_prefix(saved, path, phases)
    if len(saved.phases) == len(phases):
        raise ModelFileError(f'{path} has already learned every phase of the config.')
    return list(phases[len(saved.phases) :])


def _require_one_scaling(phases: Sequence[Phase], previous: ModelFile | None) -> None:
    with building('scaling'):
        scalings = [asdict(Scaling(**phase.config['scaling'])) for phase in phases]
    first = previous.scaling if previous else scalings[0]
    for phase, scaling in zip(phases, scalings, strict=True):
        if scaling != first:
            raise ConfigError(
                f'Phase {phase.number} scales pixels by {scaling}, but the model that it '
                f'continues was trained with {first}.'
            )
