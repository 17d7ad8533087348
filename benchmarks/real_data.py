"""Folders of real scenes for the detector's benchmarks, built from the public data sets."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts import build_layout
from sar_mm.datasets.samples import Sample
from sar_mm.datasets.synthetic.writing import voc_annotation
from sar_mm.imagery import find_images, image_size

#: The real four-phase protocol. The last two are learned from 15 and 5 scenes.
CLASSES = 'ship', 'vehicle', 'bridge', 'aircraft'
Splits = Mapping[str, Sequence[Sample]]


def _read(root: Path, split: str, **layout: Any) -> list[Sample]:
    return sorted(build_layout(layout).read(root, split).samples, key=lambda s: s.path.name)


def _only(samples: Sequence[Sample], name: str) -> list[Sample]:
    """The scenes that hold a class, with only its boxes."""
    return [
        replace(sample, boxes=tuple(box for box in sample.boxes if box.name == name))
        for sample in samples
        if name in sample.names
    ]


def _write(root: Path, splits: Splits) -> None:
    if root.exists():
        return
    for folder in ('Annotations', 'JPEGImages', 'ImageSets/Main'):
        (root / folder).mkdir(parents=True)
    for split, samples in splits.items():
        # Two data sets may use the same file names.
        stems = [f'{sample.path.parent.parent.name}-{sample.path.stem}' for sample in samples]
        for stem, sample in zip(stems, samples, strict=True):
            shutil.copyfile(sample.path, root / 'JPEGImages' / f'{stem}{sample.path.suffix}')
            annotation = voc_annotation(image_size(sample.path), sample.boxes, 'real scenes')
            annotation.write(root / 'Annotations' / f'{stem}.xml')
        (root / 'ImageSets/Main' / f'{split}.txt').write_text('\n'.join(stems) + '\n')


def build_folders(data: Path, out: Path) -> None:
    """Write these folders under ``out``, unless they exist.

    ``ship`` and ``rotated`` are SSDD's official split, and ``vehicle``, ``bridge`` and
    ``aircraft`` the other lessons. ``all`` joins the four. ``rsar`` holds RSAR's ships, as test
    scenes. ``land-taught`` and ``land-held`` are alternate MiniSAR and airfield images.
    """
    for name, labels in dict(ship='BBox', rotated='RBox').items():
        if not (out / name).exists():
            for source, folder in (
                (f'ssdd-official/{labels}', ''),
                ('ssdd/JPEGImages', 'JPEGImages'),
            ):
                for path in filter(Path.is_file, (data / source).rglob('*')):
                    target = out / name / folder / path.relative_to(data / source)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, target)
    rsar = _read(data / 'rsar', 'all', type='DOTA')
    bridges = _only(rsar, 'bridge')
    aircraft = [
        replace(sample, boxes=tuple(box._replace(name='aircraft') for box in sample.boxes))
        for sample in _read(data / 'sar-aircraft', 'all', type='VOC')
    ]
    lessons: dict[str, Splits] = {
        name: {split: _read(root, split, type='VOC') for split in ('train', 'test')}
        for name, root in dict(ship=out / 'ship', vehicle=data / 'carabas').items()
    }
    lessons['bridge'] = dict(train=bridges[:15], test=bridges[15:])
    lessons['aircraft'] = dict(train=aircraft[:5], test=aircraft[5:])
    joined = {
        split: [sample for lesson in lessons.values() for sample in lesson[split]]
        for split in ('train', 'test')
    }
    for name, splits in {**lessons, 'all': joined}.items():
        _write(out / name, splits)
    _write(out / 'rsar', dict(train=bridges[:1], test=_only(rsar, 'ship')))
    land = [*find_images([data / 'minisar']), *(sample.path for sample in aircraft)]
    for name, paths in {'land-taught': land[::2], 'land-held': land[1::2]}.items():
        (out / name).mkdir(exist_ok=True)
        for path in paths:
            shutil.copyfile(path, out / name / path.name)
