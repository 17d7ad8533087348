from sar_mm.models.steps.base import PhaseContext, Step
from sar_mm.models.steps.bias import BiasCorrection
from sar_mm.models.steps.fitting import AddToSums, FitBackbone, FitNamer, FitReadout, Imprint
from sar_mm.models.steps.herding import Herding

__all__ = [
    'AddToSums',
    'BiasCorrection',
    'FitBackbone',
    'FitNamer',
    'FitReadout',
    'Herding',
    'Imprint',
    'PhaseContext',
    'Step',
]
