"""Choosing a detector's pixel scaling, validation and kind of training from a user's scenes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sar_mm.apis.planning import choose_scaling, evenly, resized
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.samples import Sample
from sar_mm.engine import shipped_config
from sar_mm.engine.phases import read_settings
from sar_mm.errors import DataError
from sar_mm.imagery import Scene

RECIPE, STOPPING = '_base_/recipes/recommended_detector.py', 'EarlyStoppingHook'
SCENES_SEEN = 20
#: Validation needs this many scenes with targets. It holds out between these numbers of them.
FEWEST_SCENES, HELD_OUT = 30, (5, 200)
#: An expert's pyramid suits boxes between these lengths, in a crop and a tile of these sides.
SHORTEST_BOX, LONGEST_BOX, CROP, TILE = 14, 160, 192, 768
#: No expert of an extended ``ExpertDetector`` sees a larger tile, after its magnification.
LARGEST_TILE = 1280


def plan_scenes(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for the recommended detector's first phase."""
    overviews = []
    for sample in evenly(samples, SCENES_SEEN):
        with Scene(sample.path) as scene:
            overviews.append(scene.overview())
    return {'scaling': choose_scaling(overviews), **_plan_validation(samples, settings)}


def plan_more_scenes(
    samples: Sequence[Sample], settings: Mapping[str, Any], saved: ModelFile
) -> dict[str, Any]:
    """Overrides for a later phase of any detector."""
    if (model := settings['model'])['type'] == 'ExpertDetector':
        zooms = model.get('zooms', [1.0])
        earlier = [zooms[min(index, len(zooms) - 1)] for index in range(len(saved.phases))]
        return _plan_expert(samples, settings, earlier)
    if model['type'] != 'RidgeDetector':
        return {}
    if all(name in saved.protocol for sample in samples for name in sample.taught_names):
        return {'train_cfg.type': 'ClosedFormLoop', **_plan_validation([], settings)}
    return {'train_cfg.type': 'EpochBasedTrainLoop', **_plan_validation(samples, settings)}


def _plan_validation(samples: Sequence[Sample], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A few scenes are all needed for training, and could not be scored reliably."""
    count = sum(bool(sample.taught_names) for sample in samples)
    hooks = [hook for hook in settings.get('custom_hooks', ()) if hook['type'] != STOPPING]
    if count < FEWEST_SCENES:
        return dict(val_cfg=None, custom_hooks=hooks)
    # An earlier lesson may have been too small for these, so they come from the recipe.
    recipe = read_settings(shipped_config(RECIPE))
    hooks += [hook for hook in recipe['custom_hooks'] if hook['type'] == STOPPING]
    held = min(max(recipe['val_share'] * count, HELD_OUT[0]), HELD_OUT[1])
    options = dict(recipe['val_cfg'], _delete_=True)
    return dict(val_cfg=options, val_share=round(held / count, 4), custom_hooks=hooks)


def _plan_expert(
    samples: Sequence[Sample], settings: Mapping[str, Any], earlier_zooms: Sequence[float]
) -> dict[str, Any]:
    """Overrides that fit a new expert of a version 1 model to the size of its targets."""
    boxes = [box for sample in samples for box in sample.boxes if not box.ignored]
    lengths = [max(box.x2 - box.x1, box.y2 - box.y1) for box in boxes]
    if not lengths:
        raise DataError(
            'This model was fitted with sar-mm 0.1, and its detector cannot learn from scenes '
            'that hold no target. Fit it again to get one that can.'
        )
    typical, longest = np.quantile(lengths, [0.5, 0.95]).tolist()
    zoom = 1.0
    while zoom > 1 / 8 and zoom * longest > LONGEST_BOX:
        zoom /= 2
    while zoom < 4 and zoom * typical < SHORTEST_BOX and 2 * zoom * longest <= LONGEST_BOX:
        zoom *= 2
    zooms = [*earlier_zooms, zoom]
    # An expert that shrinks the scene has a pass of its own, and its overlap shrinks with it.
    overlap = max(32 * math.ceil(1.25 * longest * min(zoom, 1) / 32), settings['tiling']['overlap'])
    magnified, divisor = max(*zooms, 1), max(32, round(32 / min(zooms)))
    side = min(max(TILE / magnified, 5 * overlap), LARGEST_TILE / magnified)
    tile = divisor * math.ceil(side / divisor)
    return {
        'model.zooms': zooms,
        'model.reduced_passes': True,
        'model.data_preprocessor.pad_size_divisor': divisor,
        'tiling': dict(tile=tile, overlap=min(overlap, tile // 3)),
        'train_dataloader.dataset.tile': round(TILE / zoom),
        **resized(settings, 'CropRoundTarget', round(CROP / zoom)),
    }
