from sar_mm.models.detection.detector import IncrementalGFL
from sar_mm.models.detection.experts import ExpertDetector
from sar_mm.models.detection.head import IncrementalGFLHead

__all__ = ['ExpertDetector', 'IncrementalGFL', 'IncrementalGFLHead']
