"""Running a config: train the phases that the work dir lacks, and score them all."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmengine import DefaultScope
from mmengine.dist import is_main_process

from sar_mm import compat
from sar_mm.allocator import all_freed_memory_kept
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.view import PhaseDataset
from sar_mm.engine.checkpoints import Resume
from sar_mm.engine.checks import check_overrides, check_runner, check_settings, rehearse
from sar_mm.engine.data import DataSource, PhaseData, describe_test_data
from sar_mm.engine.fingerprint import scoring_fingerprint, training_fingerprint
from sar_mm.engine.phases import Phase
from sar_mm.engine.restating import as_configured, restated, with_default_tiling
from sar_mm.engine.runner import PhaseRunner
from sar_mm.engine.scoring import scalars
from sar_mm.engine.settings import Settings
from sar_mm.engine.work_dir import WorkDir
from sar_mm.errors import MISTAKES, ConfigError, DataError, ModelFileError, blame_config
from sar_mm.evaluation.metrics import no_scores
from sar_mm.evaluation.results import summarise_phase, summarise_run
from sar_mm.files import data_digest, file_digest
from sar_mm.inference import select_device
from sar_mm.registry import SCOPE


@contextmanager
def _session(config: Settings) -> Iterator[None]:
    """Join the other ranks, if any, and select the device. The caller's state is restored."""
    launcher = config.get('launcher') or 'none'
    if launcher == 'none' and 'TORCHELASTIC_RUN_ID' in os.environ:
        launcher = 'pytorch'
    if launcher != 'none':
        if ':' in str(config.get('device')):
            raise ConfigError('Each rank takes its own GPU, so device cannot name one.')
        options = (config.get('env_cfg') or {}).get('dist_cfg') or {}
        on_gpu = config.get('device') != 'cpu' and torch.cuda.is_available()
        with blame_config(f'The {launcher} launcher cannot start', *MISTAKES, RuntimeError):
            compat.start_process_group(launcher, on_gpu, **options)
    device = select_device(config.get('device'))
    with (
        DefaultScope.overwrite_default_scope(SCOPE),
        torch.cuda.device(device) if device.type == 'cuda' else nullcontext(),
        all_freed_memory_kept(),
    ):
        yield


