"""Turning ridge scores into probabilities and a test for unknown targets, with no chip kept.

Each phase scores its own chips as if they had been left out, and adds what it sees to a few sums.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES = torch.logspace(0, 2, 41, device='cpu')
#: The share of known targets that each of the two tests for an unknown one marks.
FALSE_ALARMS = 0.025
#: With n chips, a new chip's score for its own class is about n / (n + this).
HALF_SCORE_CHIPS = 15
#: Levels from fewer chips than this are replaced by any from more.
MIN_CHIPS = 5
#: In the choice of scale, no class has more weight than this many chips.
MAX_CLASS_WEIGHT = 30


def class_levels(evidence: Tensor, labels: Tensor, num_classes: int) -> Tensor:
    """From N×T values, C×2×T: each class's mean and low quantile, or 0 if it has no chip."""
    levels = evidence.new_zeros(num_classes, 2, evidence.shape[1])
    for label in labels.unique():
        own = evidence[labels == label]
        levels[label] = torch.stack([own.mean(0), _low_quantile(own)])
    return levels


def _low_quantile(values: Tensor) -> Tensor:
    count = len(values)
    if count >= 1 / FALSE_ALARMS:
        return values.quantile(FALSE_ALARMS, dim=0)
    from scipy.special import stdtrit  # Only learning needs it, and it is slow to import.

    # There are too few chips for that quantile, so take a normal prediction bound.
    reach = stdtrit(max(count - 1, 1), 1 - FALSE_ALARMS) * (1 + 1 / count) ** 0.5
    return values.mean(0) - (reach * values.std(0) if count > 1 else reach)


def new_share(before: Tensor, added: Tensor) -> Tensor:
    """The weight of each class's added chips in its levels. A very few chips get almost none."""
    before, added = (torch.where(n < MIN_CHIPS, 1e-6 * n, n) for n in (before, added))
    return added / (before + added).clamp(min=1e-6)


def gains(counts: Tensor) -> Tensor:
    """Factors that even out the classes' scores, since a few chips give only low ones.

    Measured scores would mislead: a class whose chips are near-duplicates scores high left out.
    """
    return 1 + HALF_SCORE_CHIPS / counts.clamp(min=2)


def losses_by_scale(scores: Tensor, labels: Tensor) -> Tensor:
    """The summed cross-entropy at each of ``SCALES``."""
    weights = (MAX_CLASS_WEIGHT / labels.bincount()).clamp(max=1)[labels]
    losses = [
        # Smoothing keeps the best scale finite when no chip is wrong.
        F.cross_entropy(scale * scores, labels, reduction='none', label_smoothing=0.001) @ weights
        for scale in SCALES.tolist()
    ]
    return torch.stack(losses)
