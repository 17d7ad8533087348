"""``predict``: files and folders in, a list of targets out."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sar_mm.apis.outputs import output_path
from sar_mm.apis.predictor import Predictor
from sar_mm.apis.writers import SUFFIXES, Prediction, footprints, write_predictions
from sar_mm.errors import ConfigError, DataError, UnreadableInputs
from sar_mm.evaluation.drawing import draw_scene
from sar_mm.files import atomic_write
from sar_mm.imagery import find_images

#: The least score of a detection that is written by default.
CONFIDENT = 0.35
DRAWING_SUFFIX = '.boxes.png'


def predict(
    model: str | Path | Predictor,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    min_score: float | None = None,
    draw: str | Path | None = None,
) -> list[Prediction]:
    """Each chip's class, or each scene's targets.

    Args:
        out: A ``.json``, ``.csv`` or ``.geojson`` file to write them to.
        min_score: Leave out what scores less. By default that is no chip, and unsure detections.
        draw: A folder for a picture of each scene with its boxes.

    Raises:
        UnreadableInputs: After the other files' predictions have been written.
    """
    target = output_path(out, SUFFIXES) if out else None
    if min_score is not None:
        require_score(min_score)
    paths, errors = _images([inputs] if isinstance(inputs, (str, Path)) else inputs)
    predictor = model if isinstance(model, Predictor) else Predictor(model)
    if draw and predictor.task != 'detection':
        raise ConfigError('This model classifies chips, so it has no boxes to draw.')
    if predictor.task == 'detection':
        results = _targets(predictor, paths, CONFIDENT if min_score is None else min_score)
    else:
        results = _labels(predictor, paths, min_score or 0)

    predictions: list[Prediction] = []
    outlines: list[Any] = []
    succeeded = False
    for path, result in zip(paths, results, strict=True):
        try:
            if isinstance(result, DataError):
                raise result
            if target and target.suffix.lower() == '.geojson':
                outlines += footprints(path, result)
            if draw:
                _draw(path, result, predictor.classes, Path(draw), len(paths) == 1)
        except DataError as error:
            errors.append(str(error))
        else:
            predictions += result
            succeeded = True
    # With nothing read, an earlier result is worth more than an empty one.
    if target and succeeded:
        write_predictions(target, predictions, outlines, predictor.task == 'detection')
    if errors:
        written = [f'The other files are in {target}.'] if target and succeeded else []
        raise UnreadableInputs('\n'.join([*errors, *written]), predictions)
    return predictions


def require_score(min_score: float) -> None:
    if not 0 <= min_score < 1:
        raise ConfigError(f'A score is from 0 to 1, so the least to keep cannot be {min_score}.')


def _images(inputs: Iterable[str | Path]) -> tuple[list[Path], list[str]]:
    paths: dict[Path, None] = {}
    errors = []
    for given in inputs:
        try:
            found = find_images([given])
        except DataError as error:
            errors.append(str(error))
        else:
            # Our own drawings from an earlier run are not scenes.
            paths |= {
                p: None for p in found if not p.name.endswith(DRAWING_SUFFIX) or len(found) == 1
            }
    if not paths:
        raise DataError('\n'.join(errors) or 'No image was given.')
    return list(paths), errors


def _record(path: Path, label: str, score: float, familiarity: float) -> Prediction:
    return dict(file=str(path), label=label, score=round(score, 6), unknown=familiarity < 0)


def _labels(
    predictor: Predictor, paths: list[Path], min_score: float
) -> Iterator[list[Prediction] | DataError]:
    for path, result in zip(paths, predictor.classify([(p, None) for p in paths]), strict=True):
        if isinstance(result, DataError):
            yield result
        else:
            scores, familiarity, _ = result
            record = _record(
                path, predictor.classes[scores.argmax()], float(scores.max()), familiarity
            )
            yield [record] if record['score'] >= min_score else []


def _targets(
    predictor: Predictor, paths: list[Path], min_score: float
) -> Iterator[list[Prediction] | DataError]:
    for path, found in zip(paths, predictor.detect(paths, min_score), strict=True):
        if isinstance(found, DataError):
            yield found
        else:
            yield [
                dict(
                    _record(path, predictor.classes[label], score, known),
                    box=[round(v, 1) for v in box],
                )
                for box, score, label, known in zip(*(c.tolist() for c in found[:4]), strict=True)
            ]


def _draw(
    path: Path, found: list[Prediction], classes: list[str], folder: Path, alone: bool
) -> None:
    # Scenes in different folders often share a name.
    tag = '' if alone else '-' + hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:6]
    with atomic_write(folder.expanduser() / f'{path.stem}{tag}{DRAWING_SUFFIX}') as stream:
        draw_scene(path, found, classes).save(stream, 'PNG')
