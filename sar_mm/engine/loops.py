"""Loops that decide for themselves how many epochs to run."""

from __future__ import annotations

import math
from typing import Any

from mmengine.runner import EpochBasedTrainLoop, Runner

from sar_mm.registry import LOOPS


@LOOPS.register_module()
class ClosedFormLoop(EpochBasedTrainLoop):
    """Runs no epoch, so that the phase's steps do all of its learning."""

    def __init__(self, runner: Runner, dataloader: Any, **ignored: Any) -> None:
        # An override such as max_epochs reaches every phase, this kind included.
        super().__init__(runner, dataloader, max_epochs=0)


@LOOPS.register_module()
class TargetBudgetLoop(EpochBasedTrainLoop):
    """Runs until it has shown about ``targets`` boxes, so one recipe suits sparse and dense scenes.

    Args:
        max_epochs: Run this many epochs instead.
    """

    MOST_EPOCHS = 200

    def __init__(
        self, runner: Runner, dataloader: Any, targets: int, max_epochs: int | None = None
    ) -> None:
        scenes = dataloader['dataset'].data_list
        boxes = sum(not box['ignore_flag'] for scene in scenes for box in scene['instances'])
        needed = min(math.ceil(targets / max(boxes, 1)), self.MOST_EPOCHS)
        super().__init__(runner, dataloader, max_epochs or needed)
