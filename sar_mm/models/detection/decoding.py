"""From a head's dense outputs to boxes, as ``test_cfg`` asks, with operations that trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_iou, nms

from sar_mm.errors import ConfigError
from sar_mm.models.outputs import DenseOutputs, expected_distances

CLASS_SPACING = 2**15
_TEST_KEYS = {'score_thr', 'nms_pre', 'min_bbox_size', 'nms', 'max_per_img'}
_NMS_KEYS = dict(
    nms={'type', 'iou_threshold', 'class_agnostic'},
    soft_nms={'type', 'iou_threshold', 'class_agnostic', 'sigma', 'min_score', 'method'},
)


def require_decodable(test_cfg: Mapping[str, Any]) -> None:
    """Raise ConfigError if ``decode`` would ignore one of the settings, or lacks one."""
    settings = test_cfg.get('nms') or {}
    kind = settings.get('type', 'nms')
    if kind not in _NMS_KEYS or settings.get('method') not in (None, 'naive', 'linear', 'gaussian'):
        raise ConfigError(f'test_cfg.nms has the type nms or soft_nms, and cannot be {settings}.')
    if unknown := (test_cfg.keys() - _TEST_KEYS) | (settings.keys() - _NMS_KEYS[kind]):
        raise ConfigError(f'test_cfg sets {", ".join(sorted(unknown))}, which has no effect here.')
    if kind == 'nms' and 'iou_threshold' not in settings:
        raise ConfigError('test_cfg needs nms.iou_threshold.')
    if kind == 'soft_nms' and test_cfg.get('max_per_img', -1) <= 0:
        raise ConfigError('soft_nms needs a test_cfg.max_per_img.')


def decode(
    outputs: DenseOutputs,
    test_cfg: Mapping[str, Any],
    min_score: float,
    image: int = 0,
    coder: Any = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """One image's boxes, scores and labels, best first. Boxes are not clipped to the image.

    Args:
        min_score: Stands in for ``test_cfg.score_thr``. Every final score is above it.
        coder: Decodes the offsets from their anchors. Without one they are distances in strides.
    """
    scores = outputs.logits[image].sigmoid()
    anchors, labels = (scores > min_score).nonzero().unbind(1)
    if test_cfg.get('nms_pre', -1) > 0:
        best = _best_of_each_level(scores[anchors, labels], anchors, outputs, test_cfg['nms_pre'])
        anchors, labels = anchors[best], labels[best]
    boxes, scores = _boxes(outputs, image, anchors, coder), scores[anchors, labels]
    if outputs.centerness is not None:
        scores = scores * outputs.centerness[image, anchors, 0].sigmoid()
    usable = scores > min_score
    if (size := test_cfg.get('min_bbox_size', -1)) >= 0:
        usable = usable & (boxes[:, 2] - boxes[:, 0] > size) & (boxes[:, 3] - boxes[:, 1] > size)
    boxes, scores, labels = boxes[usable], scores[usable], labels[usable]
    if test_cfg['nms'].get('type') == 'soft_nms':
        kept, scores = _soft_suppress(boxes, scores, labels, test_cfg, min_score)
        return boxes[kept], scores, labels[kept]
    kept = suppress(boxes, scores, labels, test_cfg)
    return boxes[kept], scores[kept], labels[kept]


def _best_of_each_level(
    scores: Tensor, anchors: Tensor, outputs: DenseOutputs, count: int
) -> Tensor:
    order = scores.argsort(descending=True)
    anchors, best, start = anchors[order], [], 0
    for size in outputs.level_sizes:
        best.append(order[(anchors >= start) & (anchors < start + size)][:count])
        start = start + size
    return torch.cat(best)


def _boxes(outputs: DenseOutputs, image: int, anchors: Tensor, coder: Any) -> Tensor:
    if outputs.offsets is None:
        distances = expected_distances(outputs.box_distributions[image, anchors])
    elif coder is None:
        distances = outputs.offsets[image, anchors]
    else:
        # mmdet's coders do not trace for an empty selection, so all anchors are decoded.
        return coder.decode(outputs.anchors, outputs.offsets[image])[anchors]
    distances, chosen = distances * outputs.strides[anchors, None], outputs.anchors[anchors]
    points = (chosen[:, :2] + chosen[:, 2:]) / 2
    return torch.cat([points - distances[:, :2], points + distances[:, 2:]], dim=1)


def suppress(boxes: Tensor, scores: Tensor, labels: Tensor, test_cfg: Mapping[str, Any]) -> Tensor:
    """The indices that NMS within each class keeps, best first, up to ``max_per_img`` of them."""
    settings, count = test_cfg['nms'], test_cfg.get('max_per_img', -1)
    if not settings.get('class_agnostic'):
        # Each class moves to its own place on a grid, where float32 still resolves a pixel.
        boxes = boxes + CLASS_SPACING * torch.stack([labels % 32, labels // 32] * 2, dim=1)
    kept = nms(boxes, scores, settings['iou_threshold'])
    return kept[:count] if count > 0 else kept


def _soft_suppress(
    boxes: Tensor, scores: Tensor, labels: Tensor, test_cfg: Mapping[str, Any], min_score: float
) -> tuple[Tensor, Tensor]:
    """Soft-NMS (Bodla et al., 2017) with mmcv's defaults: the kept indices and their new scores."""
    defaults = dict(iou_threshold=0.3, sigma=0.5, min_score=1e-3, method='linear')
    options: dict[str, Any] = {**defaults, **test_cfg['nms']}
    if options.get('class_agnostic'):
        labels = torch.zeros_like(labels)
    # One more box, of score zero, gives every round something to pick.
    boxes = torch.cat([boxes, boxes.new_tensor([[0, 0, 1, 1]])])
    scores, labels = F.pad(scores, (0, 1)), F.pad(labels, (0, 1))
    indices = torch.arange(scores.shape[0], device=scores.device)
    picked, picked_scores = [], []
    for _ in range(test_cfg['max_per_img']):
        score, best = scores.max(0, keepdim=True)
        picked.append(best)
        picked_scores.append(score)
        overlaps = box_iou(boxes[best], boxes)[0] * (labels == labels[best])
        if options['method'] == 'gaussian':
            decay = (-overlaps.square() / options['sigma']).exp()
        else:
            loss = overlaps if options['method'] == 'linear' else 1.0
            decay = 1 - loss * (overlaps >= options['iou_threshold'])
        scores = scores * decay * (indices != best)
    kept, scores = torch.cat(picked), torch.cat(picked_scores)
    high = scores > max(min_score, options['min_score'])
    return kept[high], scores[high]
