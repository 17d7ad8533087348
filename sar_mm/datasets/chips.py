"""A phase's view of labelled chips, with the exemplars that its method has kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from sar_mm.datasets.samples import Sample, share_of
from sar_mm.datasets.view import PhaseDataset
from sar_mm.errors import ConfigError
from sar_mm.imagery import load_image
from sar_mm.protocol import class_key
from sar_mm.registry import DATASETS


@DATASETS.register_module()
class ChipDataset(PhaseDataset):
    """Chips of the phase's classes. ``seeds.shots`` alone decides which are drawn.

    Args:
        shots: After the first phase, take only this many chips of each class.
        share: Take only this share of each class.
        reserve: After the first phase, keep this many chips or exemplars of each class out of
            training, for a step to fit on.
    """

    task = 'classification'

    def __init__(
        self, shots: int | None = None, share: float = 1.0, reserve: int = 0, **kwargs: Any
    ) -> None:
        if not 0 < share <= 1 or (shots is not None and shots < 1):
            raise ConfigError('share is above 0 and at most 1, and shots is at least 1.')
        later = len(kwargs['protocol']) > 1
        self.shots, self.reserve = (shots, reserve) if later else (None, 0)
        self.share = share
        self._reserved: list[dict[str, Any]] = []
        super().__init__(**kwargs)

    def select(self, samples: list[Sample]) -> list[Sample]:
        by_class = defaultdict(list)
        for sample in samples:
            if self.wants(sample.names[0]):
                by_class[self.protocol.index(sample.names[0])].append(sample)
        chosen = [sample for _, own in sorted(by_class.items()) for sample in self._draw(own)]
        self.notes.append(f'{len(chosen)} chips of {len(by_class)} classes.')
        return chosen

    def _draw(self, samples: list[Sample]) -> list[Sample]:
        count = self.shots or max(1, round(self.share * len(samples)))
        if count >= len(samples):
            return samples
        seed = self.seeds.get('shots') or 0
        return sorted(samples, key=lambda sample: share_of(f'shot/{sample.id}', seed))[:count]

    def annotations(self, sample: Sample) -> dict[str, Any]:
        return dict(gt_label=self.protocol.index(sample.names[0]))

    def remember(self, memory: Mapping[str, Any]) -> None:
        self.data_list = self.data_list + self._exemplars(memory)
        if self.reserve:
            by_class = defaultdict(list)
            for info in self.data_list:
                by_class[info['gt_label']].append(info)
            # A class too small to spare any keeps one to train on.
            cuts = [(own, max(1, len(own) - self.reserve)) for own in by_class.values()]
            self.data_list = [info for own, cut in cuts for info in own[:cut]]
            self._reserved = [info for own, cut in cuts for info in own[cut:]]

    def _exemplars(self, memory: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [
            dict(
                img=image.numpy(),
                img_id=f'exemplar/{class_key(name)}/{rank}',
                gt_label=self.protocol.index(name),
            )
            for name, images in memory.get('exemplars', {}).items()
            for rank, image in enumerate(images)
        ]

    def exemplars(self, memory: Mapping[str, Any]) -> Self:
        """Only the exemplars in a model's memory, through the same pipeline."""
        return self.holding(self._exemplars(memory))

    def reserved(self) -> Self:
        return self.holding(self._reserved)

    def pixels(self, index: int) -> np.ndarray:
        """A chip as it is before the pipeline."""
        info = self.data_list[index]
        if 'img' in info:
            return info['img']
        return load_image(info['img_path'], self.scaling, info['window'], self.reading)
