"""The recommended classifier with default settings, on every kind of real chip that we have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.chip_rows import Chips, accuracy_by_class, embedded, folds, learned, predicted
from benchmarks.common import benchmark_parser
from sar_mm.engine import load_phases, shipped_config
from sar_mm.protocol import Protocol

SHIPS = ['BulkCarrier', 'CargoShip', 'ContainerShip', 'Fishing', 'Tanker']
UNSEEN = ['BMP2', 'BTR70', 'D7']

Reader = Callable[..., Chips]
Lines = Iterator[tuple[str, str]]


def described(right: np.ndarray, scores: np.ndarray, familiarity: np.ndarray) -> str:
    """The calibration error is the mean gap between score and accuracy, in ten bins of score."""
    bins = np.minimum(10 * scores, 9).astype(int)
    error = abs(np.bincount(bins, scores - right)).sum() / len(right)
    return (
        f'{100 * right.mean():.2f}% right, {100 * (familiarity < 0).mean():.1f}% marked unknown, '
        f'calibration error {error:.3f}'
    )


def cross_validated(chips: Chips) -> str:
    parts = [(held, predicted(learned(train), held)) for train, held in folds(chips, 5)]
    results = [
        np.concatenate(column) for column in zip(*(found for _, found in parts), strict=True)
    ]
    held = sum((held for held, _ in parts[1:]), parts[0][0])
    mean = np.mean(list(accuracy_by_class(results[0], held).values()))
    return f'{mean:.1f}% mean per class; {described(*results)}'


def other_targets(read: Reader) -> Lines:
    yield 'SAR-ACD, grouped five-fold', cross_validated(read('sar-acd', layout='SARACD'))
    yield 'FUSAR, five-fold', cross_validated(read('fusar').of(SHIPS))


def conditions(read: Reader) -> Lines:
    ten, steep = learned(read('mstar/train')), read('mstar-eoc/depression/TEST_30')
    yield 'MSTAR, ten classes', described(*predicted(ten, read('mstar/test')))
    yield 'That model at 30°', described(*predicted(ten, steep))
    model = learned(read('mstar-eoc/depression/TRAIN'))
    yield '17° to 30°', described(*predicted(model, steep))
    model = learned(read('mstar-eoc/configuration/TRAIN'))
    yield 'Other configurations', described(*predicted(model, read('mstar-eoc/configuration/TEST')))


def unseen_types(read: Reader) -> Lines:
    train, test = read('mstar/train'), read('mstar/test')
    known = [name for name in train.classes if name not in test.of(UNSEEN).classes]
    seven = learned(train.of(known))
    aircraft = read('sar-acd', layout='SARACD').shuffled(0)[:5].named('aircraft')
    familiar = predicted(seven, test.of(known))[2]
    for name, model, chips in (
        (', '.join(UNSEEN), seven, test.of(UNSEEN)),
        ('SAMPLE', seven, read('sample')),
        ('Ships', seven, read('fusar')),
        ('Ships, after five aircraft chips', learned(aircraft, seven), read('fusar')),
    ):
        _, scores, familiarity = predicted(model, chips)
        truth = [True] * len(familiar) + [False] * len(chips)
        area = roc_auc_score(truth, np.concatenate([familiar, familiarity]))
        marked, confident = 100 * (familiarity < 0).mean(), 100 * (scores > 0.9).mean()
        yield name, f'AUROC {area:.3f}, {marked:.1f}% marked unknown, {confident:.1f}% above 0.9'


def in_phases(read: Reader, runs: Sequence[tuple[Protocol, int]], shots: int | None = None) -> str:
    """Each run is a protocol and the seed that draws its shots."""
    train, test, results = read('mstar/train'), read('mstar/test'), []
    first = cache(lambda names: learned(train.of(names)))
    for protocol, seed in runs:
        model, scores = first(tuple(protocol.phases[0])), []
        for number, names in enumerate(protocol.phases):
            if number:
                model = learned(train.of(names).shuffled(seed)[:shots], model)
            scores.append(100 * predicted(model, test.of(model.names))[0].mean())
        results.append([np.mean(scores), scores[-1]])
    (average, last), spread = np.mean(results, 0), np.std(results, 0)[0]
    return f'average {average:.2f} ± {spread:.2f}, last {last:.2f}, {len(runs)} runs'


def _protocol(name: str) -> Protocol:
    return load_phases(shipped_config(f'recommended/classifier_mstar_{name}.py'))[-1].protocol


def increments(read: Reader, draws: int) -> Lines:
    paper = _protocol('b4inc1')
    orders = [paper, *(paper.shuffled(seed) for seed in range(1, draws))]
    yield 'B4Inc1', in_phases(read, [(order, 0) for order in orders])


def few_shots(read: Reader, draws: int) -> Lines:
    runs = [(_protocol('b4inc1-5shot'), seed) for seed in range(draws)]
    yield 'Five shots', in_phases(read, runs, 5)
    yield 'One shot', in_phases(read, runs, 1)


def main() -> None:
    suites: dict[str, Any] = dict(
        targets=other_targets,
        conditions=conditions,
        unseen=unseen_types,
        phases=increments,
        shots=few_shots,
    )
    parser = benchmark_parser(__doc__)
    parser.add_argument('--only', nargs='+', choices=list(suites), default=list(suites))
    parser.add_argument('--draws', type=int, default=3, help='class orders, or draws of the shots')
    arguments = parser.parse_args()

    @cache
    def read(folder: str, layout: str = 'ClassFolders') -> Chips:
        return embedded(Path(arguments.data, folder), arguments.out, layout)

    for name in arguments.only:
        suite = (
            partial(suites[name], draws=arguments.draws)
            if name in ('phases', 'shots')
            else suites[name]
        )
        for row, result in suite(read):
            print(f'{row}: {result}', flush=True)


if __name__ == '__main__':
    main()
