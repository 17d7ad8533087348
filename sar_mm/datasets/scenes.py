"""A phase's view of annotated scenes."""

from __future__ import annotations

from collections import Counter
from typing import Any

from sar_mm.datasets.samples import Sample
from sar_mm.datasets.view import PhaseDataset
from sar_mm.datasets.windows import cut_scene
from sar_mm.errors import ConfigError
from sar_mm.registry import DATASETS

ANY_CLASS = -1


@DATASETS.register_module()
class SceneDataset(PhaseDataset):
    """Scenes that hold one of the phase's classes, with only those classes' boxes.

    Args:
        unseen: What becomes of a target whose class has not arrived yet. It is ``background``,
            as in the papers; or its scene is dropped (``drop``); or its box is neither taught
            nor scored (``ignore``).
        keep_empty: Keep scenes with no target at all. By default only a test set does, since
            they belong to no phase.
        tile: Cut a larger scene into windows of this side, and read only those.
    """

    task = 'detection'

    def __init__(
        self,
        unseen: str = 'background',
        keep_empty: bool | None = None,
        tile: int | None = None,
        **kwargs: Any,
    ) -> None:
        if unseen not in ('background', 'drop', 'ignore'):
            raise ConfigError(f'unseen is background, drop or ignore, not {unseen!r}.')
        self.unseen, self.tile = unseen, tile
        self.keep_empty = kwargs.get('test_mode', False) if keep_empty is None else keep_empty
        super().__init__(**kwargs)

    def select(self, samples: list[Sample]) -> list[Sample]:
        chosen = [sample for sample in samples if self._belongs(sample)]
        boxes = Counter(box.name for sample in chosen for box in sample.boxes)
        hidden = {name: count for name, count in sorted(boxes.items()) if not self.wants(name)}
        note = f'{len(chosen)} scenes with {boxes.total() - sum(hidden.values())} boxes'
        if hidden:
            by_name = ', '.join(f'{name} {count}' for name, count in hidden.items())
            note += f'; {sum(hidden.values())} boxes of other classes are hidden ({by_name})'
        self.notes.append(f'{note}.')
        if self.tile is None:
            return chosen
        return [window for sample in chosen for window in cut_scene(sample, self.tile, self.wants)]

    def _belongs(self, sample: Sample) -> bool:
        if not sample.taught_names and (self.keep_empty or sample.complete):
            return True
        if self.unseen == 'drop' and any(name not in self.protocol for name in sample.names):
            return False
        return sample.complete or any(map(self.wants, sample.names))

    def annotations(self, sample: Sample) -> dict[str, Any]:
        instances = []
        for box in sample.boxes:
            if self.wants(box.name):
                label, ignored = self.protocol.index(box.name), box.ignored
            elif box.ignored or (self.unseen == 'ignore' and box.name not in self.protocol):
                label, ignored = ANY_CLASS, True
            elif sample.complete and box.name in self.protocol:
                # It is no background, although this phase does not teach its class.
                label, ignored = ANY_CLASS, True
            else:
                continue
            instance = dict(bbox=list(box[1:5]), bbox_label=label, ignore_flag=int(ignored))
            if box.corners:
                instance['corners'] = [list(point) for point in box.corners]
            instances.append(instance)
        return dict(instances=instances)
