"""Chips cut from a detection set's boxes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.base import Layout, build_layout
from sar_mm.datasets.layouts.caps import Caps
from sar_mm.datasets.samples import Listing, Sample
from sar_mm.errors import ConfigError
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class BoxChips(Layout):
    """One chip for each box. The chips of one scene stay on one side of a split.

    Args:
        source: A detection layout's config.
        margin: Pixels of surroundings on each side of the box.
        min_size: Widen a smaller chip to this side, so that a common crop finds real clutter.
    """

    task = 'classification'

    def __init__(
        self,
        source: Mapping[str, Any],
        margin: int = 0,
        min_size: int = 1,
        max_train: Caps = None,
        max_test: Caps = None,
        **options: Any,
    ) -> None:
        super().__init__(max_train=max_train, max_test=max_test, **options)
        self.source = build_layout({**source, **options})
        if self.source.task != 'detection':
            raise ConfigError(f'BoxChips needs a source with boxes; {source["type"]} has none.')
        self.names = {}
        self.advice = self.source.advice
        self.margin, self.min_size = margin, min_size
        for pixels in (margin, min_size):
            if not isinstance(pixels, int) or pixels < 0:
                raise ConfigError(f'BoxChips takes whole numbers of pixels, not {pixels!r}.')

    def parts(self, folder: Path) -> Collection[str]:
        return self.source.parts(self.source.find(folder))

    def has_splits(self, root: str | Path) -> bool:
        return self.source.has_splits(root)

    def list_split(self, folder: Path, split: str) -> Listing:
        scenes = self.source.read(folder, split)
        return Listing(
            [chip for scene in scenes.samples for chip in self._cut(scene)],
            [problem for problem in scenes.problems if problem.kind != 'missing-image'],
            [chip for scene in scenes.missing for chip in self._cut(scene)],
        )

    def _cut(self, scene: Sample) -> Iterator[Sample]:
        width, height = scene.size or (math.inf, math.inf)
        for index, box in enumerate(scene.boxes):
            if not box.ignored:
                x1, x2 = self._span(box.x1, box.x2, width)
                y1, y2 = self._span(box.y1, box.y2, height)
                yield Sample(
                    f'{scene.id}#{index}',
                    scene.path,
                    box.name,
                    window=(x1, y1, x2, y2),
                    group=scene.group or scene.id,
                    size=scene.size,
                )

    def _span(self, start: float, end: float, length: float) -> tuple[int, int]:
        first, last = math.floor(start) - self.margin, math.ceil(end) + self.margin
        lack = max(self.min_size - (last - first), 0)
        return max(first - lack // 2, 0), int(min(last + lack - lack // 2, length))
