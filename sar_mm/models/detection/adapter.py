"""What turns one of mmdet's dense heads into a head that learns classes in phases."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from mmdet.models.utils import unpack_gt_instances
from mmdet.structures import DetDataSample
from mmdet.utils import reduce_mean
from mmengine import DefaultScope
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn.functional import softplus

from sar_mm.errors import ConfigError
from sar_mm.models.detection.assignment import inside
from sar_mm.models.outputs import DenseOutputs
from sar_mm.registry import MODELS, SCOPE

# A logit this low costs nothing under any sigmoid loss.
_ABSENT = -1e4


class HeadAdapter(nn.Module):
    """Mix it in ahead of an mmdet head that has a class tower and a box tower.

    A new phase's scenes may hold old targets with no label. So its labels train only the new
    outputs, and the old outputs never learn that those targets are background.

    Args:
        train_old_outputs: Train every output on the labels, as plain fine-tuning does.
        exclusion_weight: The weight of a loss that the papers lack: a target labelled as a new
            class is none of the old ones. It matters where new classes look like old ones.
    """

    #: The name of the convolution whose rows are the classes, for one anchor after another.
    class_layer: str
    #: Whether each side of a box is a distribution over distances.
    has_box_distributions = False
    #: Whether ``bbox_coder`` decodes the offsets. If not, they are distances in strides.
    has_anchor_offsets = False

    if TYPE_CHECKING:
        # The untyped mmdet head brings attributes of its own.
        def __getattr__(self, name: str) -> Any: ...

    def __init__(
        self, train_old_outputs: bool = False, exclusion_weight: float = 0.0, **kwargs: Any
    ) -> None:
        for key, value in kwargs.items():
            if key.startswith('loss_') and value['type'] in MODELS.module_dict:
                kwargs[key] = dict(value, _scope_=SCOPE)
        with DefaultScope.overwrite_default_scope('mmdet'):
            super().__init__(**kwargs)
        self.train_old_outputs, self.exclusion_weight = train_old_outputs, exclusion_weight
        if not self.use_sigmoid_cls or getattr(self.loss_cls, 'custom_cls_channels', False):
            raise ConfigError(
                'Learning in phases needs one sigmoid output for each class: give the head a '
                'loss_cls with use_sigmoid=True, such as FocalLoss.'
            )

    @property
    def class_rows(self) -> dict[str, int]:
        """The weights that hold the classes, each with its number of rows for one class."""
        layer = self.get_submodule(self.class_layer)
        names = dict(layer.named_parameters(self.class_layer))
        return dict.fromkeys(names, self.num_base_priors)

    def level_outputs(self, class_map: Tensor, box_map: Tensor, level: int) -> dict[str, Tensor]:
        """One level's maps after the towers, by the name of their ``DenseOutputs`` field."""
        raise NotImplementedError

    def anchors(self, sizes: Sequence[torch.Size], device: torch.device) -> list[Tensor]:
        return self.prior_generator.grid_priors(sizes, device=device)

    def assign(
        self, sizes: Sequence[torch.Size], samples: Sequence[DetDataSample]
    ) -> tuple[Any, list[Tensor]]:
        """What mmdet's ``get_targets`` returns, and each level's labels within that."""
        instances, ignored, metas = unpack_gt_instances(samples)
        anchors, valid = self.get_anchors(sizes, metas, instances[0].labels.device)
        targets = self.get_targets(anchors, valid, instances, metas, ignored)
        return targets, targets[-5]

    def regression_for_loss(self, outputs: DenseOutputs) -> list[Tensor]:
        """The B×N×K values that mmdet's ``loss_by_feat`` takes after the class logits."""
        values = outputs.offsets, outputs.centerness
        return [value for value in values if value is not None]

    def outputs(self, features: Sequence[Tensor]) -> DenseOutputs:
        """Run the head on a pyramid's maps."""
        towers, levels = [], []
        for level, maps in enumerate(features):
            class_map = box_map = maps
            for class_conv, box_conv in zip(self.cls_convs, self.reg_convs, strict=True):
                class_map, box_map = class_conv(class_map), box_conv(box_map)
            towers += [class_map, box_map]
            levels.append(self.level_outputs(class_map, box_map, level))
        fields: dict[str, Any] = {
            name: torch.cat([self._by_anchor(level[name]) for level in levels], dim=1).float()
            for name in levels[0]
        }
        box_logits = fields.pop('box_logits', None)
        anchors = self.anchors([maps.shape[-2:] for maps in features], features[0].device)
        strides = [
            torch.full_like(level[:, 0], stride)
            for level, (stride, _) in zip(anchors, self.prior_generator.strides, strict=True)
        ]
        return DenseOutputs(
            features=list(features),
            towers=towers,
            box_logits=None if box_logits is None else box_logits.unflatten(-1, (4, -1)),
            anchors=torch.cat(anchors),
            strides=torch.cat(strides),
            anchors_per_location=self.num_base_priors,
            **fields,
        )

    def _by_anchor(self, maps: Tensor) -> Tensor:
        width = int(maps.shape[1]) // self.num_base_priors
        return maps.permute(0, 2, 3, 1).reshape(maps.shape[0], -1, width)

    def loss_by_outputs(
        self, outputs: DenseOutputs, samples: Sequence[DetDataSample], taught: Sequence[int]
    ) -> dict[str, Any]:
        """mmdet's own assignment and losses for the ``taught`` classes, and the exclusion loss."""
        sizes = [maps.shape[-2:] for maps in outputs.features]
        targets, labels = self.assign(sizes, samples)
        positive = torch.cat([x.view(len(samples), -1) for x in labels], 1) < self.num_classes
        is_taught = self.taught_mask(taught, positive.device)
        ignored = self.in_ignored_boxes(outputs.points, samples) & ~positive
        logits = outputs.logits.masked_fill(ignored[..., None] | ~is_taught, _ABSENT)

        def by_level(values: Tensor) -> list[Tensor]:
            levels = zip(values.split(outputs.level_sizes, 1), sizes, strict=True)
            return [x.reshape(len(x), *size, -1).permute(0, 3, 1, 2) for x, size in levels]

        # mmdet's loss starts by assigning targets, which has been done above.
        head = copy.copy(self)
        vars(head)['get_targets'] = lambda *args, **kwargs: targets
        instances, _, metas = unpack_gt_instances(samples)
        maps = map(by_level, [logits, *self.regression_for_loss(outputs)])
        losses = head.loss_by_feat(*maps, instances, metas)
        return {**losses, **self.exclusion_loss(outputs.logits, positive, taught)}

    def taught_mask(self, taught: Sequence[int], device: torch.device) -> Tensor:
        """For each class, whether this phase's labels train its output."""
        flags = [self.train_old_outputs or label in taught for label in range(self.num_classes)]
        return torch.tensor(flags, device=device)

    def exclusion_loss(
        self, logits: Tensor, positive: Tensor, taught: Sequence[int]
    ) -> dict[str, Tensor]:
        """A focal loss on the other classes' outputs, at the B×N ``positive`` anchors alone."""
        others = [label for label in range(self.num_classes) if label not in taught]
        if not self.exclusion_weight or self.train_old_outputs or not others:
            return {}
        old = logits[positive][:, others]
        focal = softplus(old) * old.sigmoid() ** getattr(self.loss_cls, 'beta', 2.0)
        count = reduce_mean(positive.sum(1).clamp(min=1).sum().float())
        return dict(loss_exclusion=self.exclusion_weight * focal.sum() / count)

    @staticmethod
    def in_ignored_boxes(points: Tensor, samples: Sequence[DetDataSample]) -> Tensor:
        """B×N, true for the points that lie in a box that is neither trained on nor scored."""
        ignored = points.new_zeros(len(samples), len(points), dtype=torch.bool)
        for row, sample in zip(ignored, samples, strict=True):
            if len(sample.get('ignored_instances', ())):
                row |= inside(points, sample.ignored_instances.bboxes[:, None]).any(0)
        return ignored

    def class_target(self, labels: Tensor) -> Any:
        """Labels in the form in which the head gives them to ``loss_cls``."""
        return labels

    def check_settings(self) -> None:
        """Try the assigner and the class loss on one box, since mmdet builds any pairing.

        Raises:
            ConfigError: One of them cannot work with this head.
        """
        sample = DetDataSample(metainfo=dict(img_shape=(512, 512), pad_shape=(512, 512)))
        labels = torch.zeros(1, dtype=torch.long)
        boxes = torch.tensor([[200.0, 200.0, 264.0, 264.0]])
        sample.gt_instances = InstanceData(bboxes=boxes, labels=labels)
        sizes = [torch.Size([-(-512 // side)] * 2) for side, _ in self.prior_generator.strides]
        logits = torch.zeros(1, self.num_classes)
        trials = {
            f'train_cfg {dict(self.train_cfg or {})}': lambda: self.assign(sizes, [sample]),
            type(self.loss_cls).__name__: lambda: copy.deepcopy(self.loss_cls)(
                logits, self.class_target(labels), torch.ones(1), avg_factor=1
            ),
        }
        for part, trial in trials.items():
            try:
                with torch.random.fork_rng(devices=[]):
                    trial()
            except (TypeError, AttributeError, AssertionError, ValueError, RuntimeError) as error:
                name = type(self).__name__.removeprefix('Incremental')
                raise ConfigError(f'{name} cannot be trained with {part}: {error!r}') from error
