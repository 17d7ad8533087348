"""Average precision as COCO defines it, and precision and recall at a threshold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sar_mm.polygons import overlaps, upright_corners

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
    #: N×4×2 for the detections and for the truth. With both, IoU is that of the rotated boxes.
    corners: np.ndarray | None = None
    true_corners: np.ndarray | None = None
    megapixels: float = 0.0


class Curve(NamedTuple):
    """What a detector achieves at each threshold, from the highest down. Shares are 0 to 1."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    false_alarms: np.ndarray


def _overlaps(scene: SceneResult, found: np.ndarray, true: np.ndarray | slice) -> np.ndarray:
    if scene.corners is not None and scene.true_corners is not None:
        return overlaps(scene.corners[found], scene.true_corners[true])
    return overlaps(upright_corners(scene.boxes[found]), upright_corners(scene.true_boxes[true]))


def _within(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    return overlaps(upright_corners(boxes), upright_corners(regions), of_union=False)


def _match(scene: SceneResult, label: int, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """The scores of one class's detections that count, and which of them hit a target."""
    chosen = np.flatnonzero(scene.labels == label)
    chosen = chosen[np.argsort(-scene.scores[chosen], kind='stable')]
    boxes = scene.boxes[chosen]
    ious = _overlaps(scene, chosen, scene.true_labels == label)
    hits = np.zeros(len(boxes), dtype=bool)
    for row in np.flatnonzero((ious >= iou).any(axis=1)):
        best = ious[row].argmax()
        if ious[row, best] >= iou:
            hits[row] = True
            ious[:, best] = -1
    regions = scene.ignored_boxes[(scene.ignored_labels == label) | (scene.ignored_labels < 0)]
    counts = hits | ~(_within(boxes, regions) >= iou).any(axis=1)
    return scene.scores[chosen][counts], hits[counts]


def _count_targets(scenes: Sequence[SceneResult], labels: Sequence[int]) -> int:
    return sum(int(np.isin(scene.true_labels, labels).sum()) for scene in scenes)


def precision_recall_curve(
    scenes: Sequence[SceneResult], labels: Sequence[int], iou: float = 0.5
) -> Curve:
    """One point for each detection of these classes, which are pooled."""
    matches = [_match(scene, label, iou) for scene in scenes for label in labels]
    scores, hits = map(np.concatenate, zip((np.zeros(0), np.zeros(0, bool)), *matches, strict=True))
    order = np.argsort(-scores, kind='stable')
    found, reported = np.cumsum(hits[order]), np.arange(1, len(hits) + 1)
    recall = found / max(_count_targets(scenes, labels), 1)
    return Curve(scores[order], found / reported, recall, reported - found)


def operating_point(
    scenes: Sequence[SceneResult], labels: Sequence[int], min_score: float
) -> dict[str, float | None]:
    """What is reported at one threshold, for these classes pooled.

    Returns:
        ``precision`` and ``recall`` in percent, ``false_alarms`` and
        ``false_alarms_per_megapixel``. A ratio with nothing to divide by is ``None``.
    """
    curve = precision_recall_curve(scenes, labels)
    reported = int((curve.thresholds >= min_score).sum())
    false_alarms = int(curve.false_alarms[reported - 1]) if reported else 0
    targets, megapixels = _count_targets(scenes, labels), sum(s.megapixels for s in scenes)
    return dict(
        precision=100 * (reported - false_alarms) / reported if reported else None,
        recall=100 * (reported - false_alarms) / targets if targets else None,
        false_alarms=false_alarms,
        false_alarms_per_megapixel=false_alarms / megapixels if megapixels else None,
    )


def average_precision(scenes: Sequence[SceneResult], label: int, iou: float = 0.5) -> float | None:
    """One class's AP from 0 to 1, at 101 recall points; ``None`` if it has no target."""
    if not _count_targets(scenes, [label]):
        return None
    curve = precision_recall_curve(scenes, [label], iou)
    envelope = np.append(np.maximum.accumulate(curve.precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(curve.recall, RECALLS)].mean())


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
        hits = _overlaps(scene, order, slice(None)) >= 0.5
        excused = _within(scene.boxes[order], scene.ignored_boxes) >= 0.5
        labels = scene.labels[order].tolist()
        for true, column in zip(scene.true_labels.tolist(), hits.T, strict=True):
            said = labels[column.argmax()] if column.any() else -1
            mistakes[true, said] += said != true
        mistakes.update((-1, labels[row]) for row in np.flatnonzero(~hits.any(1) & ~excused.any(1)))
    return +mistakes
