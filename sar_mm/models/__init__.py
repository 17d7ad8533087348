"""What a method is made of. The registries import the parts that a config names."""

from sar_mm.models.building import build_model, restore_model
from sar_mm.models.incremental import Incremental
from sar_mm.models.interface import Classification, Classifier, Detections, Detector, Recogniser
from sar_mm.models.outputs import ChipOutputs, DenseOutputs
from sar_mm.models.steps import PhaseContext, Step

__all__ = [
    'ChipOutputs',
    'Classification',
    'Classifier',
    'DenseOutputs',
    'Detections',
    'Detector',
    'Incremental',
    'PhaseContext',
    'Recogniser',
    'Step',
    'build_model',
    'restore_model',
]
