"""The step that adds a lesson to the box classifier, and calibrates the lesson's head."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.readouts.sums import RidgeSums
from sar_mm.models.steps.base import PhaseContext, Step
from sar_mm.models.two_stage import examples
from sar_mm.models.two_stage.box_classifier import solve
from sar_mm.models.two_stage.detector import RidgeDetector
from sar_mm.models.two_stage.network import REDUCTIONS, Head
from sar_mm.registry import STEPS

#: The calibration of a head that has no validation scenes, and the centre of the prior otherwise.
USUAL_CALIBRATION = 2.5, 3.0
PRIOR_WEIGHT = 3.0
#: The default threshold is set from at least this many held-out targets.
FEWEST_TARGETS = 20
#: A sample of this many views sets the verifier's kernel, or stands in for validation scenes.
SAMPLED_VIEWS = 40


@STEPS.register_module()
class TeachBoxes(Step):
    """For a ``RidgeDetector`` on ``SceneCrops``.

    Before training, it tells the new head its classes, its levels and its kind of box.
    """

    def before_training(self, phase: PhaseContext) -> None:
        model, dataset = phase.model, phase.dataset
        if not isinstance(model, RidgeDetector) or not hasattr(dataset, 'views'):
            raise ConfigError('TeachBoxes needs a RidgeDetector and the dataset SceneCrops.')
        if head := model.new_head:
            head.covers[model.taught] = 1
            head.levels.copy_(torch.tensor([r in dataset.reductions for r in REDUCTIONS]))
            head.rotated.fill_(dataset.rotated)

    def after_training(self, phase: PhaseContext) -> None:
        model: RidgeDetector = phase.model
        lesson, head = _open_lesson(model), model.new_head
        views = phase.dataset.views(examples.lesson_reductions(model, lesson))
        lesson['turns'] = examples.orientations(views)
        is_held = phase.dataset.held_out(_validation_share(phase.config) if head else None)
        held = [view for view in views if is_held(view)]
        trained = [view for view in views if not is_held(view)]
        if len(model.phase_sizes) == 1:
            sample = examples.pictures(model, _sample(trained))
            features = [examples.verifier_examples(model, lesson, *pair)[0] for pair in sample]
            model.boxes.standardise(torch.cat(features))
        _add(model, trained)
        if head:
            head.shift.copy_(_label_shift(model, head, trained))
            head.classified.fill_(1)
            lesson.update(_calibrate(model, head, held, _sample(trained)))
        if held:
            _add(model, held)


def _sample(views: Sequence[Any], count: int = SAMPLED_VIEWS) -> Sequence[Any]:
    """Evenly spread, among the views that hold a target if there are any."""
    views = [view for view in views if not view.ignored.all()] or views
    return views[:: max(1, -(-len(views) // count))]


def _validation_share(config: Mapping[str, Any]) -> float | None:
    """The share of this phase's scenes that the engine kept out of training."""
    own_data = config.get('validation') or 'val_dataloader' in config
    return None if config.get('val_cfg') is None or own_data else config.get('val_share')


def _open_lesson(model: RidgeDetector) -> dict[str, Any]:
    """Record the lesson, and give the sums columns for its classes and its backgrounds."""
    memory, classes, heads = model.memory, sum(model.phase_sizes), model.all_heads
    lesson = dict(
        known=list(range(classes)),
        taught=list(model.taught),
        heads=[index for index, head in enumerate(heads) if head.covers.any()],
        own_heads=[index for index, head in enumerate(heads) if head.covers[model.taught].any()],
        weight=0.0,
    )
    earlier, added = memory.get('lessons', []), model.phase_sizes[-1]
    if earlier:
        columns = [*range(classes - added), *range(classes, classes + 2 * len(earlier))]
        sums = RidgeSums.from_dict(memory['verifier'])
        memory['verifier'] = sums.regrouped(columns, classes + 2 * len(earlier)).to_dict()
    memory['lessons'] = [*earlier, lesson]
    return lesson


def _add(model: RidgeDetector, views: Sequence[Any]) -> None:
    memory, lesson = model.memory, model.memory['lessons'][-1]
    added = examples.sums_of(model, views, len(memory['lessons']) - 1, lesson['turns'])
    lesson['weight'] += added.verifier.counts.sum().item()
    _accumulate(memory, 'verifier', added.verifier)
    _accumulate(memory, 'recogniser', added.recogniser)
    if added.background.total and {*lesson['known']} - {*lesson['taught']}:
        _accumulate(lesson, 'background', added.background)
    model.boxes.load_state_dict(solve(memory, sum(model.phase_sizes)), strict=False)


