"""Steps: work that a method does before or after a phase's gradient steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from torch import Tensor
from torch.utils.data import DataLoader

from sar_mm.progress import progress
from sar_mm.protocol import Protocol

LabelledChips = Iterator[tuple[Tensor, Tensor]]


@dataclass
class PhaseContext:
    """What a step works with. Every rank runs each step on all of the phase's data."""

    model: Any
    protocol: Protocol
    config: Mapping[str, Any]
    #: The phase's training samples and any exemplars, through the test pipeline.
    dataset: Any

    def batches(self, dataset: Any = None) -> Iterator[tuple[Tensor, list[Any]]]:
        """Each sample once, in order and unaugmented, as the model's inputs and data samples."""
        dataset = self.dataset if dataset is None else dataset
        settings = self.config['test_dataloader']
        loader = DataLoader(
            dataset,
            settings['batch_size'],
            num_workers=settings.get('num_workers', 0),
            collate_fn=pseudo_collate,
            # A loader draws a seed, which must not shift the run's own random numbers.
            generator=torch.Generator(),
        )
        for batch in progress(loader, 'batch'):
            batch = self.model.data_preprocessor(batch, False)
            yield batch['inputs'], batch['data_samples']

    def sample(self, max_samples: int) -> Any:
        """A random part of the data set."""
        chosen = torch.randperm(len(self.dataset))[:max_samples].sort().values.tolist()
        return self.dataset.holding([self.dataset.data_list[index] for index in chosen])

    def chips(self, dataset: Any = None) -> LabelledChips:
        for inputs, samples in self.batches(dataset):
            yield inputs, torch.cat([sample.gt_label for sample in samples])

    def features(self, dataset: Any = None) -> tuple[list[Tensor], Tensor]:
        return extract_features(self.model, self.chips(dataset))


def extract_features(
    classifier: Any, chips: LabelledChips, mirror: bool = False
) -> tuple[list[Tensor], Tensor]:
    """N×D features for each branch, or N×2×D with the mirror images', and N labels."""
    features, labels = [], []
    for inputs, batch_labels in chips:
        branches = classifier.extract_feat(inputs)
        if mirror:
            pairs = zip(branches, classifier.extract_feat(inputs.flip(3)), strict=True)
            branches = [torch.stack(pair, dim=1) for pair in pairs]
        features.append(branches)
        labels.append(batch_labels)
    return [torch.cat(branch) for branch in zip(*features, strict=True)], torch.cat(labels)


class Step:
    """Both methods run with the model in evaluation mode and gradients off."""

    def before_training(self, phase: PhaseContext) -> None:
        """The model holds the previous phase's weights. A resumed phase skips this."""

    def after_training(self, phase: PhaseContext) -> None:
        """What this leaves in the weights and in ``model.memory`` is saved."""
