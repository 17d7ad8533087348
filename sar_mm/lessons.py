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
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sar_mm.checkpoint import BACKGROUND, Lesson
from sar_mm.datasets.samples import Sample
from sar_mm.imagery import Scene, Window, read_amplitude
from sar_mm.protocol import class_key


def image_digest(sample: Sample) -> bytes:
    """A digest of the picture: its file name, lossless format, gain and units do not change it."""
    window = sample.window if sample.label is not None else None
    status = sample.path.stat()
    return _pixel_digest(sample.path, window, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=2**18)
def _pixel_digest(path: Path, window: Window | None, version: tuple[int, ...]) -> bytes:
    if window is None:
        with Scene(path) as scene:
            pixels = scene.overview()
    else:
        pixels = read_amplitude(path, window)
    # Which of two neighbours is brighter stays the same under any increasing grey scale.
    brighter = pixels[:, 1:] > pixels[:, :-1], pixels[1:] > pixels[:-1]
    parts = [str(pixels.shape).encode(), *(np.packbits(bits).tobytes() for bits in brighter)]
    return hashlib.sha256(b''.join(parts)).digest()


def _examples(sample: Sample) -> dict[str, bytes]:
    """For each class in a sample, what identifies its labels there. The name is no part of that."""
    if sample.label is not None:
        return {sample.label: b''}
    boxes = defaultdict(list)
    for box in sample.boxes:
        if not box.ignored:
            boxes[box.name].append([round(value) for value in box[1:5]])
    examples = {name: str(sorted(own)).encode() for name, own in boxes.items()}
    if sample.complete or not sample.boxes:
        examples[BACKGROUND] = b''.join(sorted(examples.values()))
    return examples


def _salted(salt: str, content: bytes) -> int:
    digest = hashlib.blake2b(content, digest_size=8, key=bytes.fromhex(salt)).digest()
    return int.from_bytes(digest, signed=True)


def record_lesson(samples: Iterable[Sample], classes: Sequence[str]) -> Lesson:
    """The record of a phase that taught ``classes`` from these chips or whole scenes."""
    spellings = {class_key(name): name for name in (*classes, BACKGROUND)}
    salt, images = secrets.token_hex(16), 0
    counts: Counter[str] = Counter()
    contents: dict[str, list[tuple[bytes, bytes]]] = defaultdict(list)
    for sample in samples:
        images += 1
        for name, labels in _examples(sample).items():
            if (taught := spellings.get(class_key(name))) is not None:
                contents[taught].append((image_digest(sample), labels))
        names = [box.name for box in sample.boxes if not box.ignored] or [sample.label]
        counts.update(spellings.get(class_key(name), BACKGROUND) for name in names if name)
    summary = sorted((class_key(name), sorted(own)) for name, own in contents.items())
    return Lesson(
        id=hashlib.sha256(repr(summary).encode()).hexdigest()[:16],
        date=datetime.now(UTC).isoformat(timespec='seconds'),
        counts={name: counts[name] for name in classes},
        images=images,
        salt=salt,
        digests={
            name: torch.tensor(sorted([_salted(salt, i), _salted(salt, i + b)] for i, b in own))
            for name, own in contents.items()
        },
    )


class Novel(NamedTuple):
    """What is left of some samples once everything already learned is taken out."""

    #: Scenes keep all their boxes, since a scene that is taught again needs every label.
    samples: list[Sample]
    #: The samples that hold nothing new.
    learned: list[Sample]
    #: How many examples of a class were learned under another name, by new and old name.
    renamed: Counter[tuple[str, str]]


class LearnedImages:
    """Looks samples up in a model's lessons."""

    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self._tables: list[tuple[str, dict[int, list[tuple[str, int]]]]] = []
        for lesson in lessons:
            table = defaultdict(list)
            for name, digests in lesson.digests.items():
                for image, labelled in digests.tolist():
                    table[image].append((name, labelled))
            if table:
                self._tables.append((lesson.salt, dict(table)))

    def __contains__(self, sample: Sample) -> bool:
        """Whether any lesson held this image, under any labels."""
        return any(_salted(salt, image_digest(sample)) in table for salt, table in self._tables)

    def _learned_as(self, sample: Sample, labels: bytes) -> list[str]:
        names = []
        for salt, table in self._tables:
            image = image_digest(sample)
            entries = table.get(_salted(salt, image), ())
            names += [name for name, digest in entries if digest == _salted(salt, image + labels)]
        return names

    def split(self, samples: Iterable[Sample], complete: bool = False) -> Novel:
        """Tell the samples that teach something new from those that do not.

        Args:
            complete: The scenes are to be taught as complete, which may be new in itself.
        """
        result = Novel([], [], Counter())
        for sample in samples:
            is_new = False
            for name, labels in _examples(
                replace(sample, complete=True) if complete else sample
            ).items():
                earlier = self._learned_as(sample, labels)
                if name == BACKGROUND:
                    is_new |= BACKGROUND not in earlier
                elif class_key(name) not in map(class_key, earlier):
                    others = [other for other in earlier if other != BACKGROUND]
                    result.renamed.update((name, other) for other in others[:1])
                    is_new |= not others
            (result.samples if is_new else result.learned).append(sample)
        return result
