"""Everything that can be learned about a data set before training on it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sar_mm.datasets.duplicates import find_conflicts, find_duplicates
from sar_mm.datasets.layouts import Layout, build_layout, recognise
from sar_mm.datasets.layouts.base import UNLABELLED, choose_parts
from sar_mm.datasets.layouts.inventory import unchanged_files
from sar_mm.datasets.samples import UNDECIDED, Listing, Problem, Sample, wrong_size
from sar_mm.errors import DataError
from sar_mm.imagery import ImageryProfile, Reading, Scene, survey_imagery
from sar_mm.progress import progress
from sar_mm.protocol import class_key

__all__ = ['DataReport', 'find_duplicates', 'inspect_data']


@dataclass
class DataReport:
    """What ``check`` found. ``print(report)`` shows it as the command does."""

    root: Path
    layout: dict[str, Any]
    task: str
    has_splits: bool
    #: ``train`` and ``test``, each with its own problems and without its unreadable images.
    #: Data with no split is all in ``train``.
    listings: dict[str, Listing]
    #: Width and height of each readable image.
    sizes: dict[Path, tuple[int, int]]
    #: The profile that the images were read with: the model's, or else that of these images.
    imagery: ImageryProfile | None = None
    #: How many images were read in each way: by their units, bands and pixel spacing in metres.
    readings: Counter[tuple[str, tuple[str, ...], float | None]] = field(default_factory=Counter)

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
        """Chips or boxes by split and class, without ignored boxes."""
        return self._count(lambda sample: sample.taught_names)

    @property
    def ignored(self) -> dict[str, dict[str, int]]:
        """Ignored boxes by split and class. They are neither taught nor scored."""
        return self._count(lambda sample: [box.name for box in sample.boxes if box.ignored])

    def _count(self, names_in: Callable[[Sample], list[str]]) -> dict[str, dict[str, int]]:
        """A class is spelled as the training split has it."""
        spellings: dict[str, str] = {}
        counts = {}
        for split, listing in self.listings.items():
            for name in {name for sample in listing.samples for name in sample.names}:
                spellings.setdefault(class_key(name), name)
            found = Counter(name for sample in listing.samples for name in names_in(sample))
            counts[split] = {spellings[class_key(name)]: found[name] for name in sorted(found)}
        return counts

    @property
    def classes(self) -> list[str]:
        return sorted({name for counts in self.counts.values() for name in counts})

    def format(self, limit: int | None = None) -> str:
        """For a terminal. ``limit`` is the most problems of one kind to show."""
        lines = [f'{self.root}: {self.task}, read as {self.layout["type"]}', '', *self._table(), '']
        if self.readings:
            lines += [*self._imagery_lines(), '']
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
        ignored = self.ignored
        for name in sorted({name for found in ignored.values() for name in found}):
            caption = 'undecided' if name == UNDECIDED else name
            rows.append([*(ignored[s].get(name, 0) for s in splits), f'{caption} (ignored)'])
        rows.append([*(len(self.listings[s].samples) for s in splits), 'images in all'])
        # Names come last, since the width of Chinese ones would break the columns.
        return [''.join(f'{cell:>8}' for cell in row[:-1]) + f'  {row[-1]}' for row in rows]

    def _imagery_lines(self) -> list[str]:
        """One line for each combination of units and bands."""
        groups: dict[tuple[str, tuple[str, ...]], Counter[float | None]] = {}
        for (units, bands, spacing), count in self.readings.most_common():
            groups.setdefault((units, bands), Counter())[spacing] = count
        lines = []
        for (units, bands), spacings in groups.items():
            known = sorted(filter(None, spacings))
            metres = ' to '.join(dict.fromkeys(f'{value:.3g}' for value in known[:1] + known[-1:]))
            stated = f'{metres} m' + (', where known' if None in spacings else '')
            lines.append(
                f'Units: {units}. Bands: {", ".join(bands) or "unnamed"}. '
                f'Pixel spacing: {stated if known else "unknown"}. Images: {spacings.total()}.'
            )
        return lines


def _printable(line: str) -> str:
    """A name cannot send the terminal a command, nor fail to be encoded."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


class _Image(NamedTuple):
    size: tuple[int, int]
    blank: bool
    reading: tuple[str, tuple[str, ...], float | None]


