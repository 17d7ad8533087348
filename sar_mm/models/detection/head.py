"""GFL's head, with old outputs that new labels leave alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.dense_heads import GFLHead
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_overlaps
from mmdet.utils import reduce_mean
from mmengine import DefaultScope
from torch import Tensor
from torch.nn.functional import softplus

from sar_mm.models.detection.assignment import BACKGROUND, assign_atss, inside
from sar_mm.models.outputs import DenseOutputs, expected_distances
from sar_mm.registry import MODELS


def _by_location(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1).float()


@MODELS.register_module()
class IncrementalGFLHead(GFLHead):
    """A new phase's scenes may hold old targets with no label. So its labels teach only the new
    outputs, and the old outputs never learn that those targets are background.

    Args:
        train_old_outputs: Teach every output from the labels, as plain fine-tuning does.
        exclusion_weight: The weight of a loss that the papers lack: a target labelled as a new
            class is none of the old ones. It matters where new classes look like old ones.
        every_box: Give each box a location. ATSS gives none to some thin and some large ones,
            which are then taught as background.
    """

    def __init__(
        self,
        train_old_outputs: bool = False,
        exclusion_weight: float = 0.0,
        every_box: bool = False,
        **kwargs: Any,
    ) -> None:
        with DefaultScope.overwrite_default_scope('mmdet'):
            super().__init__(**kwargs)
        self.train_old_outputs, self.exclusion_weight = train_old_outputs, exclusion_weight
        self.every_box = every_box

    def outputs(self, features: Sequence[Tensor]) -> DenseOutputs:
        towers, logits, box_logits = [], [], []
        for level, scale in zip(features, self.scales, strict=True):
            class_map = box_map = level
            for class_conv, box_conv in zip(self.cls_convs, self.reg_convs, strict=True):
                class_map, box_map = class_conv(class_map), box_conv(box_map)
            towers += [class_map, box_map]
            logits.append(self.gfl_cls(class_map))
            box_logits.append(scale(self.gfl_reg(box_map).float()))
        sizes = [level.shape[-2:] for level in features]
        anchors = self.prior_generator.grid_priors(sizes, device=features[0].device)
        strides = [
            torch.full_like(level[:, 0], stride)
            for level, (stride, _) in zip(anchors, self.prior_generator.strides, strict=True)
        ]
        return DenseOutputs(
            features=list(features),
            towers=towers,
            logits=_by_location(logits),
            box_logits=_by_location(box_logits).unflatten(-1, (4, -1)),
            anchors=torch.cat(anchors),
            strides=torch.cat(strides),
        )

    def loss_by_outputs(
        self, outputs: DenseOutputs, samples: Sequence[DetDataSample], taught: Sequence[int]
    ) -> dict[str, Tensor]:
        """GFL's three losses, over all images and levels in one pass, for the taught classes."""
        points, device = outputs.points, outputs.anchors.device
        boxes = torch.cat([sample.gt_instances.bboxes for sample in samples])
        labels = torch.cat([sample.gt_instances.labels for sample in samples])
        counts = torch.tensor([len(sample.gt_instances) for sample in samples], device=device)
        extents = points.new_tensor([sample.pad_shape[1::-1] for sample in samples])
        valid = (points < extents[:, None]).all(-1)
        assigned = assign_atss(
            outputs.anchors,
            outputs.level_sizes,
            valid,
            boxes,
            torch.repeat_interleave(counts),
            self.assigner.topk,
            float(outputs.strides[0]) if self.every_box else None,
        )
        positive = assigned != BACKGROUND
        matched, locations = assigned[positive], positive.nonzero()[:, 1]

        is_taught = torch.full((self.num_classes,), self.train_old_outputs, device=device)
        is_taught[list(taught)] = True
        logits = outputs.logits[..., is_taught]
        box_logits = outputs.box_logits[positive]
        strides = outputs.strides[locations, None]
        centres, targets = points[locations] / strides, boxes[matched] / strides
        predicted = self.bbox_coder.decode(centres, expected_distances(box_logits))
        sides = self.bbox_coder.encode(centres, targets, self.reg_max)
        confidence = logits.detach()[positive].sigmoid().amax(-1)

        classes = torch.full_like(assigned, logits.shape[-1])
        classes[positive] = is_taught.cumsum(0)[labels[matched]] - 1
        quality = logits.new_zeros(assigned.shape)
        quality[positive] = bbox_overlaps(predicted.detach(), targets, is_aligned=True)
        counted = valid & (positive | ~self._in_ignored_boxes(points, samples))

        totals = torch.stack([positive.sum(1).clamp(min=1).sum().float(), confidence.sum()])
        positives, total_confidence = reduce_mean(totals).clamp(min=1)
        losses = dict(
            loss_cls=self.loss_cls(
                logits.flatten(0, 1),
                (classes.flatten(), quality.flatten()),
                weight=counted.flatten().float(),
                avg_factor=positives,
            )
        )
        if self.exclusion_weight and not is_taught.all():
            old = outputs.logits[positive][:, ~is_taught]
            # Quality focal loss, for a target of zero.
            focal = softplus(old) * old.sigmoid() ** self.loss_cls.beta
            losses.update(loss_exclusion=self.exclusion_weight * focal.sum() / positives)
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

    @staticmethod
    def _in_ignored_boxes(points: Tensor, samples: Sequence[DetDataSample]) -> Tensor:
        ignored = points.new_zeros(len(samples), len(points), dtype=torch.bool)
        for row, sample in zip(ignored, samples, strict=True):
            if len(sample.get('ignored_instances', ())):
                row |= inside(points, sample.ignored_instances.bboxes[:, None]).any(0)
        return ignored
