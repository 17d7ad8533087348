"""Cutting validation data from a training split."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from sar_mm.datasets.samples import Sample, share_of
from sar_mm.errors import ConfigError
from sar_mm.protocol import class_key

# Any seed but the test split's, so that the two cuts are independent.
VALIDATION_SEED = 7919


def is_held_out(sample: Sample, share: float) -> bool:
    """Whether a training sample falls in the validation cut."""
    return share_of(sample.group or sample.id, VALIDATION_SEED) < share


def validation_cut(samples: Sequence[Sample], share: float) -> Callable[[Sample], bool]:
    """A test for about this share of each class. An image or a group stays on one side.

    Every class keeps at least one sample to train on, and a very small class keeps them all.
    """
    if not 0 < share < 1:
        raise ConfigError(f'val_share is a share between 0 and 1, not {share}.')
    names: dict[Any, set[str]] = defaultdict(set)
    for sample in sorted(samples, key=lambda sample: share_of(sample.id, VALIDATION_SEED)):
        names[sample.group or sample.path].update(map(class_key, sample.taught_names or ['']))
    counts = Counter(name for own in names.values() for name in own)
    room = {name: min(round(share * count), count - 1) for name, count in counts.items()}
    held = set()
    for group, own in names.items():
        if all(room[name] > 0 for name in own):
            held.add(group)
            room.update({name: room[name] - 1 for name in own})
    return lambda sample: (sample.group or sample.path) in held
