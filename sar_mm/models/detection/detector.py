"""GFL that learns new classes beside a teacher."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.models.detectors import SingleStageDetector
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from torch import Tensor
from torchvision.ops import roi_align

from sar_mm.models.detection.decoding import decode
from sar_mm.models.interface import Detections, Detector
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS


@MODELS.register_module()
class IncrementalGFL(Detector, SingleStageDetector):
    """Takes the arguments of mmdet's GFL; the protocol sets the head's width.

    Args:
        rehearsal: Distil on what this module makes of each batch, and not on the batch itself.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        bbox_head: dict[str, Any],
        rehearsal: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        head = ConfigDict(bbox_head, num_classes=sum(phase_sizes))
        super().__init__(phase_sizes, bbox_head=head, **kwargs)
        self.rehearsal = MODELS.build(rehearsal) if rehearsal else None

    def outputs(self, inputs: Tensor) -> DenseOutputs:
        return self.bbox_head.outputs(self.extract_feat(inputs))

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        outputs = self.outputs(images)
        return [
            Detections.upright(*decode(outputs, self.test_cfg, min_score, index))
            for index in range(len(images))
        ]

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        """The mean of each pyramid level in each box."""
        means = [
            roi_align(maps, [boxes], 1, maps.shape[-1] / image.shape[-1], aligned=True).flatten(1)
            for maps in self.extract_feat(image)
        ]
        return torch.cat(means, dim=1)

    def loss(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]
    ) -> dict[str, Tensor]:
        outputs = self.outputs(batch_inputs)
        with torch.autocast(batch_inputs.device.type, enabled=False):
            losses = self.bbox_head.loss_by_outputs(outputs, batch_data_samples, self.taught)
        if self.rehearsal is not None and self.distillers:
            batch_inputs = self.rehearsal(batch_inputs)
            outputs = self.outputs(batch_inputs)
        return {**losses, **self.distil(batch_inputs, outputs)}
