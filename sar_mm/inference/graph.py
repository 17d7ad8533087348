"""A model with its preprocessing as tensor operations alone, so that it can be traced."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from sar_mm.datasets.transforms import CentreCrop
from sar_mm.errors import ModelFileError
from sar_mm.inference.inferencer import Inferencer
from sar_mm.inference.tiling import SAME_IOU

#: Rotated neighbours can have much the same upright box, so only near copies are one target.
SAME_BOX_IOU = 0.9
_CURVES = dict(linear=lambda pixels: pixels, sqrt=torch.sqrt, log=torch.log1p)


def _size(pixels: Tensor) -> Tensor:
    """Height and width as a tensor, which a trace recomputes for each input."""
    return torch._shape_as_tensor(pixels)[-2:]


def _median(pixels: Tensor, counted: Tensor) -> Tensor:
    """B×1×1, from B×H×W; 1 for an image with no pixel that counts."""
    ordered = torch.where(counted, pixels, math.inf).flatten(1).sort(1).values
    count = counted.flatten(1).long().sum(1, keepdim=True)
    middle = ordered.gather(1, torch.cat([(count - 1).clamp(min=0), count], dim=1) // 2)
    return torch.where(count > 0, middle.mean(1, keepdim=True), 1.0)[:, None]


def _mean(pixels: Tensor, counted: Tensor) -> Tensor:
    total, count = (
        values.sum(2, keepdim=True).sum(1, keepdim=True)
        for values in (torch.where(counted, pixels, 0.0), counted.float())
    )
    return torch.where(count > 0, total / count, 1.0)


class Graph(nn.Module):
    """What ``Inferencer`` does around a model, with tensors alone."""

    #: Each one's name, with the names of its axes that vary.
    inputs: dict[str, dict[int, str]]
    outputs: dict[str, dict[int, str]]

    def __init__(self, inferencer: Inferencer) -> None:
        super().__init__()
        self.model, self.scaling = inferencer.model, inferencer.scaling
        self.absolute = self.scaling.reference == 'full-scale'
        self.metadata: dict[str, Any] = dict(
            task=inferencer.task,
            classes=inferencer.classes,
            phases=inferencer.saved.phases,
            in_graph=dict(scaling=asdict(self.scaling), geometry=inferencer.geometry),
            outside_graph=dict(spacing=(inferencer.saved.imagery or {}).get('spacing')),
        )

    def example(self, amplitude: Tensor) -> tuple[Tensor, ...]:
        """The graph's inputs, from a batch of 8-bit amplitude."""
        raise NotImplementedError

    def scaled(self, amplitude: Tensor, level: Tensor | None) -> Tensor:
        """As ``Scene.read``, for B×H×W."""
        has_data = amplitude < math.inf
        statistic = _mean if self.scaling.reference == 'mean' else _median
        clutter = statistic(amplitude, has_data & (amplitude > 0))
        level = clutter if level is None else torch.where(level > 0, level, clutter)
        amplitude = torch.where(has_data, amplitude, clutter if self.absolute else level)
        pixels = _CURVES[self.scaling.curve](amplitude / level)
        if self.scaling.ceiling is not None:
            pixels = pixels.clamp(max=float(self.scaling.ceiling))
        return self.scaling.gain * pixels

    def prepared(self, pixels: Tensor) -> Tensor:
        """As the model's data preprocessor, from B×H×W to B×1×H×W."""
        settings, inputs = self.model.data_preprocessor, pixels[:, None]
        if hasattr(settings, 'mean'):
            inputs = (inputs - settings.mean) / settings.std
        if settings.pad_size_divisor == 1:
            return inputs
        below, right = (-side % settings.pad_size_divisor for side in pixels.shape[1:])
        return F.pad(inputs, (0, right, 0, below), value=float(settings.pad_value))


def _options(inferencer: Inferencer, step: str, *known: str) -> dict[str, Any] | None:
    """The options of the test pipeline's one geometric step, if it has one."""
    if not inferencer.geometry:
        return None
    options = dict(inferencer.geometry[0])
    name = options.pop('type').rpartition('.')[2]
    if len(inferencer.geometry) > 1 or name != step or options.keys() - set(known):
        raise ModelFileError(
            f'The test pipeline has {inferencer.geometry}, and export can express only one {step} '
            f'with {", ".join(known)}.'
        )
    return options


