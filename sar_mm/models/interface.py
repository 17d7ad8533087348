"""What the layers above ``models`` may ask of a model. They never ask which class it is."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from sar_mm.models.incremental import Incremental


class Classification(NamedTuple):
    """The answers for B chips and C classes."""

    #: B×C. Each is the chance that its label is right, so a row may sum to less than 1.
    probabilities: Tensor
    #: B. Negative for a chip that fits no known class, and zero if the model cannot judge that.
    familiarity: Tensor
    #: B×D. Similar targets point in similar directions.
    embeddings: Tensor


class Detections(NamedTuple):
    """The N targets of one image, best first, in the pixels of that image."""

    #: N×4, as x1, y1, x2, y2. For a rotated box, this is the upright box around it.
    boxes: Tensor
    scores: Tensor
    labels: Tensor
    #: As in ``Classification``.
    familiarity: Tensor
    #: N×4×2, in order around each box.
    corners: Tensor
    #: N×D, where D may be 0.
    embeddings: Tensor

    @classmethod
    def upright(
        cls,
        boxes: Tensor,
        scores: Tensor,
        labels: Tensor,
        familiarity: Tensor | None = None,
        embeddings: Tensor | None = None,
    ) -> Detections:
        """Detections whose corners are those of their upright boxes."""
        familiarity = torch.zeros_like(scores) if familiarity is None else familiarity
        corners = torch.stack([boxes[:, [0, 2, 2, 0]], boxes[:, [1, 1, 3, 3]]], dim=2)
        embeddings = boxes[:, :0] if embeddings is None else embeddings
        return cls(boxes, scores, labels, familiarity, corners, embeddings)


class Recogniser(Incremental):
    """What classifiers and detectors share."""

    @property
    def judges_novelty(self) -> bool:
        """Whether ``familiarity`` means anything."""
        return False

    def warnings(self) -> list[str]:
        """What the user should know about the last lesson, such as that it taught nothing."""
        return []

    def estimate_accuracy(self) -> list[float] | None:
        """Each class's score in percent, estimated from stored statistics alone, if it can be."""
        return None


class Classifier(Recogniser):
    """Gives each chip a class."""

    task = 'classification'

    @property
    def sees_whole_chip(self) -> bool:
        """False if the model crops its input, so that its feature maps cover only a part."""
        return True

    def classify_chips(self, inputs: Tensor) -> Classification:
        """Classify a B×1×H×W batch, with operations that can be traced to ONNX."""
        raise NotImplementedError

    def class_logits(self, inputs: Tensor) -> Tensor:
        """B×C scores before the softmax, with gradients to the input, for saliency maps."""
        raise NotImplementedError


class Detector(Recogniser):
    """Finds the targets in a scene."""

    task = 'detection'

    @property
    def rotated(self) -> bool:
        """Whether ``corners`` says more than ``boxes``."""
        return False

    @property
    def default_min_score(self) -> float:
        """The lowest score that ``predict`` reports by default."""
        return 0.35

    @property
    def scoring_min_score(self) -> float:
        """The lowest score that average precision takes into account."""
        return self.test_cfg['score_thr']

    @property
    def reductions(self) -> tuple[int, ...]:
        """The factors by which a scene of many tiles is shrunk, one for each pass over it.

        A pass at a low resolution finds very large targets without very large tiles.
        """
        return (1,)

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        """Find every target in a B×1×H×W batch, with operations that can be traced to ONNX."""
        raise NotImplementedError

    def detect_reduced(self, images: Tensor, min_score: float, reduction: int) -> list[Detections]:
        """Find only the targets of one pass, in tiles that are already shrunk by ``reduction``."""
        return self.detect(images, min_score)

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        """N×D features of N given boxes in one 1×1×H×W image."""
        raise NotImplementedError
