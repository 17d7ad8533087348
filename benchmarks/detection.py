"""Every detection method on composed MSTAR scenes, with the fast recipe."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.common import benchmark_parser, composed_scenes, hardware, run
from benchmarks.records import DETECTION, RECORD_HELP, Recorder, Run
from sar_mm.datasets.synthetic.composer import MSTAR_PHASES
from sar_mm.evaluation.results import format_table

HFKR = 'hfkr/gfl-fast_composed_2+2.py'
EXCLUSION = 'model.bbox_head.exclusion_weight'
FEATURES = 'model.distillers.features'
BASELINES = dict(finetune='fine-tuning', lwf='LwF', sid='SID', rilod='RILOD', erd='ERD')
WAVELETS = ('haar', 'db2', 'coif2')
DETECTORS = dict(gfl='GFL', atss='ATSS', fcos='FCOS', retinanet='RetinaNet')
METRICS = ('Old mAP50', 'New mAP50', 'mAP50', 'Gap to joint')


class Trained(NamedTuple):
    """A finished run, and the scores of its last phase."""

    name: str
    config: str
    options: dict[str, Any]
    phase: dict[str, Any]


class Case:
    """One case's runs, which all start from the same first phase."""

    def __init__(self, data: Path, out: Path, name: str, validation: bool, epochs: int) -> None:
        self.root = composed_scenes(data, out, name, validation)
        shared = out / f'detection-{"validation" if validation else "test"}-{epochs}'
        self.name = f'{name}-validation' if validation else name
        self.folder = shared / name
        self.settings: dict[str, Any] = {'train_cfg.max_epochs': epochs}
        run('hfkr/gfl-fast_composed_2.py', self.root, shared / 'base', self.settings)
        self.base = shared / 'base/model.pth'
        self.exclusion, self.other_exclusion = (8.0, 0.0) if name == 'mixed' else (0.0, 8.0)

    def learn(
        self, name: str, config: str, overrides: dict[str, Any] | None = None, after: str = ''
    ) -> Trained:
        previous = self.folder / after / 'model.pth' if after else self.base
        options = {EXCLUSION: self.exclusion, **(overrides or {})}
        results = run(config, self.root, self.folder / name, self.settings | options, previous)
        return Trained(f'{self.name}/{name}', config, options, results['phases'][-1])

    def joint(self, classes: int) -> Trained:
        name, config = f'joint-{classes}', f'baselines/joint-fast_composed_{classes}.py'
        results = run(config, self.root, self.folder / name, self.settings)
        return Trained(f'{self.name}/{name}', config, {}, results['phases'][0])

    def methods(self) -> dict[str, Trained]:
        rows = {'joint training': self.joint(4)}
        for key, name in BASELINES.items():
            rows[name] = self.learn(key, f'baselines/{key}-fast_composed_2+2.py')
        rows['HFKR'] = self.learn('hfkr', HFKR)
        other = {EXCLUSION: self.other_exclusion}
        rows[f'HFKR, exclusion {self.other_exclusion:g}'] = self.learn('hfkr-other', HFKR, other)
        return rows

    def four_phases(self) -> dict[str, Trained]:
        return {
            'joint training': self.joint(7),
            'ERD': self.learn('erd-4', 'baselines/erd-fast_composed_2+2+2+1.py', after='erd'),
            'HFKR': self.learn('hfkr-4', 'hfkr/gfl-fast_composed_2+2+2+1.py', after='hfkr'),
        }

    def wavelets(self) -> dict[str, Trained]:
        rows = {
            'joint training': self.joint(4),
            'without HFKR': self.learn('erd', 'baselines/erd-fast_composed_2+2.py'),
            'haar': self.learn('hfkr', HFKR),
        }
        for name in WAVELETS[1:]:
            rows[name] = self.learn(name, HFKR, {f'{FEATURES}.wavelet': name})
        for name in WAVELETS:
            bands = dict(wavelet=name, low_weight=0.0, high_weight=16.0)
            overrides = {f'{FEATURES}.{key}': value for key, value in bands.items()}
            rows[f'{name}, high bands × 16 only'] = self.learn(f'{name}-high', HFKR, overrides)
        return rows

    def choices(self) -> dict[str, Trained]:
        """What the configs' settings were chosen by."""
        response = {'model.distillers.response.type': 'KLResponse'}
        return {
            f'ERD response, exclusion {self.exclusion:g}': self.learn('hfkr', HFKR),
            f'ERD response, exclusion {self.other_exclusion:g}': self.learn(
                'hfkr-other', HFKR, {EXCLUSION: self.other_exclusion}
            ),
            f'KL response, exclusion {self.exclusion:g}': self.learn('kl', HFKR, response),
        }


