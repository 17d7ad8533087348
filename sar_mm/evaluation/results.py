"""From each phase's scores to ``results.json`` and the table that ends a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from sar_mm.protocol import Protocol

#: What ``summarise_run`` gives for the run as a whole.
FIGURES = ('average', 'last', 'drop', 'forgetting')


def summarise_phase(protocol: Protocol, scores: Mapping[str, Any]) -> dict[str, Any]:
    """Means over all, old and new classes, of what a metric gave for a protocol's last phase."""

    def mean(names: list[str]) -> float | None:
        scored = [name for name in names if name in scores['per_class']]
        weights = [scores['weights'][name] for name in scored]
        return fmean([scores['per_class'][name] for name in scored], weights) if scored else None

    return dict(
        phase=len(protocol),
        classes=protocol.new,
        all=mean(protocol.classes),
        old=mean(protocol.old),
        new=mean(protocol.new),
        **{key: value for key, value in scores.items() if key not in ('metric', 'weights')},
    )


def summarise_run(metric: str | None, phases: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What ``results.json`` holds.

    ``drop`` is the first phase's score minus the last phase's. ``forgetting`` is the mean, over
    old classes, of a class's best earlier score minus its last score.
    """
    overall = [phase['all'] for phase in phases if phase['all'] is not None]
    # One score says nothing of what later phases lost, unless there were none.
    has_drop = len(overall) >= min(phases[-1]['phase'], 2)
    losses = []
    for name, last in phases[-1]['per_class'].items():
        if earlier := [p['per_class'][name] for p in phases[:-1] if name in p['per_class']]:
            losses.append(max(earlier) - last)
    return dict(
        metric=metric,
        phases=list(phases),
        average=fmean(overall) if overall else None,
        last=phases[-1]['all'],
        drop=overall[0] - overall[-1] if has_drop else None,
        forgetting=fmean(losses) if losses else None,
    )


def format_table(rows: Iterable[Sequence[Any]]) -> str:
    """A Markdown table whose first row is its header. It reads well in a terminal too."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f'{value:.2f}'
        return '-' if value is None else str(value).replace('|', '\\|')

    header, *body = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ['-' * width for width in widths], *body]
    return '\n'.join(f'| {" | ".join(map(str.ljust, line, widths))} |' for line in lines)


def format_results(results: Mapping[str, Any]) -> str:
    phases = results['phases']
    names = list(dict.fromkeys(name for phase in phases for name in phase['per_class']))
    rows: list[list[Any]] = [[results['metric'], *(f'phase {phase["phase"]}' for phase in phases)]]
    rows += [[name, *(phase['per_class'].get(name) for phase in phases)] for name in names]
    rows += [[key, *(phase[key] for phase in phases)] for key in ('old', 'new', 'all', 'seconds')]
    others = dict.fromkeys(name for phase in phases for name in phase.get('metrics', ()))
    rows += [[key, *(phase.get('metrics', {}).get(key) for phase in phases)] for key in others]
    totals = [key for key in FIGURES if results[key] is not None]
    return f'{format_table(rows)}\n' + ', '.join(f'{key} {results[key]:.2f}' for key in totals)
