"""The boxes with which a lesson teaches the box classifier, and their sums.

Nothing here is random, so the same scenes give the same sums, which ``forget`` subtracts.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sar_mm.models.readouts.sums import RidgeSums
from sar_mm.models.two_stage import geometry
from sar_mm.models.two_stage.box_classifier import cut_chips
from sar_mm.models.two_stage.network import lengths_at
from sar_mm.models.two_stage.pooling import PooledMaps
from sar_mm.progress import progress

if TYPE_CHECKING:
    from sar_mm.models.two_stage.detector import RidgeDetector

#: A box is its target's class from the first IoU, and background below the second.
HIT_IOU, MISS_IOU = 0.5, 0.3
#: Another lesson's head draws a loose box round a target, which counts from this IoU.
LOOSE_IOU = 0.15
#: Heads propose down to this height, and no more than this many boxes in a view.
LOWEST_PEAK, MOST_PEAKS = 0.03, 300
#: One box of arbitrary shape for this many pixels stands for the false alarms of later heads.
PIXELS_PER_CLUTTER_BOX = 30000
#: A small lesson is shown in up to eight orientations, until it has this many boxes or pixels.
ENOUGH_BOXES, ENOUGH_PIXELS = 2000, 60e6
#: A confident false alarm has up to this much more weight than other examples. In a complete
#: scene it is certainly wrong, and a few must outweigh thousands of earlier targets.
FALSE_ALARM_WEIGHT, CORRECTION_WEIGHT = 6.0, 100.0
ROWS_AT_ONCE = 2048
BACKGROUND = -1


class Picture(NamedTuple):
    """A view's pixels and labels, on the model's device."""

    image: Tensor
    corners: Tensor
    labels: Tensor
    ignored: Tensor

    @classmethod
    def of(cls, view: Any, device: torch.device) -> Picture:
        arrays = view.read()[None, None], view.corners, view.labels, view.ignored
        return cls(*(torch.tensor(array, device=device) for array in arrays))

    def oriented(self, number: int) -> Picture:
        """One of the eight ways to flip and transpose it."""
        image, corners = self.image, self.corners.clone()
        for axis in (0, 1):
            if number >> axis & 1:
                image = image.flip(3 - axis)
                corners[..., axis] = image.shape[3 - axis] - corners[..., axis]
        if number & 4:
            image, corners = image.mT, corners.flip(2)
        return self._replace(image=image, corners=corners)

    def overlaps(self, corners: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each box's best IoU with a target, that target, and whether it is in an ignored box."""
        truth = geometry.corners_of(geometry.shapes_of(self.corners))
        ious = geometry.lenient_iou(corners, truth) * ~self.ignored
        best, target = torch.cat([ious, ious.new_zeros(len(ious), 1)], 1).max(1)
        regions, centres = geometry.envelopes(truth[self.ignored]), corners.mean(1, keepdim=True)
        excused = ((centres >= regions[:, :2]) & (centres <= regions[:, 2:])).all(2).any(1)
        return best, target, excused


def orientations(views: Sequence[Any]) -> int:
    """In how many orientations a lesson of these views is shown."""
    boxes = sum(int((~view.ignored).sum()) for view in views)
    pixels = sum(math.prod(view.shape) for view in views)
    return max(1, int(min(8, ENOUGH_BOXES / max(boxes, 1), ENOUGH_PIXELS / pixels)))


