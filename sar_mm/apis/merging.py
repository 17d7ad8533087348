"""``merge``: one model that knows what several know."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from sar_mm.apis.combining import (
    checked_output,
    combined,
    indices_in,
    protocol_of,
    publish,
    taught_classes,
)
from sar_mm.checkpoint import Lesson, ModelFile
from sar_mm.errors import ConfigError
from sar_mm.imagery import ImageryProfile
from sar_mm.models import Recogniser, restore_model
from sar_mm.models.interface import Part
from sar_mm.protocol import class_key

#: Pixel spacings that differ by less than this share are the same.
SPACING_TOLERANCE = 0.02


class _Input(NamedTuple):
    path: Path
    saved: ModelFile
    model: Recogniser

    @classmethod
    def open(cls, given: str | Path) -> _Input:
        path = Path(given).expanduser()
        saved = ModelFile.load(path)
        saved.require_memory(path, 'merge')
        model = cast(Recogniser, restore_model(saved))
        try:
            model.require_sums('be merged')
        except ConfigError as error:
            raise ConfigError(f'{path}: {error}') from None
        return cls(path, saved, model)

    @property
    def ids(self) -> set[str]:
        return {lesson.id for lesson in self.saved.lessons}

    @property
    def spacing(self) -> float | None:
        return ImageryProfile.from_dict(self.saved.imagery).spacing


def merge(
    models: Sequence[str | Path],
    out: str | Path,
    base: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Combine models into one that predicts as if it had been taught all their lessons.

    Classes with the same name are one class. No input file is changed.

    Args:
        models: Models that were extended from one base, or classifiers that were fitted separately.
        out: The model file to write.
        base: The model that holds exactly the lessons that they share, so that those count once.
        overwrite: Replace ``out`` if it exists.

    Returns:
        The new model's ``info``.

    Raises:
        ConfigError: The models cannot be combined, or share lessons that ``base`` does not hold.
    """
    if isinstance(models, (str, Path)) or len(models) < 2:
        raise ConfigError('merge needs two or more models.')
    target = checked_output(out, [*models, *([base] if base else [])], overwrite)
    inputs, common = [_Input.open(path) for path in models], _Input.open(base) if base else None
    _require_compatible([*inputs, *([common] if common else [])])
    # A model whose lessons another has too adds nothing.
    sites: list[_Input] = []
    for one in inputs:
        if not any(one.ids < other.ids for other in inputs) and all(
            one.ids != s.ids for s in sites
        ):
            sites.append(one)
    terms = [(site, 1) for site in sites]
    if common:
        holders = sum(common.ids <= site.ids for site in sites)
        if not holders:
            raise ConfigError(f'None of the models was extended from {common.path}.')
        terms += [(common, 1 - holders)] if holders > 1 else []
    _require_each_once(terms, common)

    lessons: dict[str, tuple[Lesson, list[str], float]] = {}
    for site in sites:
        for lesson, seconds in zip(site.saved.lessons, site.saved.seconds, strict=True):
            lessons.setdefault(lesson.id, (lesson, taught_classes(site.saved, lesson), seconds))
    protocol, order = protocol_of([names for _, names, _ in lessons.values()]), list(lessons)
    parts = [
        Part(
            one.model,
            indices_in(protocol, one.saved.protocol.classes),
            [order.index(lesson.id) for lesson in one.saved.lessons],
            times,
            one.saved.config['model'],
        )
        for one, times in terms
    ]
    merged = replace(
        combined(sites[0].saved, parts, protocol),
        lessons=[lesson for lesson, _, _ in lessons.values()],
        seconds=[seconds for _, _, seconds in lessons.values()],
        imagery=next((site for site in sites if site.spacing), sites[0]).saved.imagery,
    )
    return publish(merged, protocol, target, overwrite)


def _require_compatible(inputs: Sequence[_Input]) -> None:
    first, taught = inputs[0], dict[str, tuple[Path, dict[str, int | None]]]()
    measured = [one for one in inputs if one.spacing]
    for one in inputs:
        if one.saved.task != first.saved.task:
            raise ConfigError(
                f'{first.path} is for {first.saved.task}, and {one.path} for {one.saved.task}.'
            )
        if one.saved.config['model']['type'] != first.saved.config['model']['type']:
            raise ConfigError(f'{first.path} and {one.path} were made by different methods.')
        if one.spacing and not math.isclose(
            one.spacing, measured[0].spacing or 0, rel_tol=SPACING_TOLERANCE
        ):
            raise ConfigError(
                f'{measured[0].path} learned its targets at {measured[0].spacing:g} m a pixel, and '
                f'{one.path} at {one.spacing:g} m. Extend one of them with the data of the other, '
                'which resamples it.'
            )
        for lesson in one.saved.lessons:
            counts = {class_key(name): count for name, count in lesson.counts.items()}
            path, expected = taught.setdefault(lesson.id, (one.path, counts))
            if counts != expected:
                raise ConfigError(
                    f'{path} and {one.path} share a lesson, but its classes were edited in one of '
                    'them. Make the same edit in every model, the base included.'
                )


def _require_each_once(terms: Sequence[tuple[_Input, int]], base: _Input | None) -> None:
    counted: Counter[str] = Counter()
    for one, times in terms:
        counted.update(dict.fromkeys(one.ids, times))
    for lesson in (lesson for one, _ in terms for lesson in one.saved.lessons):
        if counted[lesson.id] > 1:
            holders = [str(one.path) for one, times in terms if times > 0 and lesson.id in one.ids]
            raise ConfigError(
                f'{" and ".join(holders)} share the lesson on '
                f'{", ".join(lesson.counts) or "empty scenes"}, which would count twice'
                + (f', since {base.path} does not account for it' if base else '')
                + '. Give --base the model that holds exactly the lessons that they share, or take '
                'the lesson back from all but one with `sar-mm forget`.'
            )
