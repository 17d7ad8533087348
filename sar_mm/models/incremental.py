"""What the engine asks of a model, whatever its task."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.models.parts import build_part
from sar_mm.models.pretrained import checked_pretrained_weights
from sar_mm.registry import SCOPE


class Incremental(nn.Module):
    """A model that grows by phases. Mix it in ahead of an mmengine ``BaseModel``.

    Args:
        phase_sizes: How many classes each phase so far brought. The engine supplies it.
        distillers: Distillers by name; ``None`` switches one off.
        norm_eval: Keep every batch norm's statistics as they are.
    """

    task: str

    def __init__(
        self,
        phase_sizes: list[int],
        distillers: Mapping[str, dict[str, Any] | None] | None = None,
        norm_eval: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.phase_sizes, self.norm_eval = list(phase_sizes), norm_eval
        self.distillers = nn.ModuleDict(
            {name: build_part(cfg, SCOPE) for name, cfg in (distillers or {}).items() if cfg}
        )
        #: Tensors and plain data for the next phase. They travel in the model file.
        self.memory: dict[str, Any] = {}
        #: The classes that this phase's labels may name. The runner adds those that it revisits.
        self.taught = list(range(sum(phase_sizes[:-1]), sum(phase_sizes)))
        self.identity = uuid.uuid4()
        #: Set by a run, for features that scoring the next phase would compute again.
        self.scoring_cache: dict[Any, Any] | None = None
        self.set_teacher(None)

    teacher: Any

    if TYPE_CHECKING:
        # The untyped mmengine model that it is mixed with brings attributes of its own.
        def __getattr__(self, name: str) -> Any: ...

    def set_teacher(self, teacher: nn.Module | None) -> None:
        # Outside the module tree, so that no optimiser, DDP bucket or checkpoint holds it.
        object.__setattr__(self, 'teacher', teacher)

    def check_settings(self) -> None:
        """Raise ConfigError if the model's parts cannot be trained together."""
        for name, distiller in self.distillers.items():
            if getattr(distiller, 'task', self.task) != self.task:
                raise ConfigError(f'The distiller {name!r} cannot be used for {self.task}.')

    def init_weights(self) -> None:
        with checked_pretrained_weights(self):
            super().init_weights()  # type: ignore[misc]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.norm_eval:
            for module in self.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.eval()
        return self

    def outputs(self, inputs: Tensor) -> Any:
        """Everything that a distiller may compare between teacher and student."""
        raise NotImplementedError

    def distil(self, inputs: Tensor, student: Any) -> dict[str, Tensor]:
        if not self.distillers:
            return {}
        with torch.no_grad():
            teacher = self.teacher.outputs(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return {
                f'loss_{name}_{term}': value
                for name, distiller in self.distillers.items()
                for term, value in distiller(student, teacher).items()
            }

    def weights(self) -> dict[str, Tensor]:
        """The state that outlives the phase: that of distillers and virtual classes does not."""
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if not name.startswith('distillers.') and not name.endswith('.virtual_weight')
        }

    @torch.no_grad()
    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        """Take over this model's or the previous phase's saved weights.

        A tensor may have grown only by the new classes' rows, which keep their initial values.

        Raises:
            ModelFileError: The weights are those of another architecture.
        """
        own = self.weights()
        groups = {
            f'{prefix}.{name}': count
            for prefix, module in self.named_modules()
            for name, count in getattr(module, 'class_rows', {}).items()
        }
        if stray := sorted(own.keys() ^ weights.keys()):
            raise ModelFileError(
                f'The saved model has another architecture: only one of the two has {stray[0]}.'
            )
        for name, saved in weights.items():
            target = tensor = own[name]
            count = groups.get(name, 1)
            new_rows = count * self.phase_sizes[-1]
            if saved.ndim and tensor.shape == (len(saved) + new_rows, *saved.shape[1:]):
                saved = saved.unflatten(0, (count, len(saved) // count))
                target = tensor.unflatten(0, (count, -1))[:, : saved.shape[1]]
            if target.shape != saved.shape:
                raise ModelFileError(
                    f'The saved model has another architecture: its {name} is '
                    f'{tuple(saved.shape)}, not {tuple(tensor.shape)}.'
                )
            target.copy_(saved)
