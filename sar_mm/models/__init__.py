"""What a method is made of. The registries import the parts that a config names."""

from sar_mm.models.building import build_model, restore_model
from sar_mm.models.incremental import Incremental
from sar_mm.models.outputs import ChipOutputs, DenseOutputs
from sar_mm.models.steps import PhaseContext, Step

__all__ = [
    'ChipOutputs',
    'DenseOutputs',
    'Incremental',
    'PhaseContext',
    'Step',
    'build_model',
    'restore_model',
]
