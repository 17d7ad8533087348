"""HFKR's detector as mmdet's defaults would train it: a baseline for speed.

ERD's response loss stays sar-mm's batched one, which favours this baseline.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from sar_mm.models.detection import IncrementalDetector
from sar_mm.models.distillers import HFKR
from sar_mm.models.wavelets import dwt2, idwt2
from sar_mm.registry import MODELS


@MODELS.register_module()
class ReconstructedHFKR(HFKR):
    """Computes the paper's two reconstructions, as it describes them."""

    def level_loss(self, student: Tensor, teacher: Tensor) -> Tensor:
        student_low, student_high = dwt2(student.float(), self.wavelet)
        teacher_low, teacher_high = dwt2(teacher.float(), self.wavelet)
        first = idwt2(teacher_low, student_high, self.wavelet)
        second = idwt2(student_low, teacher_high, self.wavelet)
        return (first - second).square().sum() / student.numel()


@MODELS.register_module()
class StockDetector(IncrementalDetector):
    """It and its teacher keep their maps channels first."""

    def set_teacher(self, teacher: Any) -> None:
        super().set_teacher(teacher)
        for model in (self, teacher) if teacher else ():
            _channels_first(model)


def _channels_first(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous()
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())


#: Overrides of an HFKR config.
STOCK = {
    'model.type': 'StockDetector',
    'model.bbox_head.batched_loss': False,
    'model.distillers.features.type': 'ReconstructedHFKR',
    'optim_wrapper.optimizer.fused': False,
    'train_dataloader.num_workers': 2,
    'train_dataloader.persistent_workers': True,
    'train_dataloader.dataset.pipeline.0.cache_mb': 0,
}
