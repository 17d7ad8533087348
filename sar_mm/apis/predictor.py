"""A model file, opened once and ready for any number of images."""

from __future__ import annotations

from pathlib import Path

from sar_mm.checkpoint import ModelFile
from sar_mm.inference import Inferencer


class Predictor(Inferencer):
    def __init__(self, model: str | Path | ModelFile) -> None:
        super().__init__(model if isinstance(model, ModelFile) else ModelFile.load(model))
