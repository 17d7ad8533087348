"""Recording what a model was taught, and recognising those images later.

A model keeps one salted digest for each image and class. A digest can confirm that a given image
was learned, and tells nothing else about it.
"""

from __future__ import annotations

import hashlib
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from operator import or_
from pathlib import Path

import numpy as np
import torch

from sar_mm.checkpoint import BACKGROUND, Lesson
from sar_mm.datasets.samples import Box, Sample
from sar_mm.imagery import Reading, Scene, Window, read_amplitude
from sar_mm.protocol import class_key


def image_digest(sample: Sample, reading: Reading | None = None) -> bytes:
    """A digest of the picture: its file name, lossless format, gain and units do not change it."""
    window = sample.window if sample.label is not None else None
    status = sample.path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns
    declared = Reading(reading.units, reading.bands) if reading else Reading()
    return _pixel_digest(sample.path, window, replace(declared, any_units=True), version)


@lru_cache(maxsize=2**18)
def _pixel_digest(
    path: Path, window: Window | None, reading: Reading, version: tuple[int, ...]
) -> bytes:
    if window is None:
        with Scene(path, reading=reading) as scene:
            pixels = scene.overview()
    else:
        pixels = read_amplitude(path, window, reading)
    # Which of two neighbours is brighter stays the same under any increasing grey scale.
    brighter = pixels[:, 1:] > pixels[:, :-1], pixels[1:] > pixels[:-1]
    parts = [str(pixels.shape).encode(), *(np.packbits(bits).tobytes() for bits in brighter)]
    return hashlib.sha256(b''.join(parts)).digest()


def _labels_by_class(sample: Sample) -> dict[str, bytes]:
    """For each class in a sample, what identifies its labels there. The name is no part of that."""
    if sample.label is not None:
        return {sample.label: b''}
    boxes = defaultdict(list)
    for box in sample.boxes:
        if not box.ignored:
            boxes[box.name].append(box)
    labels = {name: _outline(own) for name, own in boxes.items()}
    if sample.complete:
        labels[BACKGROUND] = b'complete' + _outline(sample.boxes)
    return labels or {BACKGROUND: b''}


def _outline(boxes: Iterable[Box]) -> bytes:
    return str(sorted([round(value) for value in box[1:5]] for box in boxes)).encode()


def _salted(salt: str, content: bytes) -> int:
    digest = hashlib.blake2b(content, digest_size=8, key=bytes.fromhex(salt)).digest()
    return int.from_bytes(digest, signed=True)


def record_lesson(
    samples: Iterable[Sample], classes: Sequence[str], reading: Reading | None = None
) -> Lesson:
    """The record of a phase that taught ``classes`` from these chips or whole scenes."""
    spellings = {class_key(name): name for name in (*classes, BACKGROUND)}
    salt, images = secrets.token_hex(16), 0
    counts: Counter[str] = Counter()
    contents: dict[str, list[tuple[bytes, bytes]]] = defaultdict(list)
    for sample in samples:
        images += 1
        counts.update(map(class_key, sample.taught_names))
        for name, labels in _labels_by_class(sample).items():
            if (taught := spellings.get(class_key(name))) is not None:
                contents[taught].append((image_digest(sample, reading), labels))
    summary = sorted((class_key(name), sorted(own)) for name, own in contents.items())
    return Lesson(
        id=hashlib.sha256(repr(summary).encode()).hexdigest()[:16],
        date=datetime.now(UTC).isoformat(timespec='seconds'),
        counts={name: counts[class_key(name)] for name in classes},
        images=images,
        salt=salt,
        digests={
            name: torch.tensor(sorted([_salted(salt, i), _salted(salt, i + b)] for i, b in own))
            for name, own in contents.items()
        },
    )


class LearnedImages:
    """Looks samples up in a model's lessons."""

    def __init__(self, lessons: Sequence[Lesson], reading: Reading | None = None) -> None:
        self._reading = reading
        self._tables: list[tuple[str, dict[int, list[tuple[str, int | None]]]]] = []
        class_counts = [len(names) for names in accumulate((set(x.counts) for x in lessons), or_)]
        for lesson, class_count in zip(lessons, class_counts, strict=True):
            table = defaultdict(list)
            for name, digests in lesson.digests.items():
                # A scene that was background for earlier classes is not yet so for later ones.
                outdated = name == BACKGROUND and class_count < class_counts[-1]
                for image, labelled in digests.tolist():
                    table[image].append((name, None if outdated else labelled))
            if table:
                self._tables.append((lesson.salt, dict(table)))

    def __contains__(self, sample: Sample) -> bool:
        """Whether any lesson held this image, under any labels."""
        return any(
            _salted(salt, image_digest(sample, self._reading)) in table
            for salt, table in self._tables
        )

    def learned_as(self, sample: Sample) -> dict[str, str | None]:
        """For each class in a sample, the class as which these very labels were learned, if any.

        A scene that is complete or empty also has the class ``BACKGROUND``.
        """
        result = {}
        for name, labels in _labels_by_class(sample).items():
            earlier = []
            for salt, table in self._tables:
                image = image_digest(sample, self._reading)
                entries, wanted = table.get(_salted(salt, image), ()), _salted(salt, image + labels)
                earlier += [other for other, digest in entries if digest == wanted]
            same = [other for other in earlier if class_key(other) == class_key(name)]
            result[name] = next(iter(same or earlier), None)
        return result
