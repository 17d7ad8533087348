"""mmengine's runner, set up for one phase."""

from __future__ import annotations

import copy
import logging
import time
import uuid
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import torch
from mmengine import Config
from mmengine.dist import broadcast, is_distributed
from mmengine.model import convert_sync_batchnorm, is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import MODEL_WRAPPERS
from mmengine.runner import CheckpointLoader, Runner, load_state_dict
from torch.fx.proxy import TraceError
from torch.utils.data import DataLoader

from sar_mm import compat
from sar_mm.checkpoint import ModelFile, plain
from sar_mm.datasets.view import PhaseDataset
from sar_mm.engine.arguments import runner_arguments
from sar_mm.engine.checkpoints import RESUME_FILE, Resume, resumable_state
from sar_mm.engine.data import PhaseData
from sar_mm.engine.loading import loader_settings, seed_everything, seeded_loader
from sar_mm.engine.phases import Phase
from sar_mm.engine.stored import stored_settings
from sar_mm.errors import MISTAKES, ConfigError, blame_config, building
from sar_mm.inference import Inferencer, select_device
from sar_mm.lessons import record_lesson
from sar_mm.models import Incremental, PhaseContext, build_model, restore_model
from sar_mm.models.building import without_downloads
from sar_mm.registry import DATASETS, SCOPE, STEPS

__all__ = ['RESUME_FILE', 'PhaseRunner']