def _clutter_boxes(image: Tensor) -> Tensor:
    """Corners of boxes of many shapes, placed in proportion to the local brightness."""
    count, width = max(3, image.numel() // PIXELS_PER_CLUTTER_BOX), image.shape[3]
    # Integers, so that every machine chooses the same places.
    mass = (4 * image.flatten().clamp(max=8) + 1).long().cumsum(0)
    generator = np.random.RandomState(int(mass[-1]) // 4096 % 2**32)
    places = torch.searchsorted(mass, torch.tensor(generator.rand(count)).to(image) * mass[-1])
    sizes = generator.uniform(math.log(8), math.log(100), count)
    shapes = np.column_stack([sizes, generator.normal(0, 0.25, count), np.zeros(count)])
    centres = torch.stack([places % width, places // width], 1)
    return geometry.corners_of(torch.cat([centres, torch.tensor(shapes).to(image)], 1))


def _owned(model: RidgeDetector, lesson: Mapping[str, Any], view: Any, picture: Picture) -> Tensor:
    """Which targets are of a size that this view's level reports."""
    shortest, longest = lengths_at(view.reduction, lesson_reductions(model, lesson))
    lengths = geometry.axes_of(geometry.shapes_of(picture.corners))[1][:, 0]
    return (lengths >= shortest) & (lengths <= longest) & ~picture.ignored


def lesson_reductions(model: RidgeDetector, lesson: Mapping[str, Any]) -> list[int]:
    return sorted({r for index in lesson['heads'] for r in model.all_heads[index].reductions})


def verifier_examples(
    model: RidgeDetector, lesson: Mapping[str, Any], view: Any, picture: Picture
) -> tuple[Tensor, Tensor, Tensor]:
    """The pooled features, labels and weights of one picture's examples."""
    maps = model.maps(picture.image)
    truth = geometry.shapes_of(picture.corners[_owned(model, lesson, view, picture)])
    given = torch.cat([geometry.corners_of(truth), _clutter_boxes(picture.image)])
    groups = [(given, given.new_zeros(len(given)), True)]
    for index in lesson['heads']:
        if view.reduction in (head := model.all_heads[index]).reductions:
            (peaks,) = model.propose(head, maps, view.reduction, LOWEST_PEAK, MOST_PEAKS)
            groups.append((*peaks, index in lesson['own_heads']))
    parts = []
    for corners, heights, is_own in groups:
        iou, target, excused = picture.overlaps(corners)
        hit = iou >= (HIT_IOU if is_own else LOOSE_IOU)
        missed = ~hit & ~excused & (iou < MISS_IOU) & (is_own or view.complete)
        labels = torch.cat([picture.labels, target.new_zeros(1)])[target].where(hit, BACKGROUND)
        extra = FALSE_ALARM_WEIGHT * heights + CORRECTION_WEIGHT * view.complete * heights**2
        weights = 1 + extra * missed
        parts.append([column[hit | missed] for column in (corners, labels, weights)])
    corners, labels, weights = map(torch.cat, zip(*parts, strict=True))
    return PooledMaps(maps).of(geometry.envelopes(corners)), labels, weights


class _Total:
    """Adds rows to sums in large batches."""

    def __init__(self, width: int, columns: int, device: torch.device) -> None:
        nothing = torch.zeros(0, width, device=device)
        self.columns, self.waiting = columns, [(nothing, nothing[:, 0].long(), nothing[:, 0])]
        self.sums: RidgeSums | None = None

    def add(self, rows: Tensor, labels: Tensor, weights: Tensor) -> None:
        self.waiting.append((rows, labels, weights))
        if sum(len(part[0]) for part in self.waiting) >= ROWS_AT_ONCE:
            self.result()

    def result(self) -> RidgeSums:
        rows, labels, weights = map(torch.cat, zip(*self.waiting, strict=True))
        del self.waiting[1:]
        more = RidgeSums.of(rows, labels, self.columns, weights)
        self.sums = more if self.sums is None else self.sums + more
        return self.sums


def pictures(model: RidgeDetector, views: Sequence[Any]) -> Iterator[tuple[Any, Picture]]:
    for view in progress(views, 'view'):
        yield view, Picture.of(view, model.threshold.device)


class LessonSums(NamedTuple):
    """What some views add to the sums. ``background`` is the part of ``verifier`` that comes from
    the background of ordinary scenes, as one column.
    """

    verifier: RidgeSums
    recogniser: RidgeSums
    background: RidgeSums


def sums_of(model: RidgeDetector, views: Sequence[Any], phase: int, turns: int) -> LessonSums:
    boxes, lessons, device = model.boxes, model.memory['lessons'], model.threshold.device
    classes, lesson = sum(model.phase_sizes), lessons[phase]
    ordinary, complete = classes + 2 * phase, classes + 2 * phase + 1
    verifier = _Total(boxes.verifier.width, classes + 2 * len(lessons), device)
    background = _Total(boxes.verifier.width, 1, device)
    recogniser = _Total(boxes.recogniser.width, classes, device)
    for view, picture in pictures(model, views):
        for turn in range(turns):
            oriented = picture.oriented(turn)
            features, labels, weights = verifier_examples(model, lesson, view, oriented)
            rows = boxes.verifier_rows(features)
            columns = labels.where(labels != BACKGROUND, complete)
            unsure = (labels == BACKGROUND) & (not view.complete)
            verifier.add(rows[~unsure], columns[~unsure], weights[~unsure])
            background.add(rows[unsure], 0 * labels[unsure], weights[unsure])
        owned = _owned(model, lesson, view, picture)
        chips = cut_chips(picture.image, geometry.envelopes(picture.corners[owned]))
        # Only the mirror image is added, since a turn would move the radar's shadow.
        rows = boxes.recogniser(boxes.embed(torch.cat([chips, chips.flip(3)])))
        recogniser.add(rows, picture.labels[owned].repeat(2), rows.new_ones(len(rows)))
    alone = background.result()
    total = verifier.result() + alone.regrouped([ordinary], verifier.columns)
    return LessonSums(total, recogniser.result(), alone)
