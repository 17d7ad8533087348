"""mmengine's runner, set up for one phase."""

from __future__ import annotations

import logging
import time
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from mmengine import Config, ConfigDict
from mmengine.device import get_device
from mmengine.dist import is_distributed
from mmengine.hooks import EMAHook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from sar_mm import compat
from sar_mm.checkpoint import ModelFile, plain
from sar_mm.datasets.view import PhaseDataset
from sar_mm.engine.hooks import (
    AverageHook,
    DivergenceHook,
    Resume,
    ResumeHook,
    StepsHook,
    TeacherHook,
)
from sar_mm.engine.phases import Phase
from sar_mm.engine.progress_hook import ProgressHook
from sar_mm.errors import building
from sar_mm.evaluation.metrics import no_scores
from sar_mm.models import Incremental, build_model
from sar_mm.models.building import without_downloads
from sar_mm.registry import SCOPE

RESUME_FILE = 'resume.pth'
_RUNNER_KEYS = (
    'auto_scale_lr',
    'custom_hooks',
    'env_cfg',
    'load_from',
    'log_level',
    'log_processor',
    'visualizer',
)


class PhaseRunner(Runner):
    """Trains or scores one phase. Use it in a ``with`` block, which closes its log.

    Args:
        model: A trained model to score; without one, the phase's config builds the student.
        quiet: Show a progress bar, and send the log only to its file.
    """

    def __init__(
        self, phase: Phase, folder: Path, model: Incremental | None = None, quiet: bool = False
    ) -> None:
        self.started = time.perf_counter()
        self.phase, self.quiet = phase, quiet
        config = Config(phase.config, format_python_code=False)
        self._closed_form = config.train_cfg.get('type') == 'ClosedFormLoop'
        self._needs_gradients = model is None and not self._closed_form
        super().__init__(
            model=config.model if model is None else model,
            work_dir=str(folder),
            launcher='pytorch' if is_distributed() else 'none',
            randomness=config.get('randomness', dict(seed=0)),
            # ResumeHook stands in for mmengine's checkpoints, which are not safe to load.
            default_hooks={**config.get('default_hooks', {}), 'checkpoint': None},
            default_scope=SCOPE,
            # mmengine shares loggers by name, and its own names only tell seconds apart.
            experiment_name=f'phase-{phase.number}-{uuid.uuid4().hex[:6]}',
            cfg=config,
            **{key: config[key] for key in _RUNNER_KEYS if key in config},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        for handler in self.logger.handlers[:]:
            if isinstance(handler, logging.FileHandler):
                self.logger.removeHandler(handler)
                handler.close()

    @property
    def student(self) -> Incremental:
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def averages(self) -> list[Any]:
        return [hook.ema_model for hook in self.hooks if isinstance(hook, EMAHook)]

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def learn(
        self, dataset: PhaseDataset, previous: ModelFile | None, fingerprint: str, resume: Resume
    ) -> ModelFile:
        """Train the phase, from the previous one's model if there is one."""
        config = self.cfg
        self.student.taught = sorted(map(self.phase.protocol.index, dataset.wanted))
        if previous:
            dataset.remember(previous.memory)
            self.register_hook(TeacherHook(previous))
        interval = (config.get('default_hooks', {}).get('checkpoint') or {}).get('interval', 1)
        resume_file = Path(self.work_dir, RESUME_FILE)
        self.register_hook(ResumeHook(resume_file, fingerprint, resume, interval))
        self.register_hook(AverageHook())
        with building('steps'):
            self.register_hook(StepsHook(config.get('steps', {})))
        self.register_hook(DivergenceHook())
        if self.quiet:
            self.register_hook(ProgressHook())
        self._train_dataloader = self._loader(config.train_dataloader, dataset)
        self._train_loop = config.train_cfg
        self.optim_wrapper = self._optim_wrapper()
        if not self._closed_form:
            self.param_schedulers = config.get('param_scheduler')
        # `load_from` and a `Pretrained` init_cfg are both read in here.
        with compat.stock_checkpoints_allowed():
            self.train()
        stored = dict(self.phase.config, model=without_downloads(self.phase.config['model']))
        return ModelFile(
            task=self.student.task,
            phases=self.phase.protocol.phases,
            config=stored,
            scaling=asdict(dataset.scaling),
            weights=plain(self.student.weights()),
            memory=plain(self.student.memory),
            seconds=[*(previous.seconds if previous else ()), self.seconds],
        )

    def score(self, dataset: PhaseDataset, cache: dict[Any, Any]) -> dict[str, Any]:
        """What the phase's metric gives on a test set."""
        if not len(dataset):
            return no_scores()
        self._has_loaded, self.student.scoring_cache = True, cache
        self._test_dataloader = self._loader(self.cfg.test_dataloader, dataset)
        self._test_loop, self._test_evaluator = (
            self.cfg.get('test_cfg', {}),
            self.cfg.test_evaluator,
        )
        with torch.no_grad():
            return self.test()

    def _loader(self, config: ConfigDict, dataset: PhaseDataset) -> dict[str, Any]:
        for note in dataset.notes:
            self.logger.info(f'{"Test" if dataset.test_mode else "Training"} data: {note}')
        return {'worker_init_fn': dict(type=compat.keep_worker_seed), **config, 'dataset': dataset}

    def _optim_wrapper(self) -> Any:
        if self._closed_form:
            # mmengine insists on an optimiser, which in turn insists on a parameter.
            return self.build_optim_wrapper(
                dict(optimizer=torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.0))
            )
        config = self.cfg.optim_wrapper
        return dict(config, type=compat.amp_optim_wrapper()) if self.cfg.get('amp') else config

    def build_model(self, model: Any) -> Incremental:
        if isinstance(model, Incremental):
            return model
        first = self.phase.number == 1
        return build_model(model if first else without_downloads(model), self.phase.protocol)

    @building('training loop or its data loader')
    def build_train_loop(self, loop: Any) -> Any:
        return super().build_train_loop(loop)

    @building('test loop or its data loader')
    def build_test_loop(self, loop: Any) -> Any:
        return super().build_test_loop(loop)

    @building('optimiser')
    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        return super().build_optim_wrapper(optim_wrapper)

    def wrap_model(self, model_wrapper_cfg: Any, model: torch.nn.Module) -> torch.nn.Module:
        if not self._needs_gradients:
            return model.to(get_device())
        if self.distributed and get_device() == 'cpu':
            return compat.wrap_for_cpu_ranks(model, self.cfg.get('find_unused_parameters', False))
        return super().wrap_model(model_wrapper_cfg, model)

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        if self.quiet:
            logger.handlers[0].setLevel(logging.ERROR)
        return logger

    def get_hooks_info(self) -> str:
        return ', '.join(type(hook).__name__ for hook in self.hooks)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        # mmengine's survey starts compilers and takes longer than a closed-form phase.
        self.logger.info(
            f'Phase {self.phase.number} ({self.phase.protocol}), seed {self.seed}, torch '
            f'{torch.__version__}, {self.world_size} × {get_device()}; settings in {self.work_dir}'
        )
