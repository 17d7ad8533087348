"""Arithmetic that gives the same features on every device, as stored statistics need."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def full_precision(inputs: Tensor) -> Iterator[Tensor]:
    """Switch autocast off, and give the inputs in a type to which TF32 does not apply.

    On CUDA that is float64. The TF32 switches are global, so changing them would affect other
    threads. Code in the block casts its constants to the type of its inputs.
    """
    with torch.autocast(inputs.device.type, enabled=False):
        yield inputs.double() if inputs.is_cuda else inputs.float()
