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


def write_chips(folder: Path, classes: range, each: int, seed: int = 0) -> Path:
    rng = np.random.default_rng([classes.start, seed])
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
        'review': command_cost('review', model, images, '--out', out / 'review.html'),
    }


def by_chips(out: Path, times: int) -> dict[str, list[float]]:
    data, model, extended = out / 'data', out / 'model.pth', out / 'new.pth'
    write_chips(data / 'train', range(4), 125 * times)
    test = write_chips(data / 'test', range(4), 125 * times, seed=1)
    costs = every_command(data, test, out)
    new = write_chips(out / 'new', range(4, 5), 150 * times)
    return dict(
        costs,
        extend=command_cost('extend', model, new, '--out', extended),
        forget=command_cost('forget', extended, new, '--out', out / 'back.pth'),
    )


def by_classes(out: Path, times: int) -> dict[str, list[float]]:
    data, model = write_chips(out / 'data', range(10 * times), 10), out / 'model.pth'
    sar_mm.fit(write_chips(out / 'more', range(1000, 1001), 10), out / 'other.pth')
    return dict(
        fit=command_cost('fit', data, '--out', model),
        info=command_cost('info', model),
        edit=command_cost('edit', model, '--remove', 'class-0', '--out', out / 'edited.pth'),
        merge=command_cost('merge', model, out / 'other.pth', '--out', out / 'merged.pth'),
        report=command_cost('report', model, '--out', out / 'report.html'),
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
    simulate_scenes(out / 'data', 20 * times, 10 * times)
    return every_command(out / 'data', out / 'data/JPEGImages', out, *ONE_EPOCH)


AXES = {
    '500 chips': by_chips,
    '10 classes': by_classes,
    '2 phases': by_phases,
    '50 scenes': by_scenes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmarks'))
    parser.add_argument('--only', nargs='+', choices=AXES, default=list(AXES))
    arguments = parser.parse_args()
    folder = arguments.out / 'scale'
    lines: list[list[Any]] = [
        ['Usual size', 'Command', 'Seconds', 'Peak MB', '10×: seconds', '10×: MB']
    ]
    for name in arguments.only:
        shutil.rmtree(folder, ignore_errors=True)
        usual, large = (AXES[name](folder / str(times), times) for times in (1, 10))
        lines += [[name, command, *usual[command], *large[command]] for command in usual]
        print(f'{hardware()}\n{format_table(lines)}\n', flush=True)


if __name__ == '__main__':
    main()
