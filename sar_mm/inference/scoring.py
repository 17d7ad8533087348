"""A model's answers beside the true labels. Validation, tests and ``evaluate`` all use these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from sar_mm.datasets.samples import Box, Sample
from sar_mm.errors import DataError
from sar_mm.evaluation.average_precision import SceneResult
from sar_mm.imagery import image_size
from sar_mm.inference.inferencer import Inferencer
from sar_mm.polygons import upright_corners

Result = TypeVar('Result')


def readable(results: Iterable[Result | DataError]) -> Iterator[Result]:
    """The results, stopping at the first image that cannot be read."""
    for result in results:
        if isinstance(result, DataError):
            raise result
        yield result


def scene_results(inferencer: Inferencer, samples: Sequence[Sample]) -> list[SceneResult]:
    """Detections and truth for whole scenes. Boxes of classes that the model lacks are left out.

    Rotated boxes are compared as such if the model and the labels both have them.
    """
    protocol = inferencer.saved.protocol
    rotated = inferencer.detector.rotated and any(b.corners for s in samples for b in s.boxes)

    def arrays(boxes: Sequence[Box]) -> tuple[np.ndarray, np.ndarray]:
        upright = np.array([box[1:5] for box in boxes], dtype=float).reshape(-1, 4)
        return upright, np.array([protocol.index(box.name) for box in boxes], dtype=int)

    results = []
    detections = readable(inferencer.detect_for_scoring([sample.path for sample in samples]))
    for sample, found in zip(samples, detections, strict=True):
        known = [box for box in sample.boxes if box.name in protocol]
        targets = [box for box in known if not box.ignored]
        result = SceneResult(
            *found[:3],
            *arrays(targets),
            *arrays([box for box in known if box.ignored]),
            megapixels=float(np.prod(sample.size or image_size(sample.path))) / 1e6,
        )
        if rotated:
            corners = upright_corners(result.true_boxes)
            for row, box in zip(corners, targets, strict=True):
                row[:] = box.corners or row
            result = result._replace(corners=found.corners, true_corners=corners)
        results.append(result)
    return results
