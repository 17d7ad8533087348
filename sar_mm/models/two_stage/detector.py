"""A detector that cannot forget: frozen heads propose boxes, and sums decide what they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self, cast

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor, nn

from sar_mm.errors import ConfigError
from sar_mm.models.interface import Detections, Detector, ModelState, Part
from sar_mm.models.two_stage import geometry
from sar_mm.models.two_stage.box_classifier import BoxClassifier, cut_chips
from sar_mm.models.two_stage.centres import centre_loss, highest_peaks, read_peaks
from sar_mm.models.two_stage.layers import log_scaled
from sar_mm.models.two_stage.network import COARSEST_STRIDE, Head, Maps, Neck, lengths_at
from sar_mm.models.two_stage.pooling import PooledMaps
from sar_mm.models.two_stage.refiner import refiner_loss
from sar_mm.registry import MODELS

#: The refiner trains on this many boxes for each crop.
BOXES_PER_CROP = 4
#: Lower peaks are many and almost never right, so only a very low threshold admits them.
LOWEST_PEAK, VERY_LOW_SCORE = 0.04, 0.01
#: A lesson whose best F1 score is below this has taught nothing useful.
USELESS_BELOW = 0.25
#: Smaller images take little time, and are always computed in float32.
FAST_FROM_PIXELS = 512**2
DEFAULT_TEST_CFG = dict(score_thr=0.01, iou_threshold=0.45, max_per_img=1000)


class Candidates(NamedTuple):
    """Classified boxes before non-maximum suppression, with the fields of ``Detections``."""

    scores: Tensor
    labels: Tensor
    familiarity: Tensor
    corners: Tensor
    embeddings: Tensor


@MODELS.register_module()
class RidgeDetector(Detector, BaseModel):
    """The first phase trains a trunk and a neck, which never change again. Each phase with a new
    class trains one small head. Every phase adds its boxes to the box classifier's sums.

    It takes amplitude divided by the scene's mean, and needs the step ``TeachBoxes``.

    Args:
        trunk: A backbone with maps of stride 4, 8 and 16.
        width: The channels of the neck and of the first head.
        later_width: The channels of each later head.
        refiner_width: The channels of the first layers of each head's refiner.
        verifier_width: The number of random features that tell targets from background.
        recogniser_width: The number that tell classes apart.
        spare_heads: Heads whose phase no longer has a class of its own. ``edit`` sets it.
        test_cfg: ``score_thr``, the lowest score that is evaluated; ``iou_threshold``, for NMS;
            ``max_per_img``, the most boxes that one head proposes in one tile.
    """

    threshold: Tensor
    #: Run the network on large images in bfloat16. ``optimise_for_inference`` sets it.
    fast_tiles = False

    def __init__(
        self,
        phase_sizes: list[int],
        trunk: dict[str, Any],
        width: int = 64,
        later_width: int = 48,
        refiner_width: int = 32,
        verifier_width: int = 2048,
        recogniser_width: int = 4096,
        spare_heads: int = 0,
        test_cfg: Mapping[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        preprocessor = data_preprocessor or dict(type='mmengine.ImgDataPreprocessor')
        super().__init__(phase_sizes, data_preprocessor=preprocessor, **kwargs)
        if self.distillers:
            raise ConfigError('RidgeDetector changes no old weight, so it takes no distillers.')
        if unknown := (test_cfg or {}).keys() - DEFAULT_TEST_CFG.keys():
            raise ConfigError(f"RidgeDetector's test_cfg has no option {min(unknown)}.")
        self.test_cfg: dict[str, Any] = {**DEFAULT_TEST_CFG, **(test_cfg or {})}
        self.trunk = MODELS.build(trunk)
        self.neck = Neck(self.trunk.out_channels, width)
        channels, classes = [*self.trunk.out_channels, width], sum(phase_sizes)
        self.heads = nn.ModuleList(
            Head(channels, later_width if index else width, refiner_width, classes, first=not index)
            for index in range(sum(map(bool, phase_sizes)) + spare_heads)
        )
        self.boxes = BoxClassifier(sum(channels), classes, verifier_width, recogniser_width)
        self.register_buffer('threshold', torch.tensor(super().default_min_score))
        for part in self._frozen():
            part.requires_grad_(False)

    @property
    def all_heads(self) -> list[Head]:
        return cast(list[Head], list(self.heads))

    @property
    def new_head(self) -> Head | None:
        """The head that the last phase added, if it added one."""
        return self.all_heads[-1] if self.phase_sizes[-1] else None

    def _frozen(self) -> list[nn.Module]:
        heads = [head for head in self.heads if head is not self.new_head]
        return [self.boxes, *heads, *([self.trunk, self.neck] if self.phase_sizes[1:] else [])]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen():
            part.eval()
        return self

    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        """A head that the saved model lacks keeps its initial weights, but starts from the first
        head's refiner.
        """
        newest = f'heads.{len(self.heads) - 1}.'
        fresh = {name: value for name, value in self.weights().items() if name.startswith(newest)}
        for name in fresh:
            if name.startswith(f'{newest}refiner.'):
                fresh[name] = weights[name.replace(newest, 'heads.0.')]
        super().inherit({**fresh, **weights} if self.new_head else weights)

    def maps(self, images: Tensor) -> Maps:
        """The shared maps of a B×1×H×W batch of any size."""
        spare = [(COARSEST_STRIDE - 1) * side % COARSEST_STRIDE for side in images.shape[2:]]
        stages = self.trunk(log_scaled(F.pad(images, (0, spare[1], 0, spare[0]))))
        return Maps._make([*stages, self.neck(*stages)])

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = 'tensor') -> Any:
        if mode == 'predict':
            found = self.detect(inputs, self.scoring_min_score)
            for sample, one in zip(data_samples, found, strict=True):
                sample.pred_instances = InstanceData(
                    bboxes=one.boxes, scores=one.scores, labels=one.labels, corners=one.corners
                )
            return data_samples
        head = self.all_heads[-1]
        outputs = head(self.maps(inputs))
        if mode == 'tensor':
            return outputs
        corners, ignored = (torch.cat(data_samples[key]) for key in ('corners', 'ignored'))
        counts = torch.tensor(list(map(len, data_samples['ignored'])))
        images = torch.repeat_interleave(counts).to(inputs.device)
        with torch.autocast(inputs.device.type, enabled=False):
            targets = geometry.shapes_of(corners), images, ignored
            losses = centre_loss(outputs, *targets, head.rotated)
            peaks = highest_peaks(outputs.detach(), head.rotated, BOXES_PER_CROP)
        return losses | refiner_loss(head.refiner, inputs, peaks, targets, head.rotated)

    def _active_heads(self) -> list[Head]:
        # While a head is trained, validation is to score that head alone.
        training = [head for head in self.all_heads if not head.classified]
        return training or [head for head in self.all_heads if head.covers.any()]

    @property
    def rotated(self) -> bool:
        return any(head.rotated for head in self._active_heads())

    @property
    def reductions(self) -> tuple[int, ...]:
        return tuple(sorted({r for head in self._active_heads() for r in head.reductions}))

    @property
    def default_min_score(self) -> float:
        return round(self.threshold.item(), 3)

    @property
    def judges_novelty(self) -> bool:
        return True

    def warnings(self) -> list[str]:
        lesson = self.memory.get('lessons', [{}])[-1]
        if lesson.get('f1', 1) >= USELESS_BELOW:
            return []
        scenes = 'held-out' if lesson['validated'] else 'its own training'
        return [
            f'The model has learned nothing useful from this data: on {scenes} scenes its best F1 '
            f'score is {lesson["f1"]:.2f}. Check that the boxes lie on the targets and that every '
            'target is labelled, or add more scenes.'
        ]

    def detect(self, images: Tensor, min_score: float) -> list[Detections]:
        levels = [
            self._candidates(shrunk(images, r), min_score, r, scale=r) for r in self.reductions
        ]
        return [self._suppress([*chain(*parts)]) for parts in zip(*levels, strict=True)]

    def detect_reduced(self, images: Tensor, min_score: float, reduction: int) -> list[Detections]:
        return list(map(self._suppress, self._candidates(images, min_score, reduction)))

    def box_embeddings(self, image: Tensor, boxes: Tensor) -> Tensor:
        return self.boxes.embed(cut_chips(image, boxes))

    def propose(
        self, head: Head, maps: Maps, reduction: int, lowest: Tensor | float, most: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """For each image, the corners and heights of a head's peaks that belong to this level."""
        shortest, longest = lengths_at(reduction, head.reductions)
        with torch.autocast('cpu', enabled=maps.neck.dtype == torch.bfloat16):
            batch = head(maps)
        for outputs in batch.split(1):
            shapes, heights = read_peaks(outputs[0], head.rotated, lowest, most)
            lengths = geometry.axes_of(shapes)[1][:, 0]
            rows = ((lengths >= shortest) & (lengths <= longest)).nonzero()[:, 0]
            yield geometry.corners_of(shapes[rows]), heights[rows]

    def _candidates(
        self, images: Tensor, min_score: float, reduction: int, scale: int = 1
    ) -> list[list[Candidates]]:
        """For each image, one entry for each head that works at this level."""
        with self._network_precision(images):
            maps = self.maps(images)
        pooled = [PooledMaps(Maps(*own)) for own in zip(*(x.split(1) for x in maps), strict=True)]
        by_image: list[list[Candidates]] = [[] for _ in range(len(images))]
        for head in self._active_heads():
            if reduction in head.reductions:
                slope, intercept = head.calibration.unbind()
                # A lower raw score cannot reach min_score, and none is higher than its peak.
                floor = ((_logit(slope.new_ones(()) * min_score) - intercept) / slope).sigmoid()
                lowest = floor.clamp(min=LOWEST_PEAK * min(min_score / VERY_LOW_SCORE, 1))
                most = self.test_cfg['max_per_img']
                for index, peaks in enumerate(self.propose(head, maps, reduction, lowest, most)):
                    image = images[index : index + 1]
                    found = self._classify(head, image, pooled[index], *peaks, floor)
                    corners = (found.corners + head.shift / reduction) * scale
                    by_image[index].append(found._replace(corners=corners))
        return by_image

    def _network_precision(self, images: Tensor) -> torch.autocast:
        large = not torch.jit.is_tracing() and images[0].numel() >= FAST_FROM_PIXELS
        return torch.autocast('cpu', enabled=self.fast_tiles and large and images.is_cpu)

    def _classify(
        self,
        head: Head,
        image: Tensor,
        maps: PooledMaps,
        corners: Tensor,
        heights: Tensor,
        floor: Tensor,
    ) -> Candidates:
        if not head.classified:
            corners, quality = head.refine(image, corners)
            scores, labels = (heights * quality).sqrt(), head.covers.argmax().expand(len(heights))
            return Candidates(scores, labels, 0 * heights, corners, corners[:, 0, :0])
        # Each step is dearer than the one before, and sees only the boxes that can still pass.
        evidence, chances = self.boxes.verify(maps.of(geometry.envelopes(corners)))
        scores = heights.sqrt()[:, None] * chances * head.covers
        passed = (scores.amax(1) > floor).nonzero()[:, 0]
        corners, quality = head.refine(image, corners[passed])
        scores = scores[passed] * quality.sqrt()[:, None]
        evidence, heights = evidence[passed], heights[passed]
        passed = (scores.amax(1) > floor).nonzero()[:, 0]
        embeddings = self.box_embeddings(image, geometry.envelopes(corners[passed]))
        probabilities, familiarity = self.boxes.recognise(embeddings, evidence[passed])
        scores = torch.minimum(scores[passed] * probabilities, heights[passed, None])
        rows, labels = (scores > floor).nonzero().unbind(1)
        slope, intercept = head.calibration.unbind()
        scores = (slope * _logit(scores[rows, labels]) + intercept).sigmoid()
        corners = corners[passed[rows]]
        return Candidates(scores, labels, familiarity[rows], corners, embeddings[rows])

    def _suppress(self, parts: Sequence[Candidates]) -> Detections:
        found = Candidates(*map(torch.cat, zip(*parts, strict=True)))
        iou = self.test_cfg['iou_threshold']
        kept = geometry.survivors(found.corners, found.scores, found.labels, iou)
        found = Candidates(*(column[kept] for column in found))
        return Detections(geometry.envelopes(found.corners), *found)

    @property
    def learns_as_sums(self) -> bool:
        return True

    def combine(self, parts: Sequence[Part], phase_sizes: list[int]) -> ModelState:
        from sar_mm.models.two_stage.editing import combine

        return combine(parts, phase_sizes)

    def unlearn(self, context: Any, phase: int) -> None:
        from sar_mm.models.two_stage.editing import unlearn

        unlearn(self, context.dataset, phase)


def shrunk(images: Tensor, reduction: int) -> Tensor:
    """The means of square blocks of pixels. The last row and column are repeated to fill them."""
    if reduction == 1:
        return images
    return F.avg_pool2d(F.pad(images, (0, reduction - 1) * 2, mode='replicate'), reduction)


def _logit(probabilities: Tensor) -> Tensor:
    probabilities = probabilities.clamp(1e-6, 1 - 1e-6)
    return (probabilities / (1 - probabilities)).log()
