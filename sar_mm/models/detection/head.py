"""The adapter of mmdet's GFL head, with a faster loss for its usual assigner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.dense_heads import GFLHead
from mmdet.models.task_modules import PseudoSampler
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_overlaps
from mmdet.utils import reduce_mean
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.detection.adapter import HeadAdapter
from sar_mm.models.detection.assignment import BACKGROUND, assign_atss
from sar_mm.models.outputs import DenseOutputs, expected_distances
from sar_mm.registry import MODELS


@MODELS.register_module(['GFLHead', 'IncrementalGFLHead'])
class IncrementalGFLHead(HeadAdapter, GFLHead):
    """
    Args:
        every_box: Give each box a location. ATSS gives none to some thin and some large ones,
            which are then trained as background.
        batched_loss: With a plain ``ATSSAssigner``, compute mmdet's loss for all images and levels
            in one pass. ``False`` always runs mmdet's own code.
    """

    class_layer, has_box_distributions = 'gfl_cls', True

    def __init__(self, every_box: bool = False, batched_loss: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.every_box = every_box
        self.batched_loss = batched_loss and self._has_plain_assigner()

    def _has_plain_assigner(self) -> bool:
        settings = self.train_cfg or {}
        assigner = dict(settings.get('assigner', {}))
        return (
            assigner.keys() == {'type', 'topk'}
            and assigner['type'] in ('ATSSAssigner', 'mmdet.ATSSAssigner')
            and type(self.sampler) is PseudoSampler
            and settings.get('allowed_border', -1) < 0
            and settings.get('pos_weight', -1) <= 0
        )

    def level_outputs(self, class_map: Tensor, box_map: Tensor, level: int) -> dict[str, Tensor]:
        box_logits = self.scales[level](self.gfl_reg(box_map).float())
        return dict(logits=self.gfl_cls(class_map), box_logits=box_logits)

    def regression_for_loss(self, outputs: DenseOutputs) -> list[Tensor]:
        return [outputs.box_distributions.flatten(2)]

    def class_target(self, labels: Tensor) -> Any:
        return labels, torch.ones(len(labels))

    def check_settings(self) -> None:
        if self.every_box and not self.batched_loss:
            raise ConfigError('every_box needs batched_loss, and an ATSSAssigner with only topk.')
        super().check_settings()

    def loss_by_outputs(
        self, outputs: DenseOutputs, samples: Sequence[DetDataSample], taught: Sequence[int]
    ) -> dict[str, Any]:
        if not self.batched_loss:
            return super().loss_by_outputs(outputs, samples, taught)
        points, device = outputs.points, outputs.anchors.device
        boxes = torch.cat([sample.gt_instances.bboxes for sample in samples])
        labels = torch.cat([sample.gt_instances.labels for sample in samples])
        images = [index for index, s in enumerate(samples) for _ in range(len(s.gt_instances))]
        extents = points.new_tensor([sample.pad_shape[1::-1] for sample in samples])
        valid = (points < extents[:, None]).all(-1)
        assigned = assign_atss(
            outputs.anchors,
            outputs.level_sizes,
            valid,
            boxes,
            labels.new_tensor(images),
            self.assigner.topk,
            float(outputs.strides[0]) if self.every_box else None,
        )
        positive = assigned != BACKGROUND
        # Indices are found once, since each use of a mask makes the host wait for a GPU.
        rows, locations = positive.nonzero(as_tuple=True)
        matched = assigned[rows, locations]

        is_taught = self.taught_mask(taught, torch.device('cpu'))
        logits = outputs.logits.index_select(-1, is_taught.nonzero()[:, 0].to(device))
        box_logits = outputs.box_distributions[rows, locations]
        strides = outputs.strides[locations, None]
        centres, targets = points[locations] / strides, boxes[matched] / strides
        predicted = self.bbox_coder.decode(centres, expected_distances(box_logits))
        sides = self.bbox_coder.encode(centres, targets, self.reg_max)
        confidence = logits.detach()[rows, locations].sigmoid().amax(-1)

        classes = torch.full_like(assigned, logits.shape[-1])
        classes[rows, locations] = is_taught.cumsum(0).to(device)[labels[matched]] - 1
        quality = logits.new_zeros(assigned.shape)
        quality[rows, locations] = bbox_overlaps(predicted.detach(), targets, is_aligned=True)
        counted = valid & (positive | ~self.in_ignored_boxes(points, samples))

        totals = torch.stack([positive.sum(1).clamp(min=1).sum().float(), confidence.sum()])
        positives, total_confidence = reduce_mean(totals).clamp(min=1)
        losses = dict(
            loss_cls=self.loss_cls(
                logits.flatten(0, 1),
                (classes.flatten(), quality.flatten()),
                weight=counted.flatten().float(),
                avg_factor=positives,
            ),
            **self.exclusion_loss(outputs.logits, positive, taught),
        )
        if not len(matched):
            # Every rank must give every parameter a gradient.
            return dict(losses, loss_bbox=box_logits.sum(), loss_dfl=box_logits.sum())
        return dict(
            losses,
            loss_bbox=self.loss_bbox(
                predicted, targets, weight=confidence, avg_factor=total_confidence
            ),
            loss_dfl=self.loss_dfl(
                box_logits.flatten(0, 1),
                sides.flatten(),
                weight=confidence.repeat_interleave(4),
                avg_factor=4 * total_confidence,
            ),
        )
