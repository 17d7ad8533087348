"""Converting the content of an older model file to today's format."""

from __future__ import annotations

from typing import Any

from sar_mm.files import data_digest

#: A larger tile, after an expert's magnification, needs more than about 2 GB.
LARGEST_TILE, SMALLER_TILE = 2048, 1280


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 recorded no lessons and no imagery, so each phase becomes a bare lesson."""
    # Equal training times tell that two files share a phase.
    times = [*content['seconds'], *[None] * len(content['phases'])]
    lessons = [
        dict(id=data_digest([names, seconds])[:16], date=None, counts=dict.fromkeys(names))
        for names, seconds in zip(content['phases'], times, strict=False)
    ]
    config = content['config']
    if content['task'] == 'detection' and (limits := config['model'].get('test_cfg')):
        # Version 1 predicted with no limit on the number of boxes, and always with plain NMS.
        nms = dict(type='nms', iou_threshold=limits['nms']['iou_threshold'])
        config['model']['test_cfg'] = dict(score_thr=limits.get('score_thr', 0.05), nms=nms)
    if config['model'].get('type') == 'ExpertDetector' and 'tiling' in config:
        _limit_tiles(config)
    return dict(content, imagery=None, lessons=lessons, predict_only=False)


def _limit_tiles(config: dict[str, Any]) -> None:
    """Version 1 grew the tiles with the targets. Large targets now get a pass of their own."""
    model = config['model']
    zooms = model.get('zooms', [1.0])
    magnified = max(*zooms, 1)
    if min(zooms) < 1 and config['tiling']['tile'] * magnified > LARGEST_TILE:
        tile = int(SMALLER_TILE / magnified)
        config['tiling'] = dict(tile=tile, overlap=tile // 4, whole=int(LARGEST_TILE / magnified))
        model['reduced_passes'] = True
