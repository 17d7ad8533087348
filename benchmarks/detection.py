"""Every detection method on composed MSTAR scenes, with the fast recipe."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import benchmark_parser, composed_scenes, hardware, run
from sar_mm.datasets.synthetic.composer import MSTAR_PHASES
from sar_mm.evaluation.results import format_table

HFKR = 'hfkr/gfl-fast_composed_2+2.py'
EXCLUSION = 'model.bbox_head.exclusion_weight'
FEATURES = 'model.distillers.features'
BASELINES = dict(finetune='fine-tuning', lwf='LwF', sid='SID', rilod='RILOD', erd='ERD')
WAVELETS = ('haar', 'db2', 'coif2')
DETECTORS = dict(gfl='GFL', atss='ATSS', fcos='FCOS', retinanet='RetinaNet')
HEADER = ['Method', 'Old', 'New', 'All', 'Gap to joint', 'Seconds']


class Case:
    """One case's runs, which all start from the same first phase."""

    def __init__(self, data: Path, out: Path, name: str, validation: bool, epochs: int) -> None:
        self.root = composed_scenes(data, out, name, validation)
        shared = out / f'detection-{"validation" if validation else "test"}-{epochs}'
        self.folder = shared / name
        self.settings: dict[str, Any] = {'train_cfg.max_epochs': epochs}
        run('hfkr/gfl-fast_composed_2.py', self.root, shared / 'base', self.settings)
        self.base = shared / 'base/model.pth'
        self.exclusion, self.other_exclusion = (8.0, 0.0) if name == 'mixed' else (0.0, 8.0)

    def learn(
        self, name: str, config: str, overrides: dict[str, Any] | None = None, after: str = ''
    ) -> dict[str, Any]:
        previous = self.folder / after / 'model.pth' if after else self.base
        settings = {**self.settings, EXCLUSION: self.exclusion, **(overrides or {})}
        return run(config, self.root, self.folder / name, settings, previous)['phases'][-1]

    def joint(self, classes: int) -> dict[str, Any]:
        config = f'baselines/joint-fast_composed_{classes}.py'
        return run(config, self.root, self.folder / f'joint-{classes}', self.settings)['phases'][0]

    def methods(self) -> dict[str, dict[str, Any]]:
        rows = {'joint training': self.joint(4)}
        for key, name in BASELINES.items():
            rows[name] = self.learn(key, f'baselines/{key}-fast_composed_2+2.py')
        rows['HFKR'] = self.learn('hfkr', HFKR)
        other = {EXCLUSION: self.other_exclusion}
        rows[f'HFKR, exclusion {self.other_exclusion:g}'] = self.learn('hfkr-other', HFKR, other)
        return rows

    def four_phases(self) -> dict[str, dict[str, Any]]:
        return {
            'joint training': self.joint(7),
            'ERD': self.learn('erd-4', 'baselines/erd-fast_composed_2+2+2+1.py', after='erd'),
            'HFKR': self.learn('hfkr-4', 'hfkr/gfl-fast_composed_2+2+2+1.py', after='hfkr'),
        }

    def wavelets(self) -> dict[str, dict[str, Any]]:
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

    def choices(self) -> dict[str, dict[str, Any]]:
        """What the configs' settings were chosen by."""
        response = {'model.distillers.response.type': 'KLResponse'}
        return {
            f'ERD response, exclusion {self.exclusion:g}': self.learn('hfkr', HFKR),
            f'ERD response, exclusion {self.other_exclusion:g}': self.learn(
                'hfkr-other', HFKR, {EXCLUSION: self.other_exclusion}
            ),
            f'KL response, exclusion {self.exclusion:g}': self.learn('kl', HFKR, response),
        }


def detectors(root: Path, out: Path, names: list[str], settings: dict[str, Any]) -> str:
    """Each detector's HFKR config on the first two phases, against its own joint training."""
    settings = {
        'sources': dict(_delete_=True, composed=dict(type='VOC')),
        'train_dataloader.dataset.unseen': 'drop',
        'test_dataloader.dataset.unseen': 'ignore',
        **settings,
    }
    old, new = map(list, MSTAR_PHASES[:2])
    rows = []
    for name in names:
        joint, hfkr = (
            run(f'hfkr/{name}-fast_msar_{protocol}.py', root, out / f'{name}-{protocol}', overrides)
            for protocol, overrides in (
                ('2', dict(settings, phases=[old + new])),
                ('2+2', dict(settings, phases=[old, new])),
            )
        )
        last = hfkr['phases'][-1]
        scores = joint['last'], last['old'], last['new'], last['all'], joint['last'] - last['all']
        rows.append([DETECTORS[name], *scores])
    return format_table([['Detector', 'Joint', 'Old', 'New', 'All', 'Gap to joint'], *rows])


def table(rows: dict[str, dict[str, Any]]) -> str:
    new = list(rows.values())[-1]['classes']
    joint = rows.get('joint training')
    lines: list[list[Any]] = [HEADER]
    for name, phase in rows.items():
        old, fresh = (
            fmean(score for label, score in phase['per_class'].items() if (label in new) == side)
            for side in (False, True)
        )
        gap = joint['all'] - phase['all'] if joint else None
        lines.append([name, old, fresh, phase['all'], gap, phase['seconds']])
    return format_table(lines)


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
    arguments = parser.parse_args()
    if arguments.table == 'detectors':
        root = composed_scenes(arguments.data, arguments.out, 'mixed')
        settings = {'train_cfg.max_epochs': arguments.epochs} if arguments.epochs else {}
        settings.update(amp=arguments.amp)
        rows = detectors(root, arguments.out / 'detectors', arguments.detectors, settings)
        print(f'\ndetectors, mixed; {hardware()}\n{rows}')
        return
    for name in arguments.cases:
        validation = arguments.table == 'choices'
        case = Case(arguments.data, arguments.out, name, validation, arguments.epochs or 5)
        rows = getattr(case, arguments.table)()
        print(f'\n{arguments.table}, {name}; {hardware()}\n{table(rows)}\n', flush=True)


if __name__ == '__main__':
    main()
