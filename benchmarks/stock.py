"""HFKR's detector as mmdet's defaults would train it: a baseline for speed.

The distillation losses stay sar-mm's batched ones, which favours this baseline.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from mmdet.models.utils import unpack_gt_instances
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from sar_mm.models.detection.detector import IncrementalGFL
from sar_mm.models.detection.head import IncrementalGFLHead
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS


@MODELS.register_module()
class StockGFLHead(IncrementalGFLHead):
    """mmdet's own loss over the new outputs, which assigns targets image by image."""

    def loss_by_outputs(
        self, outputs: DenseOutputs, samples: Sequence[DetDataSample], taught: Sequence[int]
    ) -> dict[str, Tensor]:
        def by_level(values: Tensor) -> list[Tensor]:
            levels = zip(values.split(outputs.level_sizes, 1), outputs.features, strict=True)
            return [level.mT.unflatten(2, maps.shape[2:]) for level, maps in levels]

        head = copy.copy(self)
        head.num_classes = head.cls_out_channels = len(taught)
        instances, _, metas = unpack_gt_instances(samples)
        for targets in instances:
            targets.labels = targets.labels - taught[0]
        logits, box_logits = outputs.logits[..., taught], outputs.box_logits.flatten(2)
        return head.loss_by_feat(by_level(logits), by_level(box_logits), instances, metas)


@MODELS.register_module()
class StockGFL(IncrementalGFL):
    """It and its teacher keep their maps channels first."""

    def lend_teacher(self, teacher: Any) -> None:
        super().lend_teacher(teacher)
        for model in (self, teacher) if teacher else ():
            _channels_first(model)


def _channels_first(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous()
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())


#: Overrides for the fast recipe.
STOCK = {
    'model.type': 'StockGFL',
    'model.bbox_head.type': 'StockGFLHead',
    'optim_wrapper.optimizer.fused': False,
    'train_dataloader.num_workers': 2,
    'train_dataloader.persistent_workers': True,
    'train_dataloader.dataset.pipeline.0.cache_mb': 0,
}
