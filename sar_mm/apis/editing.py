"""``edit``: renaming, joining and removing a model's classes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch

from sar_mm.apis.combining import checked_output, combined, indices_in, protocol_of, publish
from sar_mm.checkpoint import BACKGROUND, Lesson, ModelFile
from sar_mm.errors import ConfigError
from sar_mm.models import Recogniser, restore_model
from sar_mm.models.interface import Part
from sar_mm.protocol import Protocol, class_key

#: The new name of each class by its ``class_key``, or ``None`` for a class that is removed.
Names = dict[str, str | None]


def edit(
    model: str | Path,
    out: str | Path,
    rename: Mapping[str, str] | None = None,
    remove: Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a copy of a model with some classes renamed, joined or removed. No data is needed.

    Args:
        model: The model file, which is never changed.
        out: The model file to write.
        rename: New names by old name. All are applied at once, so two names can be swapped.
            Classes that end with the same name are joined.
        remove: The classes to remove.
        overwrite: Replace ``out`` if it exists.

    Returns:
        The new model's ``info``.

    Raises:
        ConfigError: A name is unknown or given twice, or no class would remain.
    """
    source = Path(model).expanduser()
    saved = ModelFile.load(source)
    target = checked_output(out, [source], overwrite)
    remove = [remove] if isinstance(remove, str) else list(remove or ())
    names = _new_names(saved.protocol, rename or {}, remove)
    protocol = protocol_of(
        [[new for old in phase if (new := names[class_key(old)])] for phase in saved.phases]
    )
    classes = indices_in(protocol, names.values())
    if classes != list(range(len(classes))):
        restored = cast(Recogniser, restore_model(saved))
        if restored.learns_as_sums:
            saved.require_memory(source, 'remove or join classes')
        part = Part(restored, classes, range(len(protocol)), 1, saved.config['model'])
        saved = combined(saved, [part], protocol)
    if 'exemplars' in saved.memory:
        exemplars = _regrouped(saved.memory['exemplars'], names)
        saved.memory = dict(saved.memory, exemplars={k: own[0] for k, own in exemplars.items()})
    saved.lessons = [_edited(lesson, names) for lesson in saved.lessons]
    return publish(saved, protocol, target, overwrite)


def _new_names(known: Protocol, rename: Mapping[str, str], remove: Sequence[str]) -> Names:
    if not rename and not remove:
        raise ConfigError('There is nothing to edit: give --rename OLD=NEW or --remove NAME.')
    changes: Names = {}
    for old, new in [*rename.items(), *((name, None) for name in remove)]:
        if old not in known:
            raise ConfigError(f'The model has no class {old}; it has {", ".join(known.classes)}.')
        if class_key(old) in changes:
            raise ConfigError(f'{old} is renamed or removed more than once.')
        if old in rename and not (isinstance(rename[old], str) and rename[old].strip()):
            raise ConfigError(f'The new name of {old} is empty. To remove it, use --remove.')
        changes[class_key(old)] = new and new.strip()
    # A class that is joined to an unchanged one takes that one's spelling.
    spellings = {class_key(name): name for name in known.classes if class_key(name) not in changes}
    names: Names = {}
    for old in known.classes:
        new = changes.get(class_key(old), old)
        names[class_key(old)] = new and spellings.setdefault(class_key(new), new)
    if not any(names.values()):
        raise ConfigError('A model needs at least one class, so not all can be removed.')
    return names


def _regrouped(by_class: Mapping[str, Any], names: Names) -> dict[str, list[Any]]:
    """For each new name, the values of the classes that now have it."""
    groups = defaultdict(list)
    for old, value in by_class.items():
        if (new := old if old == BACKGROUND else names.get(class_key(old))) is not None:
            groups[new].append(value)
    return dict(groups)


def _edited(lesson: Lesson, names: Names) -> Lesson:
    counts, digests = _regrouped(lesson.counts, names), _regrouped(lesson.digests, names)

    def renamed(scores: Mapping[str, float]) -> dict[str, float]:
        # No score was ever taken of a joined class.
        return {name: own[0] for name, own in _regrouped(scores, names).items() if len(own) == 1}

    return replace(
        lesson,
        counts={name: None if None in own else sum(own) for name, own in counts.items()},
        digests={name: torch.cat(own) for name, own in digests.items()},
        checks={
            kind: {when: renamed(scores) for when, scores in change.items()}
            for kind, change in lesson.checks.items()
        },
    )
