"""What ``edit``, ``forget`` and ``merge`` share: making a model file out of others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.apis.describing import info
from sar_mm.apis.outputs import output_path, require_new_file
from sar_mm.checkpoint import Lesson, ModelFile
from sar_mm.engine.stored import stored_settings
from sar_mm.models.interface import Part
from sar_mm.protocol import Protocol, class_key


def checked_output(out: str | Path, inputs: Iterable[str | Path], overwrite: bool) -> Path:
    require_new_file(Path(out).expanduser(), inputs, 'an input model')
    return output_path(out, overwrite=overwrite)


def protocol_of(phases: Sequence[Sequence[str]]) -> Protocol:
    """A protocol in which each name stays in the first phase that has it.

    A first phase that has lost all its classes takes the next class, which keeps the order.
    """
    seen: dict[str, tuple[int, str]] = {}
    for number, names in enumerate(phases):
        for name in names:
            seen.setdefault(class_key(name), (number if seen else 0, name))
    return Protocol([[name for at, name in seen.values() if at == n] for n in range(len(phases))])


def taught_classes(saved: ModelFile, lesson: Lesson) -> list[str]:
    """A lesson's classes, in the model's order and spelling."""
    keys = set(map(class_key, lesson.counts))
    return [name for name in saved.protocol.classes if class_key(name) in keys]


def indices_in(protocol: Protocol, names: Iterable[str | None]) -> list[int | None]:
    return [protocol.index(name) if name and name in protocol else None for name in names]


def combined(saved: ModelFile, parts: Sequence[Part], protocol: Protocol) -> ModelFile:
    """``saved`` with the weights and the memory that its model makes of these parts."""
    state = parts[0].model.combine(parts, protocol.sizes)
    config = dict(saved.config, model=state.config or saved.config['model'])
    return replace(saved, config=config, weights=state.weights, memory=state.memory)


def publish(saved: ModelFile, protocol: Protocol, target: Path, overwrite: bool) -> dict[str, Any]:
    # A version 1 config also holds the old phases and the path of the data.
    config = stored_settings(saved.config)
    replace(saved, phases=protocol.phases, config=config).save(target, overwrite)
    return info(target)
