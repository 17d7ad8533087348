from sar_mm.models.backbones.branches import Branches
from sar_mm.models.backbones.compact import CompactNet
from sar_mm.models.backbones.fixed_filters import FixedFilters
from sar_mm.models.backbones.rpca import RPCA
from sar_mm.models.backbones.sarcnn import SARCNN
from sar_mm.models.backbones.timm import TimmBackbone, TimmStages

__all__ = ['RPCA', 'SARCNN', 'Branches', 'CompactNet', 'FixedFilters', 'TimmBackbone', 'TimmStages']
