"""A distiller is a module: ``forward(student, teacher)`` takes outputs and gives named losses."""

from sar_mm.models.distillers.chips import FeatureDirection, OldLogits, Separation
from sar_mm.models.distillers.dense_responses import OldScores, TopBoxes
from sar_mm.models.distillers.elastic import ElasticResponse, KLResponse
from sar_mm.models.distillers.feature_maps import FeatureMaps, PairDistances
from sar_mm.models.distillers.hfkr import HFKR

__all__ = [
    'HFKR',
    'ElasticResponse',
    'FeatureDirection',
    'FeatureMaps',
    'KLResponse',
    'OldLogits',
    'OldScores',
    'PairDistances',
    'Separation',
    'TopBoxes',
]
