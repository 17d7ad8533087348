"""A progress bar, for runs whose log goes only to a file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mmengine.hooks import Hook
from tqdm import tqdm

if TYPE_CHECKING:
    from sar_mm.engine.runner import PhaseRunner


class ProgressHook(Hook):
    priority = 'LOW'

    def before_train(self, runner: PhaseRunner) -> None:
        self.bar = tqdm(
            desc=f'Learning {", ".join(runner.phase.protocol.new) or "more examples"}'[:60],
            total=runner.max_iters,
            initial=runner.iter,
            unit='step',
            disable=None if runner.max_iters else True,
        )

    def after_train_iter(
        self, runner: PhaseRunner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.bar.update()

    def after_train(self, runner: PhaseRunner) -> None:
        self.bar.close()
