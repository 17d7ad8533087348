"""The recommended detector. docs/detector.md describes it."""

from sar_mm.models.two_stage.detector import RidgeDetector
from sar_mm.models.two_stage.trunk import ShallowResNet

__all__ = ['RidgeDetector', 'ShallowResNet']
