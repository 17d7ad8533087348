"""Whether the drop that ``extend`` estimates from statistics is the one that old classes suffer.

Each base model is extended in several ways, right and wrong, on real chips. The true drop is
measured on held-out chips, which no lesson contains.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.chip_rows import Chips, accuracy_by_class, embedded, folds, learned, predicted
from benchmarks.common import benchmark_parser
from sar_mm.evaluation.results import format_table

#: A drop of more points than this is harmful.
LIMIT = 5.0


def cases(
    data: Path, cache: Path, validation: bool
) -> Iterator[tuple[str, Chips, Chips, int, int]]:
    """A name, the chips to teach and to score, and the base's classes and chips per class."""
    vehicles = embedded(data / 'mstar/train', cache)
    if validation:
        vehicles, held = next(folds(vehicles, 4))
    else:
        held = embedded(data / 'mstar/test', cache)
    yield 'MSTAR, large', vehicles, held, 7, 120
    yield 'MSTAR, small', vehicles, held, 5, 40
    ships = embedded(data / 'fusar', cache).of(['BulkCarrier', 'CargoShip', 'Fishing', 'Tanker'])
    yield 'FUSAR', *list(folds(ships, 3))[validation], 3, 100
    aircraft = embedded(data / 'sar-acd', cache, 'SARACD')
    yield 'SAR-ACD', *list(folds(aircraft, 3))[validation], 4, 150


def lessons(spare: Chips, known: list[str], other: Chips, seed: int) -> dict[str, Chips]:
    """Ways to extend a model, from chips that it has not learned."""
    rng = np.random.default_rng(seed)
    plenty = [name for name in known if len(spare.of([name])) >= 30]
    new = [name for name in spare.classes if name not in known]

    def some(names: list[str], count: int) -> Chips:
        return spare.of([str(rng.choice(names))])[:count]

    def mislabelled(count: int) -> Chips:
        chips = some(plenty, count)
        return chips.named(str(rng.choice([name for name in known if name != chips.names[0]])))

    return {
        'a new class': some(new, 120),
        'five chips of a new class': some(new, 5),
        'a class of another data set': other.of([str(rng.choice(other.classes))])[:60],
        'more chips of a known class': some(plenty, 60),
        'more chips of every known class': spare.of(known)[:150],
        'a new class under a known name': some(new, 60).named(str(rng.choice(known))),
        **{f'{n} known chips under a new name': some(plenty, n).named('x') for n in (5, 60)},
        **{f'{n} chips under another known name': mislabelled(n) for n in (3, 30, 100)},
    }


def scores(model: Any, held: Chips) -> np.ndarray:
    """The true and the estimated accuracy of each held-out class."""
    true = accuracy_by_class(predicted(model, held)[0], held)
    estimated = dict(zip(model.names, model.estimate_accuracy(), strict=True))
    return np.array([[true[name], estimated[name]] for name in held.classes]).T


def summary(subject: str, drops: np.ndarray) -> str:
    harmful, alarm = (drops > LIMIT).T
    return (
        f'{subject}: {(harmful & alarm).sum()} of {harmful.sum()} true drops over {LIMIT:g} points '
        f'caught; {(~harmful & alarm).sum()} false alarms among the other {(~harmful).sum()}; '
        f'median error {np.median(abs(np.diff(drops))):.1f} points.'
    )


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--validation', action='store_true', help='other draws, and no test split')
    arguments = parser.parse_args()
    other, lines, drops = embedded(arguments.data / 'sample', arguments.out), [], []
    for number, (name, chips, held, num_classes, count) in enumerate(
        cases(arguments.data, arguments.out, arguments.validation)
    ):
        seed = 2 * number + arguments.validation
        chips = chips.shuffled(seed)
        known = np.random.default_rng(seed).permutation(chips.classes)[:num_classes].tolist()
        in_base = np.isin(chips.names, known) & (chips.ranks() < count)
        base, held = learned(chips[in_base]), held.of(known)
        before = scores(base, held)
        for kind, lesson in lessons(chips[~in_base], known, other, seed).items():
            model = learned(lesson, base)
            drops.append((before - scores(model, held)).T)
            lines.append([name, kind, *drops[-1].max(0), 'yes' if model.lookalikes() else ''])
    print(format_table([['Base', 'Lesson', 'Worst drop', 'Estimated', 'Reported'], *lines]))
    print(summary('By extension', np.stack([by_class.max(0) for by_class in drops])))
    print(summary('By class', np.concatenate(drops)))


if __name__ == '__main__':
    main()
