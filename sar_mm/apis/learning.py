"""``fit`` and ``extend``: they build a config for the one engine, and run it."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from sar_mm.apis.describing import info
from sar_mm.apis.drop_check import DropCheck
from sar_mm.apis.lesson_data import LessonData, note, read_lesson, similar_names, without_learned
from sar_mm.apis.outputs import output_folder, output_path, require_new_file, require_outside
from sar_mm.apis.planning_scenes import plan_more_scenes, plan_scenes
from sar_mm.checkpoint import ModelFile
from sar_mm.engine import shipped_config, train
from sar_mm.engine.phases import read_settings, resolve_phase
from sar_mm.engine.stored import settings_to_continue, stored_settings
from sar_mm.engine.work_dir import MODEL_FILE
from sar_mm.errors import ConfigError, ForgettingError
from sar_mm.files import OutputExists, atomic_write, copy_file
from sar_mm.imagery import Reading
from sar_mm.inference import Inferencer, select_device
from sar_mm.protocol import Protocol

RECIPES = dict(
    classification='_base_/recipes/recommended_classifier.py',
    detection='_base_/recipes/recommended_detector.py',
)


def fit(
    data: str | Path,
    out: str | Path,
    classes: Sequence[str] | None = None,
    overwrite: bool = False,
    work_dir: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    layout: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Train the recommended classifier or detector.

    Args:
        data: Labelled chips or scenes. If they have splits, the training split is read.
        out: The model file to write.
        classes: Learn only these.
        overwrite: Replace ``out`` if it exists.
        work_dir: Keep the run there, with scores on the data's test split, for ``report``.
        options: Config overrides, as ``--cfg-options`` takes them.
        layout: The data's layout, if it cannot be recognised.
        units, bands, spacing, device: As for ``Predictor``.

    Returns:
        The model's ``info``, with ``warnings`` about what it has learned.

    Raises:
        DataError: The data has a problem that would make the model wrong.
        ConfigError: An option cannot take effect, or the output cannot be written.
    """
    reading = Reading(units, bands, spacing)
    job = _Job.checked(data, out, overwrite, work_dir, options, reading, device)
    lesson = read_lesson(data, classes, None, layout, reading)
    task = lesson.report.task
    settings = read_settings(shipped_config(RECIPES[task]))
    # No setting of the classifier depends on the data, so that any two can be merged.
    overrides = plan_scenes(lesson.taught_samples, settings) if task == 'detection' else {}
    with job.trained(Protocol([lesson.classes]), settings, overrides, lesson) as trained:
        warnings = _reported(Inferencer(ModelFile.load(trained), device).model.warnings())
    return dict(info(job.target), warnings=warnings)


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
    *,
    complete: bool = False,
    layout: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Teach a model new classes, more examples of known ones, or scenes that hold nothing.

    Images that the model has already learned are skipped. The other arguments are as for ``fit``.

    Args:
        model: The model file to start from, which is never changed.
        val: Labelled data on which to score the old classes before and after.
        max_drop: The most points that an old class may lose, on ``val`` or else by an estimate.
        complete: Every target of every known class is labelled, so the rest is background.

    Returns:
        The new model's ``info``, with ``warnings`` and the number of images ``skipped``. With
        ``val``, also ``before`` and ``after`` by class, and the old classes ``not_in_data``.
        If the model can estimate them, ``estimated`` holds its own ``before`` and ``after``.

    Raises:
        ForgettingError: An old class lost more than ``max_drop``. No model is written.
        DataError: The data has a problem, or was learned before under another name.
    """
    source = Path(model).expanduser()
    saved = ModelFile.load(source)
    saved.require_memory(source, 'extend')
    require_new_file(Path(out).expanduser(), [source], 'the model to extend')
    reading = Reading(units, bands, spacing)
    job = _Job.checked(data, out, overwrite, work_dir, options, reading, device)
    settings, known = settings_to_continue(saved), saved.protocol
    lesson = read_lesson(data, classes, saved, layout, reading, complete)
    lesson = without_learned(lesson, saved, reading)
    if lesson.skipped:
        note(f'Skipped {len(lesson.skipped)} images that the model has already learned.')
    drop_check = DropCheck(Inferencer(saved, device, reading), val, max_drop)
    if not lesson.samples:
        note('There is nothing new to learn, so the model is the same as before.')
        replace(saved, config=stored_settings(saved.config)).save(job.target, overwrite)
        return dict(info(job.target), warnings=[], skipped=len(lesson.skipped))

    new = [name for name in lesson.classes if name not in known]
    warnings = _reported(similar_names(new, known.classes))
    overrides: dict[str, Any] = dict(
        revisit=[name for name in lesson.classes if name in known],
        exclude=[sample.id for sample in lesson.skipped],
    )
    if saved.task == 'detection':
        overrides['complete'] = lesson.complete
        overrides.update(plan_more_scenes(lesson.taught_samples, settings, saved))
    with job.trained(
        Protocol([*known.phases, new]), settings, overrides, lesson, source
    ) as trained:
        # A copy, because Windows cannot replace a file whose tensors are mapped.
        extended = Inferencer(deepcopy(ModelFile.load(trained)), device, reading)
        lookalikes = [found.describe(extended.classes) for found in extended.model.lookalikes()]
        warnings += _reported([*lookalikes, *extended.model.warnings()])
        changes, extended.saved.lessons[-1].checks = drop_check.compare(extended)
        extended.saved.save(trained)
    return dict(info(job.target), warnings=warnings, skipped=len(lesson.skipped), **changes)


def _reported(warnings: list[str]) -> list[str]:
    for warning in warnings:
        note(warning)
    return warnings


@dataclass
class _Job:
    """Where and how one command trains."""

    target: Path
    overwrite: bool
    work_dir: Path | None
    options: dict[str, Any]

    @classmethod
    def checked(
        cls,
        data: str | Path,
        out: str | Path,
        overwrite: bool,
        work_dir: str | Path | None,
        options: Mapping[str, Any] | None,
        reading: Reading,
        device: str | None,
    ) -> _Job:
        """Refuses whatever would fail, or do harm, only after the training."""
        target, root = output_path(out, overwrite=overwrite), Path(data).expanduser()
        if not target.parent.exists():
            require_outside(target.parent, root, '--out')
        folder = None if work_dir is None else output_folder(work_dir)
        if folder is not None:
            require_outside(folder, root, '--work-dir')
            if (folder / MODEL_FILE).exists():
                raise ConfigError(f'{folder} already holds a model; name a new work dir.')
        declared = {f'imagery.{key}': value for key, value in asdict(reading).items() if value}
        on_device = {} if device is None else dict(device=str(select_device(device)))
        return cls(target, overwrite, folder, {**declared, **on_device, **(options or {})})

    @contextmanager
    def trained(
        self,
        protocol: Protocol,
        settings: dict[str, Any],
        overrides: Mapping[str, Any],
        lesson: LessonData,
        previous: Path | None = None,
    ) -> Iterator[Path]:
        """Train the protocol's last phase, give its model file to check, and then publish it.

        An interrupted run leaves its folder beside the output, and the same command resumes it.
        """
        report = lesson.report
        settings = dict(settings, data_root=str(report.root), sources=dict(data=report.layout))
        if report.task == 'detection':
            # A scene with no box is the user's example of clutter.
            overrides = {'train_dataloader.dataset.keep_empty': True, **overrides}
        if self.work_dir is None or report.fatal('test', protocol.classes):
            overrides = {'test_dataloader.dataset.sources': {}, **overrides}
        phases = [
            resolve_phase(protocol.first(n + 1), settings, overrides, self.options)
            for n in range(len(protocol))
        ]
        folder = self.work_dir or self.target.with_name(f'.{self.target.name}.work')
        try:
            train(phases, folder, previous, resume='if-unchanged', quiet=True)
        except ConfigError:
            # Earlier attempts may have left work there.
            if not any(folder.glob('**/*.pth')):
                self._discard(folder)
            raise
        try:
            yield folder / MODEL_FILE
        except ForgettingError:
            # A work dir keeps the phase, so that another try need not train it again.
            (folder / MODEL_FILE).unlink()
            self._discard(folder)
            raise
        self._publish(folder, len(protocol))
        self._discard(folder)

    def _publish(self, folder: Path, phase: int) -> None:
        try:
            copy_file(folder / MODEL_FILE, self.target, self.overwrite)
            with atomic_write(self.target.with_name(f'{self.target.name}.log')) as log:
                for part in sorted(folder.glob(f'phase-{phase}/*/*.log')):
                    log.write(part.read_bytes())
        except (OSError, OutputExists) as error:
            raise ConfigError(
                f'{error}\nThe trained model is kept as {folder / MODEL_FILE}.'
            ) from error

    def _discard(self, folder: Path) -> None:
        if self.work_dir is None:
            shutil.rmtree(folder, ignore_errors=True)
