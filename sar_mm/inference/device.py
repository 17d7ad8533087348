"""Choosing the device to compute on."""

from __future__ import annotations

import torch
from mmengine.device import get_device

from sar_mm.errors import ConfigError


def select_device(name: str | torch.device | None = None) -> torch.device:
    """The device of that name, such as ``cpu`` or ``cuda:1``. By default, a GPU if there is one.

    Raises:
        ConfigError: If this machine has no such device.
    """
    try:
        device = torch.device(get_device() if name is None else name)
        probe = torch.zeros(1, device=device)
        probe.item()
    # torch has no one error for a device that it was built without.
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).partition('\n')[0]
        raise ConfigError(f'The device {name!r} cannot be used: {cause}') from error
    # It has the GPU's index, which other threads would otherwise take as 0.
    return probe.device
