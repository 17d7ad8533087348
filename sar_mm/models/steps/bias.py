"""Undoing a linear head's preference for the classes that it has just seen so much of."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import ConfigError
from sar_mm.models.steps.base import PhaseContext, Step
from sar_mm.registry import STEPS


@STEPS.register_module()
class BiasCorrection(Step):
    """New logits become a × logit + b. Both are folded into the head, and so reach the teacher.

    Args:
        align: Start ``a`` at the old rows' mean norm over the new rows', as WA does.
        learn: Which of ``scale`` and ``offset`` to fit by cross-entropy.
        data: Fit on the ``exemplars``, so after herding, or on the data set's ``reserved`` chips.
        penalty: Adds penalty × b² / 2 to the cross-entropy.
    """

    def __init__(
        self,
        align: bool = True,
        learn: Sequence[str] = ('offset',),
        data: str = 'exemplars',
        penalty: float = 0.0,
    ) -> None:
        if not set(learn) <= {'scale', 'offset'} or data not in ('exemplars', 'reserved'):
            raise ConfigError('BiasCorrection learns scale or offset, on exemplars or reserved.')
        self.align, self.learn, self.data, self.penalty = align, learn, data, penalty

    def after_training(self, phase: PhaseContext) -> None:
        (head,) = phase.model.heads
        old = head.num_old
        if not old or not phase.protocol.new:
            return
        if self.align:
            norms = head.weight.norm(dim=1)
            head.weight[old:] *= norms[:old].mean() / norms[old:].mean()
        if self.learn:
            chips, memory = phase.dataset, phase.model.memory
            balanced = chips.exemplars(memory) if self.data == 'exemplars' else chips.reserved()
            if not len(balanced):
                raise ConfigError(f'BiasCorrection has no {self.data} chips to fit on.')
            features, labels = phase.features(balanced)
            scale, offset = self._fit(head(features).double(), labels, old)
            head.weight[old:] *= scale
            head.bias[old:] = scale * head.bias[old:] + offset

    @torch.enable_grad()
    def _fit(self, logits: Tensor, labels: Tensor, old: int) -> tuple[float, float]:
        values = dict(scale=logits.new_ones(()), offset=logits.new_zeros(()))
        free = [values[name].requires_grad_() for name in self.learn]
        optimizer = torch.optim.LBFGS(free, max_iter=100, line_search_fn='strong_wolfe')
        # A class with few chips has few exemplars, and must still count as much.
        weights = 1 / labels.bincount(minlength=logits.shape[1]).clamp(min=1).to(logits)

        def loss() -> Tensor:
            optimizer.zero_grad()
            new = values['scale'] * logits[:, old:] + values['offset']
            total = F.cross_entropy(torch.cat([logits[:, :old], new], 1), labels, weights)
            total = total + self.penalty * values['offset'] ** 2 / 2
            total.backward()
            return total

        optimizer.step(loss)
        return values['scale'].item(), values['offset'].item()
