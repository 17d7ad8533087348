"""From one image's dense outputs to boxes, with tensors alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchvision.ops import nms

from sar_mm.models.outputs import DenseOutputs, expected_distances

CLASS_SPACING = 2**15


class Detections(NamedTuple):
    #: N×4, as x1, y1, x2, y2.
    boxes: Tensor
    scores: Tensor
    labels: Tensor
    #: Negative for a target that fits no known class.
    familiarity: Tensor


def decode(
    outputs: DenseOutputs, test_cfg: Mapping[str, Any], min_score: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The first image's boxes, scores and labels after NMS within each class, best first."""
    scores = outputs.logits[0].sigmoid()
    locations, labels = (scores > min_score).nonzero().unbind(1)
    scores = scores[locations, labels]
    distances = expected_distances(outputs.box_logits[0, locations])
    distances = distances * outputs.strides[locations, None]
    anchors = outputs.anchors[locations]
    points = (anchors[:, :2] + anchors[:, 2:]) / 2
    boxes = torch.cat([points - distances[:, :2], points + distances[:, 2:]], dim=1)
    kept = suppress(boxes, scores, labels, test_cfg)
    return boxes[kept], scores[kept], labels[kept]


def suppress(boxes: Tensor, scores: Tensor, labels: Tensor, test_cfg: Mapping[str, Any]) -> Tensor:
    """The indices that NMS within each class keeps, best first."""
    # Each class moves to its own place on a grid, where float32 still resolves a pixel.
    places = CLASS_SPACING * torch.stack([labels % 32, labels // 32] * 2, dim=1)
    return nms(boxes + places, scores, test_cfg['nms']['iou_threshold'])
