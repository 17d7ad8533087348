"""Three kernel ridge regressions on fixed features, which learn by adding to sums."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.files import tensor_digest
from sar_mm.models.interface import Classification, Classifier, Lookalike, ModelState, Part
from sar_mm.models.kernel_ensemble import estimates, views
from sar_mm.models.kernel_ensemble.decision import Decision, penalty_factors
from sar_mm.models.kernel_ensemble.features import ChipFeatures, Features
from sar_mm.models.kernel_ensemble.regression import KernelRegression, solve_best
from sar_mm.models.readouts.sums import RidgeSums
from sar_mm.registry import MODELS

if TYPE_CHECKING:
    from sar_mm.models.steps import PhaseContext

#: Rows are added to the sums in blocks of this many chips, which bounds the memory.
CHIPS_PER_BLOCK = 2048
#: The familiarity of a chip with no contrast at all.
BLANK = -5.0

#: One N×W tensor for each regression.
Rows = Sequence[Tensor]


class _StackChips(BaseDataPreprocessor):
    # What ONNX export reads from every preprocessor.
    pad_size_divisor = 1

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs = data['inputs']
        inputs = inputs if isinstance(inputs, Tensor) else torch.stack(list(inputs))
        return self.cast_data(dict(inputs=inputs.float(), data_samples=data.get('data_samples')))


@MODELS.register_module()
class KernelEnsemble(Classifier, BaseModel):
    """A classifier whose features depend on no data, and whose ``memory`` is sums over chips.

    It takes no gradient step: the step ``AddToSums`` teaches it.

    Args:
        widths: The number of random features of the upright, aligned and texture regressions.
            Each one's sums take a little over 2 × width² bytes.
        penalties: The ridge penalties among which each regression chooses, from the smallest.
            The texture regression's are up to six times larger for classes with no steady shape.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        widths: Sequence[int] = (4096, 2048, 3072),
        penalties: Sequence[float] = (0.02, 0.1, 0.5),
    ) -> None:
        if len(widths) != len(Features._fields) or min(widths) < 8:
            raise ConfigError(f'widths is three numbers of at least 8, not {widths!r}.')
        if not penalties or min(penalties) <= 0:
            raise ConfigError(f'penalties is a list of positive numbers, not {penalties!r}.')
        super().__init__(phase_sizes, data_preprocessor=_StackChips())
        self.widths, self.penalties = tuple(widths), tuple(sorted(penalties))
        self.num_classes = sum(phase_sizes)
        self.features = ChipFeatures()
        self.regressions: Any = nn.ModuleList(
            KernelRegression(channels, width, self.num_classes, seed)
            for seed, (channels, width) in enumerate(
                zip(self.features.out_channels, widths, strict=True)
            )
        )
        self.decision = Decision(self.num_classes, widths[-1])

    @property
    def judges_novelty(self) -> bool:
        return True

    @property
    def sees_whole_chip(self) -> bool:
        return False

    @property
    def learns_as_sums(self) -> bool:
        return True

    def embed(self, inputs: Tensor) -> list[Tensor]:
        """The chips as rows for each regression."""
        pairs = zip(self.regressions, self.features(inputs), strict=True)
        return [regression.embed(features) for regression, features in pairs]

    def _scores(self, rows: Rows) -> Tensor:
        pairs = zip(self.regressions, rows, strict=True)
        return self.decision.scores([regression(own) for regression, own in pairs])

    def classify_rows(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The probabilities and the familiarity, from what ``embed`` gave."""
        return self.decision(self._scores(rows), rows[-1])

    def classify_chips(self, inputs: Tensor) -> Classification:
        rows = self._cached_rows(inputs)
        probabilities, familiarity = self.classify_rows(rows)
        near = views.subsample(inputs, 1)
        blank = torch.where(near < 0, torch.inf, near).amin((1, 2, 3)) >= near.amax((1, 2, 3))
        return Classification(
            torch.where(blank[:, None], 1e-6 * probabilities, probabilities),
            torch.where(blank, BLANK, familiarity),
            # The upright view is left out, since it would sort targets by their aspect angle.
            torch.cat([rows[1], 2 * rows[2]], dim=1),
        )

    def class_logits(self, inputs: Tensor) -> Tensor:
        return self._scores(self.embed(inputs)) * self.decision.gains

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = 'tensor') -> Any:
        if mode == 'loss':
            raise ConfigError('KernelEnsemble takes no gradient step: use ClosedFormLoop.')
        probabilities = self.classify_chips(inputs).probabilities
        if mode == 'tensor':
            return probabilities
        pairs = zip(data_samples, probabilities, strict=True)
        return [sample.set_pred_score(row).set_pred_label(row.argmax()) for sample, row in pairs]

    def _cached_rows(self, inputs: Tensor) -> list[Tensor]:
        """No phase changes the rows, so a run computes them once for each test chip."""
        cache = self.scoring_cache
        if cache is None or not inputs.is_cpu:
            return self.embed(inputs)
        keys = [
            (self.widths, tensor_digest(*(views.subsample(chip, s) for s in views.STRIDES)))
            for chip in inputs
        ]
        found: list[Any] = [cache.get(key) for key in keys]
        if fresh := [index for index, rows in enumerate(found) if rows is None]:
            for index, *rows in zip(fresh, *self.embed(inputs[fresh]), strict=True):
                found[index] = cache[keys[index]] = rows
        return [torch.stack(rows) for rows in zip(*found, strict=True)]

    def learn(self, batches: Iterable[tuple[Rows, Tensor]]) -> None:
        """Add batches of rows and labels to the sums, and solve again."""
        before, opinions = self.memory.get('mean_scores'), []

        def with_opinions() -> Iterable[tuple[Rows, Tensor]]:
            for rows, labels in batches:
                opinions.append((self.classify_rows(rows)[0].cpu(), labels.cpu()))
                yield rows, labels

        self._solve(self._added(self._stored_sums(), with_opinions(), 1))
        if before is not None and opinions:
            probabilities, labels = (torch.cat(parts) for parts in zip(*opinions, strict=True))
            after = self.memory['mean_scores']
            found = estimates.find_lookalikes(probabilities, labels, before, after)
            self.memory['lookalikes'] = [list(lookalike) for lookalike in found]

    def unlearn(self, context: PhaseContext, phase: int) -> None:
        batches = ((self.embed(inputs), labels) for inputs, labels in context.chips())
        sums = self._added(self._stored_sums(), batches, -1)
        self.memory = dict(sums=[own.to_dict() for own in sums])

    def combine(self, parts: Sequence[Part], phase_sizes: list[int]) -> ModelState:
        if any((p.model.widths, p.model.penalties) != (self.widths, self.penalties) for p in parts):
            raise ConfigError('These classifiers have different `widths` or `penalties`.')
        result = KernelEnsemble(phase_sizes, self.widths, self.penalties)
        totals: list[RidgeSums] = []
        for part in parts:
            sums = [
                _regrouped(own, part.classes, sum(phase_sizes)) for own in part.model._stored_sums()
            ]
            totals = _plus(totals, sums, part.times)
        result._solve(totals)
        return ModelState(None, result.weights(), result.memory)

    def lookalikes(self) -> list[Lookalike]:
        return [Lookalike(*values) for values in self.memory.get('lookalikes', ())]

    def estimate_accuracy(self) -> list[float] | None:
        if 'mean_scores' not in self.memory:
            return None
        return estimates.accuracies(self.memory['mean_scores'], self.decision.gains.cpu())

    def _stored_sums(self) -> list[RidgeSums]:
        return [RidgeSums.from_dict(saved) for saved in self.memory.get('sums', ())]

    def _added(
        self, sums: list[RidgeSums], batches: Iterable[tuple[Rows, Tensor]], times: int
    ) -> list[RidgeSums]:
        """The sums are kept on the CPU, so that they are the same whatever the device."""
        for *rows, labels in _blocks(batches):
            sums = _plus(sums, [RidgeSums.of(x, labels, self.num_classes) for x in rows], times)
        return sums

    def _solve(self, sums: Sequence[RidgeSums]) -> None:
        solutions = [
            solve_best(own, [factor * penalty for penalty in self.penalties])
            for own, factor in zip(sums, penalty_factors(sums), strict=True)
        ]
        for regression, solution in zip(self.regressions, solutions, strict=True):
            regression.weight.copy_(solution.weight)
        self.memory = dict(
            sums=[own.to_dict() for own in sums],
            penalties=[solution.penalty for solution in solutions],
            mean_scores=self.decision.update(sums, solutions),
        )


def _blocks(batches: Iterable[tuple[Rows, Tensor]]) -> Iterable[list[Tensor]]:
    """Join batches into blocks, each a list of the rows and then the labels."""
    pending, count = [], 0
    for rows, labels in batches:
        pending.append([tensor.cpu() for tensor in (*rows, labels)])
        if (count := count + len(labels)) >= CHIPS_PER_BLOCK:
            yield [torch.cat(parts) for parts in zip(*pending, strict=True)]
            pending, count = [], 0
    if pending:
        yield [torch.cat(parts) for parts in zip(*pending, strict=True)]


def _plus(totals: list[RidgeSums], more: list[RidgeSums], times: int) -> list[RidgeSums]:
    if not totals:
        return more
    return [total.plus(own, times) for total, own in zip(totals, more, strict=True)]


def _regrouped(sums: RidgeSums, classes: Sequence[int | None], num_classes: int) -> RidgeSums:
    dropped = [old for old, new in enumerate(classes) if new is None and sums.counts[old] > 0]
    return (sums.centred(dropped) if dropped else sums).regrouped(classes, num_classes)
