"""Each command's time and peak memory at one size and at ten times that. Data is simulated."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np

import sar_mm
from benchmarks.common import command_cost, hardware
from sar_mm.datasets.synthetic.simulator import CELL, CLASSES, simulate, simulate_scenes
from sar_mm.datasets.synthetic.writing import write_image
from sar_mm.evaluation.results import format_table

ONE_EPOCH = '--cfg-options', 'train_cfg.max_epochs=1'


def write_chips(folder: Path, classes: range, each: int) -> Path:
    rng = np.random.default_rng(classes.start)
    for label in classes:
        for index in range(each):
            pixels, _ = simulate(rng, CELL, [(CLASSES[label % 4], complex(CELL, CELL) / 2)])
            write_image(folder / f'class-{label}' / f'{index}.png', pixels)
    return folder


def every_command(data: Path, images: Path, out: Path, *options: str) -> dict[str, list[float]]:
    model = out / 'model.pth'
    return {
        'check': command_cost('check', data),
        'fit': command_cost('fit', data, '--out', model, *options),
        'evaluate': command_cost('evaluate', model, data),
        'predict': command_cost('predict', model, images, '--out', out / 'found.csv'),
    }


def by_chips(out: Path, times: int) -> dict[str, list[float]]:
    data = write_chips(out / 'data', range(4), 250 * times)
    costs = every_command(data, data, out)
    new = write_chips(out / 'new', range(4, 5), 300 * times)
    return dict(
        costs, extend=command_cost('extend', out / 'model.pth', new, '--out', out / 'new.pth')
    )


def by_classes(out: Path, times: int) -> dict[str, list[float]]:
    data, model = write_chips(out / 'data', range(10 * times), 20), out / 'model.pth'
    return dict(
        fit=command_cost('fit', data, '--out', model),
        info=command_cost('info', model),
        export=command_cost('export', model, '--out', out / 'model.onnx'),
    )


def by_phases(out: Path, times: int) -> dict[str, list[float]]:
    model, count = out / '0.pth', 2 * times
    sar_mm.fit(write_chips(out / 'data-0', range(1), 20), model)
    for phase in range(1, count):
        data = write_chips(out / f'data-{phase}', range(phase, phase + 1), 20)
        if phase < count - 1:
            sar_mm.extend(model, data, out / f'{phase}.pth')
            model.unlink()
            model = out / f'{phase}.pth'
    return dict(extend=command_cost('extend', model, data, '--out', out / 'last.pth'))


def by_scenes(out: Path, times: int) -> dict[str, list[float]]:
    simulate_scenes(out / 'data', 100 * times, 50 * times)
    return every_command(out / 'data', out / 'data/JPEGImages', out, *ONE_EPOCH)


AXES = {
    '1,000 chips': by_chips,
    '10 classes': by_classes,
    '2 phases': by_phases,
    '250 scenes': by_scenes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmarks'))
    folder = parser.parse_args().out / 'scale'
    lines: list[list[Any]] = [
        ['Usual size', 'Command', 'Seconds', 'Peak MB', '10×: seconds', '10×: MB']
    ]
    for name, measure in AXES.items():
        shutil.rmtree(folder, ignore_errors=True)
        usual, large = (measure(folder / str(times), times) for times in (1, 10))
        lines += [[name, command, *usual[command], *large[command]] for command in usual]
        print(f'{hardware()}\n{format_table(lines)}\n', flush=True)


if __name__ == '__main__':
    main()
