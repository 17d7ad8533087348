"""Composed scenes: real chips on real clutter, with several classes to a scene."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sar_mm.datasets.layouts import build_layout, recognise
from sar_mm.datasets.samples import Box, Sample
from sar_mm.datasets.synthetic.cutouts import Cutout, normalised_centre, opacity_of, target_mask
from sar_mm.datasets.synthetic.writing import Picture, require_empty, write_voc
from sar_mm.datasets.validation import is_held_out
from sar_mm.errors import DataError
from sar_mm.imagery import read_amplitude
from sar_mm.protocol import Protocol, class_key

#: Each phase brings a vehicle that looks like an earlier one.
MSTAR_PHASES = [['BMP2', 'BTR70'], ['T72', 'BTR60'], ['2S1', 'BRDM2'], ['T62']]
CLUTTER_GREY = 20
PATCH = 32
PLACEMENT_TRIES = 60


class ChipStock:
    """One split's chips, as targets with boxes and as patches of clutter."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str]) -> None:
        self.targets: dict[str, list[tuple[Cutout, Box]]] = {}
        self.clutter: dict[str, list[np.ndarray]] = {}
        for name in classes:
            self.targets[name], self.clutter[name] = [], []
            for sample in samples:
                if class_key(sample.names[0]) == class_key(name):
                    self._add(name, normalised_centre(read_amplitude(sample.path, sample.window)))
            if not self.targets[name] or not self.clutter[name]:
                raise DataError(f'One split has no chip of {name} with clutter round its target.')

    def _add(self, name: str, chip: np.ndarray) -> None:
        target = target_mask(chip)
        if not target.any():
            return
        opacity = opacity_of(chip, target)
        top, left = np.argwhere(opacity > 0).min(0).tolist()
        (y1, x1), (y2, x2) = np.argwhere(target).min(0), np.argwhere(target).max(0) + 1
        box = Box(name, int(x1 - left), int(y1 - top), int(x2 - left), int(y2 - top))
        self.targets[name].append((Cutout(chip, opacity).cropped(), box))
        for rows in (slice(PATCH), slice(-PATCH, None)):
            for columns in (slice(PATCH), slice(-PATCH, None)):
                if min(chip.shape) >= PATCH and not opacity[rows, columns].any():
                    self.clutter[name].append(chip[rows, columns])

    def scene(
        self,
        rng: np.random.Generator,
        size: int,
        count: int,
        required: Sequence[str],
        allowed: Sequence[str],
    ) -> Picture:
        """Up to ``count`` targets that do not touch: one of ``required``, the rest ``allowed``."""
        pixels = self._background(rng, size, allowed)
        taken = np.zeros(pixels.shape, dtype=bool)
        boxes: list[Box] = []
        for _ in range(count):
            names = allowed if boxes else required
            stock = self.targets[names[int(rng.integers(len(names)))]]
            cutout, box = stock[rng.integers(len(stock))]
            height, width = cutout.opacity.shape
            if max(height, width) > size:
                raise DataError(f'A target of {width} × {height} px needs larger scenes.')
            places = rng.integers([size - height + 1, size - width + 1], size=(PLACEMENT_TRIES, 2))
            for top, left in places.tolist():
                area = np.s_[top : top + height, left : left + width]
                if not taken[area][cutout.opacity > 0].any():
                    taken[area] |= cutout.opacity > 0
                    pixels[area] += cutout.opacity * (cutout.pixels - pixels[area])
                    x1, y1, x2, y2 = box.x1 + left, box.y1 + top, box.x2 + left, box.y2 + top
                    boxes.append(Box(box.name, x1, y1, x2, y2))
                    break
        return CLUTTER_GREY * pixels, boxes

    def _background(self, rng: np.random.Generator, size: int, names: Sequence[str]) -> np.ndarray:
        patches = [patch for name in names for patch in self.clutter[name]]
        across = -(-size // PATCH) + 1
        grid = rng.integers(len(patches), size=(across, across))
        top, left = rng.integers(PATCH, size=2)
        return np.block([[patches[i] for i in row] for row in grid])[top:, left:][:size, :size]


def compose_scenes(
    train_chips: Sequence[Sample],
    test_chips: Sequence[Sample],
    protocol: Protocol,
    out: Path,
    apart: bool = False,
    scenes: int = 400,
    test_scenes: int = 150,
    size: int = 256,
    targets: tuple[int, int] = (8, 12),
    seed: int = 0,
) -> None:
    """Write ``scenes`` training scenes for each phase, and test scenes that mix every class.

    A phase's scenes also hold earlier classes' targets, unless ``apart``. The first phase's
    scenes and the test scenes are the same either way.
    """
    require_empty(out)
    if {(s.path, s.window) for s in train_chips} & {(s.path, s.window) for s in test_chips}:
        raise DataError('A chip is in both the training and the test split.')

    def pictures(
        stock: ChipStock, part: int, count: int, required: list[str], allowed: list[str]
    ) -> Iterator[Picture]:
        for index in range(count):
            rng = np.random.default_rng([seed, part, index])
            yield stock.scene(
                rng, size, int(rng.integers(*targets, endpoint=True)), required, allowed
            )

    classes = protocol.classes
    training, test = ChipStock(train_chips, classes), ChipStock(test_chips, classes)
    by_phase = [
        pictures(training, number, scenes, new, new if apart else protocol.first(number).classes)
        for number, new in enumerate(protocol.phases, start=1)
    ]
    write_voc(
        out,
        dict(test=pictures(test, 0, test_scenes, classes, classes), train=chain(*by_phase)),
        'Composed by sar-mm from real chips and clutter. Boxes are derived from the pixels.',
    )


def compose_from_folder(chips: Path, validation: float | None = None, **options: Any) -> None:
    """With ``validation``, that share of the training chips stands in for the test chips."""
    layout = build_layout(recognise(chips))
    listings = [layout.read(chips, split) for split in ('train', 'test')]
    if fatal := [str(p) for listing in listings for p in listing.problems if p.fatal]:
        raise DataError(fatal[0])
    training, test = (listing.samples for listing in listings)
    if validation:
        test = [sample for sample in training if is_held_out(sample, validation)]
        training = [sample for sample in training if not is_held_out(sample, validation)]
    compose_scenes(training, test, **options)
