"""The model file: everything that prediction and the next phase need, as plain data."""

from __future__ import annotations

import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import torch

from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.files import atomic_write
from sar_mm.migration import from_version_1
from sar_mm.protocol import Protocol

FORMAT = 'sar-mm'
VERSION = 2
#: Stands in a lesson for scenes, or parts of scenes, that hold no target. No class has this name.
BACKGROUND = ''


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


def save_plain(content: Mapping[str, Any], path: Path, overwrite: bool = True) -> None:
    with atomic_write(path, overwrite) as stream:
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
class Lesson:
    """What one phase taught. It holds no path, file name or pixel."""

    #: A digest of the lesson's images and labels, the same wherever they are taught.
    id: str
    #: In ISO 8601. A lesson from format version 1 has no date, counts or digests.
    date: str | None
    #: Chips or boxes by class.
    counts: dict[str, int | None]
    images: int | None = None
    salt: str = ''
    #: By class, N×2 salted digests: of each image, and of that image with its labels.
    digests: dict[str, torch.Tensor] = field(default_factory=dict)
    #: Each old class's score ``before`` and ``after``, under ``measured`` or ``estimated``.
    checks: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)

    def is_well_formed(self) -> bool:
        return (
            all(isinstance(part, dict) for part in (self.counts, self.digests, self.checks))
            and isinstance(self.salt, str)
            and re.fullmatch('([0-9a-f]{32})?', self.salt) is not None
            and all(getattr(rows, 'shape', ())[1:] == (2,) for rows in self.digests.values())
        )


@dataclass
class ModelFile:
    """A trained model after one phase."""

    task: str
    phases: list[list[str]]
    config: dict[str, Any]
    scaling: dict[str, Any]
    weights: dict[str, torch.Tensor]
    #: What the method carries to its next phase: statistics, prototypes or exemplars.
    memory: dict[str, Any] = field(default_factory=dict)
    #: The training time of each phase.
    seconds: list[float] = field(default_factory=list)
    #: The ``ImageryProfile`` of the first phase's images, as plain data, if it is known.
    imagery: dict[str, Any] | None = None
    lessons: list[Lesson] = field(default_factory=list)
    #: It was exported without its ``memory``, so it can learn nothing more.
    predict_only: bool = False
    #: The format version of the file that it was read from.
    stored_version: int = field(default=VERSION, init=False, compare=False)

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.phases)

    def save(self, path: str | Path, overwrite: bool = True) -> None:
        content = dict(vars(self), lessons=[vars(lesson) for lesson in self.lessons])
        content.pop('stored_version', None)
        save_plain({'format': FORMAT, 'version': VERSION, **content}, Path(path), overwrite)

    @classmethod
    def load(cls, path: str | Path) -> ModelFile:
        """Open a model file of this or any earlier format version.

        Raises:
            ModelFileError: The file is missing, damaged, foreign or from a later release.
        """
        content = load_plain(Path(path).expanduser())
        if not isinstance(content, dict) or content.get('format') != FORMAT:
            raise ModelFileError(f'{path} is not a sar-mm model file.')
        if content.get('version') not in (1, VERSION):
            raise ModelFileError(
                f'{path} has format version {content.get("version")}, and this release reads '
                f'versions 1 to {VERSION}: upgrade sar-mm.'
            )
        names = [item.name for item in fields(cls) if item.init]
        damaged = ModelFileError(f'{path} is damaged: its parts are not of the right kinds.')
        try:
            content = from_version_1(content) if content['version'] == 1 else content
            saved = cls(**{name: content[name] for name in names})
            saved.lessons = [Lesson(**lesson) for lesson in content['lessons']]
        except KeyError as error:
            raise ModelFileError(f'{path} is damaged: it has no {error.args[0]}.') from error
        except (TypeError, AttributeError) as error:
            raise damaged from error
        if not saved._is_well_formed():
            raise damaged
        saved.stored_version = content['version']
        return saved

    def require_memory(self, path: Path, action: str) -> None:
        if self.predict_only:
            raise ModelFileError(
                f'{path} was exported for prediction only, so it has no statistics to {action}. '
                'Use the model file that it was exported from.'
            )

    def _is_well_formed(self) -> bool:
        parts = self.config, self.scaling, self.weights, self.memory, self.imagery or {}
        return (
            self.task in ('classification', 'detection')
            and isinstance(self.phases, list)
            and all(isinstance(part, dict) for part in parts)
            and {'model', 'train_cfg', 'test_dataloader'} <= self.config.keys()
            and all(isinstance(tensor, torch.Tensor) for tensor in self.weights.values())
            and all(lesson.is_well_formed() for lesson in self.lessons)
        )
