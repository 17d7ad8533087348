"""The recommended classifier. It imports neither mmpretrain, mmdet nor timm."""

from sar_mm.models.kernel_ensemble.classifier import KernelEnsemble

__all__ = ['KernelEnsemble']
