"""Scoring how well a detector finds targets, whatever it calls them."""

from __future__ import annotations

from typing import Any

from sar_mm.evaluation.average_precision import SceneResult, coco_summary
from sar_mm.evaluation.metrics import MeanAP
from sar_mm.registry import METRICS


@METRICS.register_module()
class AnyClassAP(MeanAP):
    """COCO's ``AP``, ``AP50`` and ``AP75`` with all classes as one."""

    def compute_metrics(self, results: list[list[Any]]) -> dict[str, Any]:
        names = 'labels', 'true_labels', 'ignored_labels'
        scenes = [SceneResult(*arrays) for arrays in results]
        scenes = [s._replace(**{name: 0 * getattr(s, name) for name in names}) for s in scenes]
        if not any(len(scene.true_boxes) for scene in scenes):
            return dict.fromkeys(('AP', 'AP50', 'AP75'), 0.0)
        return coco_summary(scenes, 1)
