"""The one path from images to predictions: preprocessing, batching, tiling and merging."""

from sar_mm.inference.device import select_device
from sar_mm.inference.inferencer import ChipResult, Inferencer
from sar_mm.inference.tiling import Found

__all__ = ['ChipResult', 'Found', 'Inferencer', 'select_device']
