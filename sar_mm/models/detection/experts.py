"""The detector of version 1 model files: frozen experts find targets, and sums name them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.model import ModuleList
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import roi_align

from sar_mm.errors import ConfigError
from sar_mm.models.detection.decoding import decode, suppress
from sar_mm.models.interface import Detections, Detector
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS

CHIP_SIDE = 64
#: A chip is at least this many times as wide as its box is long.
CHIP_MARGIN = 1.4
# Of log(1 + amplitude / mean), over plain clutter.
LOG_MEAN, LOG_SPREAD = 0.65, 0.5


@MODELS.register_module()
class ExpertDetector(Detector, BaseDetector):
    """Each phase adds one expert, which learns to find that phase's targets on a trunk that no
    later phase changes. A class's score is its expert's confidence times the namer's
    probability. The namer's solution is the joint one, so old and new classes need never meet.

    It takes amplitude divided by the scene's mean.

    Args:
        expert: An ``IncrementalGFL`` over the trunk's map.
        namer: An ``IncrementalClassifier`` with a readout.
        zooms: The magnification, a power of two, at which each expert looks. The last repeats.
        reduced_passes: In a scene of many tiles, each zoom below 1 has a pass of its own.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        trunk: dict[str, Any],
        expert: dict[str, Any],
        namer: dict[str, Any],
        test_cfg: dict[str, Any],
        zooms: Sequence[float] = (1.0,),
        reduced_passes: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(phase_sizes, **kwargs)
        if self.distillers:
            raise ConfigError('ExpertDetector changes no old weight, so it takes no distillers.')
        self.test_cfg, self.reduced_passes = test_cfg, reduced_passes
        self.zooms = [zooms[min(index, len(zooms) - 1)] for index in range(len(phase_sizes))]
        self.trunk = MODELS.build(trunk)
        self.experts = ModuleList(
            MODELS.build(ConfigDict(expert, phase_sizes=[1])) for _ in phase_sizes
        )
        for part in self.experts:
            part.register_buffer('covers', torch.zeros(sum(phase_sizes)))
        self.namer = MODELS.build(dict(namer, phase_sizes=phase_sizes))
        for part in self._frozen():
            part.requires_grad_(False)

    def _frozen(self) -> list[torch.nn.Module]:
        return [self.namer, *([self.trunk, *self.experts[:-1]] if len(self.experts) > 1 else [])]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen():
            part.eval()
        return self

    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        """A new expert starts as a copy of the one before."""
        newest, before = (f'experts.{len(self.experts) - back}.' for back in (1, 2))
        copies = {
            name.replace(before, newest, 1): tensor
            for name, tensor in weights.items()
            if name.startswith(before)
        }
        super().inherit({**copies, **weights})

    def assign_newest_expert(self) -> None:
        self.experts[-1].covers.zero_()[self.taught] = 1

    def extract_feat(self, inputs: Tensor, zoom: float = 1.0) -> Tensor:
        if zoom < 1:
            inputs = F.avg_pool2d(inputs, round(1 / zoom))
        elif zoom > 1:
            inputs = F.interpolate(inputs, scale_factor=zoom, mode='bilinear')
        return self.trunk((inputs.log1p() - LOG_MEAN) / LOG_SPREAD)[-1]

    def _outputs(self, index: int, maps: Tensor, reduction: int = 1) -> DenseOutputs:
        outputs, zoom = self.experts[index].outputs(maps), self.zooms[index] * reduction
        return replace(outputs, anchors=outputs.anchors / zoom, strides=outputs.strides / zoom)

    def outputs(self, inputs: Tensor) -> DenseOutputs:
        return self._outputs(-1, self.extract_feat(inputs, self.zooms[-1]))

    _forward = outputs

    def loss(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]
    ) -> dict[str, Tensor]:
        for sample in batch_data_samples:
            sample.gt_instances.labels = torch.zeros_like(sample.gt_instances.labels)
        outputs = self.outputs(batch_inputs)
        with torch.autocast(batch_inputs.device.type, enabled=False):
            return self.experts[-1].bbox_head.loss_by_outputs(outputs, batch_data_samples, [0])

    def chips(self, image: Tensor, boxes: Tensor, reduction: int = 1) -> Tensor:
        """What the namer sees of each box. Targets keep their size, unless they would not fit."""
        centres, longest = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).amax(1)
        reach = (CHIP_MARGIN * longest[:, None]).clamp(
            min=CHIP_SIDE / self.zooms[0] / reduction
        ) / 2
        centres = centres.round()
        squares = torch.cat([torch.zeros_like(reach), centres - reach, centres + reach], dim=1)
        # Beyond the image's edge lies clutter of the mean level.
        return (roi_align(image - 1, squares, CHIP_SIDE, aligned=True) + 1).clamp(min=0)

    @property
    def judges_novelty(self) -> bool:
        return self.namer.judges_novelty

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        return self.namer.classify_chips(self.chips(image, boxes)).embeddings

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        return [self._detect(images[i : i + 1], min_score) for i in range(len(images))]

    def _pass_of(self, zoom: float) -> int:
        return max(round(1 / zoom), 1) if self.reduced_passes else 1

    @property
    def reductions(self) -> tuple[int, ...]:
        return tuple(sorted(set(map(self._pass_of, self.zooms))))

    def detect_reduced(self, images: Tensor, min_score: float, reduction: int) -> list[Detections]:
        return [self._detect(image, min_score, reduction) for image in images.split(1)]

    def _detect(self, image: Tensor, min_score: float, reduction: int | None = None) -> Detections:
        """With a ``reduction``, only that pass's experts look at the image, which is shrunk."""
        zooms = {i: z for i, z in enumerate(self.zooms) if reduction in (None, self._pass_of(z))}
        shrunk = reduction or 1
        maps = {zoom: self.extract_feat(image, zoom * shrunk) for zoom in set(zooms.values())}
        found, confidences = [], []
        for index, zoom in zooms.items():
            outputs = self._outputs(index, maps[zoom], shrunk)
            boxes, scores, _ = decode(outputs, self.test_cfg, min_score)
            found.append(boxes)
            confidences.append(scores[:, None] * self.experts[index].covers)
        boxes = torch.cat(found)
        # The namer's layers refuse an empty batch.
        chips = self.chips(image, torch.cat([boxes, boxes.new_zeros(1, 4)]), shrunk)
        probabilities, familiarity, embeddings = self.namer.classify_chips(chips)
        scores = torch.cat(confidences) * probabilities[:-1]
        rows, labels = (scores > min_score).nonzero().unbind(1)
        # A class that was taught twice has two experts.
        kept = suppress(boxes[rows], scores[rows, labels], labels, self.test_cfg)
        rows, labels = rows[kept], labels[kept]
        return Detections.upright(
            boxes[rows], scores[rows, labels], labels, familiarity[rows], embeddings[rows]
        )

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        for image, sample in zip(batch_inputs.split(1), batch_data_samples, strict=True):
            found = self._detect(image, self.test_cfg['score_thr'])
            limits = found.boxes.new_tensor(sample.img_shape[1::-1] * 2)
            scale = found.boxes.new_tensor(sample.scale_factor * 2 if rescale else 1)
            sample.pred_instances = InstanceData(
                bboxes=found.boxes.clamp(min=0).minimum(limits) / scale,
                scores=found.scores,
                labels=found.labels,
            )
        return batch_data_samples
