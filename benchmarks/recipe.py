"""What each part of the recommended classifier earns, on validation cuts of the training data."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from benchmarks.chip_rows import Chips, accuracy_by_class, embedded, folds, learned
from benchmarks.chips import SHIPS
from benchmarks.common import benchmark_parser
from sar_mm.evaluation.results import format_table
from sar_mm.models.kernel_ensemble.features import Features


def variants(model: Any, held: Chips) -> dict[str, float]:
    """The mean accuracy per class, when the model's scores are combined in other ways."""
    alone = [part(rows) for part, rows in zip(model.regressions, held.rows, strict=True)]
    gains, mixed = model.decision.gains, model.decision.scores(alone)
    scores = {
        'the recipe': gains * mixed,
        **{f'{name} alone': gains * own for name, own in zip(Features._fields, alone, strict=True)},
        'equal weights': gains * torch.stack(alone).mean(0),
        'no gains': mixed,
    }
    labels = {name: np.array(model.names)[own.argmax(1).numpy()] for name, own in scores.items()}
    return {
        name: float(np.mean(list(accuracy_by_class(own == held.names, held).values())))
        for name, own in labels.items()
    }


def main() -> None:
    arguments = benchmark_parser(__doc__).parse_args()
    data, cache = arguments.data, arguments.out
    held, vehicles = next(folds(embedded(data / 'mstar/train', cache).shuffled(0), 3))
    few = np.isin(vehicles.names, vehicles.classes[:4]) | (vehicles.ranks() < 5)
    cases = {
        'MSTAR': [(vehicles, held)],
        'MSTAR, five shots': [(vehicles[few], held)],
        'SAR-ACD': list(folds(embedded(data / 'sar-acd', cache, 'SARACD'), 3)),
        'FUSAR': list(folds(embedded(data / 'fusar', cache).of(SHIPS), 3)),
    }
    columns = [[variants(learned(train), held) for train, held in own] for own in cases.values()]
    lines = [
        [name, *(float(np.mean([fold[name] for fold in column])) for column in columns)]
        for name in columns[0][0]
    ]
    print(format_table([['Scores', *cases], *lines]))


if __name__ == '__main__':
    main()
