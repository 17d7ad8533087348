"""Choosing a detector's magnification, tiles and pixel scaling from a user's scenes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sar_mm.apis.planning import choose_scaling, evenly, resized
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.samples import Sample
from sar_mm.imagery import Scene

SCENES_SEEN = 20
#: The detector's pyramid suits boxes between these lengths, in a crop and a tile of these sides.
SHORTEST_BOX, LONGEST_BOX, CROP, TILE = 14, 160, 192, 768


def plan_scenes(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for the recommended detector's first phase."""
    overviews = []
    for sample in evenly(samples, SCENES_SEEN):
        with Scene(sample.path) as scene:
            overviews.append(scene.overview())
    return {'scaling': choose_scaling(overviews), **plan_expert(samples, settings, [])}


def plan_expert(
    samples: Sequence[Sample], settings: Mapping[str, Any], earlier_zooms: Sequence[float]
) -> dict[str, Any]:
    """Overrides that fit one phase's expert to the size of its targets."""
    lengths = [max(b.x2 - b.x1, b.y2 - b.y1) for sample in samples for b in sample.boxes]
    typical, longest = np.quantile(lengths, [0.5, 0.95]).tolist()
    zoom = 1.0
    while zoom > 1 / 8 and zoom * longest > LONGEST_BOX:
        zoom /= 2
    while zoom < 4 and zoom * typical < SHORTEST_BOX and 2 * zoom * longest <= LONGEST_BOX:
        zoom *= 2
    zooms = [*earlier_zooms, zoom]
    overlap = 32 * math.ceil(1.25 * longest / 32)
    if earlier_zooms:
        overlap = max(overlap, settings['tiling']['overlap'])
    divisor = max(32, round(32 / min(zooms)))
    tile = divisor * math.ceil(max(TILE / max(zooms), 5 * overlap) / divisor)
    return {
        'model.zooms': zooms,
        'model.data_preprocessor.pad_size_divisor': divisor,
        'tiling': dict(tile=tile, overlap=overlap),
        'train_dataloader.dataset.tile': round(TILE / zoom),
        'test_dataloader.dataset.tile': 2 * tile,
        **resized(settings, 'CropRoundTarget', round(CROP / zoom)),
    }


def plan_more_scenes(
    samples: Sequence[Sample], settings: Mapping[str, Any], saved: ModelFile
) -> dict[str, Any]:
    """Overrides for a later phase of any detector."""
    if (model := settings['model'])['type'] != 'ExpertDetector':
        return {}
    zooms = model.get('zooms', [1.0])
    earlier = [zooms[min(index, len(zooms) - 1)] for index in range(len(saved.phases))]
    return plan_expert(samples, settings, earlier)
