"""mmdet's single-stage detectors, learning new classes beside a teacher."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.models.detectors import SingleStageDetector
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.model import BaseModel, Sequential
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import roi_align

from sar_mm.errors import ConfigError
from sar_mm.models.detection.adapter import HeadAdapter
from sar_mm.models.detection.decoding import decode, require_decodable
from sar_mm.models.interface import Detections, Detector
from sar_mm.models.outputs import DenseOutputs
from sar_mm.models.parts import (
    blank_image,
    build_backbone,
    build_part,
    evaluated,
    grey_preprocessor,
    require_kind,
)
from sar_mm.registry import MODELS

_DEFAULT_TEST_CFG = dict(score_thr=0.05, nms=dict(type='nms', iou_threshold=0.5))
_HEADS = (
    'It has adapters for GFLHead, ATSSHead, FCOSHead and RetinaHead. For another head, subclass '
    'sar_mm.models.detection.HeadAdapter.'
)


class _SingleStage(SingleStageDetector):
    """mmdet's detector, with a constructor that leaves the building of its parts to a subclass."""

    __init__ = BaseModel.__init__


@MODELS.register_module(
    ['GFL', 'ATSS', 'FCOS', 'RetinaNet', 'SingleStageDetector', 'IncrementalGFL']
)
class IncrementalDetector(Detector, _SingleStage):
    """Takes the arguments of mmdet's single-stage detectors, and keeps their weights' names.

    The protocol sets the head's ``num_classes``, and each part's outputs set the next part's
    ``in_channels``.

    Args:
        rehearsal: Distil on what this module makes of each batch, and not on the batch itself.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        backbone: dict[str, Any],
        bbox_head: dict[str, Any],
        neck: dict[str, Any] | list[dict[str, Any]] | None = None,
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        rehearsal: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        require_kind(bbox_head, HeadAdapter, _HEADS)
        grey, colours = grey_preprocessor(data_preprocessor or dict(type='BaseDataPreprocessor'))
        super().__init__(phase_sizes, data_preprocessor=build_part(grey, 'mmdet'), **kwargs)
        self.train_cfg, self.test_cfg = (
            train_cfg,
            {'score_thr': 0.0, **(test_cfg or _DEFAULT_TEST_CFG)},
        )
        self.backbone, maps = build_backbone(backbone, 'mmdet', colours)
        widths = [x.shape[1] for x in maps] if maps else getattr(self.backbone, 'out_channels', 0)
        head = ConfigDict(bbox_head, num_classes=sum(phase_sizes))
        if neck:
            first, *others = configs = neck if isinstance(neck, list) else [neck]
            if widths and isinstance(widths, list):
                takes_one_map = isinstance(first.get('in_channels'), int)
                first = dict(first, in_channels=widths[-1] if takes_one_map else widths)
            parts = [build_part(config, 'mmdet') for config in (first, *others)]
            self.neck = Sequential(*parts) if isinstance(neck, list) else parts[0]
            if isinstance(width := configs[-1].get('out_channels'), int):
                head.update(in_channels=width)
        self.bbox_head = build_part(head, 'mmdet', train_cfg=train_cfg, test_cfg=test_cfg)
        self.rehearsal = build_part(rehearsal, 'mmdet') if rehearsal else None

    def check_settings(self) -> None:
        super().check_settings()
        require_decodable(self.test_cfg)
        self._check_strides()
        for name, distiller in self.distillers.items():
            needed = getattr(distiller, 'needs_box_distributions', False)
            if needed and not self.bbox_head.has_box_distributions:
                raise ConfigError(
                    f'The distiller {name!r} compares box distributions, which only GFLHead '
                    'predicts. Set its box_weight=0, and distil boxes with TopBoxes.'
                )

    def _check_strides(self) -> None:
        """mmdet would train on maps of other strides than the head's, and learn nothing useful."""
        image = blank_image(self.backbone)
        try:
            maps = evaluated(self.backbone, image)
        except RuntimeError:
            # This backbone continues another network, and does not take images.
            return
        if all(level.ndim == 4 for level in maps):
            maps = evaluated(self.neck, maps) if self.with_neck else maps
        strides = [stride for stride, _ in self.bbox_head.prior_generator.strides]
        side, sides = image.shape[-1], [level.shape[-1] for level in maps if level.ndim == 4]
        pairs = zip(sides, strides, strict=False)
        if len(sides) != len(strides) or any(abs(n - side / stride) > 1 for n, stride in pairs):
            raise ConfigError(
                f'The head has the strides {strides}, but a {side} px image gives it maps of '
                f"{sides} px. Check the backbone's out_indices, and the neck's start_level and "
                'num_outs.'
            )

    def outputs(self, inputs: Tensor) -> DenseOutputs:
        return self.bbox_head.outputs(self.extract_feat(inputs))

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        outputs, head = self.outputs(images), self.bbox_head
        coder = head.bbox_coder if head.has_anchor_offsets else None
        return [
            Detections.upright(*decode(outputs, self.test_cfg, min_score, index, coder))
            for index in range(len(images))
        ]

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        detections = self.detect(batch_inputs, self.scoring_min_score)
        for found, sample in zip(detections, batch_data_samples, strict=True):
            limits = found.boxes.new_tensor(sample.img_shape[1::-1] * 2)
            scale = found.boxes.new_tensor(sample.scale_factor * 2 if rescale else 1)
            boxes = found.boxes.clamp(min=0).minimum(limits) / scale
            instances = InstanceData(bboxes=boxes, scores=found.scores, labels=found.labels)
            # A box that lies wholly in the batch's padding has no area left.
            sample.pred_instances = instances[(boxes[:, 2:] > boxes[:, :2]).all(1)]
        return batch_data_samples

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        """The mean of each pyramid level in each box."""
        means = [
            roi_align(maps, [boxes], 1, maps.shape[-1] / image.shape[-1], aligned=True).flatten(1)
            for maps in self.extract_feat(image)
        ]
        return torch.cat(means, dim=1)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict[str, Any]:
        outputs = self.outputs(batch_inputs)
        with torch.autocast(batch_inputs.device.type, enabled=False):
            losses = self.bbox_head.loss_by_outputs(outputs, batch_data_samples, self.taught)
        if self.rehearsal is not None and self.distillers:
            batch_inputs = self.rehearsal(batch_inputs)
            outputs = self.outputs(batch_inputs)
        return {**losses, **self.distil(batch_inputs, outputs)}
