"""How data sets lie on disk. Each layout lists samples whose classes are names."""

from sar_mm.datasets.layouts.base import Layout
from sar_mm.datasets.layouts.voc import VOC

__all__ = ['VOC', 'Layout']