def train(
    phases: Sequence[Phase],
    work_dir: str | Path,
    previous: str | Path | None = None,
    resume: Resume = False,
    quiet: bool = False,
    borrow_from: Path | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Bring a work dir up to the last of the phases.

    Args:
        previous: A model file to start after. Its phases' training data is never opened.
        resume: Continue an interrupted phase from its last saved state. If its settings or data
            have changed, ``True`` is an error and ``'if-unchanged'`` starts the phase again.
        quiet: Show a progress bar, and send the log only to its file.
        borrow_from: Another work dir, whose finished phases are copied if they are the same.
        force: Train every phase, even if it is finished and nothing has changed.

    Returns:
        What ``results.json`` holds.

    Raises:
        SarMMError: The config, the data or ``previous`` is wrong, or training diverged.
    """
    work = WorkDir(Path(work_dir).expanduser(), borrow_from)
    source = None if previous is None else Path(previous).expanduser()
    phases = list(map(_drawn_apart, phases))
    with _session(phases[-1].config):
        saved, pending = None, list(phases)
        if source is not None:
            saved = ModelFile.load(source)
            saved.require_memory(source, 'learn from')
            pending = _phases_after(saved, source, phases)
        check_settings(pending, saved)
        run = _Run(work, saved, file_digest(source) if source else None, quiet)
        # Every phase's data is checked before the first of them starts.
        data = [run.source.phase_data(phase) for phase in pending]
        pending = list(with_default_tiling(pending, data, saved))
        resume = resume or bool(phases[-1].config.get('resume'))
        with work.locked():
            work.protect(source)
            if saved is not None:
                run.score_model(phases[len(saved.phases) - 1], saved)
            for index in range(len(pending)):
                run.advance(pending[index:], data[index:], resume, force)
            results, last = summarise_run(run.metric, run.summaries), pending[-1]
            assert run.saved is not None
            final = restated(run.saved, last)
            changed = None if final.config == run.saved.config else final
            work.publish(last.number, results, changed, describe_test_data(last))
    return results


def score(
    phases: Sequence[Phase],
    model: str | Path,
    quiet: bool = False,
    work_dir: str | Path | None = None,
) -> dict[str, Any]:
    """Score a model file on a config's test data, with the config's evaluation settings.

    Args:
        work_dir: Keep the log there.

    Returns:
        The scores, in the form of ``results.json``.

    Raises:
        SarMMError: The model does not fit the config, or there is no test data for it.
    """
    saved = ModelFile.load(model)
    _require_prefix(saved, Path(model), phases)
    phase = phases[len(saved.phases) - 1]
    check_overrides(phase)
    saved = as_configured(saved, phase)
    with _session(phase.config), tempfile.TemporaryDirectory() as temporary:
        run = _Run(WorkDir(Path(work_dir or temporary).expanduser()), saved, None, quiet)
        run.score_model(phase, saved)
    if run.metric is None:
        raise DataError(f'The test data has no sample of the classes of {model}.')
    return summarise_run(run.metric, run.summaries)


class _Run:
    """The state that passes from each phase to the next."""

    def __init__(
        self, work: WorkDir, saved: ModelFile | None, digest: str | None, quiet: bool
    ) -> None:
        self.work, self.saved, self.digest, self.quiet = work, saved, digest, quiet
        self.source = DataSource(saved)
        self.rehearsed = False
        self.metric: str | None = None
        self.summaries: list[dict[str, Any]] = []

    def advance(
        self, phases: Sequence[Phase], datasets: Sequence[PhaseData], resume: Resume, force: bool
    ) -> None:
        """Train or reuse the first of the remaining phases, and score it."""
        phase, data = phases[0], datasets[0]
        fingerprint = training_fingerprint(phase, data, self.digest)
        test_digest = scoring_fingerprint(phase, data)
        record = None if force else self.work.finished(phase.number, fingerprint)
        if record is None:
            if not self.rehearsed:
                rehearse(phases, datasets, self.saved)
                self.rehearsed = True
            if changed := self.work.changes(phase.number, fingerprint):
                self._say(f'Phase {phase.number} is trained again. Changed: {", ".join(changed)}.')
            record = dict(self._train(phase, data, fingerprint, resume), test=test_digest)
        else:
            self._say(
                f'Phase {phase.number} is reused from {self.work.folder(phase.number)}, since its '
                'settings, data and code are unchanged. --force trains it again.'
            )
            self.saved = ModelFile.load(self.work.model(phase.number))
            if record.get('test') != test_digest or phase.config.get('show_dir'):
                scores = self._score(phase, restated(self.saved, phase), data.test)
                record.update(test=test_digest, scores=scores)
        self.work.save_record(phase.number, record)
        self.digest = record['model']
        assert self.saved is not None
        self._add(phase, record['scores'], self.saved, record.get('validation'))

    def _train(
        self, phase: Phase, data: PhaseData, fingerprint: dict[str, str], resume: Resume
    ) -> dict[str, Any]:
        folder, digest = self.work.folder(phase.number), data_digest(fingerprint)
        with PhaseRunner(
            phase, folder, data, self.saved, None, digest, resume, self.quiet
        ) as runner:
            check_runner(runner)
            saved = runner.learn()
            record = dict(fingerprint=fingerprint, samples=data.train.ids)
            if data.val is not None:
                record.update(validation=runner.val_loop.history, val_samples=data.val.ids)
            record = self.work.save_model(saved, record)
            # Every rank goes on with what the first rank wrote.
            self.saved = runner.saved = ModelFile.load(self.work.model(phase.number))
            return dict(record, scores=_storable(runner.test()) if len(data.test) else no_scores())

    def score_model(self, phase: Phase, saved: ModelFile) -> None:
        self._add(phase, self._score(phase, saved, self.source.test_data(phase)), saved)

    def _score(self, phase: Phase, saved: ModelFile, test: PhaseDataset) -> dict[str, Any]:
        if not len(test):
            return no_scores()
        if saved.task != test.task:
            raise ConfigError(f'The model is for {saved.task}, but the data is for {test.task}.')
        folder = self.work.folder(phase.number)
        with PhaseRunner(phase, folder, test, saved=saved, quiet=self.quiet) as runner:
            return _storable(runner.test())

    def _add(
        self, phase: Phase, scores: Mapping[str, Any], saved: ModelFile, validation: Any = None
    ) -> None:
        self.metric = scores['metric'] or self.metric
        summary = dict(summarise_phase(phase.protocol, scores), seconds=saved.seconds[-1])
        self.summaries.append(dict(summary, validation=validation) if validation else summary)

    def _say(self, message: str) -> None:
        if is_main_process():
            print(message, file=sys.stderr if self.quiet else sys.stdout, flush=True)


def _drawn_apart(phase: Phase) -> Phase:
    """Each phase draws its pictures into a folder of its own."""
    if not (folder := phase.config.get('show_dir')):
        return phase
    return replace(phase, config=dict(phase.config, show_dir=f'{folder}/phase-{phase.number}'))


def _storable(metrics: dict[str, Any]) -> dict[str, Any]:
    """The main metric's results, and under ``metrics`` the numbers that other metrics gave."""
    if 'per_class' not in metrics:
        raise ConfigError('The main metric of test_evaluator cannot have a prefix.')
    main = {
        k: v for k, v in metrics.items() if k in ('metric', 'per_class', 'weights', 'confusion')
    }
    others = {k: v for k, v in scalars(metrics).items() if k.split('/')[0] != main['metric']}
    return dict(main, metrics=others) if others else main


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
