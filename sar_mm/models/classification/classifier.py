"""A classifier that learns new classes, by gradient or in closed form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmpretrain.models.classifiers import ImageClassifier
from mmpretrain.models.utils import ClsDataPreprocessor
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.files import tensor_digest
from sar_mm.models.classification.heads import GrowingHead
from sar_mm.models.interface import Classification, Classifier
from sar_mm.models.outputs import ChipOutputs
from sar_mm.models.parts import (
    blank_image,
    build_backbone,
    build_part,
    evaluated,
    grey_preprocessor,
    require_kind,
)
from sar_mm.registry import MODELS

_HEADS = (
    'A head must gain rows as classes arrive: use LinearClsHead, LinearHead or CosineHead, or '
    'subclass sar_mm.models.classification.heads.GrowingHead.'
)


@MODELS.register_module()
class ChipPreprocessor(ClsDataPreprocessor):
    """mmpretrain's preprocessor, but chips of one size are copied to the device together."""

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        chips = data['inputs']
        if not isinstance(chips, Tensor) and len({chip.shape for chip in chips}) == 1:
            data = dict(data, inputs=torch.stack(list(chips)))
        return super().forward(data, training)


def _pooled(outputs: Tensor | Sequence[Tensor]) -> Tensor:
    """The last output as B×D, whether it was vectors, B×N×D tokens or B×D×H×W maps."""
    last = outputs if isinstance(outputs, Tensor) else outputs[-1]
    return last if last.ndim == 2 else last.mean(1 if last.ndim == 3 else (2, 3))


