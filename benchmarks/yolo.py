"""Prediction speed against Ultralytics YOLO11n, on the same tiles in one run.

It needs `pip install ultralytics`. YOLO's weights are random, so it finds nothing and its NMS has
no work, which favours it. Run it with nothing else on the machine.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics import YOLO

import sar_mm
from benchmarks.common import benchmark_parser, hardware, write_mosaic
from sar_mm.allocator import keep_freed_memory
from sar_mm.evaluation.results import format_table
from sar_mm.imagery import find_images, tile_windows
from sar_mm.imagery.radiometry import preview


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('models', type=Path, nargs='+', help='such as one phase and four phases')
    parser.add_argument('--side', type=int, default=3712, help='of a scene paved with SSDD')
    parser.add_argument('--repeats', type=int, default=3)
    parser.add_argument('--cpu-time', action='store_true', help='for a busy machine')
    arguments = parser.parse_args()
    keep_freed_memory()
    ships, side = find_images([arguments.data / 'ssdd/JPEGImages']), arguments.side
    path = write_mosaic(arguments.out / f'speed/{side}px.tif', ships, side)
    predictors = [sar_mm.Predictor(model, device='cpu') for model in arguments.models]
    tile, overlap = (predictors[0].tiling[key] for key in ('tile', 'overlap'))
    with predictors[0].open(path) as scene:
        windows = tile_windows(side, side, tile, overlap)
        tiles = [np.dstack(3 * [preview(scene.read(window))]) for window in windows]
    yolo, threads = YOLO('yolo11n.yaml'), torch.get_num_threads()

    def run_yolo() -> None:
        for pixels in tiles:
            yolo.predict(pixels, imgsz=tile, device='cpu', verbose=False)

    # sar-mm's time includes reading the file, its coarser passes and merging. YOLO's does not.
    work: dict[str, Callable[[], Any]] = {'YOLO11n': run_yolo}
    for model, predictor in zip(arguments.models, predictors, strict=True):
        work[model.name] = partial(sar_mm.predict, predictor, path)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    best = dict.fromkeys(work, float('inf'))
    for _ in range(arguments.repeats):
        for name, job in work.items():
            # Ultralytics changes the number of threads when it starts.
            torch.set_num_threads(threads)
            start = clock()
            job()
            best[name] = min(best[name], clock() - start)
    rows = [[name, side**2 / 1e6 / s, best['YOLO11n'] / s] for name, s in best.items()]
    print(f'\n{hardware()}\n{format_table([["Model", "Megapixels a second", "Ratio"], *rows])}')


if __name__ == '__main__':
    main()
