"""Runs phases: one mmengine runner each."""

from sar_mm.engine.phases import Phase, load_phases, shipped_config
from sar_mm.engine.run import score, train

__all__ = ['Phase', 'load_phases', 'score', 'shipped_config', 'train']
