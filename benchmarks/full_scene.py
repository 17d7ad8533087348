"""The time and memory of ``predict`` on a scene of Sentinel-1's size, with two polarisations."""

from __future__ import annotations

from pathlib import Path

from benchmarks.common import benchmark_parser, command_cost, hardware, write_mosaic
from sar_mm.evaluation.results import format_table
from sar_mm.imagery import find_images

WIDTH, HEIGHT = 25_000, 16_700


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('detectors', type=Path, nargs='+')
    arguments = parser.parse_args()
    ships, out = find_images([arguments.data / 'ssdd/JPEGImages']), arguments.out / 'full-scene'
    scene = write_mosaic(out / 'scene.tif', ships, WIDTH, HEIGHT, bands=2)
    rows = [
        [model.name, *command_cost('predict', model, scene, '--out', out / 'found.csv')]
        for model in arguments.detectors
    ]
    print(f'{hardware()}\n{format_table([["Model", "Seconds", "Peak MB"], *rows])}')


if __name__ == '__main__':
    main()
