from sar_mm.models.detection.adapter import HeadAdapter
from sar_mm.models.detection.detector import IncrementalDetector
from sar_mm.models.detection.experts import ExpertDetector
from sar_mm.models.detection.head import IncrementalGFLHead
from sar_mm.models.detection.rehearsal import AlteredScenes
from sar_mm.models.detection.stock_heads import (
    IncrementalATSSHead,
    IncrementalFCOSHead,
    IncrementalRetinaHead,
)

__all__ = [
    'AlteredScenes',
    'ExpertDetector',
    'HeadAdapter',
    'IncrementalATSSHead',
    'IncrementalDetector',
    'IncrementalFCOSHead',
    'IncrementalGFLHead',
    'IncrementalRetinaHead',
]
