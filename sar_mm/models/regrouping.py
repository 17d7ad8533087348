"""Dropping and joining the classes of a model whose weights were trained by any method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.building import require_restorable
from sar_mm.models.interface import (
    Classification,
    Classifier,
    Detections,
    Detector,
    ModelState,
    Part,
    Recogniser,
)
from sar_mm.models.parts import build_part
from sar_mm.registry import MODELS, SCOPE

#: Two boxes of a joined class that overlap more than this are one target.
SAME_TARGET_IOU = 0.6
#: The statistics of the readouts that have one row for each class.
_CLASS_STATISTICS = ('sums', 'counts', 'mass', 'levels', 'products')


def regroup_outputs(
    model: Any, config: Mapping[str, Any], classes: Sequence[int | None], phase_sizes: list[int]
) -> ModelState:
    """The model with class ``i`` moved to index ``classes[i]``, or dropped for ``None``.

    Dropping a class deletes its rows. No single row scores as the better of two, so joined
    classes keep theirs, and a wrapper adds their outputs.
    """
    kept = [old for old, new in enumerate(classes) if new is not None]
    outputs = [new for new in classes if new is not None]
    weights, memory = model.weights(), model.memory
    if len(kept) < len(classes):
        weights = _kept_weights(model, config, kept)
        if 'readouts' in memory:
            memory = dict(memory, readouts=_kept_statistics(memory['readouts'], kept, len(classes)))
    if outputs == list(range(len(kept))):
        return ModelState(dict(config), weights, memory)
    remaining = iter(classes)
    sizes = [sum(new is not None for new in islice(remaining, n)) for n in model.phase_sizes]
    wrapper = JoinedDetector if model.task == 'detection' else JoinedClassifier
    inner = require_restorable(config)
    return ModelState(
        dict(type=wrapper.__name__, model=inner, model_phase_sizes=sizes, outputs=outputs),
        {f'model.{name}': tensor for name, tensor in weights.items()},
        {},
    )


def _kept_weights(model: Any, config: Mapping[str, Any], kept: list[int]) -> dict[str, Tensor]:
    """A tensor has rows for classes if it is larger in a model with one more class."""
    *earlier, last = model.phase_sizes
    with torch.random.fork_rng(devices=[]):
        larger = build_part(require_restorable(config), SCOPE, phase_sizes=[*earlier, last + 1])
    weights, shapes = model.weights(), {k: v.shape for k, v in larger.weights().items()}
    for name, tensor in weights.items():
        if tensor.shape != shapes[name]:
            # A head with several anchors has one group of class rows for each.
            groups = shapes[name][0] - len(tensor)
            if shapes[name][1:] != tensor.shape[1:] or len(tensor) != groups * (
                sum(earlier) + last
            ):
                raise ConfigError(f'No class can be removed: {name} has no row for each class.')
            weights[name] = tensor.unflatten(0, (groups, -1))[:, kept].flatten(0, 1)
    return weights


def _kept_statistics(memory: Any, kept: list[int], num_classes: int, key: str = '') -> Any:
    if isinstance(memory, Mapping):
        return {k: _kept_statistics(v, kept, num_classes, k) for k, v in memory.items()}
    if isinstance(memory, list):
        return [_kept_statistics(item, kept, num_classes) for item in memory]
    if key in _CLASS_STATISTICS:
        return memory[kept]
    if key == 'factor':
        # RidgeHead's last columns are the classes'.
        return torch.cat([memory[:, :-num_classes], memory[:, -num_classes:][:, kept]], dim=1)
    return memory


class _Joined(Recogniser):
    """A trained model, some of whose classes now share an output. It can learn nothing more.

    Args:
        model, model_phase_sizes: The trained model.
        outputs: The output of each of its classes.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        model: dict[str, Any],
        model_phase_sizes: list[int],
        outputs: list[int],
    ) -> None:
        if len(phase_sizes) != len(model_phase_sizes):
            raise ConfigError(
                'This model cannot be extended, because its trained head keeps a separate row for '
                'each of the classes that were joined. Extend the model from before the edit, and '
                'then join them again.'
            )
        super().__init__(phase_sizes)
        self.model: Any = build_part(model, SCOPE, phase_sizes=model_phase_sizes)
        self.data_preprocessor = self.model.data_preprocessor
        self.register_buffer('joined', torch.tensor(outputs), persistent=False)

    @property
    def judges_novelty(self) -> bool:
        return self.model.judges_novelty

    def combine(self, parts: Sequence[Part], phase_sizes: list[int]) -> ModelState:
        part = parts[0]
        classes = [part.classes[output] for output in part.config['outputs']]
        inner = part._replace(model=self.model, classes=classes, config=part.config['model'])
        return self.model.combine([inner, *parts[1:]], phase_sizes)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        raise ConfigError('A model with joined classes cannot be trained.')


@MODELS.register_module()
class JoinedClassifier(_Joined, Classifier, BaseModel):
    """A joined class's probability is the sum of its parts'."""

    @property
    def sees_whole_chip(self) -> bool:
        return self.model.sees_whole_chip

    def classify_chips(self, inputs: Tensor) -> Classification:
        found = self.model.classify_chips(inputs)
        members = F.one_hot(self.joined, sum(self.phase_sizes)).to(found.probabilities)
        return found._replace(probabilities=found.probabilities @ members)

    def class_logits(self, inputs: Tensor) -> Tensor:
        members = F.one_hot(self.joined, sum(self.phase_sizes)).float().log()
        return (self.model.class_logits(inputs)[:, :, None] + members).logsumexp(1)


@MODELS.register_module()
class JoinedDetector(_Joined, Detector, BaseModel):
    """A box keeps its score, and takes the label of the joined class."""

    @property
    def rotated(self) -> bool:
        return self.model.rotated

    @property
    def default_min_score(self) -> float:
        return self.model.default_min_score

    @property
    def scoring_min_score(self) -> float:
        return self.model.scoring_min_score

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        return [self._relabelled(found) for found in self.model.detect(images, min_score)]

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        return self.model.box_embeddings(image, boxes)

    def _relabelled(self, found: Detections) -> Detections:
        from torchvision.ops import batched_nms

        labels = self.joined[found.labels]
        kept = batched_nms(found.boxes, found.scores, labels, SAME_TARGET_IOU)
        return Detections(*(values[kept] for values in found._replace(labels=labels)))
