"""From one image's dense outputs to boxes, with tensors alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import nms

from sar_mm.models.outputs import DenseOutputs, expected_distances

CLASS_SPACING = 2**15


def decode(
    outputs: DenseOutputs, test_cfg: Mapping[str, Any], min_score: float, image: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """One image's boxes, scores and labels after NMS within each class, best first."""
    scores = outputs.logits[image].sigmoid()
    locations, labels = (scores > min_score).nonzero().unbind(1)
    scores = scores[locations, labels]
    distances = expected_distances(outputs.box_logits[image, locations])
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
