"""The model file: everything that prediction and the next phase need, as plain data."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import torch

from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.files import atomic_write
from sar_mm.protocol import Protocol

FORMAT = 'sar-mm'
VERSION = 1


def plain(value: Any) -> Any:
    """A copy made of built-in types and CPU tensors, which safe loading accepts."""
    if isinstance(value, torch.Tensor):
        # Strides are kept, since a fused optimiser needs its state laid out like its parameter.
        tensor = value.detach().cpu()
        is_part = tensor.untyped_storage().nbytes() > tensor.nbytes
        return tensor.clone() if is_part else tensor
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [plain(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, 'tolist'):
        return value.tolist()
    raise ConfigError(
        f'{value!r} cannot be stored in a model file; name a registered type instead.'
    )


def save_plain(content: Mapping[str, Any], path: Path) -> None:
    with atomic_write(path) as stream:
        try:
            torch.save(plain(content), stream)
        except RuntimeError as error:
            # torch hides a failed write, such as a full disk, behind an error of its own.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def load_plain(path: Path) -> Any:
    """Read tensors and plain data, never running code from the file.

    Tensors are mapped, so prediction never reads the statistics that only training needs.
    """
    if not path.is_file():
        raise ModelFileError(f'There is no model file at {path}.')
    try:
        return torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except PermissionError:
        raise
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        ValueError,
        LookupError,
    ) as error:
        raise ModelFileError(f'{path} is damaged, or is not a sar-mm model file.') from error


@dataclass
class ModelFile:
    """A trained model after one phase.

    ``memory`` holds what the method carries to its next phase besides weights: statistics,
    prototypes or exemplars. ``seconds`` is the training time of each phase.
    """

    task: str
    phases: list[list[str]]
    config: dict[str, Any]
    scaling: dict[str, Any]
    weights: dict[str, torch.Tensor]
    memory: dict[str, Any] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.phases)

    def save(self, path: str | Path) -> None:
        save_plain({'format': FORMAT, 'version': VERSION, **vars(self)}, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> ModelFile:
        content = load_plain(Path(path).expanduser())
        if not isinstance(content, dict) or content.get('format') != FORMAT:
            raise ModelFileError(f'{path} is not a sar-mm model file.')
        if content.get('version') != VERSION:
            raise ModelFileError(
                f'{path} has format version {content.get("version")}, and this release reads '
                f'version {VERSION}: upgrade sar-mm.'
            )
        names = [item.name for item in fields(cls)]
        if missing := [name for name in names if name not in content]:
            raise ModelFileError(f'{path} is damaged: it has no {", ".join(missing)}.')
        saved = cls(**{name: content[name] for name in names})
        if not saved._is_well_formed():
            raise ModelFileError(f'{path} is damaged: its parts are not of the right kinds.')
        return saved

    def _is_well_formed(self) -> bool:
        parts = self.config, self.scaling, self.weights, self.memory
        return (
            self.task in ('classification', 'detection')
            and isinstance(self.phases, list)
            and all(isinstance(part, dict) for part in parts)
            and {'model', 'train_cfg', 'test_dataloader'} <= self.config.keys()
            and all(isinstance(tensor, torch.Tensor) for tensor in self.weights.values())
        )