def detector_rows(root: Path, out: Path, name: str, settings: dict[str, Any]) -> dict[str, Trained]:
    """One detector's HFKR config on the first two phases, and its own joint training."""
    old, new = map(list, MSTAR_PHASES[:2])
    rows = {}
    for label, protocol, phases in (
        ('joint training', '2', [old + new]),
        ('HFKR', '2+2', [old, new]),
    ):
        config = f'hfkr/{name}-fast_msar_{protocol}.py'
        options = {
            'sources': dict(_delete_=True, composed=dict(type='VOC')),
            'train_dataloader.dataset.unseen': 'drop',
            'test_dataloader.dataset.unseen': 'ignore',
            **settings,
            'phases': phases,
        }
        results = run(config, root, out / f'{name}-{protocol}', options)
        rows[label] = Trained(f'detectors/{name}, {label}', config, options, results['phases'][-1])
    return rows


def report(title: str, scenes: str, rows: dict[str, Trained], recorder: Recorder | None) -> None:
    """Print a table of runs, and record them if there is a recorder."""
    new = list(rows.values())[-1].phase['classes']
    joint = rows.get('joint training')
    lines: list[list[Any]] = [['Method', *METRICS, 'Seconds']]
    for label, row in rows.items():
        per_class = row.phase['per_class']
        old, fresh = (
            fmean(score for name, score in per_class.items() if (name in new) == side)
            for side in (False, True)
        )
        gap = joint.phase['all'] - row.phase['all'] if joint and row is not joint else None
        metrics = dict(zip(METRICS, (old, fresh, row.phase['all'], gap), strict=True))
        lines.append([label, *metrics.values(), row.phase['seconds']])
        if recorder:
            dataset = f'Composed MSTAR scenes, {scenes}'
            recorder(
                Run(row.name, row.config, DETECTION, dataset, metrics, {'Options': row.options})
            )
    print(f'\n{title}, {scenes}; {hardware()}\n{format_table(lines)}\n', flush=True)


def main() -> None:
    parser = benchmark_parser(__doc__)
    tables = ['methods', 'four_phases', 'wavelets', 'choices', 'detectors']
    parser.add_argument('--table', choices=tables, default='methods')
    parser.add_argument(
        '--cases', nargs='+', choices=['mixed', 'apart'], default=['mixed', 'apart']
    )
    parser.add_argument('--epochs', type=int, help="of every phase, in place of the configs' own")
    parser.add_argument('--detectors', nargs='+', choices=DETECTORS, default=list(DETECTORS))
    parser.add_argument('--amp', action='store_true', help='mixed precision, for --table detectors')
    parser.add_argument('--record', action='store_true', help=RECORD_HELP)
    arguments = parser.parse_args()
    if arguments.record and arguments.epochs:
        parser.error("--record is for the configs' own schedules, so it cannot go with --epochs")
    recorder = Recorder(hardware()) if arguments.record else None
    out = recorder.folder(arguments.out) if recorder else arguments.out
    if arguments.table == 'detectors':
        root = composed_scenes(arguments.data, out, 'mixed')
        settings = {'train_cfg.max_epochs': arguments.epochs} if arguments.epochs else {}
        settings.update(amp=arguments.amp)
        for name in arguments.detectors:
            rows = detector_rows(root, out / 'detectors', name, settings)
            report(DETECTORS[name], 'mixed', rows, recorder)
        return
    for name in arguments.cases:
        validation = arguments.table == 'choices'
        case = Case(arguments.data, out, name, validation, arguments.epochs or 5)
        rows = getattr(case, arguments.table)()
        report(arguments.table, f'{name}, validation' if validation else name, rows, recorder)


if __name__ == '__main__':
    main()
