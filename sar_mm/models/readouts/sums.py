"""The sufficient statistics of ridge regression, which can be added and subtracted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import DataError

#: The Gram matrix is symmetric, so only its lower triangle is kept, in this many stripes of rows.
STRIPES = 8


def _stripe_rows(width: int) -> list[tuple[int, int]]:
    return list(pairwise(width * stripe // STRIPES for stripe in range(STRIPES + 1)))


@dataclass(frozen=True)
class RidgeSums:
    """Sums over examples of W features and C classes. No operation changes its operands.

    An example's weight never depends on the other examples. So the sums are the same however the
    examples are divided into lessons, and classes are balanced after solving, from ``counts``.
    """

    #: The lower triangle of the W×W sum of each example's outer product with itself.
    stripes: tuple[Tensor, ...]
    #: C×W, the sum of each class's features.
    sums: Tensor
    #: C, the total weight of each class's examples.
    counts: Tensor
    #: C, the sum of each class's squared feature norms.
    squares: Tensor
    #: The weight of all examples, including those of classes that have been dropped.
    total: float

    @classmethod
    def of(
        cls, features: Tensor, labels: Tensor, num_classes: int, weights: Tensor | None = None
    ) -> RidgeSums:
        """The sums of N×W features. Each example has weight 1 unless ``weights`` says otherwise."""
        weights = features.new_ones(len(labels)) if weights is None else weights.to(features)
        weighted = features * weights[:, None]
        width = features.shape[1]
        return cls(
            tuple(weighted[:, top:end].T @ features[:, :end] for top, end in _stripe_rows(width)),
            features.new_zeros(num_classes, width).index_add_(0, labels, weighted),
            features.new_zeros(num_classes).index_add_(0, labels, weights),
            features.new_zeros(num_classes).index_add_(0, labels, (weighted * features).sum(1)),
            weights.sum().item(),
        )

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], device: Any = 'cpu') -> RidgeSums:
        stripes = tuple(stripe.to(device) for stripe in saved['stripes'])
        sums, counts, squares = (saved[key].to(device) for key in ('sums', 'counts', 'squares'))
        return cls(stripes, sums, counts, squares, saved['total'])

    def to_dict(self) -> dict[str, Any]:
        """Plain data for a model's ``memory``."""
        return dict(vars(self), stripes=list(self.stripes))

    def __add__(self, other: RidgeSums) -> RidgeSums:
        return self.plus(other, 1)

    def __sub__(self, other: RidgeSums) -> RidgeSums:
        return self.plus(other, -1)

    def plus(self, other: RidgeSums, times: float) -> RidgeSums:
        """These sums plus a multiple of others. The one with fewer classes lacks the last ones."""
        size = max(len(self.counts), len(other.counts))

        def grown(rows: Tensor) -> Tensor:
            return F.pad(rows, (0, 0) * (rows.ndim - 1) + (0, size - len(rows)))

        pairs = zip(self.stripes, other.stripes, strict=True)
        return RidgeSums(
            tuple(own.add(theirs, alpha=times) for own, theirs in pairs),
            grown(self.sums).add(grown(other.sums), alpha=times),
            grown(self.counts).add(grown(other.counts), alpha=times),
            grown(self.squares).add(grown(other.squares), alpha=times),
            self.total + times * other.total,
        )

    def regrouped(self, classes: Sequence[int | None], num_classes: int) -> RidgeSums:
        """Move class ``i`` to index ``classes[i]``. Classes with one index are joined.

        A class mapped to ``None`` loses its output. Its examples stay in the Gram matrix, where
        they count as examples of none of the remaining classes.
        """
        moves = self.sums.new_zeros(num_classes, len(self.counts))
        for old, new in zip(range(len(self.counts)), classes, strict=True):
            if new is not None:
                moves[new, old] = 1
        sums, counts, squares = (moves @ rows for rows in (self.sums, self.counts, self.squares))
        return RidgeSums(self.stripes, sums, counts, squares, self.total)

    def centred(self, classes: Sequence[int]) -> RidgeSums:
        """Subtract these classes' means from their examples, before the classes are dropped.

        Only their scatter then remains, which says nothing for or against any other class.
        """
        labels = torch.tensor(classes, dtype=torch.long, device=self.counts.device)
        counts = self.counts[labels]
        means = RidgeSums.of(self.sums[labels] / counts[:, None], labels, len(self.counts), counts)
        return replace(self - means, total=self.total - len(labels))

    def gram(self) -> Tensor:
        """The whole W×W matrix, as a new tensor."""
        width = self.sums.shape[1]
        gram = self.sums.new_empty(width, width)
        for (top, end), stripe in zip(_stripe_rows(width), self.stripes, strict=True):
            gram[:end, top:end] = stripe.T
            gram[top:end, :end] = stripe
        return gram

    def factor(self, penalty: float) -> Tensor:
        """The lower Cholesky factor of the Gram matrix with ``penalty`` added to its diagonal.

        Raises:
            DataError: Examples were subtracted that had never been added.
        """
        gram = self.gram()
        gram.diagonal().add_(penalty)
        root, failed = torch.linalg.cholesky_ex(gram)
        if failed:
            raise DataError(
                "The model's statistics are not a sum over examples: the data that was "
                'subtracted is not the data that was learned, or the file is damaged.'
            )
        return root

    def solve(self, penalty: float) -> Tensor:
        """The C×W weights that fit one-hot targets. Scores are ``features @ weights.T``."""
        return torch.cholesky_solve(self.sums.T, self.factor(penalty)).T
