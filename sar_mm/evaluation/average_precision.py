"""Average precision as COCO defines it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RECALLS = np.linspace(0, 1, 101)


class SceneResult(NamedTuple):
    """One scene's detections and truth. An ignored box with a negative label is of any class."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    true_boxes: np.ndarray
    true_labels: np.ndarray
    ignored_boxes: np.ndarray
    ignored_labels: np.ndarray


def _overlaps(boxes: np.ndarray, others: np.ndarray, of_union: bool = True) -> np.ndarray:
    """Each pair's intersection, as a share of its union or else of the first box."""
    first, second = boxes[:, None].astype(float), others[None].astype(float)
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(
        first[..., :2], second[..., :2]
    )
    shared = sides.clip(min=0).prod(-1)
    whole, other = ((box[..., 2:] - box[..., :2]).prod(-1) for box in (first, second))
    return shared / np.maximum(whole + other - shared if of_union else whole, 1e-12)


def _match(scene: SceneResult, label: int, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """The scores of one class's detections that count, and which of them hit a target."""
    chosen = np.flatnonzero(scene.labels == label)
    chosen = chosen[np.argsort(-scene.scores[chosen], kind='stable')]
    boxes = scene.boxes[chosen]
    overlaps = _overlaps(boxes, scene.true_boxes[scene.true_labels == label])
    hits = np.zeros(len(boxes), dtype=bool)
    for row in np.flatnonzero((overlaps >= iou).any(axis=1)):
        best = overlaps[row].argmax()
        if overlaps[row, best] >= iou:
            hits[row] = True
            overlaps[:, best] = -1
    regions = scene.ignored_boxes[(scene.ignored_labels == label) | (scene.ignored_labels < 0)]
    counts = hits | ~(_overlaps(boxes, regions, of_union=False) >= iou).any(axis=1)
    return scene.scores[chosen][counts], hits[counts]


def average_precision(scenes: Sequence[SceneResult], label: int, iou: float = 0.5) -> float | None:
    """One class's AP from 0 to 1, at 101 recall points; ``None`` if it has no target."""
    targets = sum(int((scene.true_labels == label).sum()) for scene in scenes)
    if not targets:
        return None
    scores, hits = map(np.concatenate, zip(*(_match(s, label, iou) for s in scenes), strict=True))
    found = np.cumsum(hits[np.argsort(-scores, kind='stable')])
    precision = found / np.arange(1, len(found) + 1)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(found / targets, RECALLS)].mean())


def coco_summary(scenes: Sequence[SceneResult], num_classes: int) -> dict[str, float]:
    """COCO's headline figures in percent. A scene may have more than COCO's 100 boxes."""
    by_iou = {}
    for percent in range(50, 100, 5):
        found = [average_precision(scenes, label, percent / 100) for label in range(num_classes)]
        by_iou[percent] = 100 * float(np.mean([value for value in found if value is not None]))
    return dict(AP=float(np.mean(list(by_iou.values()))), AP50=by_iou[50], AP75=by_iou[75])


def confusions(scenes: Sequence[SceneResult], min_score: float) -> Counter[tuple[int, int]]:
    """Mistakes by true and predicted label, with -1 for background. A target's best box counts."""
    mistakes: Counter[tuple[int, int]] = Counter()
    for scene in scenes:
        order = np.argsort(-scene.scores, kind='stable')[: (scene.scores >= min_score).sum()]
        hits = _overlaps(scene.boxes[order], scene.true_boxes) >= 0.5
        excused = _overlaps(scene.boxes[order], scene.ignored_boxes, of_union=False) >= 0.5
        labels = scene.labels[order].tolist()
        for true, column in zip(scene.true_labels.tolist(), hits.T, strict=True):
            said = labels[column.argmax()] if column.any() else -1
            mistakes[true, said] += said != true
        mistakes.update((-1, labels[row]) for row in np.flatnonzero(~hits.any(1) & ~excused.any(1)))
    return +mistakes
