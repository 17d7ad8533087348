import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sar_mm.evaluation.average_precision import (
    SceneResult,
    average_precision,
    coco_summary,
    confusions,
    operating_point,
)

NONE = np.zeros((0, 4)), np.zeros(0, int)


def random_scene(rng):
    def boxes(count):
        corners = rng.uniform(0, 100, (count, 2))
        return np.hstack([corners, corners + rng.uniform(10, 50, (count, 2))]), rng.integers(
            3, size=count
        )

    (truth, labels), ignored, (stray, stray_labels) = (boxes(rng.integers(n)) for n in (8, 2, 6))
    found = np.vstack([np.repeat(truth, 2, 0) + rng.normal(0, 2, (2 * len(truth), 4)), stray])
    said = np.where(rng.random(len(found)) < 0.2, 0, np.append(labels.repeat(2), stray_labels))
    return SceneResult(found, rng.random(len(found)), said, truth, labels, *ignored)


def by_pycocotools(scenes):
    def entries(image, boxes, labels, **columns):
        for row, ((x1, y1, x2, y2), label) in enumerate(zip(boxes, labels, strict=True)):
            box, more = [x1, y1, x2 - x1, y2 - y1], {k: v[row] for k, v in columns.items()}
            yield dict(
                image_id=image, category_id=int(label), bbox=box, area=box[2] * box[3], **more
            )

    truth, found = [], []
    for image, scene in enumerate(scenes):
        truth += entries(image, scene.true_boxes, scene.true_labels, iscrowd=[0] * 9)
        truth += entries(image, scene.ignored_boxes, scene.ignored_labels, iscrowd=[1] * 9)
        found += entries(image, scene.boxes, scene.labels, score=scene.scores)
    coco = COCO()
    coco.dataset = dict(
        info={},
        images=[dict(id=image) for image in range(len(scenes))],
        categories=[dict(id=label) for label in range(3)],
        annotations=[dict(entry, id=number) for number, entry in enumerate(truth, start=1)],
    )
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(found), 'bbox')
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.parametrize('seed', range(8))
def test_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    scenes = [random_scene(rng) for _ in range(25)]
    theirs = by_pycocotools(scenes)
    at_half = theirs.eval['precision'][0, :, :, 0, -1].mean(0)
    assert [average_precision(scenes, label) for label in range(3)] == pytest.approx(at_half)
    assert list(coco_summary(scenes, 3).values()) == pytest.approx(100 * theirs.stats[:3])


def test_confusions_by_hand():
    truth = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]])
    found = np.vstack([truth, [60, 0, 69, 9]])
    scores, labels = np.array([0.9, 0.9, 0.1, 0.9]), np.array([0, 0, 1, 1])
    scene = SceneResult(found, scores, labels, truth, np.array([0, 1, 1]), *NONE)
    assert confusions([scene], 0.5) == {(1, 0): 1, (1, -1): 1, (-1, 1): 1}
    assert average_precision([scene], 2) is None


def _diagonal_ship(shift):
    return np.array([[0, 4], [4, 0], [64, 60], [60, 64]]) + np.array([shift, -shift])


def test_rotated_boxes_match_by_their_own_outline():
    found, true = np.array([_diagonal_ship(5)], float), np.array([_diagonal_ship(0)], float)
    boxes = [np.append(corners.min(1), corners.max(1))[None] for corners in (found, true)]
    label, nothing = np.zeros(1, int), np.zeros((0, 4))
    scene = SceneResult(boxes[0], np.ones(1), label, boxes[1], label, nothing, np.zeros(0, int))
    assert average_precision([scene], 0) == 1
    assert average_precision([scene._replace(corners=found, true_corners=true)], 0) == 0
    assert average_precision([scene._replace(corners=true + 0.3, true_corners=true)], 0) == 1


def test_the_operating_point_counts_what_is_reported():
    true = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], float)
    boxes = np.array([true[0], true[0] + 100, true[1], true[2]])
    scores, labels = np.array([0.9, 0.8, 0.7, 0.2]), np.zeros(4, int)
    scene = SceneResult(boxes, scores, labels, true, labels, true[:0], labels[:0], megapixels=4)
    assert operating_point([scene], [0], 0.5) == pytest.approx(
        dict(precision=200 / 3, recall=50, false_alarms=1, false_alarms_per_megapixel=0.25)
    )
    assert operating_point([scene], [1], 0.5) == dict(
        precision=None, recall=None, false_alarms=0, false_alarms_per_megapixel=0
    )
