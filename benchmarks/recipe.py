"""What each part of the recommended classifier earns, on validation cuts of the training splits."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from benchmarks.classification import BEST, Row, measure
from benchmarks.common import benchmark_parser, hardware
from sar_mm.engine import load_phases, shipped_config
from sar_mm.evaluation.results import format_table

WITHOUT: dict[str, dict[str, Any]] = {
    'nothing': {},
    'the coarse regression': {'model.readout.coarse': None},
    'that and scattering': {'model.readout.coarse': None, 'model.backbone.scattering': 0},
    'the upright view': {'model.backbone.weights': (0, 2.7)},
    'the aligned view': {'model.backbone.weights': (1.8, 0)},
    'centring': {'model.backbone.recentre': False},
    'mirror images': {'steps.readout.mirror': False},
    'gains and calibration': {'model.readout.calibrate': False},
}
#: Each column's config, the share that is held out, and its draws.
CASES = {
    'MSTAR': (f'{BEST}_b4inc1', 0.7, 1),
    'MSTAR, five shots': (f'{BEST}_b4inc1-5shot', 0.4, 2),
    'SAR-ACD': ('recommended/classifier_acd_b4inc1', 0.4, 1),
}


def last_accuracy(case: str, overrides: dict[str, Any], data: Path, folder: Path) -> float:
    config, share, draws = CASES[case]
    protocol = load_phases(shipped_config(f'{config}.py'))[-1].protocol
    # Any phases give the same solution, so take as few as the shots need.
    base = protocol.sizes[0]
    phases = [protocol.classes[:base], protocol.classes[base:]] if draws > 1 else [protocol.classes]
    row = Row(config, dict(overrides, validation=share, phases=phases), draws)
    return measure(row, data, folder)[2]


def main() -> None:
    arguments = benchmark_parser(__doc__).parse_args()
    lines: list[list[Any]] = [['Without', *CASES]]
    for number, (name, overrides) in enumerate(WITHOUT.items()):
        folders = (arguments.out / 'recipe' / f'{number}-{n}' for n in range(len(CASES)))
        runs = zip(CASES, folders, strict=True)
        lines.append([name, *(last_accuracy(c, overrides, arguments.data, f) for c, f in runs)])
    print(f'\n{hardware()}\n{format_table(lines)}')


if __name__ == '__main__':
    main()
