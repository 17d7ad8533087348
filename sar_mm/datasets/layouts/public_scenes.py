"""Public detection sets, each read as it was released."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.caps import cap
from sar_mm.datasets.layouts.folders import child
from sar_mm.datasets.layouts.voc import VOC
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

MSAR_NAMES = {'船只': 'ship', '桥梁': 'bridge', '油罐': 'oilcan', '飞机': 'airplane'}
MSAR_STRAY = 'W'
_MSAR_TRANSLATIONS = {'oiltank': 'oilcan', 'aircraft': 'airplane', 'plane': 'airplane'}
# Scenes in the HFKR paper's subset, which keeps every bridge and airplane.
_MSAR_BALANCE = {'oilcan': 950, 'ship': 3000}


@LAYOUTS.register_module()
class MSAR(VOC):
    """MSAR-1.0, with English class names. It has no official split.

    Args:
        balanced: Keep 3,000 ship scenes and 950 oil-tank scenes, as the HFKR paper does.
    """

    advice = (
        'MSAR-1.0 is on the data pages of the Journal of Radars, https://radars.ac.cn. Unpack it '
        'so that the folder holds Annotations/ and JPEGImages/, or "MSAR-1.0 dataset/" with them.'
    )

    def __init__(
        self, balanced: bool = False, test_share: float | None = 0.2, **options: Any
    ) -> None:
        super().__init__(test_share=test_share, **options)
        self.balanced = balanced

    def locate(self, root: Path) -> Path | None:
        return super().locate(child(root, 'MSAR-1.0 dataset') or root)

    def standard_name(self, name: str) -> str:
        key = class_key(name)
        return MSAR_NAMES.get(key) or _MSAR_TRANSLATIONS.get(key, name)

    def list_split(self, folder: Path, split: str) -> Listing:
        listing = _without_stray_label(super().list_split(folder, split))
        if not self.balanced:
            return listing
        # Each side is drawn alone, so that deleting training files leaves the test split as it is.
        sides: dict[bool, list[Sample]] = {False: [], True: []}
        for sample in listing.samples + listing.missing:
            sides[self.is_held_out(sample) if split == 'all' else split == 'test'].append(sample)
        share = self.test_share or (0.2 if self.parts(folder) else 0)
        ids = self._balance(sides[False], 1 - share) | self._balance(sides[True], share)
        return listing.where(lambda sample: sample.id in ids)

    def _balance(self, samples: list[Sample], share: float) -> set[str]:
        keys = {n: class_key(self.standard_name(n)) for n in {n for s in samples for n in s.names}}
        classes = {sample.id: {keys[name] for name in sample.names} for sample in samples}
        kept = {key for key, names in classes.items() if not names or names - _MSAR_BALANCE.keys()}
        pool = [sample for sample in samples if sample.id not in kept]
        for name, count in _MSAR_BALANCE.items():
            room = round(count * share) - sum(name in classes[key] for key in kept)
            candidates = [sample for sample in pool if name in classes[sample.id]]
            kept |= {sample.id for sample in cap(candidates, max(room, 0), self.split_seed)}
            pool = [sample for sample in pool if name not in classes[sample.id]]
        return kept


def _without_stray_label(listing: Listing) -> Listing:
    message = f'a box has the stray label {MSAR_STRAY}, and is left out.'
    # A scene with nothing else is not known to be empty.
    cleaned = listing.where(lambda sample: set(sample.names) != {MSAR_STRAY})
    cleaned.problems += [
        Problem(sample.path, message, fatal=False, kind='stray-label')
        for sample in listing.samples + listing.missing
        if MSAR_STRAY in sample.names
    ]
    for samples in (cleaned.samples, cleaned.missing):
        for index, sample in enumerate(samples):
            if MSAR_STRAY in sample.names:
                boxes = tuple(box for box in sample.boxes if box.name != MSAR_STRAY)
                samples[index] = replace(sample, boxes=boxes)
    return cleaned


@LAYOUTS.register_module()
class SARAircraft(VOC):
    """SAR-AIRcraft-1.0: A220, A320/321, A330, ARJ21, Boeing737, Boeing787 and other."""

    advice = (
        'SAR-AIRcraft-1.0 is on the data pages of the Journal of Radars, https://radars.ac.cn. '
        'Unpack it so that the folder holds Annotations/, JPEGImages/ and ImageSets/Main/.'
    )


@LAYOUTS.register_module()
class SSDD(VOC):
    """The SAR Ship Detection Dataset."""

    advice = (
        'SSDD is at https://github.com/TianwenZhang0825/Official-SSDD. Give the folder that holds '
        'Annotations/, JPEGImages/ and ImageSets/Main/, which is BBox_SSDD/voc_style/ there.'
    )

    def locate(self, root: Path) -> Path | None:
        for name in ('Official-SSDD-OPEN', 'BBox_SSDD', 'voc_style'):
            root = child(root, name) or root
        return super().locate(root)
