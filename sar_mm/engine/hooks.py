"""The hooks that every phase runs. The runner adds them itself, so no config can drop one."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from mmengine.device import get_device
from mmengine.dist import broadcast, is_main_process
from mmengine.hooks import Hook

from sar_mm.checkpoint import ModelFile, load_plain, save_plain
from sar_mm.errors import TrainingError
from sar_mm.models import PhaseContext, restore_model
from sar_mm.registry import STEPS

if TYPE_CHECKING:
    from sar_mm.engine.runner import PhaseRunner


Resume = bool | Literal['if-unchanged']


def seed_everything(*parts: int) -> None:
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


class TeacherHook(Hook):
    """Starts the student from the previous phase's model, and lends it that model as teacher.

    ``before_train`` is the first event after weights are initialised, and testing never fires it.
    """

    priority = 'HIGHEST'

    def __init__(self, previous: ModelFile) -> None:
        self.previous = previous

    def before_train(self, runner: PhaseRunner) -> None:
        student = runner.student
        student.inherit(self.previous.weights)
        student.memory = dict(self.previous.memory)
        if student.distillers:
            student.lend_teacher(restore_model(self.previous).to(get_device()))

    def after_train(self, runner: PhaseRunner) -> None:
        runner.student.lend_teacher(None)


class ResumeHook(Hook):
    """Saves the state of training between epochs, as plain data, and takes it up again.

    Each epoch is seeded afresh, so a resumed run draws the same numbers as an unbroken one.
    """

    priority = 'VERY_HIGH'

    def __init__(self, path: Path, fingerprint: str, resume: Resume, interval: int = 1) -> None:
        self.path, self.fingerprint, self.resume, self.interval = (
            path,
            fingerprint,
            resume,
            interval,
        )

    def before_train(self, runner: PhaseRunner) -> None:
        if not (self.resume and self.path.is_file()):
            return
        state = load_plain(self.path)
        # The number of ranks sets the steps in an epoch, which the saved schedule counts on.
        same_ranks = state.get('ranks') == runner.world_size
        if state['fingerprint'] != self.fingerprint or not same_ranks:
            if self.resume == 'if-unchanged':
                return
            raise TrainingError(
                f'{self.path} was saved under other settings, data or ranks, so it cannot be '
                'resumed. Restore them, or run without --resume to start the phase again.'
            )
        runner.student.load_state_dict(state['weights'])
        runner.student.memory = state['memory']
        for average, saved in zip(runner.averages, state['averages'], strict=True):
            average.load_state_dict(saved)
        runner.optim_wrapper.load_state_dict(state['optimizer'])
        for scheduler, saved in zip(
            runner.param_schedulers or (), state['schedulers'], strict=True
        ):
            scheduler.load_state_dict(saved)
        runner.train_loop._epoch, runner.train_loop._iter = state['epoch'], state['iter']
        runner.optim_wrapper.initialize_count_status(runner.model, runner.iter, runner.max_iters)
        runner.started -= state['seconds']
        runner.logger.info(f'Resumed after epoch {runner.epoch}.')

    def before_train_epoch(self, runner: PhaseRunner) -> None:
        # The state is saved here, when the last epoch's scheduler steps have all been taken.
        due = self.interval > 0 and runner.epoch > 0 and runner.epoch % self.interval == 0
        if due and is_main_process():
            save_plain(self._state(runner), self.path)
        seed_everything(runner.seed, runner.phase.number, runner.epoch + 1, runner.rank)

    def _state(self, runner: PhaseRunner) -> dict[str, Any]:
        return dict(
            fingerprint=self.fingerprint,
            ranks=runner.world_size,
            weights=runner.student.state_dict(),
            memory=runner.student.memory,
            averages=[average.state_dict() for average in runner.averages],
            optimizer=runner.optim_wrapper.state_dict(),
            schedulers=[scheduler.state_dict() for scheduler in runner.param_schedulers or ()],
            epoch=runner.epoch,
            iter=runner.iter,
            seconds=runner.seconds,
        )


class AverageHook(Hook):
    """Ends training on an ``EMAHook``'s weights, so that steps, file and scores all have them."""

    priority = 'VERY_HIGH'

    def after_train(self, runner: PhaseRunner) -> None:
        for average in runner.averages:
            # With no gradient step, it still holds weights from before initialisation.
            if average.steps:
                runner.student.load_state_dict(average.module.state_dict())


class StepsHook(Hook):
    """Runs a method's steps, in the order of the config."""

    priority = 'HIGH'

    def __init__(self, steps: Mapping[str, dict[str, Any] | None]) -> None:
        self.steps = [STEPS.build(dict(config)) for config in steps.values() if config]

    def before_train(self, runner: PhaseRunner) -> None:
        dataset = runner.train_dataloader.dataset
        pipeline = runner.phase.config['test_dataloader']['dataset']['pipeline']
        self.context = PhaseContext(
            runner.student,
            runner.phase.protocol,
            runner.phase.config,
            dataset.with_pipeline(pipeline),
        )
        if runner.epoch == 0:
            self._run(runner, 'before_training')

    def after_train(self, runner: PhaseRunner) -> None:
        if runner.distributed:
            # Each rank has kept batch norm statistics of its own.
            for buffer in runner.student.buffers():
                broadcast(buffer)
        self._run(runner, 'after_training')

    @torch.no_grad()
    def _run(self, runner: PhaseRunner, event: str) -> None:
        seed_everything(runner.seed, runner.phase.number, 0, len(event))
        for step in self.steps:
            runner.student.eval()
            getattr(step, event)(self.context)


class DivergenceHook(Hook):
    """Stops at the first loss that is not finite, before a ruined model can be saved."""

    def after_train_iter(
        self, runner: PhaseRunner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs['loss'].item()):
            terms = [k for k, v in outputs.items() if k != 'loss' and not torch.isfinite(v).all()]
            raise TrainingError(
                f'Training diverged in phase {runner.phase.number}, epoch {runner.epoch + 1}, '
                f'step {batch_idx + 1}: {", ".join(terms) or "the loss"} is not finite. '
                "Lower the learning rate or that loss's weight."
            )
