"""``evaluate``: a model's scores on labelled data, through the same code as ``predict``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from sar_mm.apis.outputs import output_path
from sar_mm.apis.predicting import CONFIDENT
from sar_mm.apis.predictor import Predictor
from sar_mm.datasets.layouts import build_layout, recognise
from sar_mm.datasets.layouts.public_scenes import MSAR_NAMES
from sar_mm.datasets.samples import Sample, wrong_size
from sar_mm.datasets.view import abridge
from sar_mm.errors import DataError
from sar_mm.evaluation.average_precision import coco_summary, confusions
from sar_mm.evaluation.metrics import score_chips, score_scenes
from sar_mm.evaluation.results import format_table
from sar_mm.files import write_json
from sar_mm.imagery import image_size
from sar_mm.inference.scoring import readable, scene_results
from sar_mm.protocol import Protocol, class_key

CONFUSIONS_SHOWN = 5


def evaluate(
    model: str | Path | Predictor, data: str | Path, out: str | Path | None = None
) -> dict[str, Any]:
    """Score the classes that the model knows, on the test split if the data has splits."""
    target = output_path(out, ['.json']) if out else None
    predictor = model if isinstance(model, Predictor) else Predictor(model)
    split, samples = held_out_samples(data, predictor.task, predictor.saved.protocol)
    scores = dict(score_samples(predictor, samples), split=split)
    if target:
        write_json(target, scores)
    return scores


def held_out_samples(data: str | Path, task: str, protocol: Protocol) -> tuple[str, list[Sample]]:
    """The split to score on, and its samples. At least one is of a class in the protocol."""
    root = Path(data).expanduser()
    layout = build_layout(layout_for(root, protocol.classes))
    require_task(root, layout.task, task)
    split = 'test' if layout.has_splits(root) else 'all'
    listing = layout.read(root, split)
    fatal = [
        problem
        for problem in listing.problems
        if problem.fatal and (problem.names is None or any(n in protocol for n in problem.names))
    ]
    if fatal:
        raise DataError('\n'.join(abridge(fatal)))
    names = sorted({name for sample in listing.samples for name in sample.names})
    if split == 'test' and not names:
        raise DataError(f'{root} has a training split but no test split to score.')
    if not any(name in protocol for name in names):
        raise DataError(
            f'{root} has none of the classes {", ".join(protocol.classes)}; '
            f'it has {", ".join(names) or "no label"}.'
        )
    for sample in samples_known_to(protocol, listing.samples):
        if sample.size and sample.names and (wrong := wrong_size(sample, image_size(sample.path))):
            raise DataError(f'{wrong} `sar-mm check` lists every such image.')
    return split, listing.samples


def layout_for(root: Path, known: Sequence[str]) -> dict[str, Any]:
    """A folder's layout. MSAR's classes take the names, English or Chinese, already in use."""
    layout, keys = recognise(root), set(map(class_key, known))
    if keys & MSAR_NAMES.keys():
        return (
            dict(layout, names={english: chinese for chinese, english in MSAR_NAMES.items()})
            if layout['type'] == 'MSAR'
            else layout
        )
    return dict(layout, names=dict(MSAR_NAMES)) if keys & set(MSAR_NAMES.values()) else layout


def require_task(data: Path, found: str, wanted: str) -> None:
    if found != wanted:
        raise DataError(f'{data} is labelled for {found}, but the model is for {wanted}.')


def samples_known_to(protocol: Protocol, samples: Sequence[Sample]) -> list[Sample]:
    """Those with one of its classes, and scenes with no target."""
    return [s for s in samples if not s.names or any(name in protocol for name in s.names)]


def score_samples(predictor: Predictor, samples: Sequence[Sample]) -> dict[str, Any]:
    protocol = predictor.saved.protocol
    left_out = Counter(n for sample in samples for n in sample.names if n not in protocol)
    known = samples_known_to(protocol, samples)
    scores = (_scenes if predictor.task == 'detection' else _chips)(predictor, known)
    per_class, weights = scores.pop('per_class'), scores.pop('weights')
    if not per_class:
        raise DataError("Every box of the model's classes is marked as one to ignore.")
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


def _chips(predictor: Predictor, samples: Sequence[Sample]) -> dict[str, Any]:
    classes, index = predictor.classes, predictor.saved.protocol.index
    results = list(readable(predictor.classify([(s.path, s.window) for s in samples])))
    pairs = [
        (index(sample.names[0]), int(scores.argmax()))
        for sample, (scores, *_) in zip(samples, results, strict=True)
    ]
    return dict(
        score_chips(pairs, classes),
        marked_unknown=100 * fmean(familiarity < 0 for _, familiarity, _ in results),
        mistakes=Counter((classes[true], classes[said]) for true, said in pairs if true != said),
    )


def _scenes(predictor: Predictor, samples: Sequence[Sample]) -> dict[str, Any]:
    scenes = scene_results(predictor, samples)
    names = [*predictor.classes, None]
    mistakes = confusions(scenes, CONFIDENT)
    return dict(
        score_scenes(scenes, predictor.classes),
        coco=coco_summary(scenes, len(predictor.classes)),
        mistakes=Counter({(names[true], names[said]): n for (true, said), n in mistakes.items()}),
    )


def format_scores(scores: dict[str, Any]) -> str:
    rows = [['Class', scores['metric']], *scores['per_class'].items(), ['all', scores['all']]]
    lines = [format_table(rows)]
    if 'coco' in scores:
        lines.append('COCO: ' + ', '.join(f'{k} {v:.2f}' for k, v in scores['coco'].items()))
    if scores.get('marked_unknown'):
        lines.append(f'Marked as unknown: {scores["marked_unknown"]:.1f}%')
    if scores['confusions']:
        lines.append('Main confusions:')
    for mistake in scores['confusions'][:CONFUSIONS_SHOWN]:
        true, said = (mistake[key] or 'background' for key in ('true', 'predicted'))
        lines.append(f'{mistake["count"]:>6}  {true} taken for {said}')
    if scores['split'] == 'test':
        lines.append(f'Scored {scores["images"]} images of the test split.')
    else:
        lines.append(
            f'Scored {scores["images"]} images of a folder with no test split. '
            'If the model was trained on them, the scores are too high.'
        )
    if scores['left_out']:
        left_out = ', '.join(f'{name} ({count})' for name, count in scores['left_out'].items())
        lines.append(f'Left out, since the model does not know them: {left_out}')
    if scores['not_in_data']:
        lines.append(f'Not scored, since the data has none: {", ".join(scores["not_in_data"])}')
    return '\n'.join(lines)
