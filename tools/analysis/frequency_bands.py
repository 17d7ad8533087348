"""Compare two detectors' pyramids: the Wasserstein distance by band and level, and the maps."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sar_mm.apis.scripts import plain_errors
from sar_mm.errors import ConfigError


def compare(
    models: Sequence[str],
    scenes: Sequence[str],
    out: Path,
    wavelet: str,
    count: int,
    relative: bool,
) -> str:
    """Write the table and both figures, and give the table."""
    from sar_mm.apis.predictor import Predictor
    from sar_mm.evaluation import figures, frequency
    from sar_mm.files import atomic_write
    from sar_mm.imagery import find_images, load_image
    from sar_mm.models.wavelets import require_orthogonal

    require_orthogonal(wavelet)
    if count < 1:
        raise ConfigError(f'--count is at least 1, not {count}.')
    paths = find_images(scenes)
    paths = paths[:: -(-len(paths) // count)]
    predictors = [Predictor(model) for model in models]
    for model, predictor in zip(models, predictors, strict=True):
        if predictor.task != 'detection':
            raise ConfigError(f'{model} classifies chips, so it has no pyramid to compare.')
    tile = min(predictor.tiling['tile'] for predictor in predictors)
    window = 0, 0, tile, tile

    def pyramid(predictor: Predictor, path: Path) -> list[Any]:
        inputs, _ = predictor.prepare([load_image(path, predictor.scaling, window)])
        return [maps[0].detach().cpu().numpy() for maps in predictor.model.outputs(inputs).features]

    def pair(path: Path) -> list[list[Any]]:
        return [pyramid(predictor, path) for predictor in predictors]

    distances = frequency.band_distances(map(pair, paths), wavelet, relative)
    table = frequency.format_distances(distances)
    pixels = load_image(paths[0], predictors[0].scaling, window)
    maps = figures.feature_chart(pixels, pair(paths[0]), models, wavelet)
    for name, content in {
        'distances.md': f'{table}\n'.encode(),
        'distances.png': figures.encoded(figures.distance_chart(distances, models), 'png'),
        'feature_maps.png': figures.encoded(maps, 'png'),
    }.items():
        with atomic_write(out.expanduser() / name) as stream:
            stream.write(content)
    return table


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('models', nargs=2, metavar='MODEL', help='such as teacher and student')
    parser.add_argument('scenes', nargs='+', metavar='SCENE', help='image files and folders')
    parser.add_argument('--out', type=Path, required=True, metavar='DIR')
    parser.add_argument('--wavelet', default='haar')
    parser.add_argument('--count', type=int, default=50, help='the most scenes to average over')
    parser.add_argument('--relative', action='store_true', help="in units of each band's spread")
    arguments = parser.parse_args(argv)
    with plain_errors():
        print(compare(**vars(arguments)))


if __name__ == '__main__':
    main()
