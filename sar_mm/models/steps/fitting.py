"""Steps that set parts of a classifier straight from the phase's chips."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch

from sar_mm.errors import ConfigError
from sar_mm.models.steps.base import LabelledChips, PhaseContext, Step, extract_features
from sar_mm.progress import progress
from sar_mm.registry import STEPS


@STEPS.register_module()
class FitBackbone(Step):
    """Before the first phase, calls ``fit(chips)`` on each part of the backbone that has it.

    Args:
        most: Fit on a random sample of no more chips than this.
    """

    def __init__(self, most: int = 4000) -> None:
        self.most = most

    def before_training(self, phase: PhaseContext) -> None:
        parts = [part for part in phase.model.backbone.modules() if hasattr(part, 'fit')]
        if len(phase.protocol) > 1 or not parts:
            return
        batches = phase.batches(phase.sample(self.most))
        chips = torch.cat([inputs for inputs, _ in batches])
        for part in parts:
            part.fit(chips)


@STEPS.register_module()
class Imprint(Step):
    """Sets a new class's row of the head to its mean feature, ``before`` or ``after`` training."""

    def __init__(self, when: str = 'before') -> None:
        if when not in ('before', 'after'):
            raise ConfigError(f'Imprint runs before or after training, not {when!r}.')
        self.when = when

    def before_training(self, phase: PhaseContext) -> None:
        if self.when == 'before':
            self._imprint(phase)

    def after_training(self, phase: PhaseContext) -> None:
        if self.when == 'after':
            self._imprint(phase)

    @staticmethod
    def _imprint(phase: PhaseContext) -> None:
        branches, labels = phase.features()
        for head, features in zip(phase.model.heads, branches, strict=True):
            for label in map(phase.protocol.index, phase.protocol.new):
                head.weight[label] = features[labels == label].mean(0)


@STEPS.register_module()
class FitReadout(Step):
    """Adds the phase's chips to each readout's statistics, and solves it.

    Args:
        from_exemplars: Start afresh from the exemplars, since training has moved the features.
        mirror: Add each chip's mirror image too.
    """

    def __init__(self, from_exemplars: bool = False, mirror: bool = False) -> None:
        self.from_exemplars, self.mirror = from_exemplars, mirror

    def after_training(self, phase: PhaseContext) -> None:
        model, dataset = phase.model, phase.dataset
        if self.from_exemplars:
            model.memory.pop('readouts', None)
            dataset = dataset.exemplars(model.memory)
        self.fit(model, phase.chips(dataset), model.memory)

    def fit(self, classifier: Any, chips: LabelledChips, memory: dict[str, Any]) -> None:
        branches, labels = extract_features(classifier, chips, self.mirror)
        earlier = memory.get('readouts') or [{} for _ in branches]
        memory['readouts'] = [
            readout.learn(features, labels, statistics)
            for readout, features, statistics in zip(
                classifier.readouts, branches, earlier, strict=True
            )
        ]
        for readout, head in zip(classifier.readouts, classifier.heads, strict=False):
            readout.follow(head)


@STEPS.register_module()
class AddToSums(Step):
    """Teaches a ``KernelEnsemble`` the phase's chips."""

    def after_training(self, phase: PhaseContext) -> None:
        if not hasattr(phase.model, 'embed'):
            raise ConfigError('The step AddToSums needs a model of the type KernelEnsemble.')
        phase.model.learn((phase.model.embed(inputs), labels) for inputs, labels in phase.chips())


@STEPS.register_module()
class FitNamer(FitReadout):
    """Teaches an ``ExpertDetector``'s classifier the phase's boxes.

    Args:
        most: The most boxes of one class to learn from.
    """

    def __init__(self, most: int = 1000, mirror: bool = False) -> None:
        super().__init__(mirror=mirror)
        self.most = most

    def after_training(self, phase: PhaseContext) -> None:
        detector = phase.model
        detector.assign_newest_expert()
        self.fit(detector.namer, self._chips(phase), detector.memory)

    def _chips(self, phase: PhaseContext) -> LabelledChips:
        counts: Counter[int] = Counter()
        scenes = phase.dataset.data_list
        for index in progress(torch.randperm(len(scenes)).tolist(), 'scene'):
            labels = [
                box['bbox_label'] for box in scenes[index]['instances'] if not box['ignore_flag']
            ]
            wanted = [counts[label] < self.most for label in labels]
            if any(wanted):
                counts.update(labels)
                ((inputs, (scene,)),) = phase.batches(phase.dataset.holding([scenes[index]]))
                targets = scene.gt_instances[torch.tensor(wanted, device=inputs.device)]
                yield phase.model.chips(inputs, targets.bboxes), targets.labels
