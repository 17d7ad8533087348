"""Keeping only so many samples of a class."""

from __future__ import annotations

from collections.abc import Mapping

from sar_mm.datasets.samples import Sample, share_of
from sar_mm.errors import ConfigError
from sar_mm.protocol import class_key

#: One number for every class, or a number by class name.
Caps = int | Mapping[str, int] | None


def check_caps(caps: Caps) -> None:
    for count in caps.values() if isinstance(caps, Mapping) else [caps]:
        if count is not None and not (isinstance(count, int) and count >= 0):
            raise ConfigError(f'max_train and max_test take whole numbers of chips, not {count!r}.')


def cap(samples: list[Sample], limit: int | None, seed: int) -> list[Sample]:
    """At most ``limit`` samples, drawn by id, in no way that depends on the split."""
    return sorted(samples, key=lambda sample: share_of(f'cap/{sample.id}', seed))[:limit]


def cap_classes(chips: list[Sample], caps: int | Mapping[str, int], seed: int) -> list[Sample]:
    """The chips that their class's cap leaves, in the order given."""
    by_class: dict[str, list[Sample]] = {}
    for chip in chips:
        by_class.setdefault(class_key(chip.names[0]), []).append(chip)
    if not isinstance(caps, Mapping):
        caps = dict.fromkeys(by_class, caps)
    limits = {class_key(name): count for name, count in caps.items()}
    kept = {chip.id for key, own in by_class.items() for chip in cap(own, limits.get(key), seed)}
    return [chip for chip in chips if chip.id in kept]
