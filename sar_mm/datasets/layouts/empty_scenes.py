"""Scenes that hold no target."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from sar_mm.datasets.layouts.base import Layout
from sar_mm.datasets.layouts.folders import HELD_OUT_PARTS, part_in
from sar_mm.datasets.layouts.inventory import inventory_of
from sar_mm.datasets.samples import Listing, Sample
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class EmptyScenes(Layout):
    """Every image is background, so whatever a detector finds in it is a false alarm."""

    task = 'detection'
    advice = 'The folder holds images in which there is no target.'

    def locate(self, root: Path) -> Path | None:
        return root if inventory_of(root).images else None

    def parts(self, folder: Path) -> Collection[str]:
        parts = set(filter(None, map(part_in, inventory_of(folder).images)))
        return parts if parts & HELD_OUT_PARTS else ()

    def list_part(self, folder: Path, part: str | None) -> Listing:
        images = inventory_of(folder).images
        own = (name for name in images if part in (None, part_in(name)))
        return Listing([Sample(name, images[name], complete=True) for name in own])
