"""Everything that can be learnt about a data set before training on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sar_mm.datasets.duplicates import find_conflicts, find_duplicates
from sar_mm.datasets.layouts import Layout, build_layout, recognise
from sar_mm.datasets.layouts.base import choose_parts
from sar_mm.datasets.samples import Listing, Problem, Sample, wrong_size
from sar_mm.errors import DataError
from sar_mm.imagery import Scene
from sar_mm.progress import progress
from sar_mm.protocol import class_key

__all__ = ['DataReport', 'find_duplicates', 'inspect_data']


@dataclass
class DataReport:
    root: Path
    layout: dict[str, Any]
    task: str
    has_splits: bool
    #: ``train`` and ``test``, each with its own problems and without its unreadable images.
    #: Data with no split is all in ``train``.
    listings: dict[str, Listing]
    #: Width and height of each readable image.
    sizes: dict[Path, tuple[int, int]]

    @property
    def problems(self) -> list[Problem]:
        """Every problem once, the fatal ones first."""
        problems = (problem for listing in self.listings.values() for problem in listing.problems)
        return sorted(dict.fromkeys(problems), key=lambda problem: not problem.fatal)

    def fatal(self, split: str = 'train', classes: Iterable[str] | None = None) -> list[Problem]:
        """What would make a model of these classes wrong, or with ``test`` its scores."""
        keys = None if classes is None else set(map(class_key, classes))
        return [
            problem
            for problem in self.listings[split].problems
            if problem.fatal
            and (keys is None or problem.names is None or keys & set(map(class_key, problem.names)))
        ]

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Chips or boxes by split and class. A class is spelled as the training split has it."""
        spellings: dict[str, str] = {}
        counts = {}
        for split, listing in self.listings.items():
            found = Counter(name for sample in listing.samples for name in sample.names)
            counts[split] = {
                spellings.setdefault(class_key(name), name): found[name] for name in sorted(found)
            }
        return counts

    @property
    def classes(self) -> list[str]:
        return sorted({name for counts in self.counts.values() for name in counts})

    def format(self, limit: int | None = None) -> str:
        """For a terminal. ``limit`` is the most problems of one kind to show."""
        lines = [f'{self.root}: {self.task}, read as {self.layout["type"]}', '', *self._table(), '']
        shown: Counter[tuple[str, str]] = Counter()
        for problem in self.problems:
            severity = 'error' if problem.fatal else 'note'
            shown[severity, problem.kind] += 1
            if limit is None or shown[severity, problem.kind] <= limit:
                lines.append(f'{severity}: {problem}')
        for (severity, kind), count in shown.items():
            if limit is not None and count > limit:
                lines.append(f'{severity}: ... and {count - limit} more of the kind {kind}.')
        errors = sum(count for (severity, _), count in shown.items() if severity == 'error')
        notes = shown.total() - errors
        lines.append(f'Errors: {errors}. Notes: {notes}.' if shown else 'No problems found.')
        return '\n'.join(map(_printable, lines))

    def __str__(self) -> str:
        return self.format()

    def _table(self) -> list[str]:
        counts = self.counts
        splits = ['train', 'test'] if self.has_splits else ['train']
        unit = 'boxes' if self.task == 'detection' else 'chips'
        rows: list[list[Any]] = [[*(splits if self.has_splits else ['all']), f'{unit} of class']]
        rows += [[*(counts[s].get(name, 0) for s in splits), name] for name in self.classes]
        rows.append([*(len(self.listings[s].samples) for s in splits), 'images in all'])
        # Names come last, since the width of Chinese ones would break the columns.
        return [''.join(f'{cell:>8}' for cell in row[:-1]) + f'  {row[-1]}' for row in rows]


def _printable(line: str) -> str:
    """A name cannot send the terminal a command, nor fail to be encoded."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


class _Image(NamedTuple):
    size: tuple[int, int]
    blank: bool


def inspect_data(root: str | Path, layout: Mapping[str, Any] | None = None) -> DataReport:
    """Read every annotation and decode every image. A folder of no layout is a ``DataError``."""
    root = Path(root).expanduser()
    config = dict(layout or recognise(root))
    reader = build_layout(config)
    listings = {split: reader.read(root, split) for split in ('train', 'test')}
    paths = dict.fromkeys(s.path for listing in listings.values() for s in listing.samples)
    images = {path: _look_at(path) for path in progress(paths, 'image')}
    for listing in listings.values():
        found = (_problem_with(sample, images[sample.path]) for sample in listing.samples)
        listing.problems += dict.fromkeys(filter(None, found))
        listing.samples = [s for s in listing.samples if isinstance(images[s.path], _Image)]
    train, test = listings.values()
    test.problems += find_duplicates(train.samples, test.samples)
    if not any(problem.kind == 'conflict' for problem in train.problems):
        train.problems += find_conflicts(train.samples + test.samples)
    train.problems += _problems_of_splits(root, reader, train, test)
    sizes = {path: image.size for path, image in images.items() if isinstance(image, _Image)}
    return DataReport(root, config, reader.task, reader.has_splits(root), listings, sizes)


def _look_at(path: Path) -> _Image | DataError:
    try:
        with Scene(path) as scene:
            pixels = scene.overview()
    except DataError as error:
        # The traceback would keep the file's pixels in memory.
        return DataError(str(error))
    varies = np.fmax.reduce(pixels, axis=None) > np.fmin.reduce(pixels, axis=None)
    return _Image((scene.width, scene.height), blank=not varies)


def _problem_with(sample: Sample, image: _Image | DataError) -> Problem | None:
    names = tuple(dict.fromkeys(sample.names))
    if isinstance(image, DataError):
        # Any phase may read a scene that has no box.
        return Problem.from_error(sample.path, image, 'unreadable', names or None)
    if problem := wrong_size(sample, image.size):
        return problem
    if image.blank:
        return Problem(sample.path, 'every pixel has the same value.', False, 'blank', names)
    return None


def _problems_of_splits(root: Path, reader: Layout, train: Listing, test: Listing) -> list[Problem]:
    problems = []
    parts = reader.parts(reader.find(root))
    used = set(choose_parts(parts)) | ({'train', 'val'} if 'trainval' in parts else set())
    if 'train' not in used:
        used |= set(parts)
    for part in sorted(set(parts) - used):
        message = f'its {part} split is neither trained on nor scored.'
        problems.append(Problem(root, message, fatal=False, kind='split'))
    taught = {name for sample in train.samples + train.missing for name in sample.names}
    if not taught:
        if not any(problem.fatal for problem in train.problems):
            problems.append(Problem(root, 'it has no labelled training sample.', kind='empty'))
        return problems
    keys = set(map(class_key, taught))
    for name in sorted({name for sample in test.samples for name in sample.names}):
        if class_key(name) not in keys:
            message = f'the class {name} is in the test split but not in the training one.'
            problems.append(Problem(root, message, False, 'unknown-class', (name,)))
    return problems
