"""Every workaround for an upstream fault, each beside the fault that it answers.

Importing this module loads nothing heavy: a patch is applied when its target is imported.
"""

from __future__ import annotations

import importlib.util
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor, nn


def _nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    from torchvision.ops import nms

    return nms(
        boxes.float() + boxes.new_tensor([0, 0, offset, offset]), scores.float(), iou_threshold
    )


def _missing_op(name: str) -> Callable[..., None]:
    if name.startswith('__'):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f'The operator {name} needs a compiled mmcv: replace mmcv-lite with mmcv 2.1.0.'
        )

    return refuse


class _MmcvOps(MetaPathFinder, Loader):
    """mmdet imports mmcv's compiled operators at load, although GFL needs only NMS.

    This finder comes last, so a compiled mmcv is found first and left alone.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == 'mmcv._ext' else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(nms=_nms, __getattr__=_missing_op)


def _find_packages_with_importlib(module: ModuleType) -> None:
    """``_base_ = 'mmdet::...'`` looks for mmdet with pkg_resources, which setuptools dropped."""

    def get_installed_path(package: str) -> str:
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(f'{package} is not installed')
        return str(Path(spec.origin).parent)

    vars(module).update(
        get_installed_path=get_installed_path,
        is_installed=lambda package: importlib.util.find_spec(package) is not None,
    )


def _leave_out_multimodal(module: ModuleType) -> None:
    """mmpretrain's multimodal models import names that transformers 5 has removed."""
    vars(module).update(WITH_MULTIMODAL=False)


def _drop_own_deprecation(module: ModuleType) -> None:
    """mmdet's GFL head reads a property that mmdet has deprecated, and warns the user."""
    vars(module)['AnchorHead'].num_anchors = property(lambda head: head.num_base_priors)


