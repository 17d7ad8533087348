"""A model file, opened once and ready for any number of images."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mmengine.device import get_device

from sar_mm.checkpoint import ModelFile
from sar_mm.imagery import Scaling
from sar_mm.inference import Inferencer
from sar_mm.models import restore_model
from sar_mm.models.folding import fold_batch_norms


class Predictor(Inferencer):
    def __init__(self, model: str | Path | ModelFile) -> None:
        self.saved = model if isinstance(model, ModelFile) else ModelFile.load(model)
        self.task, self.classes = self.saved.task, self.saved.protocol.classes
        network: Any = restore_model(self.saved)
        fold_batch_norms(network)
        network.to(get_device())
        super().__init__(network, Scaling(**self.saved.scaling), self.saved.config)
