"""What leave-one-out mean scores say about accuracy and about wrong labels."""

from __future__ import annotations

import torch
from torch import Tensor

from sar_mm.models.interface import Lookalike

#: The concentration of the beta distribution of a rival's share of a chip's two scores.
CONCENTRATION = 8.0
#: A chip looks like a class if it gets at least this probability.
CONFIDENT = 0.8
#: The share of a new class's chips that must look like one other class; and for a known class,
#: the share beyond its usual confusion with that class.
NEW_CLASS_SHARE, KNOWN_CLASS_SHARE = 0.5, 0.03
#: A new class is reported only if its chips still score this share of their own score as the other.
MIN_CONFUSION = 0.5


def accuracies(mean_scores: Tensor, gains: Tensor) -> list[float]:
    """Each class's accuracy in percent, from the C×C mean scores of its chips.

    Only means are known. A rival's share of the two scores is taken to have a beta distribution,
    and a chip is lost where that share, after the gains, is the larger.
    """
    from scipy.special import betainc

    own, rival = mean_scores.diagonal().clamp(min=1e-3)[:, None], mean_scores.clamp(min=1e-6)
    share = (rival / (own + rival)).double()
    limit = (gains[:, None] / (gains[:, None] + gains)).double()
    arguments = CONCENTRATION * share, CONCENTRATION * (1 - share), limit
    kept = torch.from_numpy(betainc(*(values.numpy() for values in arguments)))
    return (100 * kept.fill_diagonal_(1).prod(1)).tolist()


def find_lookalikes(
    probabilities: Tensor, labels: Tensor, before: Tensor, after: Tensor
) -> list[Lookalike]:
    """The groups of a lesson's chips that seem to belong to another class.

    Args:
        probabilities: N×C, from the model before the lesson.
        before, after: The mean scores of each class's chips, before and after the lesson.
    """
    best, predicted = probabilities[:, : len(before)].max(1)
    found = []
    for taught in labels.unique().tolist():
        own = labels == taught
        total = int(own.sum())
        for other, chips in enumerate(predicted[own & (best >= CONFIDENT)].bincount().tolist()):
            if taught < len(before):
                usual = before[taught, other].clamp(0, 0.5).item()
                reported = chips >= max(min(3, total), (KNOWN_CLASS_SHARE + usual) * total)
            else:
                # A new class often resembles an old one, and the lesson then tells them apart.
                confused = after[taught, other] >= MIN_CONFUSION * after[taught, taught]
                reported = chips >= NEW_CLASS_SHARE * total and bool(confused)
            if reported and other != taught:
                found.append(Lookalike(taught, other, chips, total))
    return found
