"""GFL that learns new classes beside a teacher."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.models.detectors import SingleStageDetector
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from torch import Tensor

from sar_mm.models.detection.decoding import Detections, decode
from sar_mm.models.incremental import Incremental
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS


@MODELS.register_module()
class IncrementalGFL(Incremental, SingleStageDetector):
    """Takes the arguments of mmdet's GFL; the protocol sets the head's width.

    Args:
        rehearsal: Distil on what this module makes of each batch, and not on the batch itself.
    """

    task = 'detection'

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

    def detect(self, image: Tensor, min_score: float) -> Detections:
        """The targets in one 1×1×H×W image, with tensors alone."""
        boxes, scores, labels = decode(self.outputs(image), self.test_cfg, min_score)
        return Detections(boxes, scores, labels, torch.zeros_like(scores))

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
