"""``export``: a model and its preprocessing as one ONNX file, from amplitude to predictions."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from sar_mm import compat
from sar_mm.apis.outputs import output_path
from sar_mm.apis.predicting import CONFIDENT, require_score
from sar_mm.apis.predictor import Predictor
from sar_mm.datasets.transforms import CentreCrop
from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.files import atomic_write
from sar_mm.inference.tiling import SAME_IOU

OPSET = 17
METADATA_KEY = 'sar_mm'
#: How far ONNX Runtime's scores may lie from torch's, before an export is refused.
TOLERANCE = 0.01
_CURVES = dict(linear=lambda pixels: pixels, sqrt=torch.sqrt, log=torch.log1p)


def export(
    model: str | Path, out: str | Path, overwrite: bool = False, min_score: float = CONFIDENT
) -> Path:
    """Write a model as ONNX, with its class names and preprocessing, and give the file's path.

    Args:
        min_score: The least score of a detection that the graph keeps.
    """
    target = output_path(out, ['.onnx'], overwrite)
    if not (find_spec('onnx') and find_spec('onnxruntime')):
        raise ConfigError('Export needs two more packages: pip install onnx onnxruntime')
    require_score(min_score)
    source = Path(model).expanduser()
    if target.exists() and source.exists() and target.samefile(source):
        raise ConfigError(f'{target} is the model to export; name a new file.')
    predictor = Predictor(source)
    graph = _Scenes(predictor, min_score) if predictor.task == 'detection' else _Chips(predictor)
    try:
        content = _traced(graph.cpu().eval())
    except RuntimeError as error:
        cause = str(error).partition('\n')[0]
        raise ModelFileError(f'{source} has a part that ONNX cannot express: {cause}') from error
    _require_same_scores(graph, content, source)
    with atomic_write(target) as stream:
        stream.write(content)
    return target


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


class _Graph(nn.Module):
    """What ``Predictor`` does round a model, with tensors alone."""

    #: Each one's name, with the names of its axes that vary.
    inputs: dict[str, dict[int, str]]
    outputs: dict[str, dict[int, str]]

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.model, self.scaling = predictor.model, predictor.scaling
        self.absolute = self.scaling.reference == 'full-scale'
        self.metadata: dict[str, Any] = dict(
            task=predictor.task,
            classes=predictor.classes,
            phases=predictor.saved.phases,
            in_graph=dict(scaling=asdict(self.scaling), geometry=predictor.geometry),
            outside_graph={},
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


def _options(predictor: Predictor, step: str, *known: str) -> dict[str, Any] | None:
    """The options of the test pipeline's one geometric step, if it has one."""
    if not predictor.geometry:
        return None
    options = dict(predictor.geometry[0])
    name = options.pop('type').rpartition('.')[2]
    if len(predictor.geometry) > 1 or name != step or options.keys() - set(known):
        raise ModelFileError(
            f'The test pipeline has {predictor.geometry}, and export can express only one {step} '
            f'with {", ".join(known)}.'
        )
    return options


class _Chips(_Graph):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor)
        self.inputs = dict(amplitude={0: 'chips', 1: 'height', 2: 'width'})
        if self.absolute:
            self.inputs['full_scale'] = {}
        self.outputs = dict(probabilities={0: 'chips'}, unknown={0: 'chips'})
        options = _options(predictor, 'CentreCrop', 'size', 'fill', 'resize')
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


class _Scenes(_Graph):
    def __init__(self, predictor: Predictor, min_score: float) -> None:
        super().__init__(predictor)
        self.min_score = min_score
        level = 'full_scale' if self.absolute else 'level'
        self.inputs = {'amplitude': {0: 'height', 1: 'width'}, level: {}}
        self.outputs = {name: {0: 'targets'} for name in ('boxes', 'scores', 'labels', 'unknown')}
        self.resize = _options(predictor, 'Resize', 'scale', 'keep_ratio')
        self.metadata['in_graph'].update(min_score=min_score, same_target_iou=SAME_IOU)
        self.metadata['outside_graph'].update(tiling=predictor.tiling)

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
        rows = rows[nms(boxes[rows], scores[rows], SAME_IOU)]
        return boxes[rows], scores[rows], labels[rows], familiarity[rows] < 0


def _pattern(count: int, height: int, width: int) -> Tensor:
    """Speckle, with a bright bar in the middle."""
    amplitude = np.random.default_rng(0).rayleigh(15, (count, height, width))
    amplitude[:, height // 2 - 6 : height // 2 + 6, width // 2 - 16 : width // 2 + 16] *= 5
    return torch.from_numpy(amplitude).float()


def _traced(graph: _Graph) -> bytes:
    import onnx

    stream = io.BytesIO()
    with compat.traceable():
        # The tracer takes a second or two, and needs no help with sizes that depend on the data.
        torch.onnx.export(
            graph,
            graph.example(_pattern(2, 150, 170)),
            stream,  # type: ignore[arg-type]
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            dynamic_axes=graph.inputs | graph.outputs,
            opset_version=OPSET,
            dynamo=False,
        )
    proto = onnx.load_from_string(stream.getvalue())
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(graph.metadata)})
    return proto.SerializeToString()


def _require_same_scores(graph: _Graph, content: bytes, source: Path) -> None:
    """A trace silently freezes whatever Python computed from a size, so try another size."""
    import onnxruntime

    inputs = graph.example(_pattern(3, 201, 139))
    with torch.no_grad():
        wanted = dict(zip(graph.outputs, (x.numpy() for x in graph(*inputs)), strict=True))
    name = 'scores' if 'scores' in wanted else 'probabilities'
    refusal = f'{source} cannot be exported: its graph is wrong on an input of another size'
    try:
        session = onnxruntime.InferenceSession(content, providers=['CPUExecutionProvider'])
        feed = dict(zip(graph.inputs, (x.numpy() for x in inputs), strict=True))
        found, expected = session.run([name], feed)[0], wanted[name]
    except Exception as error:  # ONNX Runtime's errors share no base.
        raise ModelFileError(f'{refusal} ({error}).') from error
    if isinstance(graph, _Scenes):
        # Rounding may keep or drop a box at the threshold, but cannot move the best score.
        found, expected = (x.max(initial=graph.min_score) for x in (found, expected))
    if found.shape != expected.shape or not np.allclose(found, expected, 0, TOLERANCE):
        raise ModelFileError(f'{refusal}.')
