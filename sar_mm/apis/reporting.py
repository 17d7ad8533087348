"""``report``: one self-contained HTML page about runs and models."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sar_mm.apis.describing import describe, describe_lesson, settings_by_name
from sar_mm.apis.outputs import may_replace, output_path
from sar_mm.apis.report_examples import add_examples
from sar_mm.checkpoint import ModelFile
from sar_mm.engine.work_dir import MODEL_FILE, RESULTS_FILE, WorkDir
from sar_mm.errors import ConfigError, DataError, SarMMError
from sar_mm.evaluation.page import Run, is_report, render
from sar_mm.evaluation.results import summarise_run
from sar_mm.files import atomic_write


def report(
    work_dirs: str | Path | Iterable[str | Path], out: str | Path, overwrite: bool = False
) -> Path:
    """Write one HTML page about finished runs, or about the history of model files.

    Where a run's model or test data is gone, the page says so and shows the rest.

    Args:
        work_dirs: Work dirs and model files.
        out: The ``.html`` file to write.
        overwrite: Replace ``out`` even if it is not an earlier report.

    Returns:
        The page's path.

    Raises:
        DataError: A folder is not the work dir of a finished run.
        ModelFileError: A file that was given is not a model file.
    """
    target = output_path(out, ['.html', '.htm'])
    may_replace(target, is_report, overwrite)
    given = [work_dirs] if isinstance(work_dirs, (str, Path)) else work_dirs
    paths = list(dict.fromkeys(Path(path).expanduser().resolve() for path in given))
    if not paths:
        raise ConfigError('No work dir or model file was given.')
    shared = os.path.commonpath([path.parent for path in paths])
    runs = [
        Run(str(path.relative_to(shared)), None if path.is_file() else _results(path))
        for path in paths
    ]
    for run, path in zip(runs, paths, strict=True):
        if run.results is None:
            _add_model(run, ModelFile.load(path))
        else:
            _add_work_dir(run, run.results, path)
    page = render(runs).encode(errors='backslashreplace')
    with atomic_write(target, may_replace(target, is_report, overwrite)) as stream:
        stream.write(page)
    return target


def _results(folder: Path) -> dict[str, Any]:
    path = folder / RESULTS_FILE
    if not path.is_file():
        raise DataError(
            f'{folder} has no {RESULTS_FILE}: name a model file or the work dir of a finished run, '
            'such as one that fit or extend kept with --work-dir.'
        )

    def scores(source: Any, keys: Iterable[str]) -> dict[str, float | None]:
        return {key: None if source[key] is None else float(source[key]) for key in keys}

    try:
        stored = json.loads(path.read_bytes())
        phases: list[dict[str, Any]] = [
            dict(
                scores(phase, ('all', 'old', 'new')),
                phase=int(phase['phase']),
                seconds=float(phase['seconds']),
                per_class=scores(phase['per_class'], phase['per_class']),
            )
            for phase in stored['phases']
        ]
        confusion = np.array(stored['phases'][-1].get('confusion', ()), dtype=int)
    except (ValueError, LookupError, TypeError) as error:
        raise DataError(f'{path} is damaged, or was not written by sar-mm.') from error
    # A run that continues a model file scores that model first, but did not train it.
    trained = [phase for phase in phases if WorkDir(folder).model(phase['phase']).exists()]
    seconds = sum(phase['seconds'] for phase in trained or phases)
    metric = stored.get('metric') and str(stored['metric'])
    return dict(summarise_run(metric, phases), confusion=confusion, seconds=seconds)


def _add_model(run: Run, saved: ModelFile) -> None:
    facts = describe(saved)
    run.classes, run.config, run.facts = (
        saved.protocol.classes,
        saved.config,
        settings_by_name(facts),
    )
    run.history = [describe_lesson(lesson) for lesson in facts['lessons']]
    run.checks = [lesson.checks for lesson in saved.lessons]


def _add_work_dir(run: Run, results: dict[str, Any], folder: Path) -> None:
    """Add what the model file and its test data can tell."""
    run.classes = list(results['phases'][-1]['per_class'])
    try:
        saved = ModelFile.load(folder / MODEL_FILE)
        _add_model(run, saved)
        _complete_scores(run, results, saved)
        add_examples(run, folder, saved)
    except (SarMMError, OSError) as error:
        run.notes.append(f't-SNE and examples need the model and its test data. {error}')
    if not results['metric']:
        run.notes.insert(0, 'No phase was scored, because the run had no test data.')
    if results['confusion'].shape == (len(run.classes),) * 2:
        run.confusion = results['confusion']
        run.confusion_of = f'All {results["confusion"].sum()} test chips, after the last phase'


def _complete_scores(run: Run, results: dict[str, Any], saved: ModelFile) -> None:
    """The test data of an extension seldom has the old classes, but ``--val`` may have had them.

    A mean is shown only if each class that it stands for has a score.
    """
    phases = results['phases']
    measured = saved.lessons[-1].checks.get('measured', {}) if saved.lessons else {}
    for phase in phases:
        when = {0: 'after', 1: 'before'}.get(len(saved.phases) - phase['phase'], '')
        protocol, scores = saved.protocol.first(phase['phase']), phase['per_class']
        from_val = {k: v for k, v in measured.get(when, {}).items() if k not in scores}
        scores.update(from_val)
        for key, names in dict(all=protocol.classes, old=protocol.old, new=protocol.new).items():
            if not scores.keys() >= set(names):
                phase[key] = None
            elif from_val.keys() & set(names):
                phase[key] = fmean(scores[name] for name in names)
        if from_val and when == 'after':
            results['metric'] = results['metric'] or (
                'mAP50' if saved.task == 'detection' else 'top-1'
            )
            run.notes.append(
                f'The scores of {", ".join(from_val)} were measured on --val. In a mean that '
                'includes them, every class has the same weight.'
            )
    absent = [name for name in run.classes if name not in phases[-1]['per_class']]
    if absent and results['metric']:
        run.notes.append(
            f'No test data has {", ".join(absent)}, so the means that would include them are not '
            'shown. `extend --val` scores old classes.'
        )
    results.update(summarise_run(results['metric'], phases))
