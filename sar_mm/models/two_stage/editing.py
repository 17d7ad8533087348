"""Adding, subtracting and regrouping what ``RidgeDetector`` models have learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from sar_mm.errors import ConfigError, DataError
from sar_mm.models.interface import ModelState, Part
from sar_mm.models.readouts.sums import RidgeSums
from sar_mm.models.two_stage import examples
from sar_mm.models.two_stage.box_classifier import solve
from sar_mm.models.two_stage.network import Head

if TYPE_CHECKING:
    from sar_mm.models.two_stage.detector import RidgeDetector

_SHARED = 'trunk.', 'neck.', 'boxes.centre', 'boxes.scale'


def _mapped(indices: Sequence[int], places: Sequence[int | None]) -> list[int]:
    return sorted({place for index in indices if (place := places[index]) is not None})


def combine(parts: Sequence[Part], phase_sizes: list[int]) -> ModelState:
    """See ``Editable.combine``. The parts must descend from one ``fit``."""
    classes, first = sum(phase_sizes), parts[0].model.weights()
    weights = {name: value for name, value in first.items() if not name.startswith('heads.')}
    for part in parts:
        own = part.model.weights()
        shared = (name for name in weights if name.startswith(_SHARED))
        if not all(name in own and torch.equal(own[name], weights[name]) for name in shared):
            raise ConfigError(
                'These detectors were fitted separately, so their networks differ. Only detectors '
                'that were extended from the same model can be merged.'
            )
    heads: list[tuple[Head, Tensor]] = []
    lessons: dict[int, dict[str, Any]] = {}
    for part in parts:
        if part.times > 0:
            _collect(part, classes, heads, lessons)
    for index, (head, covers) in enumerate(heads):
        state = dict(head.state_dict(), covers=covers)
        weights.update({f'heads.{index}.{name}': value for name, value in state.items()})
    memory: dict[str, Any] = dict(lessons=[lessons[phase] for phase in range(len(phase_sizes))])
    for name in 'verifier', 'recogniser':
        memory[name] = _total(parts, name, classes, len(phase_sizes)).to_dict()
    weights.update({f'boxes.{name}': value for name, value in solve(memory, classes).items()})
    spare = len(heads) - sum(map(bool, phase_sizes))
    return ModelState(dict(parts[0].config, spare_heads=spare), weights, memory)


def _collect(
    part: Part, classes: int, heads: list[tuple[Head, Tensor]], lessons: dict[int, dict[str, Any]]
) -> None:
    """Add one model's heads, each with the classes that it now covers, and its lessons."""
    kept = {
        phase: lesson
        for phase, lesson in zip(part.phases, part.model.memory['lessons'], strict=True)
        if phase is not None
    }
    # A head that covers nothing is never run, but `forget` needs it to repeat a lesson.
    needed = {0, *(index for lesson in kept.values() for index in lesson['heads'])}
    places: list[int | None] = []
    for index, head in enumerate(part.model.all_heads):
        covered = _mapped(head.covers.nonzero()[:, 0].tolist(), part.classes)
        same = [torch.equal(head.last.weight, other.last.weight) for other, _ in heads]
        if not any(same) and (covered or index in needed):
            heads.append((head, torch.zeros(classes)))
            same.append(True)
        places.append(same.index(True) if any(same) else None)
        if covered:
            heads[same.index(True)][1][covered] = 1
    for phase, lesson in kept.items():
        moved = {key: _mapped(lesson[key], part.classes) for key in ('known', 'taught')}
        moved.update({key: _mapped(lesson[key], places) for key in ('heads', 'own_heads')})
        lessons.setdefault(phase, {**lesson, **moved})


def _total(parts: Sequence[Part], name: str, classes: int, phases: int) -> RidgeSums:
    total = None
    for part in parts:
        columns, count = list(part.classes), classes
        if name == 'verifier':
            count += 2 * phases
            for phase in part.phases:
                columns += [None if phase is None else classes + 2 * phase + i for i in (0, 1)]
        sums = RidgeSums.from_dict(part.model.memory[name]).regrouped(columns, count)
        total = sums if total is None else total.plus(sums, part.times)
    assert total is not None
    return total


@torch.no_grad()
def unlearn(model: RidgeDetector, dataset: Any, phase: int) -> None:
    """See ``Editable.unlearn``."""
    if phase == 0:
        raise ConfigError(
            "A detector's first lesson trained the network that all lessons share, so it cannot "
            'be forgotten. Remove its classes with `sar-mm edit --remove`, or fit a new model.'
        )
    lesson = model.memory['lessons'][phase]
    views = dataset.views(examples.lesson_reductions(model, lesson))
    taught = examples.sums_of(model, views, phase, lesson['turns'])
    if abs(taught.verifier.counts.sum().item() - lesson['weight']) > 2e-3 * lesson['weight']:
        raise DataError(
            'These scenes do not give the boxes that the lesson taught, so it cannot be '
            'subtracted. Its labels have changed, or one of its classes has been removed.'
        )
    for name, sums in ('verifier', taught.verifier), ('recogniser', taught.recogniser):
        known = RidgeSums.from_dict(model.memory[name], sums.counts.device)
        model.memory[name] = (known - sums).to_dict()