def _focal_loss_in_torch(module: ModuleType) -> None:
    """On a GPU, mmdet's ``FocalLoss`` calls an operator that only a compiled mmcv has."""

    def sigmoid_focal_loss(pred: Tensor, target: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        classes = pred.shape[1]
        one_hot = module.F.one_hot(target, classes + 1)[:, :classes]
        return module.py_sigmoid_focal_loss(pred, one_hot, *args, **kwargs)

    if vars(importlib.import_module('mmcv._ext')).get('nms') is _nms:
        vars(module).update(sigmoid_focal_loss=sigmoid_focal_loss)


def _drop_meshgrid_warning(module: ModuleType) -> None:
    """mmdet's point generator calls ``torch.meshgrid`` in a way that torch warns about."""
    warnings.filterwarnings('ignore', 'torch.meshgrid: in an upcoming release')


def _checkpoint_keeps_gradients(module: ModuleType) -> None:
    """mmengine's activation checkpointing gives no gradients to a module that takes the image."""
    from torch.utils.checkpoint import checkpoint

    vars(module).update(
        wrap_forward=lambda forward: partial(checkpoint, forward, use_reentrant=False)
    )


_PATCHES: dict[str, Callable[[ModuleType], None]] = {
    'mmengine.config.config': _find_packages_with_importlib,
    'mmpretrain.utils.dependency': _leave_out_multimodal,
    'mmdet.models.dense_heads.anchor_head': _drop_own_deprecation,
    'mmdet.models.losses.focal_loss': _focal_loss_in_torch,
    'mmdet.models.task_modules.prior_generators.point_generator': _drop_meshgrid_warning,
    'mmengine.runner.activation_checkpointing': _checkpoint_keeps_gradients,
    'cv2': lambda module: None,
}


class _PatchOnImport(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _PATCHES else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            with _explain_missing_libgl():
                execute(module)
            _PATCHES[name](module)

        vars(spec.loader)['exec_module'] = execute_and_patch
        return spec


@contextmanager
def _explain_missing_libgl() -> Iterator[None]:
    """mmengine requires OpenCV's GUI build, whose libraries slim images lack."""
    try:
        yield
    except ImportError as error:
        if not any(library in str(error) for library in ('libGL', 'libglib', 'libgthread')):
            raise
        raise ImportError(
            'OpenCV needs libGL and GLib. On Debian or Ubuntu: apt-get install libgl1 libglib2.0-0'
        ) from error


def install() -> None:
    sys.meta_path.insert(0, _PatchOnImport())
    sys.meta_path.append(_MmcvOps())
    for name, patch in _PATCHES.items():
        if name in sys.modules:
            patch(sys.modules[name])


@cache
def _config_readers() -> tuple[Any, Any]:
    from mmengine import Config

    return Config._file2dict, Config._parse_lazy_import


def load_config(path: Path, read_base: Callable[[Path], dict[str, Any]]) -> Any:
    """``Config.fromfile``, with the settings of each base file taken from ``read_base``.

    mmengine merges a config's ancestors, and has no way to tell which they were.
    """
    from unittest import mock

    from mmengine import Config, ConfigDict

    read_plain, read_lazy = _config_readers()

    def base(filename: str) -> Any:
        with mock.patch.object(ConfigDict, 'lazy', False):
            return ConfigDict(read_base(Path(filename).resolve()))

    def plain(filename: str, *args: Any, **kwargs: Any) -> Any:
        is_own = filename == str(path)
        return read_plain(filename, *args, **kwargs) if is_own else (base(filename), '', {})

    def lazy(filename: str) -> Any:
        return read_lazy(filename) if filename == str(path) else (base(filename), set())

    with mock.patch.multiple(Config, _file2dict=plain, _parse_lazy_import=lazy):
        return Config.fromfile(str(path), import_custom_modules=False)


def start_process_group(launcher: str, on_gpu: bool, backend: str = 'nccl', **options: Any) -> None:
    """mmengine's launchers select a GPU even where there is none. NCCL needs one too."""
    from contextlib import nullcontext
    from unittest import mock

    from mmengine.dist import init_dist, is_distributed

    if not is_distributed():
        with nullcontext() if on_gpu else mock.patch('torch.cuda.set_device'):
            init_dist(launcher, 'gloo' if backend == 'nccl' and not on_gpu else backend, **options)


def cpu_has_bf16() -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def cpu_amp_wrapper() -> type:
    """The mixed-precision wrapper for this processor: ``AmpOptimWrapper`` refuses the CPU."""
    import torch
    from mmengine.optim import OptimWrapper

    class CpuAmpOptimWrapper(OptimWrapper):
        @contextmanager
        def optim_context(self, model: nn.Module) -> Iterator[None]:
            with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
                yield

    return CpuAmpOptimWrapper if cpu_has_bf16() else OptimWrapper


@contextmanager
def traceable() -> Iterator[None]:
    """What torch's own modules need before they can be traced to ONNX."""
    from unittest import mock

    import torch

    with (
        warnings.catch_warnings(action='ignore'),
        # The fused transformer kernel has no ONNX form.
        mock.patch.object(torch.backends.mha, 'get_fastpath_enabled', lambda: False),
        # torchvision's centre crop rounds a size, which in a trace is a tensor.
        mock.patch.object(torch.Tensor, '__round__', lambda size: round(float(size)), create=True),
    ):
        yield


#: What torch raises for a file that is absent, damaged or unsafe.
LOAD_ERRORS = (OSError, EOFError, RuntimeError, AttributeError, pickle.UnpicklingError)


class _Discarded:
    """Stands in for a logging object in a stock checkpoint, and does nothing."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


@contextmanager
def stock_checkpoints_allowed() -> Iterator[None]:
    """mmengine pickles its log history beside the weights, and safe loading refuses it.

    Each such name is mapped to an inert stand-in, so that none of them is ever called.
    """
    import torch

    names = [
        'mmengine.logging.history_buffer.HistoryBuffer',
        *(
            f'mmengine.logging.history_buffer.HistoryBuffer.{method}'
            for method in ('min', 'max', 'mean', 'current')
        ),
        'builtins.getattr',
        'numpy.ndarray',
        'numpy.dtype',
        *(
            f'numpy.{core}.multiarray.{name}'
            for core in ('core', '_core')
            for name in ('_reconstruct', 'scalar')
        ),
    ]
    with torch.serialization.safe_globals([(_Discarded, name) for name in names]):
        yield
