"""What a classifier's files reveal about the chips of one lesson, on real MSTAR chips.

The reader is given the files from before and after the lesson. The difference of their Gram
matrices is the sum of the outer products of the lesson's feature rows.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor

from benchmarks.chip_rows import Chips, embedded, learned
from benchmarks.common import benchmark_parser
from sar_mm.evaluation.results import format_table
from sar_mm.models.kernel_ensemble.features import Features
from sar_mm.models.readouts.sums import RidgeSums

LESSON_SIZES = (1, 5, 20)


def factors(difference: Tensor, count: int) -> Tensor:
    """W×N. The lesson's rows are its columns after an unknown N×N rotation."""
    vectors, values, _ = torch.svd_lowrank(difference.double(), q=count + 4, niter=4)
    return vectors[:, :count] * values[:count].sqrt()


def recover_by_pairing(basis: Tensor) -> Tensor:
    """Find the rows in which the squares of columns 2k and 2k + 1 have the same sum for every k."""
    count = basis.shape[1]
    pairs, upper = basis.unflatten(0, (-1, 2)), tuple(torch.triu_indices(count, count))
    equations = (pairs.mT @ pairs)[(slice(None), *upper)]
    solutions = torch.linalg.svd(equations - equations.mean(0), full_matrices=False).Vh[-count:]
    # Each solution is a combination of the rows' outer products, so they share eigenvectors.
    mixed = basis.new_zeros(count, count)
    mixed[upper] = torch.linspace(1, 2, count).to(basis) @ solutions
    return (basis @ torch.linalg.eigh(mixed + mixed.T).eigenvectors).T


def recover_by_bounds(basis: Tensor, steps: int = 600) -> Tensor:
    """Find the rotation with the fewest large values, since a cosine is bounded."""
    count = basis.shape[1]
    scaled = basis * (len(basis) * count / basis.square().sum()).sqrt()
    angles = (0.1 * torch.randn(count, count).to(basis)).requires_grad_()
    optimiser = torch.optim.Adam([angles], lr=0.03)
    with torch.enable_grad():
        for _ in range(steps):
            optimiser.zero_grad()
            rows = scaled @ torch.linalg.matrix_exp(angles - angles.T)
            rows.pow(8).mean().log().backward()
            optimiser.step()
    return rows.detach().T


def likeness(recovered: Tensor, rows: Tensor) -> Tensor:
    """For each true row, its largest cosine with any recovered one."""
    return (F.normalize(rows.double()) @ F.normalize(recovered.double()).T).abs().amax(1)


def _auroc(members: Tensor, others: Tensor) -> str:
    truth = [True] * len(members) + [False] * len(others)
    return f'{roc_auc_score(truth, torch.cat([members, others])):.2f}'


def measure(old: Chips, lesson: Chips, others: Chips) -> list[list[object]]:
    before = learned(old)
    after, lines = learned(lesson, before), []
    scores = [after.classify_rows(chips.rows)[1] for chips in (lesson, others)]
    for index, name in enumerate(Features._fields):
        first, second = (RidgeSums.from_dict(m.memory['sums'][index]) for m in (before, after))
        rows = lesson.rows[index]
        basis = factors((second - first).gram(), len(rows))
        guesses = rows.mean(0, keepdim=True), recover_by_pairing(basis), recover_by_bounds(basis)
        span = torch.linalg.qr(basis).Q.float()
        inside = [(F.normalize(x) @ span).norm(dim=1) for x in (rows, others.rows[index])]
        cosines = [f'{likeness(guess, rows).median():.3f}' for guess in guesses]
        lines.append([len(rows), name, *cosines, _auroc(*inside), _auroc(*scores)])
    return lines


def main() -> None:
    arguments = benchmark_parser(__doc__).parse_args()
    torch.manual_seed(0)
    chips = embedded(arguments.data / 'mstar/train', arguments.out)
    old, new = chips.of(['BMP2', 'BTR70']).shuffled(0)[:200], chips.of(['T72']).shuffled(0)
    header = ['Chips', 'Rows', 'Their mean', 'Pairing', 'Bounds', 'AUROC, sums', 'AUROC, weights']
    lines = [line for n in LESSON_SIZES for line in measure(old, new[:n], new[-100:])]
    print(format_table([header, *lines]))


if __name__ == '__main__':
    main()
