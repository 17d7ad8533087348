"""mmengine metrics that score each class by name.

Each gives ``metric``, ``per_class`` in percent, and the ``weights`` of the classes in a mean.
A class with no test sample is left out. For logs and hooks, the mean is also under the metric's
name, as ``mAP50``, and each class's score under that name and its own, as ``mAP50/ship``.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.structures import BaseDataElement, InstanceData

from sar_mm.evaluation.average_precision import SceneResult, average_precision
from sar_mm.polygons import upright_corners
from sar_mm.registry import METRICS


def no_scores() -> dict[str, Any]:
    """What stands for a metric's result when there is no test sample."""
    return dict(metric=None, per_class={}, weights={})


def chip_sample(info: Mapping[str, Any], classes: int, scores: np.ndarray | None = None) -> Any:
    """A chip's label and prediction, as mmpretrain's metrics and hooks take them.

    Args:
        scores: The predicted probabilities. Without them, the prediction is the label.
    """
    from mmpretrain.structures import DataSample

    row = torch.tensor(np.eye(classes)[info['gt_label']] if scores is None else scores)
    meta = dict(img_path=info['img_path'], img_id=info['sample_idx'], window=info['window'])
    sample = DataSample(metainfo=meta).set_gt_label(info['gt_label'])
    return sample.set_pred_score(row).set_pred_label(int(row.argmax()))


def scene_sample(info: Mapping[str, Any], found: Any = None, rotated: bool = False) -> Any:
    """A scene's labels and detections, as mmdet's metrics and hooks take them.

    Args:
        found: Arrays of ``boxes``, ``scores``, ``labels`` and ``corners``. Without them, the
            detections are the labels.
        rotated: Score the rotated boxes.
    """

    def labelled(ignored: bool) -> InstanceData:
        chosen = [box for box in info['instances'] if bool(box['ignore_flag']) == ignored]
        boxes = np.array([box['bbox'] for box in chosen], dtype=float).reshape(-1, 4)
        corners = upright_corners(boxes)
        for row, box in zip(corners, chosen, strict=True):
            row[:] = row if box.get('corners') is None else box['corners']
        labels = torch.tensor([box['bbox_label'] for box in chosen], dtype=torch.long)
        return InstanceData(bboxes=torch.tensor(boxes), labels=labels, corners=corners)

    truth = labelled(False)
    if found is None:
        predicted = InstanceData(**dict(truth.items()), scores=torch.ones(len(truth)))
    else:
        arrays = dict(bboxes=found.boxes, scores=found.scores, labels=found.labels)
        predicted = InstanceData(**{name: torch.tensor(array) for name, array in arrays.items()})
        predicted.corners = found.corners
    meta = dict(img_path=info['img_path'], img_id=info['sample_idx'], rotated=rotated)
    meta.update(ori_shape=(info['height'], info['width']), instances=info['instances'])
    return BaseDataElement(
        metainfo=meta,
        pred_instances=predicted,
        gt_instances=truth,
        ignored_instances=labelled(True),
    )


def _with_scalars(scores: dict[str, Any]) -> dict[str, Any]:
    name, per_class = scores['metric'], scores['per_class']
    mean = fmean(per_class.values(), list(scores['weights'].values())) if per_class else 0.0
    return {name: mean, **{f'{name}/{key}': value for key, value in per_class.items()}, **scores}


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
    """AP at IoU 0.5. Every class has the same weight."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        for sample in data_samples:
            found, truth = sample['pred_instances'], sample['gt_instances']
            ignored = sample['ignored_instances']
            tensors = [found['bboxes'], found['scores'], found['labels']]
            tensors += [truth['bboxes'], truth['labels'], ignored['bboxes'], ignored['labels']]
            corners = [found['corners'], truth['corners']] if sample.get('rotated') else []
            self.results.append([tensor.cpu().numpy() for tensor in tensors] + corners)

    def compute_metrics(self, results: list[list[Any]]) -> dict[str, Any]:
        scenes = [SceneResult(*arrays) for arrays in results]
        return _with_scalars(score_scenes(scenes, self.dataset_meta['classes']))


@METRICS.register_module()
class TopOne(BaseMetric):
    """Top-1 accuracy, pooled over samples, and the confusion matrix with true classes as rows."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        self.results += [(int(s['gt_label']), int(s['pred_label'])) for s in data_samples]

    def compute_metrics(self, results: list[tuple[int, int]]) -> dict[str, Any]:
        return _with_scalars(score_chips(results, self.dataset_meta['classes']))