class ChipGraph(Graph):
    def __init__(self, inferencer: Inferencer) -> None:
        super().__init__(inferencer)
        self.inputs = dict(amplitude={0: 'chips', 1: 'height', 2: 'width'})
        if self.absolute:
            self.inputs['full_scale'] = {}
        self.outputs = dict(probabilities={0: 'chips'}, unknown={0: 'chips'})
        options = _options(inferencer, 'CentreCrop', 'size', 'fill', 'resize')
        self.crop = crop = CentreCrop(**options) if options else None
        if crop and crop.resize != crop.size:
            # Resampling is linear and separable, so its answers to single lines are its matrix.
            lines = (np.outer(row, np.ones_like(row)) for row in np.eye(crop.size, dtype='float32'))
            answers = [crop(dict(img=line))['img'][:, 0] for line in lines]
            self.resampling = torch.from_numpy(np.stack(answers))

    def example(self, amplitude: Tensor) -> tuple[Tensor, ...]:
        return (amplitude, torch.tensor(255.0)) if self.absolute else (amplitude,)

    def cropped(self, pixels: Tensor, crop: CentreCrop) -> Tensor:
        size = _size(pixels)[:, None]
        lines = torch.arange(crop.size) + ((size - crop.size) / 2).floor().long()
        inside = (lines >= 0) & (lines < size)
        rows, columns = lines * inside.long()
        fill = _median(pixels, pixels >= 0) if crop.fill is None else torch.tensor(float(crop.fill))
        square = pixels.index_select(1, rows).index_select(2, columns)
        square = torch.where(inside[0, :, None] & inside[1], square, fill)
        return square if crop.resize == crop.size else self.resampling.T @ square @ self.resampling

    def forward(self, amplitude: Tensor, full_scale: Tensor | None = None) -> tuple[Tensor, ...]:
        pixels = self.scaled(amplitude, full_scale)
        inputs = self.prepared(self.cropped(pixels, self.crop) if self.crop else pixels)
        probabilities, familiarity, _ = self.model.classify_chips(inputs)
        return probabilities, familiarity < 0


class SceneGraph(Graph):
    def __init__(self, inferencer: Inferencer, min_score: float) -> None:
        super().__init__(inferencer)
        self.min_score = min_score
        level = 'full_scale' if self.absolute else 'level'
        self.inputs = {'amplitude': {0: 'height', 1: 'width'}, level: {}}
        self.outputs = {name: {0: 'targets'} for name in ('boxes', 'scores', 'labels', 'unknown')}
        self.rotated = inferencer.detector.rotated
        if self.rotated:
            self.outputs['corners'] = {0: 'targets'}
        self.resize = _options(inferencer, 'Resize', 'scale', 'keep_ratio')
        self.metadata['in_graph'].update(min_score=min_score, same_target_iou=SAME_IOU)
        self.metadata['outside_graph'].update(tiling=inferencer.tiling)

    def example(self, amplitude: Tensor) -> tuple[Tensor, ...]:
        return amplitude[0], torch.tensor(255.0 if self.absolute else 0.0)

    def resized(self, pixels: Tensor, options: Mapping[str, Any]) -> Tensor:
        """As mmdet's ``Resize``."""
        scale, size = np.broadcast_to(options['scale'], 2).tolist(), _size(pixels).double()
        if options.get('keep_ratio'):
            factor = torch.minimum(max(scale) / size.max(), min(scale) / size.min())
            width, height = (size * factor + 0.5).long().flip(0)
        else:
            width, height = scale
        return F.interpolate(pixels[None], (height, width), mode='bilinear')[0]

    def forward(self, amplitude: Tensor, level: Tensor) -> tuple[Tensor, ...]:
        pixels = self.scaled(amplitude[None], level)
        if self.resize:
            pixels = self.resized(pixels, self.resize)
        (found,) = self.model.detect(self.prepared(pixels), self.min_score)
        boxes, scores, labels, familiarity = found[:4]
        extent, seen = (_size(x).float()[[1, 0, 1, 0]] for x in (amplitude, pixels))
        boxes = (boxes * (extent / seen)).clamp(min=0).minimum(extent)
        rows = ((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])).nonzero()[:, 0]
        rows = rows[nms(boxes[rows], scores[rows], SAME_BOX_IOU if self.rotated else SAME_IOU)]
        corners = (found.corners[rows] * (extent / seen)[:2],) if self.rotated else ()
        return boxes[rows], scores[rows], labels[rows], familiarity[rows] < 0, *corners
