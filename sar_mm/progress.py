"""Progress bars that appear only on a terminal, and only for long work."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, unit: str, total: int | None = None) -> tqdm:
    return tqdm(items, total=total, unit=unit, disable=None, leave=False, delay=1)
