"""Running one config under several seeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from mmengine.dist import is_main_process

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.checkpoints import Resume
from sar_mm.engine.phases import load_phases
from sar_mm.engine.run import train
from sar_mm.engine.work_dir import WorkDir
from sar_mm.errors import ConfigError
from sar_mm.evaluation.results import FIGURES, format_table
from sar_mm.files import tensor_digest, write_json

SEEDS = dict(shots='seeds.shots', order='seeds.order', training='randomness.seed')


def train_draws(
    config: str | Path,
    overrides: Mapping[str, Any],
    work_dir: str | Path,
    draws: int,
    vary: Sequence[str] = ('shots',),
    resume: Resume = False,
    quiet: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """Train ``draw-0`` and so on, setting each seed in ``vary`` to the draw's number.

    A phase that the draws have in common is trained once. Gives what ``draws.json`` holds.
    """
    if draws < 2 or not vary or not set(vary) <= SEEDS.keys():
        raise ConfigError(f'Take 2 or more draws, and vary some of: {", ".join(SEEDS)}.')
    folder, runs = Path(work_dir).expanduser(), []
    models = set()
    for draw in range(draws):
        phases = load_phases(config, {**overrides, **{SEEDS[name]: draw for name in vary}})
        here = folder / f'draw-{draw}'
        runs.append(train(phases, here, None, resume, quiet, folder / 'draw-0', force))
        weights = ModelFile.load(WorkDir(here).model(len(phases))).weights.values()
        models.add(tensor_digest(*weights))
    if len(models) == 1:
        others = ' or '.join(name for name in SEEDS if name not in vary)
        raise ConfigError(
            f'Varying {" and ".join(vary)} changes nothing in {config}, so there is no spread to '
            f'measure. Pass --vary with {others}.'
        )
    summary: dict[str, Any] = dict(metric=runs[0]['metric'], draws=draws, varied=list(vary))
    for name in FIGURES:
        values = [run[name] for run in runs]
        if None not in values:
            summary[name] = dict(mean=fmean(values), std=stdev(values), values=values)
    if is_main_process():
        write_json(folder / 'draws.json', summary)
    return summary


def format_draws(summary: Mapping[str, Any]) -> str:
    title = f'{summary["metric"]}, {summary["draws"]} draws of {" and ".join(summary["varied"])}'
    rows = [
        [name, summary[name]['mean'], summary[name]['std']] for name in FIGURES if name in summary
    ]
    return format_table([[title, 'mean', 'std'], *rows])
