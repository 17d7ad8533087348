"""What the layers above ``models`` may ask of a model. They never ask which class it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.incremental import Incremental

if TYPE_CHECKING:
    from sar_mm.models.steps import PhaseContext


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


class Lookalike(NamedTuple):
    """Chips of the last lesson that the model had confidently taken for another class."""

    #: The class that they were taught as, and the one that they look like.
    taught: int
    known: int
    chips: int
    #: How many chips the lesson had of the taught class.
    total: int

    def describe(self, classes: Sequence[str]) -> str:
        taught, known = classes[self.taught], classes[self.known]
        return (
            f'{self.chips} of the {self.total} chips taught as {taught} look like the known class '
            f'{known}. If they are {known}, take the lesson back with `sar-mm forget`.'
        )


class Part(NamedTuple):
    """A model that goes into ``Editable.combine``, and its place in the result."""

    model: Any
    #: The result's index of each of its classes. Equal indices join classes; ``None`` drops one.
    classes: Sequence[int | None]
    #: The same for its phases. A phase that several parts share has one index.
    phases: Sequence[int | None]
    #: How often it counts: 1, or a negative number for the base that other parts share.
    times: int
    #: Its ``model`` config.
    config: Mapping[str, Any]


class ModelState(NamedTuple):
    """What a model file holds of a model. A ``config`` of ``None`` is the first part's."""

    config: dict[str, Any] | None
    weights: dict[str, Tensor]
    memory: dict[str, Any]


class Editable(Incremental):
    """What ``edit``, ``forget`` and ``merge`` ask of a model.

    Every model can drop and join classes. Only one that learns as sums can do the rest.
    """

    @property
    def learns_as_sums(self) -> bool:
        return False

    def require_sums(self, action: str) -> None:
        if not self.learns_as_sums:
            raise ConfigError(
                f'This model cannot {action}: its method ({type(self).__name__}) does not keep '
                'what it learned as sums that can be added and subtracted. Models from `sar-mm '
                'fit` do, unless they were fitted with sar-mm 0.1.'
            )

    def combine(self, parts: Sequence[Part], phase_sizes: list[int]) -> ModelState:
        """The sum of these models, of which this is the first, with their classes rearranged.

        Raises:
            ConfigError: The method cannot do that. The message says why.
        """
        from sar_mm.models.regrouping import regroup_outputs

        if len(parts) > 1:
            self.require_sums('be merged')
        return regroup_outputs(self, parts[0].config, parts[0].classes, phase_sizes)

    def unlearn(self, context: PhaseContext, phase: int) -> None:
        """Subtract from ``memory`` what the context's data taught in that phase, counted from 0.

        The weights are solved again by the ``combine`` that follows.
        """
        self.require_sums('forget a lesson')


class Recogniser(Editable):
    """What classifiers and detectors share."""

    @property
    def judges_novelty(self) -> bool:
        """Whether ``familiarity`` means anything."""
        return False

    def warnings(self) -> list[str]:
        """What the user should know about the last lesson, such as that it taught nothing."""
        return []

    def lookalikes(self) -> list[Lookalike]:
        """Signs that the last lesson has wrong labels, or repeats a known class."""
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
