"""The analyst's speed targets. Run it with nothing else on the machine."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.apis import inference_detector
from mmengine import Config, DefaultScope
from mmengine.dataset import Compose, default_collate
from mmpretrain import ImageClassificationInferencer

import sar_mm
from benchmarks.common import benchmark_parser, command_cost, hardware, seconds, write_mosaic
from sar_mm.apis.predictor import Predictor
from sar_mm.checkpoint import ModelFile
from sar_mm.evaluation.results import format_table
from sar_mm.imagery import Scaling, Scene, find_images, load_image, tile_windows
from sar_mm.models import restore_model
from sar_mm.registry import SCOPE


def test_pipeline(saved: ModelFile) -> list[dict[str, Any]]:
    steps = saved.config['test_dataloader']['dataset']['pipeline']
    return [step for step in steps if not step['type'].endswith('LoadAnnotations')]


def against_mmpretrain(model: Path, chips: Path) -> list[Any]:
    """The same model and files. Both sides have loaded the model beforehand."""
    saved, paths = ModelFile.load(model), find_images([chips])
    scaling, stock, predictor = Scaling(**saved.scaling), restore_model(saved), Predictor(model)

    class Inferencer(ImageClassificationInferencer):
        def _init_pipeline(self, cfg: Any) -> Compose:
            return Compose(test_pipeline(saved))

        def preprocess(self, inputs: list[str], batch_size: int = 1) -> Any:
            packed = (self.pipeline(dict(img=load_image(path, scaling))) for path in inputs)
            return map(default_collate, self._get_chunk_data(packed, batch_size))

    with DefaultScope.overwrite_default_scope(SCOPE):
        stock._config = Config(dict(saved.config, default_scope=SCOPE))
        inferencer = Inferencer(stock, pretrained=False, classes=saved.protocol.classes)
        theirs = seconds(lambda: inferencer(list(map(str, paths))))
    ours = seconds(lambda: sar_mm.predict(predictor, chips))
    return [f'{len(paths)} chips, ImageClassificationInferencer', theirs, ours, theirs / ours]


def against_mmdet(model: Path, path: Path) -> list[Any]:
    """The same model and tiles. mmdet's side neither merges seams nor writes records."""
    saved, predictor = ModelFile.load(model), Predictor(model)
    stock = restore_model(saved)
    stock.cfg = Config(saved.config)
    with DefaultScope.overwrite_default_scope(SCOPE):
        pipeline = Compose([dict(type='mmdet.PackDetInputs')])
    tile, overlap = predictor.tiling['tile'], predictor.tiling['overlap']

    def tile_by_tile() -> None:
        with Scene(path, predictor.scaling) as scene:
            for window in tile_windows(scene.width, scene.height, tile, overlap):
                inference_detector(stock, np.ascontiguousarray(scene.read(window)), pipeline)

    theirs = seconds(tile_by_tile)
    ours = seconds(lambda: sar_mm.predict(predictor, path))
    return [f'{path.stem} scene, inference_detector', theirs, ours, theirs / ours]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('classifier', type=Path, help='from `fit` on some of MSTAR, without ZIL131')
    parser.add_argument('detector', type=Path, help='from `fit` on SSDD')
    parser.add_argument('--parts', nargs='+', default=['extend', 'chips', 'tiles', 'large'])
    arguments = parser.parse_args()
    out, parts = arguments.out / 'speed', arguments.parts
    ships = find_images([arguments.data / 'ssdd/JPEGImages'])

    def mosaic(side: int) -> Path:
        return write_mosaic(out / f'{side}px.tif', ships, side)

    ratios: list[list[Any]] = [['Work and baseline', 'Baseline s', 'sar-mm s', 'Ratio']]
    costs: list[list[Any]] = [['Command, start-up included', 'Seconds', 'Peak MB']]
    if 'extend' in parts:
        shutil.rmtree(out / 'extended', ignore_errors=True)
        new = arguments.data / 'mstar/train/ZIL131'
        cost = command_cost(
            'extend', arguments.classifier, new, '--out', out / 'extended/model.pth'
        )
        costs += [['--help', *command_cost('--help')], ['extend, 299 chips', *cost]]
    if 'chips' in parts:
        ratios.append(against_mmpretrain(arguments.classifier, arguments.data / 'mstar/test'))
    if 'tiles' in parts:
        ratios += [against_mmdet(arguments.detector, mosaic(side)) for side in (4000, 6325)]
    for side in (6325, 20000) if 'large' in parts else ():
        cost = command_cost(
            'predict', arguments.detector, mosaic(side), '--out', out / 'found.json'
        )
        costs.append([f'predict, {side} px square, 16-bit', *cost])
    print(f'\n{hardware()}\n{format_table(ratios)}\n\n{format_table(costs)}')


if __name__ == '__main__':
    main()
