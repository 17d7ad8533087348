"""How much each old class loses when a model is extended: measured, or estimated."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sar_mm.apis.scoring import held_out_samples, samples_known_to, score_samples
from sar_mm.errors import ConfigError, DataError, ForgettingError
from sar_mm.evaluation.results import format_table
from sar_mm.inference import Inferencer

#: Scores by class, under ``before`` and ``after``.
Change = dict[str, dict[str, float]]


class DropCheck:
    """Scores a model before it is extended, so that a check that cannot work is refused first.

    Args:
        val: Labelled data to measure on.
        max_drop: The most points that an old class may lose.
    """

    def __init__(self, model: Inferencer, val: str | Path | None, max_drop: float | None) -> None:
        if max_drop is not None and not max_drop >= 0:
            raise ConfigError('--max-drop is 0 or more points.')
        self.max_drop, self.estimate = max_drop, _estimate(model)
        self.samples, self.measured = [], None
        if val is not None:
            self.samples = samples_known_to(model.saved.protocol, held_out_samples(val, model)[1])
            self.measured = score_samples(model, self.samples)
        if max_drop is None:
            return
        if self.measured is None and self.estimate is None:
            raise ConfigError(
                '--max-drop needs --val for this model, which has no statistics to estimate from.'
            )
        if self.measured and self.measured['not_in_data']:
            raise DataError(
                f'--max-drop cannot check {", ".join(self.measured["not_in_data"])}, since {val} '
                'has none to score. Give --val every old class, or leave out either option.'
            )

    def compare(self, extended: Inferencer) -> tuple[dict[str, Any], dict[str, Change]]:
        """What ``extend`` adds to its result, and what the lesson records.

        Raises:
            ForgettingError: An old class lost too much.
        """
        result: dict[str, Any] = {}
        checks = {}
        if self.estimate and (after := _estimate(extended)):
            result['estimated'] = checks['estimated'] = _change(self.estimate, after)
        if self.measured:
            after = score_samples(extended, self.samples)['per_class']
            checks['measured'] = _change(self.measured['per_class'], after)
            result.update(checks['measured'], not_in_data=self.measured['not_in_data'])
        if self.max_drop is not None:
            change = checks['measured' if self.measured else 'estimated']
            drops = {name: old - change['after'][name] for name, old in change['before'].items()}
            worst = max(drops, key=drops.__getitem__)
            if drops[worst] > self.max_drop + 1e-9:
                raise ForgettingError(
                    f'{worst} lost {"" if self.measured else "an estimated "}{drops[worst]:.2f} '
                    f'points, and --max-drop allows {self.max_drop:g}, so no model was written.\n'
                    f'{format_changes(result)}'
                )
        return result, checks


def _estimate(model: Inferencer) -> dict[str, float] | None:
    scores = model.model.estimate_accuracy()
    return None if scores is None else dict(zip(model.classes, scores, strict=True))


def _change(before: Mapping[str, float], after: Mapping[str, float]) -> Change:
    return dict(before=dict(before), after={name: after[name] for name in before})


def format_changes(result: Mapping[str, Any]) -> str:
    """The tables of what ``extend`` returned. It is empty if nothing could be checked."""

    def table(title: str, change: Change) -> str:
        rows = [
            [name, before, change['after'][name], f'{change["after"][name] - before:+z.2f}']
            for name, before in change['before'].items()
        ]
        return format_table([[title, 'Before', 'After', 'Change'], *rows])

    parts = []
    if 'estimated' in result:
        parts.append(table('Old class, estimated without data', result['estimated']))
    if 'before' in result:
        parts.append(table('Old class, measured on --val', dict(result)))
        if result['not_in_data']:
            parts[-1] += f'\nNot scored, since --val has none: {", ".join(result["not_in_data"])}'
    return '\n\n'.join(parts)