def _accumulate(record: dict[str, Any], name: str, more: RidgeSums) -> None:
    """Stored sums are on the CPU."""
    sums = RidgeSums.from_dict(more.to_dict())
    record[name] = (sums + RidgeSums.from_dict(record[name]) if name in record else sums).to_dict()


def _label_shift(model: RidgeDetector, head: Head, views: Sequence[Any]) -> Tensor:
    """Labelling tools differ by about half a pixel in where they count pixels from."""
    reduction, offsets = head.reductions[0], [head.shift.new_zeros(0, 2)]
    finest = [view for view in views if view.reduction == reduction]
    for _, picture in examples.pictures(model, _sample(finest, 4 * SAMPLED_VIEWS)):
        ((corners, _),) = model.propose(head, model.maps(picture.image), reduction, 0.3, 100)
        corners, _ = head.refine(picture.image, corners)
        iou, target, _ = picture.overlaps(corners)
        hits = iou >= examples.HIT_IOU
        offsets.append(picture.corners[target[hits]].mean(1) - corners[hits].mean(1))
    found = torch.cat(offsets).clamp(-2, 2)
    # A few targets say little, so their mean is drawn towards zero.
    return reduction * found.sum(0) / (len(found) + FEWEST_TARGETS)


def _outcomes(model: RidgeDetector, head: Head, views: Sequence[Any]) -> tuple[Tensor, Tensor, int]:
    """The score of each detection of the head's classes, whether it is right, and the targets."""
    best: dict[Any, float] = {}
    wrong: list[float] = []
    views = [view for view in views if view.reduction in head.reductions]
    for view, picture in examples.pictures(model, views):
        best.update({key: 0.0 for key in view.target_keys() if key and key not in best})
        (found,) = model.detect_reduced(picture.image, model.scoring_min_score, view.reduction)
        iou, target, excused = picture.overlaps(found.corners)
        keys, labels = view.target_keys(), picture.labels.tolist()
        columns = found.scores, found.labels, iou, target, excused, head.covers[found.labels]
        for score, label, overlap, index, skip, own in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            if own and overlap >= examples.HIT_IOU and label == labels[index]:
                best[keys[index]] = max(best[keys[index]], score)
            elif own and not skip:
                wrong.append(score)
    right = [score for score in best.values() if score]
    scores = torch.tensor(right + wrong)
    return scores, torch.arange(len(scores)) < len(right), len(best)


def _calibrate(
    model: RidgeDetector, head: Head, held: Sequence[Any], trained: Sequence[Any]
) -> dict[str, Any]:
    """Platt scaling on held-out scenes, and the threshold with the best F1 score there."""
    scores, right, targets = _outcomes(model, head, held or trained)
    calibration = torch.tensor(USUAL_CALIBRATION)
    inputs = F.pad(scores.logit(1e-6)[:, None], (0, 1), value=1)
    if held:
        calibration = fit_logistic(inputs, right.float(), calibration)
    head.calibration.copy_(calibration)
    chances, order = (inputs @ calibration).sigmoid().sort(descending=True)
    f1 = 2 * right[order].cumsum(0) / (targets + torch.arange(1, len(order) + 1))
    best = f1.max().item() if len(f1) else 0.0
    # Later lessons keep the threshold, so that they cannot change what old classes report.
    if held and best and targets >= FEWEST_TARGETS and len(model.phase_sizes) == 1:
        # The middle of the plateau is steadier than its highest point.
        plateau = chances[f1 >= 0.99 * best]
        model.threshold.fill_(((plateau[0] + plateau[-1]) / 2).clamp(0.2, 0.6))
    return dict(f1=best, validated=bool(held))


def fit_logistic(inputs: Tensor, outcomes: Tensor, prior: Tensor) -> Tensor:
    """Logistic regression's slope and intercept under a Gaussian prior. The slope is positive."""
    weights = prior.clone()
    # Each step minimises a bound on the loss, so unlike Newton's method it cannot overshoot.
    curvature = inputs.T @ inputs / 4 + PRIOR_WEIGHT * torch.eye(2)
    for _ in range(500):
        errors = (inputs @ weights).sigmoid() - outcomes
        weights -= torch.linalg.solve(
            curvature, inputs.T @ errors + PRIOR_WEIGHT * (weights - prior)
        )
        weights[0].clamp_(min=0.5)
    return weights
