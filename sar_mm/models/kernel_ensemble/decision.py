"""From three regressions' scores to probabilities and familiarity.

Every figure here is a function of the stored sums. So it does not depend on the order of the
lessons, and is exact after a lesson has been subtracted or two models have been added.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.kernel_ensemble.regression import Solution, class_similarity, project
from sar_mm.models.readouts.sums import RidgeSums

#: A class is rigid if its aligned chips are at least this similar, and diffuse below the second
#: value. Each pair of settings below is for a rigid and a diffuse class, with a line in between.
RIGID, DIFFUSE = 0.4, 0.2
#: The weight of the texture regression. The upright one has this share of the rest.
TEXTURE_WEIGHT, UPRIGHT_SHARE = (0.2, 0.85), 0.55
#: The factor on the texture regression's penalties. Where texture decides, near-duplicate chips
#: would make the leave-one-out error choose too small a penalty.
TEXTURE_PENALTY = (1.0, 6.0)
#: A chip is unknown if its score is below this share of the class's leave-one-out mean.
MIN_SCORE = (0.66, 0.45)
#: The odds between two classes are the ratio of their scores to this power.
SHARPNESS = (7.0, 2.0)
#: A chip is also unknown if its texture's similarity to the class is below this share of the usual.
MIN_CLOSENESS = 0.75
#: One unit of familiarity, for the score and for closeness; and the log odds of one unit.
SCORE_UNIT, CLOSENESS_UNIT, LOG_ODDS = 0.2, 0.08, 3.5
#: A small class has low scores. They are multiplied by 1 + this / (chips × similarity), to a limit.
GAIN_CHIPS, MAX_GAIN = 18.0, 16.0
#: The similarity that a class of one chip is assumed to have, when aligned and by texture.
ALIGNED_PRIOR, TEXTURE_PRIOR = 0.35, 0.7


def _between(settings: tuple[float, float], diffuseness: Tensor) -> Tensor:
    return settings[0] + (settings[1] - settings[0]) * diffuseness


def _diffuseness(aligned: RidgeSums) -> Tensor:
    return ((RIGID - class_similarity(aligned, ALIGNED_PRIOR)) / (RIGID - DIFFUSE)).clamp(0, 1)


def penalty_factors(sums: Sequence[RidgeSums]) -> tuple[float, float, float]:
    """What each regression's penalties are multiplied by."""
    aligned = sums[1]
    diffuse_share = (_diffuseness(aligned) * aligned.counts).sum() / aligned.total
    return 1.0, 1.0, _between(TEXTURE_PENALTY, diffuse_share).item()


def _mixed(scores: Sequence[Tensor], diffuseness: Tensor) -> Tensor:
    upright, aligned, texture = scores
    shape = UPRIGHT_SHARE * upright + (1 - UPRIGHT_SHARE) * aligned
    return shape + _between(TEXTURE_WEIGHT, diffuseness[:, None]) * (texture - shape)


class Decision(nn.Module):
    """Holds one value of each buffer for each class."""

    #: From 0 for a class with a steady shape, such as a vehicle, to 1 for one with none.
    diffuseness: Tensor
    gains: Tensor
    #: The leave-one-out mean score of the class's own chips, and the share of it that is required.
    usual_scores: Tensor
    min_scores: Tensor
    sharpness: Tensor
    #: C×W. Its product with a chip's texture row is about 1 for a chip of the class.
    textures: Tensor

    def __init__(self, num_classes: int, texture_width: int) -> None:
        super().__init__()
        for name in ('diffuseness', 'gains', 'usual_scores', 'min_scores', 'sharpness'):
            self.register_buffer(name, torch.ones(num_classes))
        self.register_buffer('textures', torch.zeros(num_classes, texture_width))

    def update(self, sums: Sequence[RidgeSums], solutions: Sequence[Solution]) -> Tensor:
        """Set the buffers, and give the C×C leave-one-out mean scores of each class's chips."""
        _, aligned, texture = sums
        counts = aligned.counts.clamp(min=1)
        similarity = class_similarity(aligned, ALIGNED_PRIOR)
        diffuseness = _diffuseness(aligned)
        mean_scores = _mixed([solution.mean_scores for solution in solutions], diffuseness)
        self.diffuseness.copy_(diffuseness)
        self.gains.copy_((1 + GAIN_CHIPS / (counts * similarity)).clamp(max=MAX_GAIN))
        self.usual_scores.copy_(mean_scores.diagonal().clamp(0.2, 0.95))
        # A few varied chips must not earn the lenient threshold: they would accept anything.
        self.min_scores.copy_(_between(MIN_SCORE, diffuseness * counts / (counts + 20)))
        self.sharpness.copy_(_between(SHARPNESS, diffuseness) * counts / (counts + 2))
        usual = counts * class_similarity(texture, TEXTURE_PRIOR)
        self.textures.copy_(texture.sums / usual[:, None])
        return mean_scores

    def scores(self, by_regression: Sequence[Tensor]) -> Tensor:
        """B×C. A chip's regressions are weighted as suits the classes that it is likely to be."""
        likely = (5 * torch.stack(list(by_regression)).mean(0)).softmax(1)
        return _mixed(by_regression, (likely * self.diffuseness).sum(1))

    def forward(self, scores: Tensor, texture: Tensor) -> tuple[Tensor, Tensor]:
        """B×C probabilities that the class is right, and B familiarities."""
        balanced = scores * self.gains
        label = balanced.argmax(1, keepdim=True)
        by_score = (scores / self.usual_scores - self.min_scores) / SCORE_UNIT
        by_closeness = (project(texture, self.textures) - MIN_CLOSENESS) / CLOSENESS_UNIT
        familiarity = torch.minimum(by_score, by_closeness).gather(1, label)
        # Scores near or below zero are noise, so they are all raised to a small positive value.
        positive = F.softplus(20 * balanced / self.gains[label]).clamp(min=1e-6)
        if_known = (self.sharpness[label] * positive.log()).softmax(1)
        # The limit keeps the classes in order where a runtime's sigmoid would round to zero.
        known = (LOG_ODDS * familiarity).clamp(min=-9).sigmoid()
        return if_known * known, familiarity[:, 0]