@MODELS.register_module(['IncrementalClassifier', 'ImageClassifier'])
class IncrementalClassifier(Classifier, ImageClassifier):
    """The backbone, or its neck, gives one feature for each branch. Every branch has a head and a
    readout of its own, and their probabilities are averaged. It also takes the arguments of
    mmpretrain's ``ImageClassifier``; the protocol and the backbone set the head's size.

    Args:
        head: What gradients train.
        readout: A closed-form head. If there is one, it predicts, and ``head`` only trains.
        augments: Batch augmentations by name, which add virtual classes.
        train_cfg: mmpretrain's Mixup and CutMix, as ``dict(augments=[...], probs=[...])``.
        feature_widths: Makes each of the outputs a branch, of this width. Without it, a backbone
            that is not sar-mm's gives one branch: the spatial mean of its last output.
    """

    def __init__(
        self,
        phase_sizes: list[int],
        backbone: dict[str, Any],
        neck: dict[str, Any] | None = None,
        head: dict[str, Any] | None = None,
        readout: dict[str, Any] | None = None,
        augments: Mapping[str, dict[str, Any] | None] | None = None,
        feature_widths: list[int] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        train_cfg: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not head and not readout:
            raise ConfigError('A classifier needs a head or a readout.')
        if head:
            require_kind(head, GrowingHead, _HEADS)
        grey, colours = grey_preprocessor(data_preprocessor or {})
        if grey.get('type') in (None, 'ClsDataPreprocessor', 'mmpretrain.ClsDataPreprocessor'):
            grey.update(type='ChipPreprocessor')
        if blends := train_cfg or grey.get('batch_augments'):
            grey.update(batch_augments=blends)
        if blends or grey.get('to_onehot'):
            if any((augments or {}).values()):
                raise ConfigError('Virtual classes need plain labels, so no Mixup or CutMix.')
            grey.update(num_classes=sum(phase_sizes))
        network, examples = build_backbone(backbone, 'mmpretrain', colours)
        super().__init__(
            phase_sizes,
            backbone=network,
            neck=build_part(neck, 'mmpretrain') if neck else None,
            data_preprocessor=build_part(grey, 'mmpretrain'),
            **kwargs,
        )
        self.num_classes = sum(phase_sizes)
        widths = feature_widths or getattr(self.neck or network, 'out_channels', None)
        gives_maps = not neck and not feature_widths and backbone.get('out_indices') is not None
        self.pools_last_output = gives_maps or not isinstance(widths, (list, tuple))
        if self.pools_last_output:
            examples = examples or evaluated(network, blank_image(network))
            examples = evaluated(self.neck, tuple(examples)) if neck else examples
            widths = [_pooled(examples).shape[1]]

        def build(configs: list[Any], **arguments: Any) -> Any:
            arguments.update(num_classes=self.num_classes)
            return nn.ModuleList(build_part(c, 'mmpretrain', **arguments) for c in configs if c)

        def by_branch(config: dict[str, Any] | None) -> list[dict[str, Any]]:
            return [dict(config, in_channels=width) for width in widths or ()] if config else []

        self.augments = build(list((augments or {}).values()))
        num_virtual = sum(augment.num_virtual for augment in self.augments)
        self.heads = build(by_branch(head), num_old=sum(phase_sizes[:-1]), num_virtual=num_virtual)
        self.readouts = build(by_branch(readout))

    def extract_feat(self, inputs: Tensor, stage: str = 'neck') -> tuple[Tensor, ...]:
        features = super().extract_feat(inputs, stage)
        return (_pooled(features),) if self.pools_last_output and stage == 'neck' else features

    def outputs(self, inputs: Tensor) -> ChipOutputs:
        return self._outputs(self.heads[0], self.extract_feat(inputs)[0])

    @staticmethod
    def _outputs(head: Any, features: Tensor, labels: Tensor | None = None) -> ChipOutputs:
        return ChipOutputs(features.float(), head((features,)).float(), head.weight, labels)

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        labels = torch.cat([sample.gt_label for sample in data_samples])
        inputs, labels = self._augmented(inputs, labels)
        targets = labels
        if 'gt_score' in data_samples[0]:
            # A blended chip has a share of each class. Distillers see the largest as its label.
            targets = torch.stack([sample.gt_score for sample in data_samples]).float()
            labels = targets.argmax(1)
        branches = [
            (head, self._outputs(head, features, labels))
            for head, features in zip(self.heads, self.extract_feat(inputs), strict=True)
            if features is not None
        ]
        losses = [head.loss_by_logits(outputs.logits, targets) for head, outputs in branches]
        return dict(loss_cls=torch.stack(losses).sum(), **self.distil(inputs, branches[0][1]))

    def _augmented(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        all_inputs, all_labels, first_label = [inputs], [labels], self.num_classes
        for augment in self.augments:
            more_inputs, more_labels = augment(inputs, labels)
            all_inputs.append(more_inputs)
            all_labels.append(more_labels + first_label)
            first_label += augment.num_virtual
        return torch.cat(all_inputs), torch.cat(all_labels)

    @property
    def judges_novelty(self) -> bool:
        return any(getattr(readout, 'calibrate', False) for readout in self.readouts)

    @property
    def sees_whole_chip(self) -> bool:
        return not hasattr(self.backbone, 'branches')

    def classify_chips(self, inputs: Tensor) -> Classification:
        features = self._cached_features(inputs)
        return Classification(*self.classify(features), torch.cat(features, dim=1))

    def class_logits(self, inputs: Tensor) -> Tensor:
        features = self.extract_feat(inputs)
        if self.readouts:
            scores = [part.scale * part(x) for part, x in zip(self.readouts, features, strict=True)]
        else:
            scores = [head((x,)) for head, x in zip(self.heads, features, strict=True)]
        return torch.stack(scores).sum(0)

    def classify(self, features: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """B×C probabilities, and for each chip a familiarity that is negative if it is unknown.

        Only a readout can judge that: without one, familiarity is zero.
        """
        if self.readouts:
            pairs = [readout.judge(x) for readout, x in zip(self.readouts, features, strict=True)]
        else:
            logits = [head((x,)) for head, x in zip(self.heads, features, strict=True)]
            pairs = [(x.softmax(1), torch.zeros_like(x[:, 0])) for x in logits]
        probabilities, familiarity = (torch.stack(x).mean(0) for x in zip(*pairs, strict=True))
        return probabilities, familiarity

    def predict(
        self, inputs: Tensor, data_samples: list[DataSample] | None = None
    ) -> list[DataSample]:
        probabilities, familiarity = self.classify_chips(inputs)[:2]
        samples = data_samples or [DataSample() for _ in inputs]
        for sample, scores, known in zip(samples, probabilities, familiarity, strict=True):
            sample.set_pred_score(scores).set_pred_label(scores.argmax()).set_field(known, 'known')
        return samples

    def forward(
        self, inputs: Tensor, data_samples: list[DataSample] | None = None, mode: str = 'tensor'
    ) -> Any:
        if mode == 'tensor':
            return self.classify(self.extract_feat(inputs))[0]
        return super().forward(inputs, data_samples, mode)

    def _cached_features(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Closed-form phases leave the backbone alone, so a run extracts each test chip once."""
        cache = self.scoring_cache
        # Chips on a GPU would have to be copied back to be hashed.
        if cache is None or not self.readouts or not inputs.is_cpu:
            return self.extract_feat(inputs)
        if cache.get('owner') != self.identity:
            parts = [self.backbone, *([self.neck] if self.with_neck else [])]
            state = tensor_digest(*(t for part in parts for t in part.state_dict().values()))
            if cache.get('state') != (state, repr(parts)):
                cache.clear()
            cache.update(owner=self.identity, state=(state, repr(parts)))
        keys = [tensor_digest(chip) for chip in inputs]
        # Another thread may clear the cache, so each entry is read only once.
        rows: list[Any] = [cache.get(key) for key in keys]
        if fresh := [index for index, row in enumerate(rows) if row is None]:
            for index, *features in zip(fresh, *self.extract_feat(inputs[fresh]), strict=True):
                rows[index] = cache[keys[index]] = features
        return tuple(map(torch.stack, zip(*rows, strict=True)))
