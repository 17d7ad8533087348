"""The recommended detector on composed scenes, against its own joint training."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from benchmarks.common import benchmark_parser, composed_scenes, hardware, run
from sar_mm.datasets.synthetic.composer import MSTAR_PHASES
from sar_mm.evaluation.results import format_results, format_table

COMPOSED = 'recommended/detector_composed_2+2+2+1.py'


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--cases', nargs='+', default=['mixed', 'apart', 'ssdd'])
    parser.add_argument('--ships', type=Path, help='a model from `fit` on SSDD, to start from')
    parser.add_argument('--epochs', type=int, default=10, help='fewer make a quick check')
    arguments = parser.parse_args()
    length = {'train_cfg.max_epochs': arguments.epochs}
    out = arguments.out / 'composed'
    lines: list[list[Any]] = [
        ['Case', 'Protocol', 'mAP50', 'Joint', 'Gap', 'Seconds', 'Joint seconds']
    ]
    for case in (case for case in arguments.cases if case != 'ssdd'):
        root = composed_scenes(arguments.data, arguments.out, case)
        run(COMPOSED, root, out / 'base', dict(length, phases=MSTAR_PHASES[:1]))
        phases = run(COMPOSED, root, out / case, length, previous=out / 'base/model.pth')['phases']
        for count, name in ((2, '2+2'), (4, '2+2+2+1')):
            together = [[label for labels in MSTAR_PHASES[:count] for label in labels]]
            (joint,) = run(
                COMPOSED, root, out / f'{case}-joint-{count}', dict(length, phases=together)
            )['phases']
            ours = phases[count - 1]
            scores = [ours['all'], joint['all'], joint['all'] - ours['all']]
            lines.append([case, name, *scores, ours['seconds'], joint['seconds']])
    print(f'\n{hardware()}\n{format_table(lines)}')
    if 'ssdd' in arguments.cases:
        # An absolute folder replaces the data root.
        vehicles = composed_scenes(arguments.data, arguments.out, 'apart').resolve()
        overrides = {**length, 'sources.composed.folder': str(vehicles)}
        config = 'recommended/detector_ssdd-composed_1+2.py'
        print(format_results(run(config, arguments.data, out / 'ssdd', overrides, arguments.ships)))


if __name__ == '__main__':
    main()
