"""Saving the state of training to resume from, keeping the best weights, and stopping early."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Literal

from mmengine import hooks
from mmengine.dist import get_world_size, is_main_process
from mmengine.runner import Runner

from sar_mm.checkpoint import load_plain, save_plain
from sar_mm.errors import ConfigError, TrainingError
from sar_mm.registry import HOOKS

RESUME_FILE = 'resume.pth'
Resume = bool | Literal['if-unchanged']


def resumable_state(path: Path, fingerprint: str, resume: Resume) -> dict[str, Any] | None:
    """The saved state to continue from, if there is one and it is wanted."""
    if not (resume and path.is_file()):
        return None
    state = load_plain(path)
    # The number of ranks sets the length of an epoch, on which the saved schedule depends.
    if (state['fingerprint'], state['ranks']) == (fingerprint, get_world_size()):
        return state
    if resume == 'if-unchanged':
        return None
    raise TrainingError(
        f'{path} was saved under other settings, data, code or ranks, so it cannot be '
        'resumed. Restore them, or run without --resume to start the phase again.'
    )


def _monitored(runner: Runner, name: str) -> str:
    """The validation score that a hook follows. ``auto`` is the first."""
    if runner.val_loop is None:
        return name
    names = runner.val_loop.score_names()
    if name != 'auto' and name not in names:
        raise ConfigError(f'Validation gives no score {name!r}. It gives: {", ".join(names)}.')
    return names[0] if name == 'auto' else name


@HOOKS.register_module()
class CheckpointHook(hooks.Hook):
    """Replaces mmengine's hook, whose files are not written atomically and are unsafe to load.

    Args:
        interval: Save the state after this many epochs, or never if it is 0 or less.
        by_epoch: If ``False``, ``interval`` counts iterations.
        save_best: End the phase on the weights with the best value of this validation score.
        rule: Whether a ``greater`` or a ``less`` value is better.
        max_keep_ckpts: Any limit is met, since only the last state is kept.
    """

    priority = 'VERY_HIGH'

    def __init__(
        self,
        interval: int = 1,
        by_epoch: bool = True,
        save_best: str | None = None,
        rule: str | None = None,
        max_keep_ckpts: int = -1,
    ) -> None:
        if rule not in (None, 'greater', 'less') or not isinstance(save_best, str | None):
            raise ValueError('save_best is the name of one score, and rule is greater or less')
        if rule and not save_best:
            raise ValueError('rule needs save_best')
        self.interval, self.by_epoch, self.save_best = interval, by_epoch, save_best
        self.sign = -1 if rule == 'less' else 1
        self.best: dict[str, Any] | None = None

    def before_run(self, runner: Runner) -> None:
        if self.save_best:
            self.save_best = _monitored(runner, self.save_best)

    def _period(self, runner: Runner) -> int:
        position = runner.epoch if self.by_epoch else runner.iter
        return position // self.interval if self.interval > 0 else 0

    def before_train(self, runner: Runner) -> None:
        self.saved_period = self._period(runner)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # By now the last iteration's scheduler steps and validation are done. Gradients that are
        # still being accumulated are not saved, so the state waits for the next update.
        if self._period(runner) > self.saved_period and runner.optim_wrapper.should_update():
            self.saved_period = self._period(runner)
            if is_main_process():
                save_plain(self._state(runner), Path(runner.work_dir, RESUME_FILE))

    def _state(self, runner: Runner) -> dict[str, Any]:
        state = dict(
            fingerprint=runner.fingerprint,
            ranks=runner.world_size,
            seed=runner.seed,
            seconds=runner.seconds,
            memory=runner.student.memory,
            best=self.best,
            history=runner.val_loop.history if runner.val_loop else [],
            # From here on, this is what Runner.resume reads.
            meta=dict(epoch=runner.epoch, iter=runner.iter),
            message_hub=dict(log_scalars={}, runtime_info={}, resumed_keys={}),
            state_dict=runner.student.state_dict(),
            optimizer=runner.optim_wrapper.state_dict(),
            param_schedulers=[part.state_dict() for part in runner.param_schedulers or ()],
        )
        runner.call_hook('before_save_checkpoint', checkpoint=state)
        return state

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if 'fingerprint' in checkpoint:
            self.best, runner.student.memory = checkpoint['best'], checkpoint['memory']
            if runner.val_loop:
                runner.val_loop.history = checkpoint['history']

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any]) -> None:
        score = float(metrics.get(self.save_best, math.nan)) if self.save_best else math.nan
        if self.sign * score > (self.sign * self.best['score'] if self.best else -math.inf):
            weights = {k: v.to('cpu', copy=True) for k, v in runner.student.state_dict().items()}
            self.best = dict(score=score, iter=runner.iter, weights=weights)

    def after_train(self, runner: Runner) -> None:
        if self.best:
            runner.student.load_state_dict(self.best['weights'])
            runner.logger.info(
                f'Keeping the weights of iteration {self.best["iter"]}, '
                f'where {self.save_best} was {self.best["score"]:.4g}.'
            )


@HOOKS.register_module()
class EarlyStoppingHook(hooks.EarlyStoppingHook):
    """mmengine's hook, which here checks ``monitor`` before training and survives a resume."""

    def __init__(self, monitor: str = 'auto', rule: str | None = None, **options: Any) -> None:
        super().__init__(monitor, rule or 'greater', **options)

    def before_run(self, runner: Runner) -> None:
        self.monitor: str = _monitored(runner, self.monitor)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[f'early_stopping/{self.monitor}'] = self.wait_count, self.best_score

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if saved := checkpoint.get(f'early_stopping/{self.monitor}'):
            self.wait_count, self.best_score = saved
