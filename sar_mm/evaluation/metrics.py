"""mmengine metrics that score each class by name.

Each gives ``metric``, ``per_class`` in percent, and the ``weights`` of the classes in a mean.
A class with no test sample is left out.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric

from sar_mm.evaluation.average_precision import SceneResult, average_precision
from sar_mm.registry import METRICS


def no_scores() -> dict[str, Any]:
    """What stands for a metric's result when there is no test sample."""
    return dict(metric=None, per_class={}, weights={})


def score_scenes(scenes: Sequence[SceneResult], classes: Sequence[str]) -> dict[str, Any]:
    per_class = {
        name: 100 * precision
        for label, name in enumerate(classes)
        if (precision := average_precision(scenes, label)) is not None
    }
    return dict(metric='mAP50', per_class=per_class, weights=dict.fromkeys(per_class, 1))


def score_chips(pairs: Sequence[tuple[int, int]], classes: Sequence[str]) -> dict[str, Any]:
    """From each chip's true and predicted label."""
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    for true, predicted in pairs:
        confusion[true, predicted] += 1
    rows = zip(classes, confusion.diagonal().tolist(), confusion.sum(1).tolist(), strict=True)
    scored = [row for row in rows if row[2]]
    return dict(
        metric='top-1',
        per_class={name: 100 * right / count for name, right, count in scored},
        weights={name: count for name, _, count in scored},
        confusion=confusion.tolist(),
    )


@METRICS.register_module()
class MeanAP(BaseMetric):
    """AP at IoU 0.5. Every class weighs the same."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        for sample in data_samples:
            found, truth = sample['pred_instances'], sample['gt_instances']
            ignored = sample['ignored_instances']
            tensors = [found['bboxes'], found['scores'], found['labels']]
            tensors += [truth['bboxes'], truth['labels'], ignored['bboxes'], ignored['labels']]
            self.results.append([tensor.cpu().numpy() for tensor in tensors])

    def compute_metrics(self, results: list[list[np.ndarray]]) -> dict[str, Any]:
        scenes = [SceneResult(*arrays) for arrays in results]
        return score_scenes(scenes, self.dataset_meta['classes'])


@METRICS.register_module()
class TopOne(BaseMetric):
    """Top-1 accuracy, pooled over samples, and the confusion matrix with true classes as rows."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        self.results += [(int(s['gt_label']), int(s['pred_label'])) for s in data_samples]

    def compute_metrics(self, results: list[tuple[int, int]]) -> dict[str, Any]:
        return score_chips(results, self.dataset_meta['classes'])
