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
#: The indices of images, and of anchors in them.
Selection = tuple[Tensor, ...]


def _stands_out(values: Tensor, deviations: float) -> Selection:
    threshold = values.mean(1, keepdim=True) + deviations * values.std(1, keepdim=True)
    return (values > threshold).nonzero(as_tuple=True)


def select_classes(teacher: DenseOutputs, deviations: float) -> Selection:
    """Where ERD distils classes: where the teacher's best score stands out."""
    return _stands_out(teacher.logits.amax(-1).sigmoid(), deviations)


def select_boxes(teacher: DenseOutputs, deviations: float) -> Selection:
    """Where ERD distils boxes: where the teacher's distributions are sharp, after NMS."""
    sharp = images, anchors = _stands_out(teacher.box_distributions.amax((-2, -1)), deviations)
    scores, labels = teacher.logits[sharp].sigmoid().max(-1)
    # As in ERD's own code the distances stay in strides, so NMS only thins close neighbours.
    distances = expected_distances(teacher.box_distributions[sharp])
    points = teacher.points[anchors]
    boxes = torch.cat([points - distances[:, :2], points + distances[:, 2:]], dim=1)
    kept = batched_nms(boxes, scores, images * teacher.logits.shape[-1] + labels, BOX_NMS_IOU)
    return images[kept], anchors[kept]


def _mean_by_image(losses: Tensor, selected: Selection, num_images: int) -> Tensor:
    """The mean over images of each one's mean; an image with no selection adds zero."""
    images = selected[0]
    counts = losses.new_zeros(num_images).index_add_(0, images, torch.ones_like(losses))
    return (losses / counts[images]).sum() / num_images


@MODELS.register_module()
class ElasticResponse(nn.Module):
    """ERD (Feng et al., CVPR 2022): MSE on old-class logits, and KL on box distributions.

    Only GFL has box distributions. With another head, set ``box_weight=0`` and add ``TopBoxes``.
    """

    task = 'detection'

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
        self.needs_box_distributions = box_weight != 0

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        logits, weight = student.logits_known_to(teacher), self.weight * REFERENCE_BATCH
        chosen = select_classes(teacher, self.deviations)
        errors = (logits[chosen] - teacher.logits[chosen]).square().mean(-1)
        losses = dict(cls=weight * _mean_by_image(errors, chosen, len(logits)))
        if self.box_weight:
            chosen = select_boxes(teacher, self.deviations)
            ours, theirs = student.box_distributions[chosen], teacher.box_distributions[chosen]
            divergence = softened_kl(ours, theirs, self.temperature).mean(-1) / ours.shape[-1]
            confidence = logits.detach()[chosen].sigmoid().amax(-1)
            losses['box'] = weight * self.box_weight * (confidence * divergence).sum() / len(logits)
        return losses


@MODELS.register_module()
class KLResponse(nn.Module):
    """The HFKR paper's Eq. 19 and 20, at ERD's locations.

    The softmax over old classes ignores a shift of all their logits, so nothing here keeps a
    target apart from background, and with one old class the class term is zero.
    """

    task = 'detection'

    def __init__(
        self,
        weight: float = 1.0,
        temperature: float = 2.0,
        deviations: float = 2.0,
        box_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.weight, self.temperature, self.deviations = weight, temperature, deviations
        self.box_weight, self.needs_box_distributions = box_weight, box_weight != 0

    def forward(self, student: DenseOutputs, teacher: DenseOutputs) -> dict[str, Tensor]:
        logits, chosen = student.logits_known_to(teacher), select_classes(teacher, self.deviations)
        classes = softened_kl(logits[chosen], teacher.logits[chosen], self.temperature)
        losses = dict(cls=self.weight * _mean_by_image(classes, chosen, len(logits)))
        if self.box_weight:
            chosen = select_boxes(teacher, self.deviations)
            ours, theirs = student.box_distributions[chosen], teacher.box_distributions[chosen]
            boxes = _mean_by_image(softened_kl(ours, theirs, 1.0).sum(-1), chosen, len(logits))
            losses['box'] = self.weight * self.box_weight * boxes
        return losses
