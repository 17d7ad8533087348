"""The second stage: two kernel ridge regressions, both solved from sums.

The *verifier* tells targets from background by the shared maps, which costs almost nothing. The
*recogniser* tells similar classes apart by fixed filters on a chip. It sees only boxes that pass.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import roi_align

from sar_mm.models.backbones.fixed_filters import FixedFilters
from sar_mm.models.readouts.fourier import RandomFourier
from sar_mm.models.readouts.sums import RidgeSums

#: The typical length of the means in and round a box, and the weight beside it of its log size.
FEATURE_LENGTH, SIZE_WEIGHT = 0.5, 0.3
#: Against the ring. More rejects more false alarms, but also targets in new kinds of scene.
SURROUNDINGS_WEIGHT = 2.0
VERIFIER_PENALTY, RECOGNISER_PENALTY = 1.0, 0.1
#: The weight of a lesson's background against a class that came later, and may have been in it.
EARLIER_BACKGROUND = 0.5
#: This much evidence for background is assumed everywhere, so an unfamiliar box scores low.
PRIOR_BACKGROUND = 0.5
#: The verifier confuses similar classes, so it must not rule one out. A class gets this share of
#: the others' evidence against background, and this much extra evidence against the others.
OTHER_CLASSES, PRIOR_EVIDENCE = 0.1, 0.1
#: A class scores less where under this share of the similar examples came with it or later.
WELL_CHECKED = 0.75
#: A rare class is outweighed by background. A gain lifts its examples' mean evidence to this.
USUAL_EVIDENCE, HIGHEST_GAIN = 0.7, 5.0
CHIP_SIDE = 64
#: A chip is at least this many times as wide as its box is long.
CHIP_MARGIN = 1.4
#: The recogniser's scores become the logits of classes at this scale.
RECOGNISER_SCALE = 6.0
#: A box is unknown below this score, and the difference becomes its familiarity at this scale.
UNKNOWN_BELOW, FAMILIARITY_SCALE = 0.7, 12.0
#: With n chips, a new chip's score for its own class is about n / (n + this).
HALF_SCORE_CHIPS = 30


def cut_chips(image: Tensor, boxes: Tensor) -> Tensor:
    """N square chips of a 1×1×H×W image. A target keeps its size, unless it would not fit."""
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).round()
    longest = (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True)
    reach = (CHIP_MARGIN * longest).clamp(min=CHIP_SIDE) / 2
    squares = torch.cat([torch.zeros_like(reach), centres - reach, centres + reach], dim=1)
    # Beyond the image's edge lies clutter of the mean level.
    return (roi_align(image - 1, squares, CHIP_SIDE, aligned=True) + 1).clamp(min=0)


class BoxClassifier(nn.Module):
    """Holds the solved weights. The sums are in the detector's ``memory``.

    The verifier's sums have a column for each class, and then two for each lesson: the background
    of its ordinary scenes, and that of its complete ones. If a lesson left a known class
    unlabelled, its record also holds the sums of the first kind alone, as ``background``.
    """

    centre: Tensor
    scale: Tensor
    targets: Tensor
    backgrounds: Tensor
    checked: Tensor
    types: Tensor

    def __init__(self, channels: int, num_classes: int, verifier: int, recogniser: int) -> None:
        super().__init__()
        self.channels, features = channels, 3 * channels + 1
        self.filters = FixedFilters(side=48, recentre=False)
        self.verifier = RandomFourier(features, verifier)
        self.recogniser = RandomFourier(self.filters.out_channels[0], recogniser, seed=1)
        self.register_buffer('centre', torch.zeros(features))
        self.register_buffer('scale', torch.ones(features))
        self.register_buffer('targets', torch.zeros(num_classes, verifier))
        self.register_buffer('backgrounds', torch.zeros(num_classes, verifier))
        self.register_buffer('checked', torch.zeros(num_classes, verifier))
        self.register_buffer('types', torch.zeros(num_classes, recogniser))

    def standardise(self, features: Tensor) -> None:
        """Set the verifier's kernel from a sample of box features, once for all lessons."""
        near = features[:, : 2 * self.channels]
        spread = near.std(0, correction=0)
        spread = spread + 0.3 * spread.mean() + 1e-6
        length = ((near - near.mean(0)) / spread).square().sum(1).mean().sqrt().clamp(min=1)
        inside, ring = (FEATURE_LENGTH / length / spread).chunk(2)
        # The surroundings' own spread is no guide: it is nearly zero if the first scenes are alike.
        scales = inside, ring, SURROUNDINGS_WEIGHT * ring, ring.new_tensor([SIZE_WEIGHT])
        self.centre.copy_(features.mean(0))
        self.scale.copy_(torch.cat(scales))

    def verifier_rows(self, features: Tensor) -> Tensor:
        return self.verifier((features - self.centre) * self.scale)

    def embed(self, chips: Tensor) -> Tensor:
        """The fixed filters' N×D features."""
        # Their layers refuse an empty batch.
        blank = torch.ones(1, 1, CHIP_SIDE, CHIP_SIDE, device=chips.device)
        return self.filters(torch.cat([chips, blank]))[0][:-1]

    def verify(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """N×C each: the evidence for a class, and the factor by which its score is multiplied."""
        # One product, since ONNX Runtime fuses several with a shared input wrongly.
        weights = torch.cat([self.targets, self.backgrounds, self.checked])
        scores = self.verifier_rows(features) @ weights.T
        targets, background, checked = scores.split(len(self.targets), 1)
        evidence = F.softplus(40 * targets) / 40 + 1e-4
        pooled = evidence + OTHER_CLASSES * (evidence.sum(1, keepdim=True) - evidence)
        share = pooled / (pooled + background.clamp(min=0) + PRIOR_BACKGROUND)
        # A head is unreliable on a kind of clutter that only earlier lessons showed.
        trust = (checked / WELL_CHECKED).clamp(0.02, 1) ** 2
        # The root gives the verifier the same weight in a score as the head and the refiner.
        return evidence, trust * share.sqrt()

    def recognise(self, embeddings: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """N×C probabilities, given that each box is a target, and N familiarities."""
        scores = self.recogniser(embeddings) @ self.types.T
        familiarity = FAMILIARITY_SCALE * (scores.amax(1) - UNKNOWN_BELOW)
        logits = RECOGNISER_SCALE * scores + (evidence + PRIOR_EVIDENCE).log()
        return logits.softmax(1), familiarity


def solve(memory: Mapping[str, Any], num_classes: int) -> dict[str, Tensor]:
    """The buffers of a ``BoxClassifier`` that depend on the sums."""
    verifier, lessons = RidgeSums.from_dict(memory['verifier']), memory['lessons']
    groups: dict[tuple[int, ...], list[int]] = {}
    for label in range(num_classes):
        unlabelled = (index for index, lesson in enumerate(lessons) if label in _untaught(lesson))
        groups.setdefault(tuple(unlabelled), []).append(label)
    targets, backgrounds, checked = verifier.sums.new_zeros(3, num_classes, verifier.sums.shape[1])
    relevance = _relevance(lessons, num_classes).to(targets)
    for unlabelled_in, labels in groups.items():
        # These classes may lie unlabelled in that background, so they are solved without it.
        sums = verifier
        for index in unlabelled_in:
            background = RidgeSums.from_dict(lessons[index]['background'])
            sums -= background.regrouped([num_classes + 2 * index], len(sums.counts))
        own, others = sums.solve(VERIFIER_PENALTY).split([num_classes, 2 * len(lessons)])
        targets[labels] = own[labels]
        backgrounds[labels] = relevance[labels] @ others
        checked[labels] = own.sum(0) + (relevance[labels] == 1).float() @ others
    counts = verifier.counts[:num_classes].clamp(min=1)
    own_evidence = (targets * verifier.sums[:num_classes]).sum(1) / counts
    raised = (USUAL_EVIDENCE / own_evidence.clamp(min=1e-3)).clamp(1, HIGHEST_GAIN)
    recogniser = RidgeSums.from_dict(memory['recogniser'])
    gains = (1 + HALF_SCORE_CHIPS / recogniser.counts.clamp(min=1)).clamp(max=3)
    return dict(
        targets=raised[:, None] * targets,
        backgrounds=backgrounds,
        checked=checked,
        types=gains[:, None] * recogniser.solve(RECOGNISER_PENALTY),
    )


def _untaught(lesson: Mapping[str, Any]) -> set[int]:
    """The known classes that may lie unlabelled in the lesson's ordinary scenes, if it has any."""
    return {*lesson['known']} - {*lesson['taught']} if 'background' in lesson else set()


def _relevance(lessons: Sequence[Mapping[str, Any]], num_classes: int) -> Tensor:
    """How much each background column counts against each class."""
    relevance = torch.full((num_classes, len(lessons), 2), EARLIER_BACKGROUND)
    for index, lesson in enumerate(lessons):
        relevance[lesson['known'], index] = 1
    return relevance.flatten(1)