@unchanged_files()
def inspect_data(
    root: str | Path,
    layout: str | Mapping[str, Any] | None = None,
    reading: Reading | None = None,
    task: str | None = None,
) -> DataReport:
    """Read every annotation and decode every image.

    Args:
        root: A folder, or one file that names images and gives their labels.
        layout: A layout's name or config. By default it is recognised.
        reading: How to read the pixels.
        task: The task of the model that the data is for, as ``recognise`` takes it.

    Raises:
        DataError: If no layout fits, or the data cannot be listed. The report lists the faults
            of single files.
    """
    root = Path(root).expanduser()
    config = dict(layout) if isinstance(layout, Mapping) else recognise(root, layout, task)
    reader = build_layout(config)
    listings = {split: reader.read(root, split) for split in ('train', 'test')}
    paths = dict.fromkeys(s.path for listing in listings.values() for s in listing.samples)
    reading = _with_profile(reading or Reading(), listings, reader.task)
    images = {path: _look_at(path, reading) for path in progress(paths, 'image')}
    for listing in listings.values():
        found = (_problem_with(sample, images[sample.path]) for sample in listing.samples)
        listing.problems += dict.fromkeys(filter(None, found))
        listing.samples = [s for s in listing.samples if isinstance(images[s.path], _Image)]
    train, test = listings.values()
    test.problems += find_duplicates(train.samples, test.samples)
    if not any(problem.kind == 'conflict' for problem in train.problems):
        train.problems += find_conflicts(train.samples + test.samples)
    train.problems += _unused_splits(root, reader)
    train.problems += _problems_of_classes(root, train, test)
    readable = {path: image for path, image in images.items() if isinstance(image, _Image)}
    sizes = {path: image.size for path, image in readable.items()}
    return DataReport(
        root,
        config,
        reader.task,
        reader.has_splits(root),
        listings,
        sizes,
        reading.profile,
        Counter(image.reading for image in readable.values()),
    )


def _with_profile(reading: Reading, listings: Mapping[str, Listing], task: str) -> Reading:
    """How the given model reads these images, or else how one that is fitted to them would."""
    samples = listings['train'].samples or listings['test'].samples
    if reading.profile is not None or not samples:
        return reading
    # The recommended classifier gives the same answers in any units.
    reading = replace(reading, any_units=reading.any_units or task == 'classification')
    try:
        return replace(reading, profile=survey_imagery((s.path for s in samples), reading))
    except DataError:
        # No image can be read. Each is reported by name.
        return reading


def _look_at(path: Path, reading: Reading) -> _Image | DataError:
    try:
        with Scene(path, reading=reading) as scene:
            pixels = scene.overview()
            spacing = scene.spacing and math.sqrt(math.prod(scene.spacing))
            used = scene.units, scene.bands, spacing or None
    except DataError as error:
        # The traceback would keep the file's pixels in memory.
        return DataError(str(error))
    varies = np.fmax.reduce(pixels, axis=None) > np.fmin.reduce(pixels, axis=None)
    return _Image((scene.width, scene.height), not varies, used)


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


def _unused_splits(root: Path, reader: Layout) -> list[Problem]:
    problems = []
    parts = reader.parts(reader.find(root))
    used = set(choose_parts(parts)) | ({'train', 'val'} if 'trainval' in parts else set())
    if 'train' not in used:
        used |= {part for part in parts if part.removeprefix(UNLABELLED) not in ('val', 'test')}
    for part in sorted(set(parts) - used):
        message = f'its {part} split is neither trained on nor scored.'
        problems.append(Problem(root, message, fatal=False, kind='split'))
    return problems


def _problems_of_classes(root: Path, train: Listing, test: Listing) -> list[Problem]:
    problems = []
    samples = train.samples + train.missing
    keys = {class_key(name) for sample in samples for name in sample.taught_names}
    for name in sorted({name for sample in samples for name in sample.names} - {UNDECIDED}):
        if class_key(name) not in keys:
            message = (
                f'every {name} box is marked as one to ignore (difficult, iscrowd or ignore), so '
                'the class cannot be learned. Clear that mark, or name the others with --classes.'
            )
            problems.append(Problem(root, message, kind='ignored-class', names=(name,)))
    if not keys:
        is_background = any(sample.complete for sample in train.samples)
        if not is_background and not any(problem.fatal for problem in train.problems + problems):
            problems.append(Problem(root, 'it has no labelled training sample.', kind='empty'))
        return problems
    for name in sorted({name for sample in test.samples for name in sample.taught_names}):
        if class_key(name) not in keys:
            message = f'the class {name} is in the test split but not in the training one.'
            problems.append(Problem(root, message, False, 'unknown-class', (name,)))
    return problems
