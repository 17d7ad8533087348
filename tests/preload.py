"""What a fresh test process would otherwise spend seconds importing."""

import importlib

import sar_mm.engine  # noqa: F401

for name in (
    *('sar_mm.models.backbones', 'sar_mm.models.classification', 'sar_mm.models.detection'),
    *('mmdet.datasets', 'mmpretrain.datasets', 'sar_mm.apis.learning'),
):
    importlib.import_module(name)
