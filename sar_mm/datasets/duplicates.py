"""Images that occur twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sar_mm.datasets.samples import Problem, Sample
from sar_mm.errors import DataError
from sar_mm.files import file_digest
from sar_mm.imagery.discovery import image_files
from sar_mm.protocol import class_key

# Files of one size, as uncompressed chips are, nearly always differ in so many central bytes.
PROBE_BYTES = 1024


def _sizes(image: Path) -> tuple[int, ...]:
    return tuple(path.stat().st_size for path in image_files(image))


def probe(image: Path) -> tuple[tuple[int, bytes], ...]:
    """The size and the central bytes of each of an image's files: a quick test of identity."""
    found = []
    for path, size in zip(image_files(image), _sizes(image), strict=True):
        with path.open('rb', buffering=0) as stream:
            stream.seek(size // 2)
            found.append((size, stream.read(PROBE_BYTES)))
    return tuple(found)


def _digests(image: Path) -> tuple[str, ...]:
    return tuple(map(file_digest, image_files(image)))


def identical_groups(
    samples: Sequence[Sample], matters: Callable[[list[int]], bool] = lambda group: True
) -> list[list[int]]:
    """Indices of samples with the same bytes and window. Few files are read whole."""
    groups: Iterable[list[int]] = [list(range(len(samples)))]
    tests: list[Callable[[Path], Hashable]] = [_sizes, probe, _digests]
    for test in map(cache, tests):
        finer = defaultdict(list)
        for number, group in enumerate(groups):
            for index in group:
                # An unreadable file is reported by whatever needs its pixels.
                with suppress(OSError, DataError):
                    finer[number, samples[index].window, test(samples[index].path)].append(index)
        groups = [group for group in finer.values() if len(group) > 1 and matters(group)]
    return sorted(groups)


def find_duplicates(train: Sequence[Sample], test: Sequence[Sample]) -> list[Problem]:
    """Test images that are copies of training ones."""
    samples = [*train, *test]
    problems = []
    for group in identical_groups(samples, lambda group: group[0] < len(train) <= group[-1]):
        original = samples[group[0]].path
        for copy in (samples[index] for index in group if index >= len(train)):
            message = f'this test image is a copy of the training image {original}.'
            if copy.path == original:
                message = 'this image is in both the training and the test split.'
            problems.append(Problem(copy.path, message, fatal=False, kind='duplicate'))
    return problems


def find_conflicts(samples: Sequence[Sample]) -> list[Problem]:
    """Identical chips under different labels."""
    chips = [sample for sample in samples if sample.label is not None]

    def disagree(group: list[int]) -> bool:
        return len({class_key(chips[index].names[0]) for index in group}) > 1

    problems = []
    for group in identical_groups(chips, disagree):
        first, *others = (chips[index] for index in group)
        copies = ', '.join(f'{other.path} ({other.label})' for other in others)
        message = f'this image is labelled {first.label}, and is identical to {copies}.'
        problems.append(Problem(first.path, message, fatal=False, kind='conflict'))
    return problems
