from sar_mm.models.detection.detector import IncrementalGFL
from sar_mm.models.detection.experts import ExpertDetector
from sar_mm.models.detection.head import IncrementalGFLHead
from sar_mm.models.detection.rehearsal import AlteredScenes

__all__ = ['AlteredScenes', 'ExpertDetector', 'IncrementalGFL', 'IncrementalGFLHead']
