from sar_mm.models.readouts.base import Readout
from sar_mm.models.readouts.kernel import KernelRidge
from sar_mm.models.readouts.means import Mahalanobis, NearestMean
from sar_mm.models.readouts.ridge import RidgeHead

__all__ = ['KernelRidge', 'Mahalanobis', 'NearestMean', 'Readout', 'RidgeHead']
