"""Everything that can be learnt about a data set before training on it."""

from sar_mm.datasets.duplicates import find_duplicates

__all__ = ['find_duplicates']
