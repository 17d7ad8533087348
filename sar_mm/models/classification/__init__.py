from sar_mm.models.classification.classifier import IncrementalClassifier
from sar_mm.models.classification.fusion import AttentionFusion
from sar_mm.models.classification.heads import CosineHead, LinearClsHead, LinearHead
from sar_mm.models.classification.stock_timm import StockTimmBackbone
from sar_mm.models.classification.virtual import MixedClasses, RotatedClasses

__all__ = [
    'AttentionFusion',
    'CosineHead',
    'IncrementalClassifier',
    'LinearClsHead',
    'LinearHead',
    'MixedClasses',
    'RotatedClasses',
    'StockTimmBackbone',
]