class PhaseRunner(Runner):
    """Trains or scores one phase. Use it in a ``with`` block, which closes its log.

    Hooks may use ``phase``, ``data``, ``previous``, ``student`` and ``device``.

    Args:
        data: The phase's datasets, or only its test data if ``saved`` is to be scored.
        previous: The model that training starts from.
        saved: A trained model to score.
        fingerprint: Marks a saved state as this phase's.
        quiet: Show a progress bar, and send the log only to its file.
    """

    def __init__(
        self,
        phase: Phase,
        folder: Path,
        data: PhaseData | PhaseDataset,
        previous: ModelFile | None = None,
        saved: ModelFile | None = None,
        fingerprint: str = '',
        resume: Resume = False,
        quiet: bool = False,
    ) -> None:
        self._state = resumable_state(folder / RESUME_FILE, fingerprint, resume)
        self.started = time.perf_counter() - (self._state['seconds'] if self._state else 0)
        self.phase, self.previous, self.saved, self.quiet = phase, previous, saved, quiet
        self.fingerprint, self.device = fingerprint, select_device(phase.config.get('device'))
        #: The settings that the model file holds.
        self.model_config = (
            saved.config if saved else stored_settings(phase.lasting or phase.config)
        )
        if isinstance(data, PhaseData):
            self.data = data = self._with_exemplars(data)
            with building('steps'):
                steps = phase.config.get('steps') or {}
                self.steps = {name: STEPS.build(dict(step)) for name, step in steps.items() if step}
        arguments = runner_arguments(phase, data, self.device, quiet)
        if self._state:
            arguments.update(resume=True, load_from=str(folder / RESUME_FILE))
            arguments['randomness']['seed'] = self._state['seed']
        # mmengine shares loggers and visualizers by name, and its names only tell seconds apart.
        name = phase.config.get('experiment_name') or 'phase'
        name += f'-{phase.number}-{uuid.uuid4().hex[:6]}'
        if arguments.get('visualizer'):
            arguments['visualizer'] = dict(arguments['visualizer'], name=name)
        with building('runner'):
            super().__init__(
                model=restore_model(saved) if saved else phase.config['model'],
                work_dir=str(folder),
                launcher='pytorch' if is_distributed() else 'none',
                default_scope=SCOPE,
                experiment_name=name,
                cfg=Config(phase.config, format_python_code=False),
                **arguments,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.visualizer.close()
        for handler in self.logger.handlers[:]:
            if isinstance(handler, logging.FileHandler):
                self.logger.removeHandler(handler)
                handler.close()

    @property
    def student(self) -> Incremental:
        """The model that is trained, without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def _with_exemplars(self, data: PhaseData) -> PhaseData:
        self._lesson_samples = data.whole.whole_samples()
        if not self.previous:
            return data
        whole = copy.copy(data.whole)
        train = whole if data.train is data.whole else copy.copy(data.train)
        for dataset in {id(whole): whole, id(train): train}.values():
            dataset.remember(self.previous.memory)
        return replace(data, whole=whole, train=train)

    def learn(self) -> ModelFile:
        """Train the phase, and give its model."""
        dataset, previous = self.data.whole, self.previous
        self.student.taught = sorted(map(self.phase.protocol.index, dataset.wanted))
        # `load_from` and a `Pretrained` init_cfg are both read in here.
        untraceable = blame_config('efficient_conv_bn_eval cannot trace the model', TraceError)
        with compat.stock_checkpoints_allowed(), untraceable:
            self.train()
        lesson = record_lesson(self._lesson_samples, dataset.wanted, dataset.reading)
        return replace(
            self._model_file(self.student),
            seconds=[*(previous.seconds if previous else ()), self.seconds],
            lessons=[*(previous.lessons if previous else ()), lesson],
        )

    def _model_file(self, model: Incremental) -> ModelFile:
        dataset = self.data.whole
        assert dataset.reading.profile is not None
        return ModelFile(
            task=model.task,
            phases=self.phase.protocol.phases,
            config=self.model_config,
            scaling=asdict(dataset.scaling),
            weights=plain(model.weights()),
            memory=plain(model.memory),
            imagery=self.previous.imagery if self.previous else dataset.reading.profile.to_dict(),
        )

    @torch.no_grad()
    def run_steps(
        self, event: str, model: Any, dataset: PhaseDataset, names: Iterable[str] | None = None
    ) -> None:
        """Call one method of the phase's steps. Every rank ends with the first rank's weights."""
        loader = loader_settings(self.phase.config['test_dataloader'], self.device, shuffle=False)
        config = dict(self.phase.config, test_dataloader=loader)
        samples = dataset.with_pipeline(loader['dataset']['pipeline'])
        context = PhaseContext(model, self.phase.protocol, config, samples)
        self._share_weights(model)
        seed_everything(self.seed, self.phase.number, 0, len(event))
        for name in self.steps if names is None else names:
            model.eval()
            getattr(self.steps[name], event)(context)
        self._share_weights(model)

    def _share_weights(self, model: Incremental) -> None:
        if self.distributed:
            for tensor in model.state_dict().values():
                broadcast(tensor)

    def preview(self, steps: list[str]) -> ModelFile:
        """The model file that the phase would give now, after these of its steps."""
        self._share_weights(self.student)
        saved = self._model_file(self.student)
        if not steps:
            return saved
        model = restore_model(replace(saved, memory=copy.deepcopy(saved.memory))).to(self.device)
        model.taught = self.student.taught
        self.run_steps('after_training', model, self.data.train, steps)
        return self._model_file(model)

    def open_model(self, saved: ModelFile, dataset: PhaseDataset) -> Inferencer:
        return Inferencer(saved, self.device, dataset.reading, cache=dataset.catalog.features)

    def build_model(self, model: Any) -> Incremental:
        if isinstance(model, Incremental):
            return model
        return build_model(
            without_downloads(model) if self.previous else model, self.phase.protocol
        )

    def wrap_model(self, model_wrapper_cfg: Any, model: torch.nn.Module) -> torch.nn.Module:
        # mmengine's method always takes the first GPU, and cannot wrap a model on the CPU.
        model = model.to(self.device)
        if not self.distributed or self.saved or self.phase.is_closed_form:
            return revert_sync_batchnorm(model)
        if self.cfg.get('sync_bn'):
            model = convert_sync_batchnorm(model, self.cfg.sync_bn)
        defaults = dict(
            type='MMDistributedDataParallel',
            module=model,
            device_ids=None if self.device.type == 'cpu' else [torch.cuda.current_device()],
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get('find_unused_parameters', False),
        )
        return MODEL_WRAPPERS.build(dict(model_wrapper_cfg or {}), default_args=defaults)

    def build_dataloader(self, dataloader: Any, **options: Any) -> DataLoader:
        settings = dict(dataloader)
        dataset = settings['dataset']
        use = 'Training' if not dataset.test_mode else 'Scoring'
        for note in dataset.notes:
            self.logger.info(f'{use} data: {note}')
        for wrapper in settings.pop('wrappers', ()):
            settings['dataset'] = DATASETS.build(dict(wrapper, dataset=settings['dataset']))
        loader = super().build_dataloader(settings, **options)
        if dataset.test_mode:
            return loader
        if not len(loader) and not self.phase.is_closed_form:
            raise ConfigError(f'drop_last leaves no batch of the {len(dataset)} training samples.')
        return seeded_loader(loader, (self.seed, self.phase.number, 2, self.rank))

    build_train_loop = building('training loop or its data loader')(Runner.build_train_loop)
    build_val_loop = building('validation loop or its metric')(Runner.build_val_loop)
    build_test_loop = building('test loop or its metric')(Runner.build_test_loop)
    build_optim_wrapper = building('optimiser')(Runner.build_optim_wrapper)
    build_param_scheduler = building('param_scheduler')(Runner.build_param_scheduler)
    register_hooks = building('hooks')(Runner.register_hooks)

    def load_checkpoint(self, filename: str, **options: Any) -> dict[str, Any]:
        """Load the state to resume from, or else ``load_from``."""
        if self._state:
            checkpoint = self._state
            checkpoint['meta']['dataset_meta'] = self.train_dataloader.dataset.metainfo
        else:
            checkpoint = dict(state_dict=self._read_weights(filename))
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_state_dict(self.student, checkpoint['state_dict'], logger=self.logger)
        return checkpoint

    def load_or_resume(self) -> None:
        # Testing reads the finished model file, so it needs no weights.
        if not self.saved:
            super().load_or_resume()

    def _read_weights(self, filename: str) -> dict[str, torch.Tensor]:
        with blame_config(f'load_from={filename} cannot be read', *MISTAKES, *compat.LOAD_ERRORS):
            content = CheckpointLoader.load_checkpoint(filename, 'cpu', logger=self.logger)
            weights = content.get('state_dict', content.get('weights', content))
        weights = {name.removeprefix('module.'): value for name, value in weights.items()}
        own = self.student.state_dict()
        if not any(getattr(weights.get(name), 'shape', None) == own[name].shape for name in own):
            raise ConfigError(
                f'No weight in load_from={filename} fits the model. For example, the file has '
                f'{min(weights, default="none")}, and the model {min(own, default="none")}.'
            )
        return weights

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        # mmengine's method drops the traceback of a TypeError inside a hook.
        for hook in self.hooks:
            if hasattr(hook, fn_name):
                getattr(hook, fn_name)(self, **kwargs)

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        if self.quiet:
            logger.handlers[0].setLevel(logging.ERROR)
        return logger

    def get_hooks_info(self) -> str:
        return ', '.join(type(hook).__name__ for hook in self.hooks)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        # mmengine's survey starts compilers, and takes longer than a closed-form phase.
        self.logger.info(
            f'Phase {self.phase.number} ({self.phase.protocol}), seed {self.seed}, torch '
            f'{torch.__version__}, {self.world_size} × {self.device}; settings in {self.work_dir}'
        )
