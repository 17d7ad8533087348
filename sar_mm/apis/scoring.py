"""``evaluate``: a model's scores on labelled data, through the same code as ``predict``."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from sar_mm.apis.lesson_data import layout_for, require_task
from sar_mm.apis.outputs import may_replace, output_path
from sar_mm.apis.predictor import Predictor, open_predictor
from sar_mm.datasets.layouts import build_layout
from sar_mm.datasets.samples import Sample, wrong_size
from sar_mm.datasets.view import abridge
from sar_mm.errors import DataError
from sar_mm.evaluation.average_precision import coco_summary, confusions, operating_point
from sar_mm.evaluation.metrics import score_chips, score_scenes
from sar_mm.evaluation.results import format_table
from sar_mm.files import write_json
from sar_mm.imagery import image_size
from sar_mm.inference import Inferencer
from sar_mm.inference.scoring import readable, scene_results
from sar_mm.lessons import LearnedImages
from sar_mm.protocol import Protocol

CONFUSIONS_SHOWN = 5


class HeldOut(NamedTuple):
    """The samples to score."""

    #: ``test``, or ``all`` for data with no split.
    split: str
    samples: list[Sample]
    #: How many more there were, which the model has learned.
    learned: int


def evaluate(
    model: str | Path | Predictor,
    data: str | Path,
    out: str | Path | None = None,
    overwrite: bool = False,
    *,
    layout: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score the classes that a model knows, on images that it has not learned.

    Args:
        model: A model file, or an open ``Predictor``.
        data: Labelled chips or scenes. If they have splits, the test split is scored.
        out: A ``.json`` file for the result.
        overwrite: Replace ``out`` even if it is not an earlier result of ``evaluate``.
        layout: The data's layout, if it cannot be recognised.
        units, bands, spacing, device: As for ``Predictor``.

    Returns:
        ``metric``, ``all`` and ``per_class`` in percent, and what else docs/commands.md lists.

    Raises:
        DataError: The data is broken, or has nothing that the model could be scored on.
    """
    target = output_path(out, ['.json']) if out else None
    if target:
        may_replace(target, _is_scores, overwrite)
    predictor = open_predictor(model, units=units, bands=bands, spacing=spacing, device=device)
    split, samples, learned = held_out_samples(data, predictor, layout)
    scores = dict(score_samples(predictor, samples), split=split, already_learned=learned)
    if target:
        write_json(target, scores, may_replace(target, _is_scores, overwrite))
    return scores


def _is_scores(path: Path) -> bool:
    try:
        return path.stat().st_size < 2**26 and {'metric', 'per_class', 'confusions'} <= set(
            json.loads(path.read_bytes())
        )
    except (ValueError, TypeError, RecursionError):
        return False


def held_out_samples(data: str | Path, model: Inferencer, layout: str | None = None) -> HeldOut:
    """The samples to score, of which at least one is of a known class or an empty scene."""
    root, protocol = Path(data).expanduser(), model.saved.protocol
    reader = build_layout(layout_for(root, protocol.classes, layout, model.task))
    require_task(root, reader.task, model.task)
    split = 'test' if reader.has_splits(root) else 'all'
    listing = reader.read(root, split)
    fatal = [
        problem
        for problem in listing.problems
        if problem.fatal and (problem.names is None or any(n in protocol for n in problem.names))
    ]
    if fatal:
        raise DataError('\n'.join(abridge(fatal)))
    names = sorted({name for sample in listing.samples for name in sample.names})
    if split == 'test' and not names:
        raise DataError(f'{root} has a training split but no labelled test split to score.')
    if not any(name in protocol for name in names):
        raise DataError(
            f'{root} has none of the classes {", ".join(protocol.classes)}; '
            f'it has {", ".join(names) or "no label"}.'
        )
    known = samples_known_to(protocol, listing.samples)
    for sample in known:
        if sample.size and sample.names and (wrong := wrong_size(sample, image_size(sample.path))):
            raise DataError(f'{wrong} `sar-mm check` lists every such image.')
    images = LearnedImages(model.saved.lessons, model.reading)
    learned = {sample.id for sample in known if sample in images}
    if all(sample.id in learned for sample in known if sample.names):
        raise DataError(
            f'The model has learned all {len(learned)} images of its classes in {root}, so a '
            'score on them would be too high. Give images that it was not trained on.'
        )
    return HeldOut(split, [s for s in listing.samples if s.id not in learned], len(learned))


