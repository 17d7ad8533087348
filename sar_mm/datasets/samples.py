"""What a layout reads: samples whose classes are names, and the problems that it met."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sar_mm.errors import DataError

Point = tuple[float, float]
#: The name of an ignored box whose class is not known. It is neither a target nor background.
UNDECIDED = '?'


class Box(NamedTuple):
    """A labelled target, in pixels from the image's top left corner."""

    name: str
    x1: float
    y1: float
    x2: float
    y2: float
    #: Neither taught nor scored, like VOC's `difficult` and COCO's `iscrowd`.
    ignored: bool = False
    #: The four corners of a rotated box, in order around it. ``x1`` to ``y2`` are then the
    #: upright box around them, cut to the image. The corners themselves are never cut.
    corners: tuple[Point, ...] | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    """A chip with a ``label``, or a scene with ``boxes``."""

    #: Unique in its data set, and the same wherever the data set is moved to.
    id: str
    path: Path
    label: str | None = None
    boxes: tuple[Box, ...] = ()
    #: The part of the image to read: x1, y1, x2, y2.
    window: tuple[int, int, int, int] | None = None
    #: Samples of one group, such as one ship seen twice, stay on one side of a split.
    group: str | None = None
    #: The width and height that the annotation states, if it does.
    size: tuple[int, int] | None = None
    #: Every target of every known class is labelled, so the rest of the scene is background.
    complete: bool = False

    @property
    def names(self) -> list[str]:
        """The class of the chip, or of each box."""
        return [box.name for box in self.boxes] if self.label is None else [self.label]

    @property
    def taught_names(self) -> list[str]:
        """``names`` without those of ignored boxes."""
        if self.label is None:
            return [box.name for box in self.boxes if not box.ignored]
        return [self.label]


@dataclass(frozen=True, slots=True)
class Problem:
    path: Path
    message: str
    #: Training on this data would give a wrong model.
    fatal: bool = True
    kind: str = 'annotation'
    #: The classes that it concerns, if they are known. A phase that wants none of them goes on.
    names: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return f'{self.path}: {self.message}'

    @classmethod
    def from_error(
        cls,
        path: Path,
        error: DataError,
        kind: str = 'annotation',
        names: tuple[str, ...] | None = None,
    ) -> Problem:
        return cls(path, str(error).removeprefix(f'{path}: '), kind=kind, names=names)


@dataclass
class Listing:
    samples: list[Sample] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    #: Annotated samples whose image is absent. Each has a problem of the kind `missing-image`.
    missing: list[Sample] = field(default_factory=list)

    def where(self, keep: Callable[[Sample], bool]) -> Listing:
        samples, missing = list(filter(keep, self.samples)), list(filter(keep, self.missing))
        return Listing(samples, list(self.problems), missing)


def wrong_size(sample: Sample, size: tuple[int, int]) -> Problem | None:
    """The problem, if an image's real size is not the one that its annotation states."""
    if sample.size in (None, size):
        return None
    message = (
        'the image is {} x {} px, but its annotation is for {} x {} px, so the boxes may be '
        'in the wrong place. Scale them, or correct the size.'
    ).format(*size, *sample.size or ())
    names = tuple(dict.fromkeys(sample.names))
    return Problem(sample.path, message, bool(names), 'size', names)


def share_of(key: str, seed: int) -> float:
    """A number from 0 to 1 that depends on nothing else, so adding files moves no other file."""
    digest = hashlib.sha256(f'{seed}/{key}'.encode(errors='surrogateescape')).digest()
    return int.from_bytes(digest[:6]) / 2**48
