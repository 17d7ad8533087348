"""How much a few decisions on the review page teach, on MSTAR. True labels make the decisions."""

from __future__ import annotations

import random
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import sar_mm
from benchmarks.common import benchmark_parser, hardware
from sar_mm.datasets.layouts import MSTAR
from sar_mm.datasets.samples import Sample
from sar_mm.engine import load_phases, shipped_config
from sar_mm.evaluation.results import format_table
from sar_mm.evaluation.review.analyst import SimulatedAnalyst

DECISIONS = 40
KNOWN = 6


def copy_chips(chips: Sequence[Sample], folder: Path, labelled: bool) -> dict[Path, str]:
    """Each copy's true class. Its name does not reveal it."""
    truth = {}
    for number, chip in enumerate(chips):
        path = folder / (chip.names[0] if labelled else '') / f'{number:04}{chip.path.suffix}'
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(chip.path, path)
        truth[path.absolute()] = chip.names[0]
    return truth


def accuracy(model: Path, test: Mapping[Path, str]) -> float:
    """On all ten classes, so a class that the model lacks counts as wrong."""
    found = sar_mm.predict(model, list(test))
    return 100 * fmean(
        test[Path(prediction['file'])] == prediction['label'] for prediction in found
    )


def measure_loop(mstar: Path, classes: Sequence[str], out: Path, draws: int) -> list[list[Any]]:
    train = MSTAR().read(mstar, 'train').samples
    test = {chip.path: chip.names[0] for chip in MSTAR().read(mstar, 'test').samples}
    random.Random(0).shuffle(train)
    # The model learns half of the known classes' chips. Every other chip is in the mix.
    learned = set([chip for chip in train if chip.label in classes[:KNOWN]][::2])
    copy_chips([chip for chip in train if chip in learned], out / 'known', labelled=True)
    mix = copy_chips([chip for chip in train if chip not in learned], out / 'mix', labelled=False)
    sar_mm.fit(out / 'known', out / 'known.pth')
    print(sar_mm.review(out / 'known.pth', out / 'mix', out / 'review.html'), flush=True)
    analyst = SimulatedAnalyst(out / 'review.html', mix)
    truth = analyst.truth
    choices = {"In the page's order": analyst.decide_in_order(DECISIONS)}
    for seed in range(draws):
        chosen = random.Random(seed).sample(range(len(truth)), DECISIONS)
        choices[f'Random chips, draw {seed}'] = {index: truth[index] for index in chosen}
    rows: list[list[Any]] = [[f'{DECISIONS} decisions', 'Chips taught', 'Wrong labels', 'Top-1']]
    for number, (name, labels) in enumerate(choices.items()):
        decisions = analyst.save(labels, out / f'{number}.decisions.json')
        sar_mm.extend(out / 'known.pth', decisions, out / f'{number}.pth')
        wrong = sum(label != truth[index] for index, label in labels.items())
        rows.append([name, len(labels), wrong, accuracy(out / f'{number}.pth', test)])
        print(rows[-1], flush=True)
    return rows


def measure_groups(mstar: Path, classes: Sequence[str], out: Path) -> list[list[Any]]:
    """The groups that a model of seven classes finds in the ten-class test split."""
    test = {chip.path: chip.names[0] for chip in MSTAR().read(mstar, 'test').samples}
    sar_mm.fit(mstar, out / 'seven.pth', classes=classes[:-3])
    groups: dict[int, list[str]] = {}
    for prediction in sar_mm.predict(out / 'seven.pth', list(test)):
        if prediction['unknown']:
            groups.setdefault(prediction['group'], []).append(test[Path(prediction['file'])])
    marked = [label for members in groups.values() for label in members]
    unseen = [sum(label in classes[-3:] for label in labels) for labels in (test.values(), marked)]
    purity = 100 * sum(max(Counter(members).values()) for members in groups.values()) / len(marked)
    return [
        ['Unseen types', 'Their chips', 'Of those, unknown', 'All unknown', 'Groups', 'Purity'],
        [', '.join(classes[-3:]), *unseen, len(marked), len(groups), purity],
    ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--draws', type=int, default=3, help='how many sets of random chips')
    arguments = parser.parse_args()
    mstar, out = arguments.data / 'mstar', arguments.out / 'review-loop'
    shutil.rmtree(out, ignore_errors=True)
    config = shipped_config('recommended/classifier_mstar_b4inc1.py')
    classes = load_phases(config)[-1].protocol.classes
    tables = measure_loop(mstar, classes, out, arguments.draws), measure_groups(mstar, classes, out)
    print('\n\n'.join([hardware(), *map(format_table, tables)]))


if __name__ == '__main__':
    main()
