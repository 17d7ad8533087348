"""``export``: a model for prediction only, as ONNX or as a model file with no statistics."""

from __future__ import annotations

import io
import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sar_mm import compat
from sar_mm.apis.outputs import output_path, require_new_file
from sar_mm.apis.predictor import require_score
from sar_mm.checkpoint import ModelFile
from sar_mm.engine.stored import stored_settings
from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.files import atomic_write
from sar_mm.inference import Inferencer
from sar_mm.inference.graph import ChipGraph, Graph, SceneGraph

OPSET = 17
METADATA_KEY = 'sar_mm'
#: How far ONNX Runtime's scores may lie from torch's, before an export is refused.
TOLERANCE = 0.01


def export(
    model: str | Path, out: str | Path, overwrite: bool = False, min_score: float | None = None
) -> Path:
    """Write a model for prediction only, without the statistics that it learns from.

    Args:
        model: A model file.
        out: A ``.onnx`` file, which includes the preprocessing, or a ``.pth`` model file.
        overwrite: Replace ``out`` if it exists.
        min_score: The lowest score that an ONNX detector keeps. By default, its own threshold.

    Returns:
        The new file's path.

    Raises:
        ModelFileError: The model has a part that ONNX cannot express.
    """
    target, source = output_path(out, ['.onnx', '.pth'], overwrite), Path(model).expanduser()
    require_new_file(target, [source], 'the model to export')
    as_onnx = target.suffix.lower() == '.onnx'
    if as_onnx and not (find_spec('onnx') and find_spec('onnxruntime')):
        raise ConfigError('Export needs two more packages: pip install onnx onnxruntime')
    saved = ModelFile.load(source)
    if min_score is not None:
        require_score(min_score)
        if not as_onnx or saved.task != 'detection':
            raise ConfigError('--min-score applies only to a detector that is exported as ONNX.')
    if as_onnx:
        content = _as_onnx(Inferencer(saved, 'cpu'), min_score, source)
        with atomic_write(target, overwrite) as stream:
            stream.write(content)
    else:
        lessons = [replace(lesson, id='', salt='', digests={}) for lesson in saved.lessons]
        config = stored_settings(saved.config)
        light = replace(saved, config=config, memory={}, lessons=lessons, predict_only=True)
        light.save(target, overwrite)
    return target


def _as_onnx(inferencer: Inferencer, min_score: float | None, source: Path) -> bytes:
    if inferencer.task == 'detection':
        threshold = inferencer.detector.default_min_score if min_score is None else min_score
        graph: Graph = SceneGraph(inferencer, threshold)
    else:
        graph = ChipGraph(inferencer)
    try:
        content = _traced(graph.eval())
    except RuntimeError as error:
        cause = str(error).partition('\n')[0]
        raise ModelFileError(f'{source} has a part that ONNX cannot express: {cause}') from error
    _require_same_scores(graph, content, source)
    return content


def _pattern(count: int, height: int, width: int) -> Tensor:
    """Speckle, with a bright bar in the middle."""
    amplitude = np.random.default_rng(0).rayleigh(15, (count, height, width))
    amplitude[:, height // 2 - 6 : height // 2 + 6, width // 2 - 16 : width // 2 + 16] *= 5
    return torch.from_numpy(amplitude).float()


def _traced(graph: Graph) -> bytes:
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


def _require_same_scores(graph: Graph, content: bytes, source: Path) -> None:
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
    if isinstance(graph, SceneGraph):
        # Rounding may keep or drop a box at the threshold, but cannot move the best score.
        found, expected = (x.max(initial=graph.min_score) for x in (found, expected))
    if found.shape != expected.shape or not np.allclose(found, expected, 0, TOLERANCE):
        raise ModelFileError(f'{refusal}.')
