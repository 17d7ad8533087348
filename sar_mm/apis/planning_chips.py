"""Choosing a classifier's settings from a user's chips."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sar_mm.datasets.samples import Sample


def plan_chips(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """None depends on the data, so that any two classifiers can be merged."""
    return {}
