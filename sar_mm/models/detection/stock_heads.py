"""The adapters of mmdet's ATSS, FCOS and RetinaNet heads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.dense_heads import ATSSHead, FCOSHead, RetinaHead
from mmdet.structures import DetDataSample
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.detection.adapter import HeadAdapter
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS


@MODELS.register_module('RetinaHead')
class IncrementalRetinaHead(HeadAdapter, RetinaHead):
    class_layer, has_anchor_offsets = 'retina_cls', True

    def level_outputs(self, class_map: Tensor, box_map: Tensor, level: int) -> dict[str, Tensor]:
        return dict(logits=self.retina_cls(class_map), offsets=self.retina_reg(box_map))


@MODELS.register_module('ATSSHead')
class IncrementalATSSHead(HeadAdapter, ATSSHead):
    class_layer, has_anchor_offsets = 'atss_cls', True

    def level_outputs(self, class_map: Tensor, box_map: Tensor, level: int) -> dict[str, Tensor]:
        return dict(
            logits=self.atss_cls(class_map),
            offsets=self.scales[level](self.atss_reg(box_map).float()),
            centerness=self.atss_centerness(box_map),
        )


@MODELS.register_module('FCOSHead')
class IncrementalFCOSHead(HeadAdapter, FCOSHead):
    class_layer = 'conv_cls'

    def level_outputs(self, class_map: Tensor, box_map: Tensor, level: int) -> dict[str, Tensor]:
        raw = self.scales[level](self.conv_reg(box_map).float())
        return dict(
            logits=self.conv_cls(class_map),
            offsets=raw.relu() if self.norm_on_bbox else raw.exp() / self.strides[level],
            centerness=self.conv_centerness(box_map if self.centerness_on_reg else class_map),
        )

    def anchors(self, sizes: Sequence[torch.Size], device: torch.device) -> list[Tensor]:
        """FCOS has only points, so each one's anchor is its cell of the map."""
        levels = zip(super().anchors(sizes, device), self.strides, strict=True)
        return [torch.cat([points - side / 2, points + side / 2], 1) for points, side in levels]

    def assign(
        self, sizes: Sequence[torch.Size], samples: Sequence[DetDataSample]
    ) -> tuple[Any, list[Tensor]]:
        instances = [sample.gt_instances for sample in samples]
        targets = self.get_targets(super().anchors(sizes, instances[0].labels.device), instances)
        return targets, targets[0]

    def regression_for_loss(self, outputs: DenseOutputs) -> list[Tensor]:
        distances, centerness = super().regression_for_loss(outputs)
        return [distances * (1 if self.norm_on_bbox else outputs.strides[:, None]), centerness]

    def check_settings(self) -> None:
        if self.train_cfg:
            raise ConfigError(
                'FCOSHead assigns targets by its regress_ranges and has no assigner: set '
                'model.train_cfg=None.'
            )
        if len(self.regress_ranges) != len(self.strides):
            raise ConfigError('FCOSHead needs as many regress_ranges as strides.')
        super().check_settings()
