"""What the phases of one run know about their files."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts import build_layout
from sar_mm.datasets.samples import Listing
from sar_mm.datasets.upstream import read_stock_dataset
from sar_mm.files import file_digest
from sar_mm.imagery import image_size
from sar_mm.imagery.discovery import image_files


class Catalog:
    """Reads each listing, and measures and hashes each file, once, however many phases ask."""

    def __init__(self) -> None:
        #: For a model to keep the features of test chips that later phases score again.
        self.features: dict[Any, Any] = {}
        self._listings: dict[str, Listing] = {}
        self._digests: dict[Path, str] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def listing(self, layout: Mapping[str, Any], root: Path, split: str) -> Listing:
        key = json.dumps([layout, root, split], sort_keys=True, default=str)
        if key not in self._listings:
            self._listings[key] = self._read(layout, root, split)
        return self._listings[key]

    @staticmethod
    def _read(config: Mapping[str, Any], root: Path, split: str) -> Listing:
        if 'dataset' in config:
            return read_stock_dataset(config['dataset'], root)
        layout = build_layout(config)
        if split == 'held-out':
            split = 'test' if layout.has_splits(root) else 'all'
        return layout.read(root, split)

    def size(self, path: Path) -> tuple[int, int]:
        if path not in self._sizes:
            self._sizes[path] = image_size(path)
        return self._sizes[path]

    def digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = ''.join(map(file_digest, image_files(path)))
        return self._digests[path]
