"""``fit`` and ``extend``: they build a config for the one engine, and run it."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.apis.describing import info
from sar_mm.apis.outputs import output_path
from sar_mm.apis.planning_chips import plan_chips
from sar_mm.apis.planning_scenes import plan_more_scenes, plan_scenes
from sar_mm.apis.predictor import Predictor
from sar_mm.apis.scoring import (
    held_out_samples,
    layout_for,
    require_task,
    samples_known_to,
    score_samples,
)
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.inspection import DataReport, inspect_data
from sar_mm.datasets.samples import Sample
from sar_mm.datasets.view import abridge
from sar_mm.engine import shipped_config, train
from sar_mm.engine.phases import read_settings, resolve_phase
from sar_mm.engine.runner import RESUME_FILE
from sar_mm.engine.stored import settings_to_continue
from sar_mm.engine.work_dir import MODEL_FILE
from sar_mm.errors import ConfigError, DataError, ForgettingError
from sar_mm.evaluation.results import format_table
from sar_mm.files import atomic_write, copy_file
from sar_mm.protocol import Protocol, class_key

RECIPES = dict(
    classification=('_base_/recipes/recommended_classifier.py', plan_chips),
    detection=('_base_/recipes/recommended_detector.py', plan_scenes),
)


def fit(
    data: str | Path,
    out: str | Path,
    classes: Sequence[str] | None = None,
    overwrite: bool = False,
    work_dir: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Train a model on chips or scenes, write it to ``out``, and give its ``info``.

    Args:
        classes: Learn only these.
        work_dir: Keep the run there, with scores on the data's test split, for ``report``.
        options: Config overrides, as ``--cfg-options`` takes them.
    """
    target = output_path(out, overwrite=overwrite)
    report, names, samples = _checked(data, classes)
    recipe, plan = RECIPES[report.task]
    settings = read_settings(shipped_config(recipe))
    overrides = {**plan(samples, settings), **(options or {})}
    with _trained(Protocol([names]), settings, overrides, report, target, work_dir) as model:
        copy_file(model, target)
    return info(target)


