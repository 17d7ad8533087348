"""The hooks that every phase runs. A config replaces one by its name in ``default_hooks``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import EMAHook, Hook
from mmengine.runner import Runner
from tqdm import tqdm

from sar_mm.engine.loading import seed_everything
from sar_mm.errors import TrainingError
from sar_mm.evaluation.drawing import draw_scene
from sar_mm.files import atomic_write
from sar_mm.imagery import image_size
from sar_mm.models import restore_model
from sar_mm.registry import HOOKS


@HOOKS.register_module()
class TeacherHook(Hook):
    """Starts the student from ``runner.previous``, and gives it that model as its teacher."""

    priority = 'HIGHEST'

    def before_train(self, runner: Runner) -> None:
        # This is the first event after the weights are initialised or resumed.
        student, previous = runner.student, runner.previous
        if previous and not runner.iter:
            student.inherit(previous.weights)
            student.memory = dict(previous.memory)
        if previous and student.distillers:
            student.set_teacher(self.build_teacher(runner).to(runner.device))

    def build_teacher(self, runner: Runner) -> torch.nn.Module:
        """The frozen model to distil from."""
        return restore_model(runner.previous)

    def after_train(self, runner: Runner) -> None:
        runner.student.set_teacher(None)


@HOOKS.register_module()
class SeedHook(Hook):
    """Seeds each iteration, so that a resumed run draws the same numbers as an unbroken one."""

    priority = 'HIGHEST'

    def before_train_epoch(self, runner: Runner) -> None:
        runner.train_dataloader.batch_sampler.start = runner.iter

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        seed_everything(runner.seed, runner.phase.number, 1, runner.rank, runner.iter)


@HOOKS.register_module()
class AverageHook(Hook):
    """Ends training on an ``EMAHook``'s weights, so that steps, file and scores all have them."""

    priority = 'HIGHEST'

    def after_train(self, runner: Runner) -> None:
        for hook in runner.hooks:
            # With no gradient step, it still holds the weights from before initialisation.
            if isinstance(hook, EMAHook) and hook.ema_model.steps:
                runner.student.load_state_dict(hook.ema_model.module.state_dict())


@HOOKS.register_module()
class StepsHook(Hook):
    """Runs a method's steps, in the order of the config."""

    priority = 'HIGH'

    def before_train(self, runner: Runner) -> None:
        if not runner.iter:
            runner.run_steps('before_training', runner.student, runner.data.train)

    def after_train(self, runner: Runner) -> None:
        # Validation is over, so its samples can be learned too.
        runner.run_steps('after_training', runner.student, runner.data.whole)


@HOOKS.register_module()
class DivergenceHook(Hook):
    """Stops at the first loss that is not finite, before a ruined model can be saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs['loss'].item()):
            terms = [k for k, v in outputs.items() if k != 'loss' and not torch.isfinite(v).all()]
            raise TrainingError(
                f'Training diverged in phase {runner.phase.number}, epoch {runner.epoch + 1}, '
                f'iteration {runner.iter + 1}: {", ".join(terms) or "the loss"} is not finite. '
                "Lower the learning rate or that loss's weight."
            )


@HOOKS.register_module()
class ProgressHook(Hook):
    """A progress bar, for runs whose log goes only to a file."""

    priority = 'LOW'

    def before_train(self, runner: Runner) -> None:
        self.bar = tqdm(
            desc=f'Learning {", ".join(runner.phase.protocol.new) or "more examples"}'[:60],
            total=runner.max_iters,
            initial=runner.iter,
            disable=None if runner.max_iters else True,
        )

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.bar.update()

    def after_train(self, runner: Runner) -> None:
        self.bar.close()


@HOOKS.register_module()
class DrawHook(Hook):
    """Draws the predictions on each test image, as a PNG file in ``out_dir``."""

    def __init__(self, out_dir: str, score_thr: float = 0.3) -> None:
        self.out_dir, self.score_thr = Path(out_dir).expanduser(), score_thr

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[Any] = ()
    ) -> None:
        classes, reading = runner.phase.protocol.classes, runner.test_dataloader.dataset.reading
        for output in outputs:
            if 'pred_instances' in output:
                found = output.pred_instances[output.pred_instances.scores >= self.score_thr]
                rows = found.bboxes.tolist(), found.labels.tolist(), found.scores.tolist()
            else:
                label = int(output.pred_label)
                region = output.window or (0, 0, *image_size(output.img_path))
                rows = [region], [label], [float(output.pred_score[label])]
            predictions = [
                dict(box=box, label=classes[label], score=score, unknown=False)
                for box, label, score in zip(*rows, strict=True)
            ]
            picture = draw_scene(Path(output.img_path), predictions, classes, reading)
            # The number tells apart images of one name in different folders.
            name = f'{Path(output.img_path).stem}-{output.img_id}.png'
            with atomic_write(self.out_dir / name) as stream:
                picture.save(stream, 'PNG')
