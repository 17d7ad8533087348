"""Spreading batches over the processor's cores."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar('Item')
Result = TypeVar('Result')


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], device: torch.device, max_workers: int
) -> Iterator[Result]:
    """Results in order. On a CPU, one item for each core is faster than sharing each item."""
    cores = torch.get_num_threads()
    workers = min(cores, max_workers) if device.type == 'cpu' else 1
    pending: deque[Future[Result]] = deque()
    try:
        with ThreadPoolExecutor(
            workers, initializer=torch.set_num_threads, initargs=(cores // workers,)
        ) as pool:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        torch.set_num_threads(cores)
