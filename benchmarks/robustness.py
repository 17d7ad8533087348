"""MSTAR chips as users would have them: off centre, with more speckle, and on other clutter.

It also measures whether scores mean what they say, and how well unknown classes are marked.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import sar_mm
from sar_mm.apis.predictor import Predictor
from sar_mm.datasets.layouts import MSTAR
from sar_mm.datasets.samples import Sample
from sar_mm.datasets.synthetic.cutouts import CHIP_SIDE, normalised_centre, opacity_of, target_mask
from sar_mm.datasets.synthetic.writing import write_image
from sar_mm.evaluation.results import format_table
from sar_mm.imagery import read_amplitude
from sar_mm.protocol import class_key

MOST_SHIFT, LOOKS, CORNER = 6, 4, 32
FORMS = ('clean', 'moved', 'speckle', 'other clutter')


def write_forms(samples: Sequence[Sample], out: Path) -> None:
    """A class folder of each form. Every chip is cut to one size."""
    rng = np.random.default_rng(0)
    chips = []
    for sample in samples:
        pixels = read_amplitude(sample.path)
        top, left = ((side - CHIP_SIDE) // 2 for side in pixels.shape)
        chips.append(pixels[top : top + CHIP_SIDE, left : left + CHIP_SIDE])
    corners = [normalised_centre(chip)[-CORNER:, :CORNER] for chip in chips]
    for index, (sample, chip) in enumerate(zip(samples, chips, strict=True)):
        level, across = np.median(chip), CHIP_SIDE // CORNER
        opacity = opacity_of(chip / level, target_mask(chip / level))
        grid = rng.integers(len(corners), size=(across, across))
        clutter = level * np.block([[corners[i] for i in row] for row in grid])
        forms = (
            chip,
            np.roll(chip, rng.integers(-MOST_SHIFT, MOST_SHIFT + 1, 2), (0, 1)),
            chip * np.sqrt(rng.gamma(LOOKS, 1 / LOOKS, chip.shape)),
            opacity * chip + (1 - opacity) * clutter,
        )
        for form, pixels in zip(FORMS, forms, strict=True):
            write_image(out / form / sample.names[0] / f'{index}.png', pixels)


def measure(model: Path, forms: Path) -> list[Any]:
    predictor = Predictor(model)
    chips = [(path, None) for path in sorted((forms / 'clean').glob('*/*.png'))]
    results: list[Any] = list(predictor.classify(chips))
    scores, familiarity, _ = (np.array(column) for column in zip(*results, strict=True))
    names = np.array([class_key(path.parent.name) for path, _ in chips])
    classes = np.array([class_key(name) for name in predictor.classes])
    known, right = np.isin(names, classes), classes[scores.argmax(1)] == names
    near = known & (abs(scores.max(1) - 0.9) <= 0.05)
    return [
        100 * right[known].mean(),
        *(sar_mm.evaluate(predictor, forms / form)['all'] for form in FORMS[1:]),
        f'{right[near].sum()} of {near.sum()}',
        100 * (familiarity[known] < 0).mean(),
        None if known.all() else f'{roc_auc_score(known, familiarity):.3f}',
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('mstar', type=Path)
    parser.add_argument('models', nargs='+', type=Path, help='one that lacks classes gets an AUROC')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmarks'))
    parser.add_argument('--every', type=int, default=1, help='take every Nth test chip')
    arguments = parser.parse_args()
    forms = arguments.out / f'mstar-forms-{arguments.every}'
    if not forms.exists():
        write_forms(MSTAR().read(arguments.mstar, 'test').samples[:: arguments.every], forms)
    header = ['Model', *FORMS, 'right at 0.85 to 0.95', 'known marked unknown', 'AUROC']
    print(format_table([header, *([model, *measure(model, forms)] for model in arguments.models)]))


if __name__ == '__main__':
    main()
