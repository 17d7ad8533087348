"""What a report shows of a model at work on its test data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, zip_longest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.samples import Sample, share_of
from sar_mm.engine.data import recorded_test_data
from sar_mm.errors import DataError
from sar_mm.evaluation.average_precision import SceneResult, confusions, precision_recall_curve
from sar_mm.evaluation.figures import embed
from sar_mm.evaluation.page import ChipExample, Run, SceneExample
from sar_mm.evaluation.saliency import saliency
from sar_mm.imagery import Window, image_size, preview
from sar_mm.inference.inferencer import CHIPS_PER_BATCH, Inferencer
from sar_mm.inference.scoring import scene_results
from sar_mm.progress import progress
from sar_mm.protocol import Protocol

#: How much of the test set a report reads, whatever its size.
TARGETS_READ, SCENES_READ, PIXELS_READ = 600, 60, 2 * 10**8
CHIPS_SHOWN, MISTAKES_SHOWN, SCENES_SHOWN = 12, 4, 6
#: Of a larger scene, a picture shows a square of this side.
SIDE_SHOWN = 1024


def add_examples(run: Run, work_dir: Path, saved: ModelFile) -> None:
    """Add t-SNE, pictures and, for scenes, confusions and the precision-recall curve."""
    dataset = recorded_test_data(work_dir, saved)
    if not dataset.samples:
        raise DataError(f"{dataset.data_root} has no test sample of the model's classes.")
    model = Inferencer(saved, reading=dataset.reading)
    with torch.no_grad():
        add = _add_scenes if saved.task == 'detection' else _add_chips
        add(run, model, _in_turns(dataset.samples, saved.protocol))


def _in_turns(samples: Sequence[Sample], protocol: Protocol) -> list[Sample]:
    """In a seeded order in which the classes take turns, and scenes with no target come last."""
    groups = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: share_of(f'report/{sample.id}', 0)):
        labels = [protocol.index(name) for name in sample.names if name in protocol]
        groups[max(labels, default=len(protocol.classes))].append(sample)
    return list(filter(None, chain(*zip_longest(*(groups[label] for label in sorted(groups))))))


def _add_embedding(run: Run, features: list[Tensor], labels: np.ndarray) -> None:
    points = embed(torch.cat(features)[:TARGETS_READ].float().cpu().numpy()) if features else None
    if points is None:
        run.notes.append('There are too few test targets or classes for t-SNE.')
    else:
        run.embedding = points, labels[:TARGETS_READ]


def _add_chips(run: Run, model: Inferencer, samples: Sequence[Sample]) -> None:
    samples = samples[:TARGETS_READ]
    inputs = model.prepare([model.read_chip(sample.path, sample.window) for sample in samples])[0]
    batches = progress(inputs.split(CHIPS_PER_BATCH), 'batch')
    answers = [model.classifier.classify_chips(batch) for batch in batches]
    scores, predicted = torch.cat([answer.probabilities for answer in answers]).max(1)
    true = np.array([model.saved.protocol.index(sample.names[0]) for sample in samples])
    _add_embedding(run, [answer.embeddings for answer in answers], true)

    right = predicted.cpu().numpy() == true
    mistakes = np.flatnonzero(~right)[:MISTAKES_SHOWN].tolist()
    shown = np.flatnonzero(right)[: CHIPS_SHOWN - len(mistakes)].tolist() + mistakes
    run.saliency, heats = saliency(model.classifier, inputs[shown], predicted[shown])
    for row, heat in zip(shown, heats.cpu().numpy(), strict=True):
        pixels = inputs[row, 0].cpu().numpy()
        # Rows and columns of one value are padding.
        part = np.ix_(*(np.ptp(pixels, axis) > 0 for axis in (1, 0))) if np.ptp(pixels) else ...
        picture, name = preview(pixels[part] - pixels[part].min()), samples[row].id
        answer = int(true[row]), int(predicted[row]), float(scores[row])
        run.chips.append(ChipExample(name, picture, heat[part], *answer))


def _add_scenes(run: Run, model: Inferencer, samples: Sequence[Sample]) -> None:
    pixels_read = accumulate(np.prod(image_size(sample.path)) for sample in samples[:SCENES_READ])
    chosen = samples[: max(1, sum(int(total) <= PIXELS_READ for total in pixels_read))]
    results, threshold = scene_results(model, chosen), model.detector.default_min_score
    features: list[Tensor] = []
    labels: list[int] = []
    for sample, result in zip(chosen, results, strict=True):
        if len(run.scenes) == SCENES_SHOWN and len(labels) >= TARGETS_READ:
            break
        with model.open(sample.path) as scene:
            window = _window_shown(result, scene.width, scene.height)
            pixels = scene.read(window)
        if len(run.scenes) < SCENES_SHOWN:
            run.scenes.append(SceneExample(sample.id, preview(pixels), window, result, threshold))
        boxes, sides = (
            result.true_boxes - np.tile(window[:2], 2),
            np.subtract(window[2:], window[:2]),
        )
        inside = (boxes[:, :2] >= 0).all(1) & (boxes[:, 2:] <= sides).all(1)
        if inside.any() and len(labels) < TARGETS_READ:
            inputs, (magnified,) = model.prepare([pixels])
            scaled = boxes[inside][:TARGETS_READ] * np.tile(
                magnified * pixels.shape[::-1] / sides, 2
            )
            features.append(model.detector.box_embeddings(inputs, inputs.new_tensor(scaled)))
            labels += result.true_labels[inside][:TARGETS_READ].tolist()
    _add_embedding(run, features, np.array(labels))

    true = np.concatenate([result.true_labels for result in results])
    counts = np.diag(np.bincount(true, minlength=len(run.classes) + 1))
    for (label, said), count in confusions(results, threshold).items():
        counts[label, said] += count
        counts[label, label] -= count * (label >= 0)
    run.confusion, run.threshold = counts, threshold
    run.curves = {
        label: precision_recall_curve(results, [label]) for label in np.unique(true).tolist()
    }
    run.confusion_of = (
        f'The last model on {len(chosen)} of {len(samples)} test scenes, '
        f'at score {threshold:.2f} and IoU 0.5'
    )


def _window_shown(result: SceneResult, width: int, height: int) -> Window:
    """The whole scene, or the part around its first target."""
    sides = np.minimum([width, height], SIDE_SHOWN)
    centre = result.true_boxes[0].reshape(2, 2).mean(0) if len(result.true_boxes) else np.zeros(2)
    x, y = np.clip(centre - sides / 2, 0, [width, height] - sides).astype(int).tolist()
    return x, y, x + int(sides[0]), y + int(sides[1])
