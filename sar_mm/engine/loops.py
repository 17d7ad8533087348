"""Training loops, beside mmengine's ``EpochBasedTrainLoop``."""

from __future__ import annotations

import math
from bisect import bisect
from typing import Any

from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import nn

from sar_mm.registry import LOOPS


@LOOPS.register_module()
class ClosedFormLoop(EpochBasedTrainLoop):
    """Takes no gradient step, so the phase's steps do all of its learning. It validates once."""

    #: These reach every phase of a config, also one that has no use for them.
    LENGTHS = ('max_epochs', 'max_iters', 'targets')

    def __init__(self, runner: Runner, dataloader: Any, **options: Any) -> None:
        options = {key: value for key, value in options.items() if key not in self.LENGTHS}
        super().__init__(runner, dataloader, max_epochs=0, **options)

    def run(self) -> nn.Module:
        self.runner.call_hook('before_train')
        if self.runner.val_loop is not None:
            self.runner.val_loop.run()
        self.runner.call_hook('after_train')
        return self.runner.model


@LOOPS.register_module()
class IterBasedTrainLoop(EpochBasedTrainLoop):
    """Counts its length and its validation interval in iterations.

    mmengine's loop of this name sleeps after each pass over the data, and reads all earlier
    batches again when it resumes.

    Args:
        max_epochs: Run this many epochs instead, so that one override shortens every phase.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        max_iters: int,
        max_epochs: int | None = None,
        val_interval: int = 1000,
        **options: Any,
    ) -> None:
        super().__init__(runner, dataloader, max_epochs or 0, val_interval=val_interval, **options)
        if max_epochs is None:
            self._max_iters = int(max_iters)
            self._max_epochs = math.ceil(max_iters / max(len(self.dataloader), 1))

    def run(self) -> nn.Module:
        self.runner.call_hook('before_train')
        while self._iter < self._max_iters and not self.stop_training:
            self.run_epoch()
        self.runner.call_hook('after_train')
        return self.runner.model

    def run_epoch(self) -> None:
        self.runner.call_hook('before_train_epoch')
        self.runner.model.train()
        for batch in self.dataloader:
            self.run_iter(self._iter, batch)
            stage = bisect(self.dynamic_milestones, self._iter + 1) - 1
            is_last = self._iter == self._max_iters
            is_due = is_last or self._iter % self.dynamic_intervals[stage] == 0
            if self.runner.val_loop is not None and self._iter >= self.val_begin and is_due:
                self.runner.val_loop.run()
            if is_last or self.stop_training:
                break
        self.runner.call_hook('after_train_epoch')
        self._epoch += 1


@LOOPS.register_module()
class TargetBudgetLoop(EpochBasedTrainLoop):
    """Runs until it has shown about ``targets`` boxes, so one recipe suits sparse and dense scenes.

    Args:
        max_epochs: Run this many epochs instead.
    """

    MAX_EPOCHS = 200

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        targets: int,
        max_epochs: int | None = None,
        **options: Any,
    ) -> None:
        scenes = runner.data.train.data_list
        boxes = sum(not box['ignore_flag'] for scene in scenes for box in scene['instances'])
        needed = min(math.ceil(targets / max(boxes, 1)), self.MAX_EPOCHS)
        super().__init__(runner, dataloader, max_epochs or needed, **options)
