"""``predict``: images in, a file of predictions out."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from sar_mm.apis.contacts import Prediction
from sar_mm.apis.inputs import DRAWING_SUFFIX, Inputs
from sar_mm.apis.outputs import may_replace, output_folder, output_path
from sar_mm.apis.prediction_file import SUFFIXES, PredictionFile, is_prediction_file
from sar_mm.apis.predictor import Outcome, Predictor, open_predictor
from sar_mm.errors import ConfigError, DataError, UnreadableInputs
from sar_mm.evaluation.drawing import draw_scene
from sar_mm.files import atomic_write
from sar_mm.inference.inferencer import Source


def predict(
    model: str | Path | Predictor,
    inputs: Inputs,
    out: str | Path | None = None,
    min_score: float | None = None,
    draw: str | Path | None = None,
    overwrite: bool = False,
    *,
    mask: str | Path | None = None,
    area: str | Path | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
    device: str | None = None,
) -> list[Prediction]:
    """Classify chips, or detect the targets in scenes.

    Args:
        model: A model file, or an open ``Predictor``.
        inputs: Image files, folders, arrays or tensors; one, or a list.
        out: A ``.json``, ``.csv``, ``.geojson`` or ``.coco.json`` file to write.
        draw: A folder for a picture of each scene with its boxes.
        overwrite: Replace ``out`` even if it is not an unchanged earlier result of ``predict``.
        min_score, mask, area, units, bands, spacing, device: As for ``Predictor``.

    Returns:
        One dictionary for each chip or target.

    Raises:
        UnreadableInputs: After the other images' predictions have been written.
    """
    target = output_path(out, SUFFIXES) if out else None
    if target:
        may_replace(target, is_prediction_file, overwrite)
    pictures = output_folder(draw) if draw else None
    predictor = open_predictor(model, units=units, bands=bands, spacing=spacing, device=device)
    detects = predictor.task == 'detection'
    if draw and not detects:
        raise ConfigError('This model classifies chips, so it has no boxes to draw.')
    file = PredictionFile(target, predictor.classes, detects) if target else None
    outcome = predictor.by_image(inputs, min_score, mask=mask, area=area)

    done = Outcome(errors=outcome.errors)
    for source, found in outcome.images:
        try:
            if pictures:
                _draw(source, found, predictor, pictures, len(outcome.images) == 1)
            if file:
                with predictor.open(source) if file.needs_scene else nullcontext() as scene:
                    file.add(found, scene, outcome.regions)
        except DataError as error:
            done.errors.append(str(error))
        else:
            done.images.append((source, found))
    # With nothing read, an earlier result is worth more than an empty one.
    if file and done.images:
        file.write(overwrite)
    if done.errors:
        written = [f'The other files are in {target}.'] if file and done.images else []
        raise UnreadableInputs('\n'.join([*done.errors, *written]), done.predictions)
    return done.predictions


def _draw(
    source: Source, found: list[Prediction], model: Predictor, folder: Path, alone: bool
) -> None:
    if not isinstance(source, Path):
        raise ConfigError('Only image files can be drawn, since a picture is named after its file.')
    # Scenes in different folders often share a name.
    tag = '' if alone else '-' + hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:6]
    with atomic_write(folder / f'{source.stem}{tag}{DRAWING_SUFFIX}') as stream:
        draw_scene(source, found, model.classes, model.reading).save(stream, 'PNG')
