"""A model file, opened once and ready for any number of images."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose
from mmengine.device import get_device
from tqdm import tqdm

from sar_mm.allocator import keep_freed_memory
from sar_mm.apis.tiling import Found, merge, place
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import DataError
from sar_mm.imagery import Scaling, Scene, Window, load_image, tile_windows
from sar_mm.models import restore_model
from sar_mm.models.folding import fold_batch_norms
from sar_mm.models.stem import use_banded_stems
from sar_mm.models.vetting import require_registered
from sar_mm.models.winograd import use_winograd, winograd_pays
from sar_mm.progress import progress
from sar_mm.registry import SCOPE

BATCH = 64
#: For a model whose config says nothing. It takes the papers' largest scenes whole.
DEFAULT_TILING = dict(tile=2048, overlap=256)
_NOT_GEOMETRY = ('LoadSarImage', 'LoadAnnotations', 'PackInputs', 'PackDetInputs')

Item = TypeVar('Item')
Result = TypeVar('Result')


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. On a CPU, one item to a core beats splitting each item across them."""
    cores = torch.get_num_threads()
    workers = 1 if get_device() != 'cpu' else min(cores, 8)
    pending: deque[Future[Result]] = deque()
    try:
        with ThreadPoolExecutor(
            workers, initializer=torch.set_num_threads, initargs=(cores // workers,)
        ) as pool:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        torch.set_num_threads(cores)


class Predictor:
    def __init__(self, model: str | Path | ModelFile) -> None:
        keep_freed_memory()
        self.saved = model if isinstance(model, ModelFile) else ModelFile.load(model)
        self.task, self.classes = self.saved.task, self.saved.protocol.classes
        self.scaling = Scaling(**self.saved.scaling)
        self.tiling = self.saved.config.get('tiling', DEFAULT_TILING)
        self.model: Any = restore_model(self.saved)
        fold_batch_norms(self.model)
        if self.task == 'detection' and get_device() == 'cpu':
            use_banded_stems(self.model)
            if winograd_pays():
                use_winograd(self.model)
        self.model.to(get_device())
        pipeline = self.saved.config['test_dataloader']['dataset']['pipeline']
        #: The steps of the test pipeline that crop or resize.
        self.geometry = [step for step in pipeline if not step['type'].endswith(_NOT_GEOMETRY)]
        require_registered(self.geometry, 'TRANSFORMS')
        with DefaultScope.overwrite_default_scope(SCOPE):
            self._transform = Compose(self.geometry)

    def prepare(self, pixels: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        """Scaled pixels as a batch of one, and how much they were magnified in x and y."""
        result = self._transform(dict(img=pixels, img_shape=pixels.shape))
        inputs = [torch.from_numpy(np.ascontiguousarray(result['img']))[None]]
        batch = self.model.data_preprocessor(dict(inputs=inputs, data_samples=None), False)
        return batch['inputs'], np.array(result.get('scale_factor', (1, 1)))

    def classify(
        self, chips: Sequence[tuple[Path, Window | None]]
    ) -> Iterator[tuple[np.ndarray, float] | DataError]:
        """Each chip's probabilities and familiarity, or why it cannot be read."""
        batches = (chips[start : start + BATCH] for start in range(0, len(chips), BATCH))
        with progress(None, 'chip', len(chips)) as bar:
            for results in in_parallel(self._classify_batch, batches):
                bar.update(len(results))
                yield from results

    @torch.inference_mode()
    def _classify_batch(self, chips: Sequence[tuple[Path, Window | None]]) -> list[Any]:
        results: list[Any] = []
        inputs = {}
        for index, (path, window) in enumerate(chips):
            try:
                inputs[index] = self.prepare(load_image(path, self.scaling, window))[0]
                results.append(None)
            except DataError as error:
                results.append(error)
        if inputs:
            features = self.model.extract_feat(torch.cat(list(inputs.values())))
            probabilities, familiarity = (x.cpu().numpy() for x in self.model.classify(features))
            for index, row, known in zip(inputs, probabilities, familiarity.tolist(), strict=True):
                results[index] = row, known
        return results

    def detect(
        self, paths: Sequence[Path], min_score: float, by_class: bool = False
    ) -> Iterator[Found | DataError]:
        """Each scene's targets, or why it cannot be read. Only a few tiles are held at a time."""

        def work(job: Any) -> Any:
            if not isinstance(job, tuple):
                return job
            pixels, window, extent = job
            found = self.detect_prepared(*self.prepare(pixels), min_score)
            return place(found, window, extent, self.tiling['overlap'])

        tiles = []
        with progress(None, 'scene', len(paths)) as bar:
            bar.bar_format = '{l_bar}{bar}| {elapsed}<{remaining}'
            for result in in_parallel(work, self._tiles(paths, bar)):
                if isinstance(result, tuple):
                    tiles.append(result)
                else:
                    yield result or merge(tiles, by_class)
                    tiles = []

    def _tiles(self, paths: Sequence[Path], bar: tqdm) -> Iterator[Any]:
        """Each scene's tiles, and then ``None`` or the error that ended it."""
        for path in paths:
            try:
                with Scene(path, self.scaling) as scene:
                    extent = scene.width, scene.height
                    windows = tile_windows(*extent, self.tiling['tile'], self.tiling['overlap'])
                    for window in windows:
                        yield scene.read(window), window, extent
                        bar.update(min(1 / len(windows), bar.total - bar.n))
                yield None
            except DataError as error:
                yield error

    @torch.inference_mode()
    def detect_prepared(
        self, inputs: torch.Tensor, magnified: np.ndarray, min_score: float
    ) -> Found:
        """The targets in what ``prepare`` made of one tile, in that tile's own pixels."""
        found = Found(*(x.cpu().numpy() for x in self.model.detect(inputs, min_score)))
        return found._replace(boxes=found.boxes / np.tile(magnified, 2))
