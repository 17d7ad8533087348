"""Distilling the teacher's responses where they stand out from the rest of their image."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

from sar_mm.models.distillers.divergence import softened_kl
from sar_mm.models.outputs import DenseOutputs, expected_distances
from sar_mm.registry import MODELS

# ERD sums its losses over a GPU's two images. A fixed factor keeps that strength at any batch size.
REFERENCE_BATCH = 2
BOX_NMS_IOU = 0.005


def _stands_out(values: Tensor, deviations: float) -> Tensor:
    return values > values.mean(1, keepdim=True) + deviations * values.std(1, keepdim=True)


def select_responses(teacher: DenseOutputs, deviations: float) -> tuple[Tensor, Tensor]:
    """ERD's two B×N masks: where to distil classes, and where to distil boxes."""
    scores, labels = teacher.logits.sigmoid().max(-1)
    sharp = _stands_out(teacher.box_logits.amax((-2, -1)), deviations)
    images, locations = sharp.nonzero(as_tuple=True)
    # As in ERD's own code the distances stay in strides, so NMS only thins close neighbours.
    distances, points = expected_distances(teacher.box_logits[sharp]), teacher.points[locations]
    boxes = torch.cat([points - distances[:, :2], points + distances[:, 2:]], dim=1)
    groups = images * teacher.logits.shape[-1] + labels[sharp]
    kept = batched_nms(boxes, scores[sharp], groups, BOX_NMS_IOU)
    thinned = torch.zeros_like(sharp)
    thinned[images[kept], locations[kept]] = True
    return _stands_out(scores, deviations), thinned


def _mean_by_image(losses: Tensor, selected: Tensor) -> Tensor:
    """The mean over images of each one's mean; an image with no selection adds zero."""
    counts = selected.sum(1, keepdim=True).expand_as(selected)
    return (losses / counts[selected]).sum() / len(selected)


@MODELS.register_module()
class ElasticResponse(nn.Module):
    """ERD (Feng et al., CVPR 2022): MSE on old-class logits, and KL on box distributions."""

    def __init__(
        self,
        weight: float = 1.0,
        box_weight: float = 0.25,
        temperature: float = 10.0,
        deviations: float = 2.0,
    ) -> None:
        super().__init__()
        self.weight, self.box_weight = weight, box_weight
        self.temperature, self.deviations = temperature, deviations

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        for_classes, for_boxes = select_responses(teacher, self.deviations)
        logits = student.logits_known_to(teacher)
        errors = (logits[for_classes] - teacher.logits[for_classes]).square().mean(-1)
        divergence = softened_kl(
            student.box_logits[for_boxes], teacher.box_logits[for_boxes], self.temperature
        )
        confidence = logits.detach()[for_boxes].sigmoid().amax(-1)
        boxes = (confidence * divergence.mean(-1)).sum() / teacher.box_logits.shape[-1]
        weight = self.weight * REFERENCE_BATCH
        return dict(
            cls=weight * _mean_by_image(errors, for_classes),
            box=weight * self.box_weight * boxes / len(logits),
        )


@MODELS.register_module()
class KLResponse(nn.Module):
    """The HFKR paper's Eq. 19 and 20, at ERD's locations.

    The softmax over old classes ignores a shift of all their logits, so nothing here keeps a
    target apart from background, and with one old class the class term is zero.
    """

    def __init__(
        self, weight: float = 1.0, temperature: float = 2.0, deviations: float = 2.0
    ) -> None:
        super().__init__()
        self.weight, self.temperature, self.deviations = weight, temperature, deviations

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        for_classes, for_boxes = select_responses(teacher, self.deviations)
        logits = student.logits_known_to(teacher)
        classes = softened_kl(logits[for_classes], teacher.logits[for_classes], self.temperature)
        boxes = softened_kl(student.box_logits[for_boxes], teacher.box_logits[for_boxes], 1.0)
        return dict(
            cls=self.weight * _mean_by_image(classes, for_classes),
            box=self.weight * _mean_by_image(boxes.sum(-1), for_boxes),
        )
