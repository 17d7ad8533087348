"""A training loader whose random numbers depend only on the seed and the iteration.

So a run can resume exactly at any iteration, and the number of workers changes nothing.
"""

from __future__ import annotations

import os
import random
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from sar_mm.engine.settings import Settings

MAX_DEFAULT_WORKERS = 4


def seed_everything(*parts: int) -> None:
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    # torch.manual_seed is slow while CUDA is not in use, because it queues a call for later.
    (torch if torch.cuda.is_initialized() else torch.default_generator).manual_seed(seed)


def loader_settings(loader: Settings, device: torch.device, shuffle: bool) -> Settings:
    """A loader's settings, with defaults that suit the device."""
    on_gpu = device.type == 'cuda'
    sampler = dict(type='DefaultSampler', shuffle=shuffle)
    loader = {'batch_size': 1, 'sampler': sampler, 'pin_memory': on_gpu, **loader}
    if loader.get('num_workers', 'auto') == 'auto':
        loader['num_workers'] = min(MAX_DEFAULT_WORKERS, (os.cpu_count() or 1) - 1) if on_gpu else 0
    persistent = loader['num_workers'] > 0 and loader.get('persistent_workers', True)
    return dict(loader, persistent_workers=persistent, pin_memory=on_gpu and loader['pin_memory'])


class NumberedBatches:
    """Gives each batch's indices with its iteration, from ``start`` to the epoch's end."""

    def __init__(self, batches: Any) -> None:
        self.batches, self.sampler, self.batch_size = batches, batches.sampler, batches.batch_size
        self.start = self._taken = 0
        self._stream = self._endless()

    def _endless(self) -> Iterator[list[int]]:
        for epoch in count():
            if hasattr(self.sampler, 'set_epoch'):
                self.sampler.set_epoch(epoch)
            yield from self.batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[int, list[int]]]:
        start = self.start
        self.start = end = (start // len(self) + 1) * len(self) if len(self) else start
        # Earlier batches are drawn again on resuming, but their images are not read.
        for iteration in range(min(self._taken, start), end):
            indices = next(self._stream)
            self._taken += 1
            if iteration >= start:
                yield iteration, indices


class _SeededDataset:
    def __init__(self, dataset: Any, seed: Sequence[int]) -> None:
        self._dataset, self._seed = dataset, seed

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, '_dataset'), name)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        return self._dataset[index]

    def __getitems__(self, batch: tuple[int, list[int]]) -> list[Any]:
        seed_everything(*self._seed, batch[0])
        return [self._dataset[index] for index in batch[1]]


def seeded_loader(loader: DataLoader, seed: Sequence[int]) -> DataLoader:
    """The same loader, seeded for each batch."""
    names = ['num_workers', 'collate_fn', 'pin_memory', 'timeout', 'worker_init_fn']
    names += ['multiprocessing_context', 'prefetch_factor', 'persistent_workers']
    dataset: Any = _SeededDataset(loader.dataset, seed)
    batches: Any = NumberedBatches(loader.batch_sampler)
    return DataLoader(dataset, batch_sampler=batches, **{n: getattr(loader, n) for n in names})
