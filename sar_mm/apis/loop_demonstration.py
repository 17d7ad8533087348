"""``demo --loop``: predict, review, correct and teach, on simulated chips."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from sar_mm.apis.learning import extend, fit
from sar_mm.apis.predictor import Predictor
from sar_mm.apis.reviewing import review
from sar_mm.datasets.synthetic.simulator import CLASSES, ORIGIN
from sar_mm.evaluation.review.analyst import SimulatedAnalyst

KNOWN, DECISIONS = CLASSES[:2], 20


@dataclass
class Loop:
    """What one round of the loop did."""

    folder: Path
    targets: int
    unknown: int
    groups: int
    taught: int
    #: Top-1 accuracy in percent on all classes, so that a class which the model lacks is wrong.
    before: float
    after: float

    def __str__(self) -> str:
        return '\n'.join(
            [
                ORIGIN,
                f'1. fit learned {" and ".join(KNOWN)}: {self.folder / "before.pth"}',
                f'2. review found {self.unknown} unknown chips among {self.targets}, in '
                f'{self.groups} groups. Open {self.folder / "review.html"} to try it yourself.',
                f'3. A simulated analyst made {DECISIONS} decisions, which labelled {self.taught} '
                f'chips: {self.folder / "simulated.decisions.json"}',
                f'4. extend learned from them: {self.folder / "after.pth"}',
                f'Accuracy on all {len(CLASSES)} classes: {self.before:.1f}% before, '
                f'{self.after:.1f}% after.',
            ]
        )


def run_loop(chips: Path, folder: Path) -> Loop:
    """Learn two classes, and then two more from a review of unlabelled chips."""
    truth: dict[Path, str] = {}
    for name in CLASSES:
        for number, chip in enumerate(sorted((chips / 'train' / name).iterdir())):
            # The model learns half of the known classes' chips. The rest have no label.
            is_labelled = name in KNOWN and number % 2 == 0
            place = folder / 'labelled' / name if is_labelled else folder / 'unlabelled'
            place.mkdir(parents=True, exist_ok=True)
            truth[Path(shutil.copy(chip, place / f'{len(truth):04}.png')).resolve()] = name
    before, after, page = (folder / name for name in ('before.pth', 'after.pth', 'review.html'))
    fit(folder / 'labelled', before, overwrite=True)
    found = review(before, (folder / 'unlabelled').resolve(), page)
    analyst = SimulatedAnalyst(page, truth)
    labels = analyst.decide_in_order(DECISIONS)
    extend(before, analyst.save(labels, folder / 'simulated.decisions.json'), after, overwrite=True)
    scores = (_accuracy(model, chips / 'test') for model in (before, after))
    return Loop(folder, found['targets'], found['unknown'], found['groups'], len(labels), *scores)


def _accuracy(model: Path, test: Path) -> float:
    return 100 * fmean(Path(p['file']).parent.name == p['label'] for p in Predictor(model)(test))
