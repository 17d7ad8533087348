"""``report``: one self-contained HTML page about one run or several."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sar_mm.apis.describing import format_info, info
from sar_mm.apis.outputs import output_path
from sar_mm.apis.predicting import CONFIDENT
from sar_mm.apis.predictor import Predictor
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.samples import share_of
from sar_mm.engine.data import recorded_test_data
from sar_mm.engine.work_dir import MODEL_FILE, RESULTS_FILE
from sar_mm.errors import ConfigError, DataError, SarMMError
from sar_mm.evaluation.average_precision import SceneResult, confusions
from sar_mm.evaluation.figures import embed
from sar_mm.evaluation.page import ChipExample, Run, SceneExample, render
from sar_mm.evaluation.results import FIGURES
from sar_mm.evaluation.saliency import saliency
from sar_mm.files import atomic_write
from sar_mm.imagery import load_image, preview
from sar_mm.inference.inferencer import CHIPS_PER_BATCH
from sar_mm.inference.tiling import Found, merge, place
from sar_mm.progress import progress

#: How many test targets and scenes a report reads, whatever the size of the test set.
TARGETS_READ, SCENES_READ = 600, 60
CHIPS_SHOWN, MISTAKES_SHOWN, SCENES_SHOWN = 12, 4, 6

Info = dict[str, Any]


def report(work_dirs: str | Path | Iterable[str | Path], out: str | Path) -> Path:
    """Write one HTML page about finished runs, and give its path.

    Where a run's model or test data is gone, the page says so and shows the rest.
    """
    target = output_path(out, ['.html', '.htm'])
    given = [work_dirs] if isinstance(work_dirs, (str, Path)) else work_dirs
    folders = list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in given))
    if not folders:
        raise ConfigError('No work dir was given.')
    shared = os.path.commonpath([folder.parent for folder in folders])
    runs = [Run(str(folder.relative_to(shared)), _results(folder)) for folder in folders]
    for run, folder in zip(runs, folders, strict=True):
        _fill(run, folder / MODEL_FILE)
    with atomic_write(target) as stream:
        stream.write(render(runs).encode(errors='backslashreplace'))
    return target


def _results(folder: Path) -> dict[str, Any]:
    path = folder / RESULTS_FILE
    if not path.is_file():
        raise DataError(
            f'{folder} has no {RESULTS_FILE}: name the work dir of a finished run, such as one '
            'that fit or extend kept with --work-dir.'
        )

    def scores(source: Any, keys: Iterable[str]) -> dict[str, float | None]:
        return {key: None if source[key] is None else float(source[key]) for key in keys}

    try:
        stored = json.loads(path.read_bytes())
        phases = [
            dict(
                scores(phase, ('all', 'old', 'new')),
                phase=int(phase['phase']),
                seconds=float(phase['seconds']),
                per_class=scores(phase['per_class'], phase['per_class']),
            )
            for phase in stored['phases']
        ]
        return dict(
            scores(stored, FIGURES),
            metric=stored['metric'] and str(stored['metric']),
            phases=phases,
            confusion=np.array(stored['phases'][-1].get('confusion', ()), dtype=int),
        )
    except (ValueError, LookupError, TypeError) as error:
        raise DataError(f'{path} is damaged, or was not written by sar-mm.') from error


def _fill(run: Run, model: Path) -> None:
    """Add what the model file and its test data can tell."""
    run.classes = list(run.results['phases'][-1]['per_class'])
    if not run.results['metric']:
        run.notes.append('No phase was scored, because the run had no test data.')
    try:
        saved = ModelFile.load(model)
        run.classes, run.config = saved.protocol.classes, saved.config
        lines = format_info(info(model)).split('\n')[1:]
        run.facts = {key: value for key, _, value in (line.partition(': ') for line in lines)}
        predictor = Predictor(saved)
        samples = _test_samples(model.parent, saved)
        with torch.no_grad():
            (_add_scenes if saved.task == 'detection' else _add_chips)(run, predictor, samples)
    except (SarMMError, OSError) as error:
        run.notes.append(f't-SNE and examples need the model and its test data. {error}')
    if run.results['confusion'].shape == (len(run.classes),) * 2:
        run.confusion = run.results['confusion']
        run.confusion_of = f'All {run.results["confusion"].sum()} test chips, after the last phase'


def _test_samples(work_dir: Path, saved: ModelFile) -> list[Info]:
    dataset = recorded_test_data(work_dir, saved, tiled=True)
    if not dataset.data_list:
        raise DataError(f"{dataset.data_root} has no test sample of the model's classes.")
    return dataset.data_list


def _spread(samples: Sequence[Info]) -> list[Info]:
    """In a seeded order in which the classes take turns."""
    groups = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: share_of(f'report/{sample["img_id"]}', 0)):
        labels = [box['bbox_label'] for box in sample.get('instances', ())]
        groups[sample.get('gt_label', max(labels, default=-1))].append(sample)
    # Scenes with no target come last in each round.
    in_order = [groups[label] for label in sorted(groups, key=lambda label: (label < 0, label))]
    return [sample for sample in chain(*zip_longest(*in_order)) if sample]


def _pixels(sample: Info) -> np.ndarray:
    return load_image(sample['img_path'], sample['scaling'], sample['window'])


def _add_embedding(run: Run, features: Sequence[Tensor], labels: np.ndarray) -> None:
    points = embed(torch.cat(list(features))[:TARGETS_READ].cpu().numpy()) if features else None
    if points is None:
        run.notes.append('There are too few test targets or classes for t-SNE.')
    else:
        run.embedding = points, labels[:TARGETS_READ]


def _add_chips(run: Run, predictor: Predictor, samples: Sequence[Info]) -> None:
    samples, model = _spread(samples)[:TARGETS_READ], predictor.classifier
    inputs = predictor.prepare([_pixels(sample) for sample in samples])[0]
    batches = progress(inputs.split(CHIPS_PER_BATCH), 'batch')
    answers = [model.classify_chips(batch) for batch in batches]
    scores, predicted = torch.cat([answer.probabilities for answer in answers]).max(1)
    true = np.array([sample['gt_label'] for sample in samples])
    _add_embedding(run, [answer.embeddings for answer in answers], true)

    right = predicted.cpu().numpy() == true
    mistakes = np.flatnonzero(~right)[:MISTAKES_SHOWN].tolist()
    shown = np.flatnonzero(right)[: CHIPS_SHOWN - len(mistakes)].tolist() + mistakes
    run.saliency, heats = saliency(model, inputs[shown], predicted[shown])
    run.chips = [
        ChipExample(
            samples[row]['sample'].id,
            preview((inputs[row, 0] - inputs[row].min()).cpu().numpy()),
            heat,
            int(true[row]),
            int(predicted[row]),
            float(scores[row]),
        )
        for row, heat in zip(shown, heats.cpu().numpy(), strict=True)
    ]


def _add_scenes(run: Run, predictor: Predictor, samples: Sequence[Info]) -> None:
    chosen = _spread(samples)[:SCENES_READ]
    results: list[SceneResult] = []
    examples: list[SceneExample] = []
    features: list[Tensor] = []
    for sample in progress(chosen, 'scene'):
        pixels = _pixels(sample)
        (height, width), (inputs, magnified) = pixels.shape, predictor.prepare([pixels])
        scale = np.tile(magnified[0], 2)
        (detections,) = predictor.detector.detect(inputs, CONFIDENT)
        found = Found(*(x.cpu().numpy() for x in detections)).scaled(1 / magnified[0])
        found = merge([place(found, (0, 0, width, height), (width, height), 0)], by_class=False)
        result = SceneResult(*found[:3], *_boxes(sample, False), *_boxes(sample, True))
        results.append(result)
        if len(examples) < SCENES_SHOWN:
            examples.append(SceneExample(sample['sample'].id, preview(pixels), result))
        if len(result.true_boxes) and sum(map(len, features)) < TARGETS_READ:
            boxes = inputs.new_tensor((result.true_boxes * scale)[:TARGETS_READ])
            features.append(predictor.detector.box_embeddings(inputs, boxes))
    true = np.concatenate([result.true_labels for result in results])
    _add_embedding(run, features, true)

    counts = np.diag(np.bincount(true, minlength=len(run.classes) + 1))
    for (label, said), count in confusions(results, CONFIDENT).items():
        counts[label, said] += count
        counts[label, label] -= count * (label >= 0)
    run.scenes, run.confusion = examples, counts
    run.confusion_of = (
        f'The last model on {len(chosen)} of {len(samples)} test scenes or tiles, '
        f'at score {CONFIDENT} and IoU 0.5'
    )


def _boxes(sample: Info, ignored: bool) -> tuple[np.ndarray, np.ndarray]:
    chosen = [box for box in sample['instances'] if box['ignore_flag'] == ignored]
    corners = np.array([box['bbox'] for box in chosen], dtype=float).reshape(-1, 4)
    return corners, np.array([box['bbox_label'] for box in chosen], dtype=int)
