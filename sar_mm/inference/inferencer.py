"""A model with its preprocessing, run on any number of images in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose
from torch import Tensor

from sar_mm.errors import DataError
from sar_mm.imagery import Scaling, Scene, Window, load_image, tile_windows
from sar_mm.inference.parallel import in_parallel
from sar_mm.inference.tiling import Found, merge, place
from sar_mm.models.interface import Classifier, Detector, Recogniser
from sar_mm.models.vetting import require_registered
from sar_mm.progress import progress
from sar_mm.registry import SCOPE

CHIPS_PER_BATCH = 64
#: Tiles of one shape share a batch up to this many pixels. A CPU gains only on small ones.
BATCH_PIXELS_CPU, BATCH_PIXELS_GPU = 2**18, 2**23
#: For a model whose config says nothing. It takes the papers' largest scenes whole.
DEFAULT_TILING = dict(tile=2048, overlap=256)
_NOT_GEOMETRY = ('LoadSarImage', 'LoadAnnotations', 'PackInputs', 'PackDetInputs')

Chip = tuple[Path, Window | None]
#: Given an open scene, says for a window whether it is worth computing.
WindowFilter = Callable[[Scene], Callable[[Window], bool]]


class ChipResult(NamedTuple):
    """One row of a ``Classification``."""

    probabilities: np.ndarray
    familiarity: float
    embedding: np.ndarray


class _Tile(NamedTuple):
    pixels: np.ndarray
    window: Window
    #: The scene's width and height.
    extent: tuple[int, int]
    #: With which neighbours the window overlaps, in the scene's pixels.
    overlap: int
    #: The pass that it belongs to, or ``None`` if it is the whole scene.
    reduction: int | None


class _SceneEnd(NamedTuple):
    error: DataError | None = None


class Inferencer:
    """Runs a model in evaluation mode, on the device that holds it.

    Args:
        model: A classifier or a detector.
        scaling: The pixel scaling that it was trained with.
        config: Its config, which gives the test pipeline and the tiling.
    """

    def __init__(self, model: Recogniser, scaling: Scaling, config: Mapping[str, Any]) -> None:
        self.model, self.scaling = model, scaling
        self.device = next(iter(model.state_dict().values())).device
        self.tiling = config.get('tiling', DEFAULT_TILING)
        pipeline = config['test_dataloader']['dataset']['pipeline']
        #: The transforms of the test pipeline that crop or resize.
        self.geometry = [item for item in pipeline if not item['type'].endswith(_NOT_GEOMETRY)]
        require_registered(self.geometry, 'TRANSFORMS')
        with DefaultScope.overwrite_default_scope(SCOPE):
            self._transform = Compose(self.geometry)

    @property
    def classifier(self) -> Classifier:
        return cast(Classifier, self.model)

    @property
    def detector(self) -> Detector:
        return cast(Detector, self.model)

    def prepare(self, images: Sequence[np.ndarray]) -> tuple[Tensor, np.ndarray]:
        """Scaled images as one batch, and how much each was magnified in x and y."""
        results = [self._transform(dict(img=image, img_shape=image.shape)) for image in images]
        inputs = [torch.from_numpy(np.ascontiguousarray(result['img']))[None] for result in results]
        batch = self.model.data_preprocessor(dict(inputs=inputs, data_samples=None), False)
        return batch['inputs'], np.array([result.get('scale_factor', (1, 1)) for result in results])

    def classify(self, chips: Sequence[Chip]) -> Iterator[ChipResult | DataError]:
        """Each chip's result, or why it cannot be read."""
        starts = range(0, len(chips), CHIPS_PER_BATCH)
        batches = (chips[start : start + CHIPS_PER_BATCH] for start in starts)
        with progress(None, 'chip', len(chips)) as bar:
            for results in in_parallel(self._classify_batch, batches, self.device):
                bar.update(len(results))
                yield from results

    @torch.inference_mode()
    def _classify_batch(self, chips: Sequence[Chip]) -> list[ChipResult | DataError]:
        results: dict[int, ChipResult | DataError] = {}
        images = {}
        for index, (path, window) in enumerate(chips):
            try:
                images[index] = load_image(path, self.scaling, window)
            except DataError as error:
                results[index] = error
        if images:
            answers = self.classifier.classify_chips(self.prepare(list(images.values()))[0])
            for index, row, familiarity, embedding in zip(images, *_arrays(answers), strict=True):
                results[index] = ChipResult(row, float(familiarity), embedding)
        return [results[index] for index in range(len(chips))]

    def detect(
        self,
        paths: Sequence[Path],
        min_score: float,
        by_class: bool = False,
        wanted: WindowFilter | None = None,
    ) -> Iterator[Found | DataError]:
        """Each scene's targets, or why it cannot be read. Only a few tiles are held at a time.

        Args:
            by_class: Keep one box for each target and class, as average precision needs.
            wanted: Chooses the tiles to compute.
        """

        def work(job: list[_Tile] | _SceneEnd) -> Any:
            return job if isinstance(job, _SceneEnd) else self._detect_batch(job, min_score)

        tiles = []
        for result in in_parallel(work, self._batches(paths, wanted), self.device):
            if isinstance(result, _SceneEnd):
                yield result.error or merge(tiles, by_class)
                tiles = []
            else:
                tiles += result

    def _batches(
        self, paths: Sequence[Path], wanted: WindowFilter | None
    ) -> Iterator[list[_Tile] | _SceneEnd]:
        limit = BATCH_PIXELS_CPU if self.device.type == 'cpu' else BATCH_PIXELS_GPU
        with progress(None, 'scene', len(paths)) as bar:
            bar.bar_format = '{l_bar}{bar}| {elapsed}<{remaining}'
            for path in paths:
                try:
                    with Scene(path, self.scaling) as scene:
                        for tiles, share in self._tiles(scene, wanted, limit):
                            yield tiles
                            bar.update(min(share, bar.total - bar.n))
                    yield _SceneEnd()
                except DataError as error:
                    yield _SceneEnd(error)

    def _tiles(
        self, scene: Scene, wanted: WindowFilter | None, batch_pixels: int
    ) -> Iterator[tuple[list[_Tile], float]]:
        """Batches of one scene's tiles, each with its share of the scene's work."""
        extent, side, overlap = (scene.width, scene.height), *map(self.tiling.get, DEFAULT_TILING)
        windows = tile_windows(*extent, side, overlap)
        windows = list(filter(wanted(scene), windows)) if wanted else windows
        count = max(1, batch_pixels // side**2)
        for start in range(0, len(windows), count):
            batch = windows[start : start + count]
            tiles = [_Tile(scene.read(w), w, extent, overlap, None) for w in batch]
            yield tiles, len(batch) / len(windows)

    @torch.inference_mode()
    def _detect_batch(self, tiles: list[_Tile], min_score: float) -> list[tuple[Found, np.ndarray]]:
        inputs, magnified = self.prepare([tile.pixels for tile in tiles])
        if (reduction := tiles[0].reduction) is None:
            detections = self.detector.detect(inputs, min_score)
        else:
            detections = self.detector.detect_reduced(inputs, min_score, reduction)
        placed = []
        for tile, found, factors in zip(tiles, detections, magnified, strict=True):
            window_size = np.subtract(tile.window[2:], tile.window[:2])
            scale = window_size / (factors * tile.pixels.shape[::-1])
            scaled = Found(*_arrays(found)).scaled(scale)
            placed.append(place(scaled, tile.window, tile.extent, tile.overlap))
        return placed


def _arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    return [(x.float() if x.is_floating_point() else x).cpu().numpy() for x in tensors]
