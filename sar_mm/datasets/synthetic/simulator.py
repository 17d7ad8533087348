"""Simulated SAR: point scatterers, shadow and speckle. No pixel of it is real."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import ndimage

from sar_mm.datasets.samples import Box
from sar_mm.datasets.synthetic.writing import Picture, require_empty, write_image, write_voc

#: Each class's name in MSAR's annotations.
MSAR_NAMES = dict(ship='船只', bridge='桥梁', oilcan='油罐', airplane='飞机')
CLASSES = list(MSAR_NAMES)
ORIGIN = 'Simulated by sar-mm. These are not real radar images.'
CELL = 64
CLUTTER_GREY = 22
SHADOW_LENGTH = 7


def _line(start: complex, end: complex, count: int) -> np.ndarray:
    return np.linspace(start, end, count)


# Scatterers as complex numbers, in pixels from the target's centre.
_SHAPES = dict(
    ship=np.concatenate([_line(-15 + y, 12 + y, 10) for y in (-2.5j, 0, 2.5j)] + [[15, 17]]),
    bridge=np.concatenate([_line(-20 + y, 20 + y, 9) for y in (-5j, 5j)]),
    oilcan=10 * np.exp(2j * np.pi * np.arange(18) / 18),
    airplane=np.concatenate(
        [_line(-14, 15, 11), _line(3, -4 + 14j, 6), _line(3, -4 - 14j, 6), [-14 + 5j, -14 - 5j]]
    ),
)


def simulate(
    rng: np.random.Generator, size: int, targets: Sequence[tuple[str, complex]]
) -> Picture:
    """An image of the named targets at their centres, each turned and scaled at random."""
    returns, boxes = np.zeros((size, size), dtype=complex), []
    for name, centre in targets:
        pose = rng.uniform(0.85, 1.15) * np.exp(2j * np.pi * rng.random())
        points = centre + pose * _SHAPES[name]
        x, y = (
            np.clip(part.round(), 2, size - 3).astype(int) for part in (points.real, points.imag)
        )
        phases = np.exp(2j * np.pi * rng.random(len(points)))
        returns[y, x] += rng.uniform(30, 70, len(points)) * phases
        boxes.append(
            Box(name, int(x.min()) - 2, int(y.min()) - 2, int(x.max()) + 3, int(y.max()) + 3)
        )
    footprint = ndimage.binary_dilation(returns != 0, iterations=2)
    # The radar looks from below, so shadows fall upwards.
    shadow = ndimage.binary_dilation(
        footprint, np.ones((SHADOW_LENGTH, 1)), origin=(SHADOW_LENGTH // 2, 0)
    )
    terrain = np.exp(6 * ndimage.gaussian_filter(rng.normal(size=(size, size)), 8))
    speckle = rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size))
    ground = 2.5 * terrain * np.where(shadow, 0.3, 1) * speckle
    return CLUTTER_GREY * np.abs(ndimage.gaussian_filter(ground + returns, 0.9)), boxes


def _scenes(rng: np.random.Generator, count: int, size: int, names: list[str]) -> Iterator[Picture]:
    cells = [complex(x, y) for x in range(0, size, CELL) for y in range(0, size, CELL)]
    for _ in range(count):
        chosen = rng.permutation(cells)[: rng.integers(len(cells) // 2, len(cells)) or 1]
        centres = chosen + rng.uniform(22, CELL - 22, (len(chosen), 2)) @ [1, 1j]
        targets = [(names[rng.integers(len(names))], centre) for centre in centres]
        pixels, boxes = simulate(rng, size, targets)
        yield pixels, [box._replace(name=MSAR_NAMES[box.name]) for box in boxes]


def simulate_scenes(
    out: Path, scenes: int = 200, test_scenes: int = 50, size: int = 256, seed: int = 0
) -> None:
    """Scenes in MSAR's layout: ``scenes`` of ships and bridges, and as many of all four classes."""
    rng = np.random.default_rng(seed)
    training = chain(_scenes(rng, scenes, size, CLASSES[:2]), _scenes(rng, scenes, size, CLASSES))
    write_voc(out, dict(train=training, test=_scenes(rng, test_scenes, size, CLASSES)), ORIGIN)


def simulate_chips(out: Path, chips: int = 60, test_chips: int = 20, seed: int = 0) -> None:
    """Class folders under ``train/`` and ``test/``, with so many chips of each class."""
    require_empty(out)
    rng = np.random.default_rng(seed)
    for split, count in dict(train=chips, test=test_chips).items():
        for name in CLASSES:
            for index in range(count):
                centre = complex(*rng.normal(CELL / 2, 1, 2))
                pixels, _ = simulate(rng, CELL, [(name, centre)])
                write_image(out / split / name / f'{index:04}.png', pixels)
    (out / 'README.txt').write_text(f'{ORIGIN}\n')