def extend(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    classes: Sequence[str] | None = None,
    val: str | Path | None = None,
    max_drop: float | None = None,
    overwrite: bool = False,
    work_dir: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Teach a model the classes in ``data``, write the result to ``out``, and give its ``info``.

    A name that the model knows brings more examples of that class. With ``val``, the result also
    holds ``before`` and ``after``, each old class's score on that data, and ``not_in_data``, the
    old classes that it cannot score.

    Args:
        max_drop: Raise ``ForgettingError``, and write no model, if an old class loses more points.
    """
    source = Path(model).expanduser()
    saved = ModelFile.load(source)
    if Path(out).expanduser().exists() and source.samefile(Path(out).expanduser()):
        raise ConfigError(f'{out} is the model to extend, which is never changed; name a new file.')
    target = output_path(out, overwrite=overwrite)
    if max_drop is not None and (val is None or not max_drop >= 0):
        raise ConfigError('--max-drop is 0 or more points, and needs --val to measure them on.')
    settings, known = settings_to_continue(saved), saved.protocol
    report, names, samples = _checked(data, classes, saved)
    held_out = held_out_samples(val, saved.task, known)[1] if val is not None else None
    before = score_samples(Predictor(saved), held_out) if held_out else None
    if before and before['not_in_data'] and max_drop is not None:
        raise DataError(
            f'--max-drop cannot check {", ".join(before["not_in_data"])}, since {val} has none to '
            'score. Give --val every old class, or leave out --max-drop.'
        )

    overrides: dict[str, Any] = dict(revisit=[name for name in names if name in known])
    if saved.task == 'detection':
        overrides.update(plan_more_scenes(samples, settings, saved))
    overrides.update(options or {})
    protocol = Protocol([*known.phases, [name for name in names if name not in known]])
    change = {}
    with _trained(protocol, settings, overrides, report, target, work_dir, source) as extended:
        if held_out and before:
            old = samples_known_to(known, held_out)
            after = score_samples(Predictor(extended), old)['per_class']
            change = dict(
                before=before['per_class'],
                after={name: after[name] for name in before['per_class']},
                not_in_data=before['not_in_data'],
            )
            _require_small_drop(change, max_drop)
        copy_file(extended, target)
    return dict(info(target), **change)


def format_change(change: Mapping[str, Any]) -> str:
    rows = [
        [name, before, change['after'][name], f'{change["after"][name] - before:+.2f}']
        for name, before in change['before'].items()
    ]
    lines = [format_table([['Old class', 'Before', 'After', 'Change'], *rows])]
    if change['not_in_data']:
        lines.append(f'Not scored, since --val has none: {", ".join(change["not_in_data"])}')
    return '\n'.join(lines)


def _require_small_drop(change: Mapping[str, Any], max_drop: float | None) -> None:
    drops = {name: before - change['after'][name] for name, before in change['before'].items()}
    worst = max(drops, key=drops.__getitem__)
    if max_drop is not None and drops[worst] > max_drop + 1e-9:
        raise ForgettingError(
            f'{worst} lost {drops[worst]:.2f} points, and --max-drop allows {max_drop:g}, '
            f'so no model was written.\n{format_change(change)}'
        )


def _checked(
    data: str | Path, classes: Sequence[str] | None, saved: ModelFile | None = None
) -> tuple[DataReport, list[str], list[Sample]]:
    """Run ``check``, and give the classes to learn with their training samples."""
    chosen = [classes] if isinstance(classes, str) else list(classes or ())
    root = Path(data).expanduser()
    report = inspect_data(root, layout_for(root, saved.protocol.classes if saved else chosen))
    if saved:
        require_task(root, report.task, saved.task)
    fatal = report.fatal('train', chosen or None)
    if fatal:
        raise DataError('\n'.join(abridge(fatal)))
    for note in abridge([problem for problem in report.problems if not problem.fatal]):
        print(f'Note: {note}', file=sys.stderr)
    found = list(report.counts['train'])
    names = chosen or found
    keys, present = set(map(class_key, names)), set(map(class_key, found))
    if absent := [name for name in names if class_key(name) not in present]:
        raise DataError(
            f'{report.root} has no training sample of {", ".join(absent)}; '
            f'its classes are: {", ".join(found)}.'
        )
    samples = [
        replace(sample, boxes=tuple(box for box in sample.boxes if class_key(box.name) in keys))
        for sample in report.listings['train'].samples
        if keys & set(map(class_key, sample.names))
    ]
    return report, names, samples


@contextmanager
def _trained(
    protocol: Protocol,
    settings: dict[str, Any],
    overrides: Mapping[str, Any],
    report: DataReport,
    target: Path,
    work_dir: str | Path | None,
    previous: Path | None = None,
) -> Iterator[Path]:
    """Train the protocol's last phase, and lend its model file.

    An interrupted run leaves its folder beside the output, and the same command takes it up.
    """
    settings = dict(settings, data_root=str(report.root), sources=dict(data=report.layout))
    if report.task == 'detection':
        # A scene with no box is the user's example of clutter.
        overrides = {'train_dataloader.dataset.keep_empty': True, **overrides}
    if work_dir is None or report.fatal('test', protocol.classes):
        overrides = {'test_dataloader.dataset.sources': {}, **overrides}
    phases = [
        resolve_phase(protocol.first(n + 1), settings, overrides) for n in range(len(protocol))
    ]
    folder = Path(work_dir or target.with_name(f'.{target.name}.work')).expanduser()
    if work_dir and (folder / MODEL_FILE).exists():
        raise ConfigError(f'{folder} already holds a model; name a new work dir.')
    try:
        train(phases, folder, previous, resume='if-unchanged', quiet=True)
    except ConfigError:
        if work_dir is None and not list(folder.glob(f'*/{RESUME_FILE}')):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    try:
        with atomic_write(target.with_name(f'{target.name}.log')) as log:
            for part in sorted(folder.glob(f'phase-{len(protocol)}/*/*.log')):
                log.write(part.read_bytes())
        yield folder / MODEL_FILE
    except BaseException:
        # The phase stays, so that another try need not train it again.
        (folder / MODEL_FILE).unlink(missing_ok=True)
        raise
    finally:
        if work_dir is None:
            shutil.rmtree(folder)
