"""``forget``: taking back a lesson, given its data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from mmengine import DefaultScope

from sar_mm.apis.combining import (
    checked_output,
    combined,
    indices_in,
    protocol_of,
    publish,
    taught_classes,
)
from sar_mm.apis.lesson_data import note, read_lesson
from sar_mm.checkpoint import BACKGROUND, Lesson, ModelFile
from sar_mm.datasets.samples import Listing, Sample
from sar_mm.datasets.view import Catalog, build_dataset
from sar_mm.engine.stored import settings_to_continue
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery import ImageryProfile, Reading
from sar_mm.inference import select_device
from sar_mm.lessons import LearnedImages
from sar_mm.models import PhaseContext, Recogniser, restore_model
from sar_mm.models.interface import Part
from sar_mm.registry import SCOPE


def forget(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    classes: Sequence[str] | None = None,
    overwrite: bool = False,
    *,
    layout: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Write a model that predicts as if it had never had one of its lessons.

    The lesson is found by the digests of its images, so they may have been moved or renamed. If
    ``data`` holds several whole lessons, the latest is taken back. Classes that no other lesson
    taught are removed.

    Args:
        model: The model file, which is never changed.
        data: The lesson's images, with the labels that they had. It may hold others too.
        out: The model file to write.
        classes: Look only at these classes of the data.
        overwrite: Replace ``out`` if it exists.
        layout, units, bands, spacing, device: As they were given for the lesson.

    Returns:
        The new model's ``info``, with the number of the lesson that was ``forgotten``, from 1.

    Raises:
        ConfigError: The model's method cannot forget, or no class would remain.
        DataError: The data is not the whole of any lesson.
    """
    source = Path(model).expanduser()
    saved = ModelFile.load(source)
    saved.require_memory(source, 'forget from')
    target = checked_output(out, [source], overwrite)
    restored = cast(Recogniser, restore_model(saved))
    restored.require_sums('forget a lesson')
    reading = Reading(units, tuple(bands) if bands else None, spacing)
    found = read_lesson(data, classes, saved, layout, reading)
    reading = replace(reading, profile=ImageryProfile.from_dict(saved.imagery))
    number, samples = _find_lesson(saved.lessons, found.samples, reading, found.report.root)

    kept = [index for index in range(len(saved.lessons)) if index != number]
    phases = [taught_classes(saved, saved.lessons[index]) for index in kept]
    if not any(phases):
        raise ConfigError(f'{source} would have no class without this lesson. Fit a new model.')
    protocol = protocol_of(phases)
    restored.to(select_device(device))
    _unlearn(restored, saved, number, samples, reading)
    part = Part(
        restored.cpu(),
        indices_in(protocol, saved.protocol.classes),
        [kept.index(index) if index in kept else None for index in range(len(saved.lessons))],
        1,
        saved.config['model'],
    )
    result = replace(
        combined(saved, [part], protocol),
        lessons=[saved.lessons[index] for index in kept],
        seconds=[saved.seconds[index] for index in kept],
    )
    note(f'Took back lesson {number + 1}, on {_subject(saved.lessons[number])}.')
    return dict(publish(result, protocol, target, overwrite), forgotten=number + 1)


def _subject(lesson: Lesson) -> str:
    return ', '.join(lesson.counts) or 'empty scenes'


def _find_lesson(
    lessons: Sequence[Lesson], samples: Sequence[Sample], reading: Reading, root: Path
) -> tuple[int, list[Sample]]:
    """The latest lesson that the samples hold in full, and its samples under its class names."""
    # A scene's digest also says whether it was taught as complete.
    variants = [samples]
    if any(sample.label is None and not sample.complete for sample in samples):
        variants.append([replace(sample, complete=True) for sample in samples])
    partial = ''
    for number, lesson in reversed(list(enumerate(lessons))):
        wanted = Counter({name: len(rows) for name, rows in lesson.digests.items()})
        learned = LearnedImages([lesson], reading)
        for variant in variants:
            matches = [(sample, learned.learned_as(sample)) for sample in variant]
            held = Counter(
                name for _, names in matches for name in names.values() if name is not None
            )
            if wanted and held == wanted:
                return number, [
                    _relabelled(sample, names)
                    for sample, names in matches
                    if any(name is not None for name in names.values())
                ]
            if held and not partial:
                name = next(name for name in wanted if held[name] != wanted[name])
                partial = (
                    f'Lesson {number + 1}, on {_subject(lesson)}, had {wanted[name]} images of '
                    f'{name or "background"}, and {root} has {held[name]} with the same labels. '
                    "A lesson is taken back whole, so give exactly that lesson's images."
                )
    raise DataError(partial or f'The model has learned no image of {root} with these labels.')


def _relabelled(sample: Sample, names: Mapping[str, str | None]) -> Sample:
    """A class may have been renamed since its lesson."""
    if sample.label is not None:
        return replace(sample, label=names[sample.label])
    boxes = tuple(box._replace(name=names.get(box.name) or box.name) for box in sample.boxes)
    return replace(sample, boxes=boxes)


class _GivenSamples(Catalog):
    """Lists these samples, whatever source is asked for."""

    def __init__(self, samples: list[Sample]) -> None:
        super().__init__()
        self.samples = samples

    def listing(self, layout: Mapping[str, Any], root: Path, split: str) -> Listing:
        return Listing(self.samples)


@torch.no_grad()
def _unlearn(
    model: Recogniser, saved: ModelFile, number: int, samples: list[Sample], reading: Reading
) -> None:
    """Show the model the lesson's samples as its steps saw them."""
    lesson = saved.lessons[number]
    wanted = taught_classes(saved, lesson)
    config: dict[str, Any] = dict(settings_to_continue(saved), sources=dict(lesson={}))
    options: dict[str, Any] = {}
    if saved.task == 'detection':
        complete = BACKGROUND in lesson.digests and all(sample.complete for sample in samples)
        options.update(keep_empty=True, complete=complete)
    with DefaultScope.overwrite_default_scope(SCOPE):
        dataset = build_dataset(
            config,
            saved.protocol,
            False,
            _GivenSamples(samples),
            reading=reading,
            wanted=wanted,
            **options,
        ).with_pipeline(config['test_dataloader']['dataset']['pipeline'])
        model.taught = sorted(map(saved.protocol.index, wanted))
        model.unlearn(PhaseContext(model, saved.protocol, config, dataset), number)
