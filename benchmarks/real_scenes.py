"""The recommended detector on real scenes, through `fit` and `extend` with default settings.

A model that is already in the output folder is not trained again.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

import sar_mm
from benchmarks.common import benchmark_parser, hardware, run
from benchmarks.real_data import CLASSES, build_folders
from sar_mm.apis.scoring import held_out_samples, scene_results
from sar_mm.checkpoint import ModelFile
from sar_mm.evaluation.average_precision import precision_recall_curve
from sar_mm.evaluation.results import format_table
from sar_mm.models.two_stage.box_classifier import BoxClassifier
from sar_mm.models.two_stage.network import Head

Rows = Iterator[tuple[str, Any]]
#: False ships are counted at the thresholds that give these recalls on SSDD's test split.
RECALLS = 0.8, 0.9
#: Fine-tuning, ERD and HFKR, as changes to HFKR's fast recipe for later phases.
PAPER_METHODS: dict[str, dict[str, Any]] = {
    'fine-tuning': {'model.distillers': None, 'model.bbox_head.train_old_outputs': True},
    'fine-tuning with the wavelet loss': {
        'model.distillers.response': None,
        'model.bbox_head.train_old_outputs': True,
    },
    'ERD': {'model.distillers.features': None},
    'HFKR (ERD with the wavelet loss)': {},
}
#: Each part of a trained model is switched off by setting these weights.
ABLATIONS: dict[str, dict[str, Any]] = {
    'the recogniser': {'boxes.types': 0},
    "the ships' coarse level": {'heads.0.levels': [1, 0, 0, 0]},
    'label offsets': {'.shift': 0},
}


class Benchmark:
    def __init__(self, out: Path) -> None:
        self.out, self.data = out, out / 'data'

    def learned(self, name: str, data: str, previous: Path | None = None, **options: Any) -> Path:
        model, start = self.out / f'{name}.pth', (time.perf_counter(), time.process_time())
        if not model.exists():
            if previous:
                sar_mm.extend(previous, self.data / data, model, **options)
            else:
                sar_mm.fit(self.data / data, model, **options)
            wall, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
            print(f'{name}: {wall:.0f} s, {cpu:.0f} CPU seconds', flush=True)
        return model

    def first(self) -> Path:
        return self.learned('1-ship', 'ship')

    def false_ships(self, model: Path, *folders: str) -> str:
        predictor = sar_mm.Predictor(model)
        samples = held_out_samples(self.data / 'ship', predictor).samples
        curve = precision_recall_curve(scene_results(predictor, samples), [0])
        found = sar_mm.predict(predictor, [self.data / name for name in folders], min_score=0.02)
        scores = np.array([row['score'] for row in found if row['label'] == 'ship'])
        counts = [f'{(scores >= predictor.detector.default_min_score).sum()} by default']
        for recall in RECALLS:
            reached = curve.thresholds[curve.recall >= recall]
            count = (scores >= reached[0]).sum() if len(reached) else 'not reached'
            counts.append(f'{count} at recall {recall:.0%}')
        return ', '.join(counts)

    def ssdd(self) -> Rows:
        scores = sar_mm.evaluate(self.first(), self.data / 'ship')
        yield 'SSDD mAP50', scores['all']
        yield 'SSDD COCO AP', scores['coco']['AP']
        for key in ('threshold', 'precision', 'recall', 'false_alarms_per_megapixel'):
            yield f'SSDD {key}', scores[key]
        yield "RSAR's ships", sar_mm.evaluate(self.first(), self.data / 'rsar')['all']

    def rotated(self) -> Rows:
        model = self.learned('rotated', 'rotated')
        yield 'SSDD rotated mAP50', sar_mm.evaluate(model, self.data / 'rotated')['all']

    def land(self) -> Rows:
        yield 'False ships on all land', self.false_ships(self.first(), 'land-taught', 'land-held')
        yield 'On held-out land', self.false_ships(self.first(), 'land-held')
        corrected = self.learned('corrected', 'land-taught', self.first())
        yield 'There, after teaching other land', self.false_ships(corrected, 'land-held')
        yield 'SSDD mAP50 after that', sar_mm.evaluate(corrected, self.data / 'ship')['all']

    def last(self) -> Path:
        model = self.first()
        for number, name in enumerate(CLASSES[1:], 2):
            model = self.learned(f'{number}-{name}', name, model)
        return model

    def ablation(self) -> Rows:
        def accept(classifier: BoxClassifier, features: Tensor) -> tuple[Tensor, Tensor]:
            ones = features.new_ones(len(features), len(classifier.types))
            return ones, ones

        def keep(head: Head, image: Tensor, corners: Tensor) -> tuple[Tensor, Tensor]:
            return corners, corners.new_ones(len(corners))

        with patch.object(Head, 'refine', keep):
            yield from self._by_class('Without the refiner', self.last())
        with patch.object(BoxClassifier, 'verify', accept):
            yield from self._by_class('Without the verifier', self.last())
        for part, changes in ABLATIONS.items():
            saved = ModelFile.load(self.last())
            for name, tensor in saved.weights.items():
                for ending in filter(name.endswith, changes):
                    saved.weights[name] = torch.tensor(changes[ending]).to(tensor).expand_as(tensor)
            saved.save(self.out / 'ablated.pth', overwrite=True)
            yield from self._by_class(f'Without {part}', self.out / 'ablated.pth')

    def phases(self) -> Rows:
        model = self.last()
        yield from self._by_class('Four phases', model)
        for name in CLASSES:
            own = sar_mm.evaluate(model, self.data / name)['per_class'][name]
            yield f'Four phases: {name}, on its own scenes', own
        # The bridges came from RSAR too, and its ships were not labelled in that lesson.
        for title, one in ('One phase', self.first()), ('Four phases', model):
            scores = sar_mm.evaluate(one, self.data / 'rsar')
            yield f"{title}: RSAR's ships", scores['per_class']['ship']
            yield f"{title}: recall of RSAR's ships", scores['recall']

    def joint(self) -> Rows:
        yield from self._by_class('Joint training', self.learned('joint', 'all'))

    def papers(self) -> Rows:
        sources = {name: dict(type='VOC', folder=name, classes=[name]) for name in CLASSES}
        common = dict(sources=dict(sources, _delete_=True))
        base = self.out / 'papers/base'
        run('hfkr/gfl-fast_ssdd_1.py', self.data, base, common)
        for number, (method, changes) in enumerate(PAPER_METHODS.items()):
            folder = self.out / f'papers/{number}'
            overrides = {**common, 'phases': [[name] for name in CLASSES], **changes}
            # The later lessons have 5 to 15 scenes, so three epochs would be a handful of steps.
            overrides['train_cfg.max_epochs'] = 100
            config = 'hfkr/gfl-fast_ssdd-composed_1+2.py'
            run(config, self.data, folder, overrides, base / 'model.pth')
            yield from self._by_class(method, folder / 'model.pth')

    def _by_class(self, title: str, model: Path) -> Rows:
        scores = sar_mm.evaluate(model, self.data / 'all')
        yield from ((f'{title}: {name}', value) for name, value in scores['per_class'].items())
        yield f'{title}: mean', scores['all']
        yield f'{title}: COCO AP', scores['coco']['AP']


def main() -> None:
    parts = ['ssdd', 'land', 'phases', 'ablation', 'rotated', 'joint', 'papers']
    parser = benchmark_parser(__doc__)
    parser.add_argument('--parts', nargs='+', default=parts, choices=parts)
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.out / 'real')
    build_folders(arguments.data, benchmark.data)
    for part in arguments.parts:
        rows = [['Real scenes', 'Measured'], *map(list, getattr(benchmark, part)())]
        print(f'\n{hardware()}\n{format_table(rows)}', flush=True)


if __name__ == '__main__':
    main()
