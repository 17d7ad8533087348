"""Turning ridge scores into probabilities and a test for unknown targets, with no chip kept.

Each phase scores its own chips as if they had been left out, and adds what it sees to a few sums.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES = torch.logspace(0, 2, 41)
#: The share of known targets to mark as unknown.
FALSE_ALARMS = 0.05
#: With n chips, a new chip's score for its own class is about n / (n + this).
HALF_SCORE_CHIPS = 20
#: That rule of thumb counts for this many measured chips.
PRIOR_CHIPS = 5
#: No class has more say in the choice of scale than this many chips.
CLASS_SAY = 30


def class_levels(left_out: Tensor, labels: Tensor) -> Tensor:
    """C×2: the mean and the low quantile of each class's scores for itself; 0 if it has none."""
    levels = left_out.new_zeros(left_out.shape[1], 2)
    for label in labels.unique():
        own = left_out[labels == label, label]
        levels[label] = torch.stack([own.mean(), own.quantile(FALSE_ALARMS)])
    return levels


def gains(mean_scores: Tensor, counts: Tensor) -> Tensor:
    """Factors that bring every class's typical score to 1. A few chips give only low scores."""
    expected = counts / (counts + HALF_SCORE_CHIPS)
    measured = (counts - 1).clamp(min=0)
    typical = (measured * mean_scores + PRIOR_CHIPS * expected) / (measured + PRIOR_CHIPS)
    return 1 / typical.clamp(min=0.1)


def losses_by_scale(scores: Tensor, labels: Tensor) -> Tensor:
    """The summed cross-entropy at each of ``SCALES``."""
    weights = (CLASS_SAY / labels.bincount()).clamp(max=1)[labels]
    losses = [
        # Smoothing keeps the best scale finite when no chip is wrong.
        F.cross_entropy(scale * scores, labels, reduction='none', label_smoothing=0.001) @ weights
        for scale in SCALES.tolist()
    ]
    return torch.stack(losses)