def samples_known_to(protocol: Protocol, samples: Sequence[Sample]) -> list[Sample]:
    """Those with one of its classes, and scenes with no target."""
    return [s for s in samples if not s.names or any(name in protocol for name in s.names)]


def score_samples(model: Inferencer, samples: Sequence[Sample]) -> dict[str, Any]:
    protocol = model.saved.protocol
    left_out = Counter(n for sample in samples for n in sample.names if n not in protocol)
    known = samples_known_to(protocol, samples)
    scores = (_scenes if model.task == 'detection' else _chips)(model, known)
    per_class, weights = scores.pop('per_class'), scores.pop('weights')
    mistakes = scores.pop('mistakes').most_common()
    return dict(
        metric=scores.pop('metric'),
        all=fmean(per_class.values(), list(weights.values())),
        per_class=per_class,
        images=len(known),
        **scores,
        confusions=[dict(true=true, predicted=said, count=n) for (true, said), n in mistakes],
        left_out=dict(sorted(left_out.items())),
        not_in_data=[name for name in protocol.classes if name not in per_class],
    )


def _chips(model: Inferencer, samples: Sequence[Sample]) -> dict[str, Any]:
    classes, index = model.classes, model.saved.protocol.index
    results = readable(model.classify([(sample.path, sample.window) for sample in samples]))
    answers = [(int(r.probabilities.argmax()), r.familiarity < 0) for r in results]
    pairs = [(index(s.names[0]), said) for s, (said, _) in zip(samples, answers, strict=True)]
    return dict(
        score_chips(pairs, classes),
        marked_unknown=100 * fmean(unknown for _, unknown in answers),
        mistakes=Counter((classes[true], classes[said]) for true, said in pairs if true != said),
    )


def _scenes(model: Inferencer, samples: Sequence[Sample]) -> dict[str, Any]:
    scenes, threshold = scene_results(model, samples), model.detector.default_min_score
    if not any(len(scene.true_labels) for scene in scenes):
        raise DataError("Every box of the model's classes is marked as one to ignore.")
    # A class that the data does not label may still be in it, so its boxes are no false alarms.
    labelled = np.unique(np.concatenate([scene.true_labels for scene in scenes])).tolist()
    names = [*model.classes, None]
    mistakes = confusions(scenes, threshold)
    return dict(
        score_scenes(scenes, model.classes),
        rotated=scenes[0].corners is not None,
        coco=coco_summary(scenes, len(model.classes)),
        threshold=threshold,
        **operating_point(scenes, labelled, threshold),
        mistakes=Counter({(names[true], names[said]): n for (true, said), n in mistakes.items()}),
    )


def format_scores(scores: Mapping[str, Any]) -> str:
    metric = f'rotated {scores["metric"]}' if scores.get('rotated') else scores['metric']
    lines = [
        format_table([['Class', metric], *scores['per_class'].items(), ['all', scores['all']]])
    ]
    if 'coco' in scores:
        lines.append('COCO: ' + ', '.join(f'{k} {v:.2f}' for k, v in scores['coco'].items()))
        precision = '-' if scores['precision'] is None else f'{scores["precision"]:.1f}%'
        lines.append(
            f'At the default threshold of {scores["threshold"]:.2f}: precision {precision}, '
            f'recall {scores["recall"]:.1f}%, '
            f'{scores["false_alarms_per_megapixel"]:.2f} false alarms per megapixel'
        )
    if scores.get('marked_unknown'):
        lines.append(f'Marked as unknown: {scores["marked_unknown"]:.1f}%')
    if scores['confusions']:
        lines.append('Main confusions:')
    for mistake in scores['confusions'][:CONFUSIONS_SHOWN]:
        true, said = (mistake[key] or 'background' for key in ('true', 'predicted'))
        lines.append(f'{mistake["count"]:>6}  {true} predicted as {said}')
    if scores['split'] == 'test':
        lines.append(f'Scored {scores["images"]} images of the test split.')
    else:
        lines.append(
            f'Scored {scores["images"]} images of a folder with no test split. If they show the '
            'same targets as the training images, the scores are too high.'
        )
    if scores['already_learned']:
        lines.append(f'Left out {scores["already_learned"]} images that the model has learned.')
    if scores['left_out']:
        left_out = ', '.join(f'{name} ({count})' for name, count in scores['left_out'].items())
        lines.append(f'Left out, since the model does not know them: {left_out}')
    if scores['not_in_data']:
        absent = ', '.join(scores['not_in_data'])
        lines.append(f'Not scored, since the data has no new image of them: {absent}')
    return '\n'.join(lines)
