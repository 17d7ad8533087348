"""ATSS target assignment for a whole batch at once."""

from __future__ import annotations

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

BACKGROUND = -1
NEAR_BEST = 0.9


def inside(points: Tensor, boxes: Tensor) -> Tensor:
    """Whether each point lies within its box; the two broadcast."""
    return torch.cat([points - boxes[..., :2], boxes[..., 2:] - points], -1).amin(-1) > 0.01


def assign_atss(
    anchors: Tensor,
    level_sizes: list[int],
    valid: Tensor,
    boxes: Tensor,
    images: Tensor,
    topk: int,
    finest_stride: float | None = None,
) -> Tensor:
    """For each of B×N locations, the index of its box or ``BACKGROUND``.

    Args:
        valid: B×N, false in an image's padding.
        boxes: M×4, the boxes of every image.
        images: M, the image that each box is in.
        finest_stride: Given this, no box goes without a location. One that is thinner reaches
            out to the nearest, and the threshold stays below each box's best overlap.
    """
    assigned = torch.full((valid.numel(),), BACKGROUND, device=valid.device)
    if not len(boxes):
        return assigned.view_as(valid)
    points = (anchors[:, :2] + anchors[:, 2:]) / 2
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    distances = (centres[:, :1] - points[:, 0]).square() + (centres[:, 1:] - points[:, 1]).square()
    distances.masked_fill_(~valid[images], torch.inf)

    nearest, start = [], 0
    for level in distances.split(level_sizes, dim=1):
        nearest.append(level.topk(min(topk, level.shape[1]), largest=False).indices + start)
        start += level.shape[1]
    candidates = torch.cat(nearest, dim=1)

    overlaps = bbox_overlaps(anchors[candidates], boxes[:, None])[..., 0]
    overlaps = overlaps.masked_fill(distances.gather(1, candidates).isinf(), torch.nan)
    mean = overlaps.nanmean(1, keepdim=True)
    count = overlaps.isfinite().sum(1, keepdim=True)
    spread = ((overlaps - mean).square().nansum(1, keepdim=True) / (count - 1)).sqrt()
    slack = (1.01 * (finest_stride or 0) - (boxes[:, 2:] - boxes[:, :2])).clamp(min=0) / 2
    reach = boxes + torch.cat([-slack, slack], dim=1)
    within, threshold = inside(points[candidates], reach[:, None]), mean + spread
    if finest_stride:
        best_within = (overlaps * within).nan_to_num().amax(1, keepdim=True)
        threshold = threshold.minimum(NEAR_BEST * best_within)
    positive = (overlaps >= threshold) & within

    # A location that several boxes claim goes to the one that it overlaps most.
    owners = positive.nonzero()[:, 0]
    locations = images[owners] * valid.shape[1] + candidates[positive]
    claims = overlaps[positive]
    best = claims.new_zeros(valid.numel()).scatter_reduce(0, locations, claims, 'amax')
    wins = claims == best[locations]
    assigned.scatter_reduce_(0, locations[wins], owners[wins], 'amin', include_self=False)
    return assigned.view_as(valid)
