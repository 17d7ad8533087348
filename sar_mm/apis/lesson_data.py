"""From a user's data to the classes and samples that one lesson teaches."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from sar_mm.checkpoint import BACKGROUND, ModelFile
from sar_mm.datasets.inspection import DataReport, inspect_data
from sar_mm.datasets.layouts import recognise
from sar_mm.datasets.layouts.public_scenes import MSAR_NAMES
from sar_mm.datasets.samples import Sample
from sar_mm.datasets.view import abridge
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery import ImageryProfile, Reading
from sar_mm.lessons import LearnedImages
from sar_mm.protocol import class_key

#: A class is refused if more than this share of its examples was learned under another name.
MAX_RENAMED_SHARE = 0.5


@dataclass
class LessonData:
    """What a lesson teaches."""

    report: DataReport
    #: The classes, as the user spelled them. There is none if the scenes are all empty.
    classes: list[str]
    #: The chips of those classes, or the whole scenes that hold one of them or nothing at all.
    samples: list[Sample]
    complete: bool
    #: The samples that were left out because the model has learned them.
    skipped: Sequence[Sample] = ()

    @property
    def taught_samples(self) -> list[Sample]:
        """The samples without the boxes of other classes."""
        keys = set(map(class_key, self.classes))
        return [
            replace(sample, boxes=tuple(box for box in sample.boxes if class_key(box.name) in keys))
            for sample in self.samples
        ]


def note(message: str) -> None:
    print(f'Note: {message}', file=sys.stderr)


def layout_for(
    root: Path, known: Sequence[str], name: str | None = None, task: str | None = None
) -> dict[str, Any]:
    """A folder's layout. MSAR's classes take the names, English or Chinese, already in use."""
    layout, keys = recognise(root, name, task), set(map(class_key, known))
    if keys & MSAR_NAMES.keys():
        to_chinese = {english: chinese for chinese, english in MSAR_NAMES.items()}
        return dict(layout, names=to_chinese) if layout['type'] == 'MSAR' else layout
    return dict(layout, names=dict(MSAR_NAMES)) if keys & set(MSAR_NAMES.values()) else layout


def require_task(data: Path, found: str, wanted: str) -> None:
    if found != wanted:
        raise DataError(f'{data} is labelled for {found}, but the model is for {wanted}.')


def read_lesson(
    data: str | Path,
    classes: Sequence[str] | None = None,
    saved: ModelFile | None = None,
    layout: str | None = None,
    reading: Reading | None = None,
    complete: bool = False,
) -> LessonData:
    """Run ``check``, and give the training samples of some or all classes.

    Args:
        saved: The model that is to learn them, if there is one yet.

    Raises:
        DataError: The data has a problem that would make the model wrong.
    """
    chosen = [classes] if isinstance(classes, str) else list(classes or ())
    root, task = Path(data).expanduser(), saved.task if saved else None
    if complete and task != 'detection':
        raise ConfigError('--complete describes scenes, and this model classifies chips.')
    if saved:
        reading = replace(reading or Reading(), profile=ImageryProfile.from_dict(saved.imagery))
    config = layout_for(root, saved.protocol.classes if saved else chosen, layout, task)
    report = inspect_data(root, config, reading, task)
    require_task(root, report.task, task or report.task)
    if fatal := report.fatal('train', chosen or None):
        raise DataError('\n'.join(abridge(fatal)))
    for line in abridge([problem for problem in report.problems if not problem.fatal]):
        note(line)

    found = [name for name, count in report.counts['train'].items() if count]
    names = chosen or found
    keys, present = set(map(class_key, names)), set(map(class_key, found))
    if absent := [name for name in names if class_key(name) not in present]:
        raise DataError(
            f'{report.root} has no training sample of {", ".join(absent)}; '
            f'its classes are: {", ".join(found) or "none"}.'
        )
    if not names and not saved:
        raise DataError(f'{report.root} has no labelled target, so there is no class to learn.')
    samples = [s for s in report.listings['train'].samples if _teaches(s, keys)]
    if complete := complete or not any(sample.boxes or sample.label for sample in samples):
        samples = [replace(sample, complete=True) for sample in samples]
    return LessonData(report, names, samples, complete)


def _teaches(sample: Sample, keys: set[str]) -> bool:
    return not sample.taught_names or not keys.isdisjoint(map(class_key, sample.names))


def without_learned(lesson: LessonData, saved: ModelFile, reading: Reading) -> LessonData:
    """Leave out what the model has learned, which would otherwise count twice.

    Raises:
        DataError: Most of a class was learned under another name.
    """
    learned, keys = LearnedImages(saved.lessons, reading), set(map(class_key, lesson.classes))
    earlier = [
        {name: old for name, old in found.items() if not name or class_key(name) in keys}
        for found in map(learned.learned_as, lesson.samples)
    ]
    _refuse_renamed(earlier, lesson.report.root)
    fresh = {class_key(name) for found in earlier for name, old in found.items() if old is None}
    classes = [name for name in lesson.classes if class_key(name) in fresh]
    # A new class has not yet seen the empty scenes that earlier classes have.
    needs_clutter = any(name not in saved.protocol for name in classes)
    if BACKGROUND in fresh:
        # A complete scene is taught with all its boxes, or they would be taught as background.
        classes = [n for n in lesson.classes if n in classes or n in saved.protocol]
    kept: list[Sample] = []
    skipped: list[Sample] = []
    for sample, found in zip(lesson.samples, earlier, strict=True):
        is_new = None in found.values() or (needs_clutter and not sample.taught_names)
        (kept if is_new else skipped).append(sample)
    present = {class_key(name) for sample in kept for name in sample.taught_names}
    classes = [name for name in classes if class_key(name) in present]
    return replace(lesson, classes=classes, samples=kept, skipped=skipped)


def _refuse_renamed(earlier: Sequence[dict[str, str | None]], root: Path) -> None:
    totals = Counter(name for found in earlier for name in found)
    renamed = Counter(
        (name, old)
        for found in earlier
        for name, old in found.items()
        if old and class_key(old) != class_key(name)
    )
    for name in dict(renamed.keys()):
        others = {old: count for (new, old), count in renamed.items() if new == name}
        message = (
            f'{sum(others.values())} of the {totals[name]} images of {name} in {root} were '
            f'already learned as {" and ".join(others)}'
        )
        if sum(others.values()) > MAX_RENAMED_SHARE * totals[name]:
            raise DataError(
                f'{message}. To rename a class, use `sar-mm edit`. To correct a lesson, first '
                'take it back with `sar-mm forget`.'
            )
        note(f'{message}. They keep that label.')


def similar_names(new: Sequence[str], known: Sequence[str]) -> list[str]:
    """Warnings about new names that may be typing mistakes for known ones."""
    return [
        f'The new class {name} is spelled almost like the known class {other}. If they are one '
        f'class, join them with `sar-mm edit --rename {name}={other}`.'
        for name in new
        for other in known
        if _is_misspelling(class_key(name), class_key(other))
    ]


def _is_misspelling(first: str, second: str) -> bool:
    """T62 and T72 are two types, so the digits must agree."""
    if [c for c in first if c.isdigit()] != [c for c in second if c.isdigit()]:
        return False
    longest = max(len(first), len(second))
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return longest > 3 and shared >= longest - 1
