"""A model with its preprocessing, run on any number of images in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose
from torch import Tensor

from sar_mm.checkpoint import ModelFile
from sar_mm.errors import DataError
from sar_mm.imagery import ImageryProfile, Reading, Scaling, Scene, Window, load_chip
from sar_mm.inference.device import select_device
from sar_mm.inference.parallel import in_parallel
from sar_mm.inference.tiling import Found, merge, place
from sar_mm.inference.windows import DEFAULT_TILING, Tile, geometry_of, plan_tiles
from sar_mm.models import Classifier, Detector, Recogniser, restore_model
from sar_mm.models.acceleration import optimise_for_inference
from sar_mm.models.vetting import require_registered
from sar_mm.progress import progress
from sar_mm.registry import SCOPE

CHIPS_PER_BATCH = 64
#: Batches in progress on a CPU. Each tile takes about 200 MB, so more cores share fewer tiles.
CHIP_WORKERS, TILE_WORKERS = 8, 3
#: Tiles share a batch up to this many pixels. A CPU gains only on small ones.
BATCH_PIXELS_CPU, BATCH_PIXELS_GPU = 2**18, 2**23

#: An image file, or an image in memory.
Source = Path | np.ndarray
Chip = tuple[Source, Window | None]
#: Given an open scene, says for a window whether it is worth computing.
WindowFilter = Callable[[Scene], Callable[[Window], bool]]


class ChipResult(NamedTuple):
    """One row of a ``Classification``."""

    probabilities: np.ndarray
    familiarity: float
    embedding: np.ndarray


class _TileBatch(NamedTuple):
    tiles: list[Tile]
    images: list[np.ndarray]
    #: The scene's width and height.
    extent: tuple[int, int]


class SceneTargets(NamedTuple):
    #: It stays open until the next scene's result is asked for.
    scene: Scene
    found: Found


class Inferencer:
    """Runs a saved model on chips or scenes.

    Args:
        saved: The model.
        device: By default, a GPU if there is one.
        reading: What the user declares about the images. The model adds its own profile.
        batch_size: Chips or tiles in a batch. The default suits the device.
        cache: Where the model may keep the features of chips that it will be shown again.
    """

    def __init__(
        self,
        saved: ModelFile,
        device: str | torch.device | None = None,
        reading: Reading | None = None,
        batch_size: int | None = None,
        cache: dict[Any, Any] | None = None,
    ) -> None:
        self.saved, self.device, self.batch_size = saved, select_device(device), batch_size
        self.task, self.classes = saved.task, saved.protocol.classes
        self.scaling = Scaling(**saved.scaling)
        self.reading = replace(
            reading or Reading(), profile=ImageryProfile.from_dict(saved.imagery)
        )
        self.tiling = saved.config.get('tiling', DEFAULT_TILING)
        self.model = cast(Recogniser, restore_model(saved))
        optimise_for_inference(self.model.to(self.device))
        self.model.scoring_cache = cache
        self.geometry = geometry_of(saved.config)
        require_registered(self.geometry, 'TRANSFORMS')
        with DefaultScope.overwrite_default_scope(SCOPE):
            self._transform = Compose(self.geometry)
        first = self.geometry[0] if self.geometry else {}
        self._crop = first.get('size') if first.get('type') == 'CentreCrop' else None

    @property
    def classifier(self) -> Classifier:
        return cast(Classifier, self.model)

    @property
    def detector(self) -> Detector:
        return cast(Detector, self.model)

    def open(self, source: Source) -> Scene:
        """An image, read as this model reads it. Use the result in a ``with`` block."""
        if isinstance(source, np.ndarray):
            return Scene.from_array(source, self.scaling, self.reading)
        return Scene(source, self.scaling, self.reading)

    def read_chip(self, source: Source, window: Window | None = None) -> np.ndarray:
        """Scaled pixels, ready for ``prepare``."""
        if isinstance(source, np.ndarray):
            return self.open(source).read(window)
        return load_chip(source, self.scaling, window, self.reading, self._crop)

    def prepare(self, images: Sequence[np.ndarray]) -> tuple[Tensor, np.ndarray]:
        """Scaled images as one batch, and how much each was magnified in x and y."""
        results = [self._transform(dict(img=image, img_shape=image.shape)) for image in images]
        inputs = [torch.from_numpy(np.ascontiguousarray(result['img']))[None] for result in results]
        batch = self.model.data_preprocessor(dict(inputs=inputs, data_samples=None), False)
        return batch['inputs'], np.array([result.get('scale_factor', (1, 1)) for result in results])

    def classify(self, chips: Sequence[Chip]) -> Iterator[ChipResult | DataError]:
        """Each chip's result, or why it cannot be read."""
        size = self.batch_size or CHIPS_PER_BATCH
        batches = (chips[start : start + size] for start in range(0, len(chips), size))
        with progress(None, 'chip', len(chips)) as bar:
            for results in in_parallel(self._classify_batch, batches, self.device, CHIP_WORKERS):
                bar.update(len(results))
                yield from results

    @torch.inference_mode()
    def _classify_batch(self, chips: Sequence[Chip]) -> list[ChipResult | DataError]:
        results: dict[int, ChipResult | DataError] = {}
        images = {}
        for index, chip in enumerate(chips):
            try:
                images[index] = self.read_chip(*chip)
            except DataError as error:
                results[index] = error
        if images:
            answers = self.classifier.classify_chips(self.prepare(list(images.values()))[0])
            for index, row, familiarity, embedding in zip(images, *_arrays(answers), strict=True):
                results[index] = ChipResult(row, float(familiarity), embedding)
        return [results[index] for index in range(len(chips))]

    def detect(
        self,
        sources: Sequence[Source],
        min_score: float | None = None,
        wanted: WindowFilter | None = None,
    ) -> Iterator[SceneTargets | DataError]:
        """One box for each target of each scene, or why the scene cannot be read.

        Args:
            min_score: By default, the model's own threshold.
            wanted: Chooses the tiles to compute.
        """
        threshold = self.detector.default_min_score if min_score is None else min_score
        return self._detect(sources, threshold, False, wanted)

    def detect_for_scoring(self, sources: Sequence[Source]) -> Iterator[Found | DataError]:
        """As average precision needs them: with unsure boxes, and one for each likely class."""
        for result in self._detect(sources, self.detector.scoring_min_score, True, None):
            yield result if isinstance(result, DataError) else result.found

    def _detect(
        self,
        sources: Sequence[Source],
        min_score: float,
        scoring: bool,
        wanted: WindowFilter | None,
    ) -> Iterator[SceneTargets | DataError]:
        def work(job: _TileBatch | Scene | DataError) -> Any:
            if isinstance(job, _TileBatch):
                return self._detect_batch(job, min_score, scoring)
            return job

        tiles = []
        for result in in_parallel(work, self._jobs(sources, wanted), self.device, TILE_WORKERS):
            if isinstance(result, list):
                tiles += result
                continue
            if isinstance(result, DataError):
                yield result
            else:
                with result:
                    yield SceneTargets(result, merge(tiles, by_class=scoring))
            tiles = []

    def _jobs(
        self, sources: Sequence[Source], wanted: WindowFilter | None
    ) -> Iterator[_TileBatch | Scene | DataError]:
        """Each scene's tiles, a few at a time, and then the open scene or its error."""
        with progress(None, 'scene', len(sources)) as bar:
            bar.bar_format = '{l_bar}{bar}| {elapsed}<{remaining}'
            for source in sources:
                try:
                    with ExitStack() as on_error:
                        scene = on_error.enter_context(self.open(source))
                        tiles = plan_tiles(scene, self.tiling, self.detector.reductions)
                        if wanted:
                            is_wanted = wanted(scene)
                            tiles = [tile for tile in tiles if is_wanted(tile.window)]
                        for batch in self._batches(tiles):
                            images = [scene.read(t.window, t.reduction or 1) for t in batch]
                            yield _TileBatch(batch, images, (scene.width, scene.height))
                            bar.update(min(len(batch) / len(tiles), bar.total - bar.n))
                        on_error.pop_all()
                    yield scene
                except DataError as error:
                    yield error

    def _batches(self, tiles: list[Tile]) -> Iterator[list[Tile]]:
        """The tiles of one pass share a size. Resized tiles are taken to have about a megapixel."""
        on_cpu = self.device.type == 'cpu'
        pixels = BATCH_PIXELS_CPU if on_cpu else BATCH_PIXELS_GPU
        side = 1024 if self.geometry else self.tiling['tile']
        size = self.batch_size or max(1, pixels // side**2)
        for _, group in groupby(tiles, key=lambda tile: tile.reduction):
            alike = list(group)
            yield from (alike[start : start + size] for start in range(0, len(alike), size))

    @torch.inference_mode()
    def _detect_batch(
        self, batch: _TileBatch, min_score: float, scoring: bool
    ) -> list[tuple[Found, np.ndarray]]:
        inputs, magnified = self.prepare(batch.images)
        if (reduction := batch.tiles[0].reduction) is None:
            detections = self.detector.detect(inputs, min_score)
        else:
            detections = self.detector.detect_reduced(inputs, min_score, reduction)
        placed = []
        for index, (window, overlap, _) in enumerate(batch.tiles):
            found = detections[index]
            if scoring:
                found = found._replace(embeddings=found.embeddings[:, :0].clone())
            seen = magnified[index] * batch.images[index].shape[::-1]
            in_window = Found(*_arrays(found)).scaled(np.subtract(window[2:], window[:2]) / seen)
            placed.append(place(in_window, window, batch.extent, overlap))
        return placed


def _arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    return [(x.float() if x.is_floating_point() else x).cpu().numpy() for x in tensors]
