"""A model file, opened once and ready for any number of images."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from sar_mm.apis.contacts import Prediction, add_map_fields
from sar_mm.apis.inputs import Inputs, list_sources
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError, DataError, UnreadableInputs
from sar_mm.imagery import Reading
from sar_mm.inference import Found, Inferencer
from sar_mm.inference.inferencer import TILE_WORKERS, Source

if TYPE_CHECKING:
    from sar_mm.imagery.regions import Regions


@dataclass
class Outcome:
    """What came of some inputs."""

    #: Each image that was read, with its predictions.
    images: list[tuple[Source, list[Prediction]]] = field(default_factory=list)
    #: Why the others were not.
    errors: list[str] = field(default_factory=list)
    #: The mask and the area that limited the search.
    regions: Regions | None = None

    @property
    def predictions(self) -> list[Prediction]:
        return [prediction for _, own in self.images for prediction in own]


class Predictor(Inferencer):
    """Classifies chips or detects targets, in files, NumPy arrays or tensors.

    Args:
        model: A model file.
        device: Such as ``cpu`` or ``cuda:1``. By default, a GPU if there is one.
        units: ``amplitude``, ``power`` or ``db``. By default, from the metadata or the pixels.
        bands: The bands to use, by name or number. By default, all backscatter bands.
        spacing: The images' pixel spacing in metres. By default, from the metadata.

    Attributes:
        task: ``classification`` or ``detection``.
        classes: The class names, in output order.

    Raises:
        ModelFileError: The model file cannot be opened.
        ConfigError: An option cannot take effect.
    """

    def __init__(
        self,
        model: str | Path | ModelFile,
        device: str | torch.device | None = None,
        *,
        units: str | None = None,
        bands: Sequence[str] | None = None,
        spacing: float | None = None,
    ) -> None:
        saved = model if isinstance(model, ModelFile) else ModelFile.load(model)
        super().__init__(saved, device, Reading(units, bands, spacing))

    def __call__(
        self,
        inputs: Inputs,
        min_score: float | None = None,
        *,
        embeddings: bool = False,
        mask: str | Path | None = None,
        area: str | Path | None = None,
    ) -> list[Prediction]:
        """Predict on one image or many.

        Args:
            inputs: Image files, folders, arrays or tensors; one, or a list.
            min_score: Leave out lower scores. By default, a detector's own threshold.
            embeddings: Give each prediction an ``embedding``, a NumPy vector.
            mask: A file of polygons in which nothing is searched for, such as land.
            area: A file of polygons outside which nothing is searched for.

        Returns:
            One dictionary for each chip or target. For an array, ``file`` is ``None`` and
            ``index`` is the image's place among the inputs.

        Raises:
            UnreadableInputs: Some images cannot be read. It holds the others' ``predictions``.
        """
        outcome = self.by_image(inputs, min_score, embeddings=embeddings, mask=mask, area=area)
        if outcome.errors:
            raise UnreadableInputs('\n'.join(outcome.errors), outcome.predictions)
        return outcome.predictions

    def by_image(
        self,
        inputs: Inputs,
        min_score: float | None = None,
        *,
        embeddings: bool = False,
        mask: str | Path | None = None,
        area: str | Path | None = None,
    ) -> Outcome:
        """As a call, but it keeps the images apart, and returns the errors."""
        if min_score is not None:
            require_score(min_score)
        regions = None
        if mask is not None or area is not None:
            from sar_mm.imagery.regions import Regions

            regions = Regions(mask, area)
        stacks_are_batches = self.task == 'classification' and not self.reading.bands
        sources, errors = list_sources(inputs, stacks_are_batches)
        if self.task == 'detection':
            results = self._targets(sources, min_score, regions)
        else:
            results = self._labels(sources, min_score or 0, regions)
        outcome = Outcome(errors=errors, regions=regions)
        unknown = []
        for index, (source, result) in enumerate(zip(sources, results, strict=True)):
            if isinstance(result, DataError):
                outcome.errors.append(str(result))
                continue
            origin = (
                dict(file=str(source)) if isinstance(source, Path) else dict(file=None, index=index)
            )
            outcome.images.append((source, [{**origin, **fields} for fields in result]))
            for prediction in outcome.images[-1][1]:
                embedding = prediction['embedding'] if embeddings else prediction.pop('embedding')
                if prediction['unknown']:
                    unknown.append((prediction, embedding.copy()))
        _add_groups(unknown)
        if self.task == 'detection':
            for number, prediction in enumerate(outcome.predictions, start=1):
                prediction['id'] = number
        return outcome

    def _record(self, label: int, score: float, familiarity: float, embedding: Any) -> Prediction:
        novelty = (1 - np.tanh(familiarity / 2)) / 2
        return dict(
            label=self.classes[label],
            score=round(float(score), 6),
            unknown=bool(familiarity < 0),
            novelty=round(float(novelty), 6) if self.model.judges_novelty else None,
            embedding=embedding,
        )

    def _labels(
        self, sources: list[Source], min_score: float, regions: Regions | None
    ) -> Iterator[list[Prediction] | DataError]:
        results = self.classify([(source, None) for source in sources])
        for source, result in zip(sources, results, strict=True):
            try:
                if isinstance(result, DataError):
                    raise result
                label = int(result.probabilities.argmax())
                record = self._record(label, result.probabilities[label], *result[1:])
                wanted = record['score'] >= min_score and self._lies_in(source, regions)
                yield [record] if wanted else []
            except DataError as error:
                yield error

    def _lies_in(self, chip: Source, regions: Regions | None) -> bool:
        if regions is None:
            return True
        with self.open(chip) as scene:
            return bool(regions.on(scene).keeps(np.array([scene.width, scene.height]) / 2)[0])

    def _targets(
        self, sources: list[Source], min_score: float | None, regions: Regions | None
    ) -> Iterator[list[Prediction] | DataError]:
        # Tiles are read ahead, so a few scenes are open at once.
        region_on = lru_cache(TILE_WORKERS + 2)(regions.on) if regions else None
        wanted = (lambda scene: region_on(scene).touches) if region_on else None
        for result in self.detect(sources, min_score, wanted):
            try:
                if isinstance(result, DataError):
                    raise result
                scene, found = result
                if region_on:
                    found = found.take(region_on(scene).keeps(found.corners.mean(1)))
                predictions = list(self._detections(found))
                add_map_fields(scene, predictions)
                yield predictions
            except DataError as error:
                yield error

    def _detections(self, found: Found) -> Iterable[Prediction]:
        for box, score, label, familiarity, corners, embedding in zip(*found, strict=True):
            record = dict(
                self._record(label, score, familiarity, embedding), box=box.round(1).tolist()
            )
            if self.detector.rotated:
                record['corners'] = corners.round(1).tolist()
            yield record


def _add_groups(unknown: list[tuple[Prediction, np.ndarray]]) -> None:
    if unknown:
        from sar_mm.evaluation.grouping import group_unknown

        groups = group_unknown(np.stack([embedding for _, embedding in unknown]))
        for (prediction, _), group in zip(unknown, groups.tolist(), strict=True):
            prediction['group'] = group


def require_score(min_score: float) -> None:
    if not 0 <= min_score < 1:
        raise ConfigError(f'A score is from 0 to 1, so the lowest to keep cannot be {min_score}.')


def open_predictor(model: str | Path | Predictor, **options: Any) -> Predictor:
    """Open a model file, or pass on an open model, whose options are already set."""
    if not isinstance(model, Predictor):
        return Predictor(model, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise ConfigError(f'Give {" and ".join(given)} to the Predictor when you open it.')
    return model
