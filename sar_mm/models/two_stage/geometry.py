"""One description of upright and rotated boxes, with the overlaps that training and NMS need.

A *shape* is five numbers: the centre ``x, y``, the log of the square root of the area, and the
elongation ``log(length / width) / 2`` times the cosine and the sine of twice the angle. It has no
jump at any angle, and an upright box is one whose last number is 0.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torchvision.ops import box_iou

_EPSILON = 1e-6
#: NMS compares every pair, so it keeps only this many of the best boxes of one tile.
MOST_BOXES = 3000


def shapes_of(corners: Tensor) -> Tensor:
    """N×5 shapes of N×4×2 corners, given in order round each box."""
    first = (corners[:, 1] - corners[:, 0] + corners[:, 2] - corners[:, 3]) / 2
    second = (corners[:, 3] - corners[:, 0] + corners[:, 2] - corners[:, 1]) / 2
    along, across = (side.norm(dim=1).clamp(min=1).log() for side in (first, second))
    angle, elongation = 2 * torch.atan2(first[:, 1], first[:, 0]), (along - across) / 2
    rest = [(along + across) / 2, elongation * angle.cos(), elongation * angle.sin()]
    return torch.cat([corners.mean(1), torch.stack(rest, 1)], 1)


def axes_of(shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Each box's N×2 unit vector along its length, and its N×2 length and width."""
    elongation = (shapes[:, 3:].square().sum(1) + _EPSILON**2).sqrt()
    # Half-angle formulas, since ONNX has no atan2. A square comes out upright.
    cosine = torch.where(elongation > 2 * _EPSILON, shapes[:, 3] / elongation, 1).clamp(-1, 1)
    x, y = ((1 + cosine) / 2).sqrt(), ((1 - cosine) / 2).sqrt()
    direction = torch.stack([x, torch.where(shapes[:, 4] < 0, -y, y)], 1)
    return direction, torch.stack([shapes[:, 2] + elongation, shapes[:, 2] - elongation], 1).exp()


def corners_of(shapes: Tensor) -> Tensor:
    """N×4×2 corners, in order round each box. The first side is a long one."""
    direction, sides = axes_of(shapes)
    along = direction * sides[:, :1] / 2
    across = torch.stack([-direction[:, 1], direction[:, 0]], 1) * sides[:, 1:] / 2
    offsets = torch.stack([-along - across, along - across, along + across, across - along], 1)
    return shapes[:, None, :2] + offsets


def envelopes(corners: Tensor) -> Tensor:
    """The N×4 upright boxes round N×4×2 corners."""
    return torch.cat([corners.amin(1), corners.amax(1)], 1)


def in_frame(offsets: Tensor, direction: Tensor) -> Tensor:
    """Offsets along and across a direction. Both end in an axis of x and y."""
    x, y, cosine, sine = offsets[..., 0], offsets[..., 1], direction[..., 0], direction[..., 1]
    return torch.stack([x * cosine + y * sine, y * cosine - x * sine], -1)


def aligned_overlap(shapes: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and generalised IoU of each shape with its target, with gradients for the shape.

    The shape is measured along its target's axes, which is exact when their angles are equal.
    """
    direction, sides = axes_of(targets)
    cosine, sine = direction[:, 0] ** 2 - direction[:, 1] ** 2, 2 * direction.prod(1)
    elongation = shapes[:, 3] * cosine + shapes[:, 4] * sine
    own = torch.stack([shapes[:, 2] + elongation, shapes[:, 2] - elongation], 1).exp()
    gap = in_frame(shapes[:, :2] - targets[:, :2], direction).abs()
    shared = ((own + sides) / 2 - gap).minimum(own.minimum(sides)).clamp(min=0).prod(1)
    hull = ((own + sides) / 2 + gap).maximum(own.maximum(sides)).prod(1)
    union = own.prod(1) + sides.prod(1) - shared
    # To first order, this is what a wrong angle costs.
    iou = shared / union / (1 + (shapes[:, 4] * cosine - shapes[:, 3] * sine).abs())
    return iou, iou - 1 + union / hull


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    """The exact IoU of N pairs of boxes, each N×4×2 as ``corners_of`` gives them.

    The outline of the intersection is the part of each box's outline that lies in the other, so
    the shoelace formula over those parts gives its area with no sorting of points.
    """
    origin = first.mean(1, keepdim=True)
    # The nudge keeps two boxes from sharing an edge, which would be counted twice.
    first, second = first - origin, (second - origin) * 1.0003 + 0.0011
    shared = (_area_inside(first, second) + _area_inside(second, first)).clamp(min=0)
    areas = [_cross(box[:, 1] - box[:, 0], box[:, 3] - box[:, 0]) for box in (first, second)]
    return shared / (areas[0] + areas[1] - shared).clamp(min=_EPSILON)


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _area_inside(box: Tensor, other: Tensor) -> Tensor:
    edges, walls = box.roll(-1, 1) - box, (other.roll(-1, 1) - other)[:, None]
    depth = _cross(walls, box[:, :, None] - other[:, None])
    rate = _cross(walls, edges[:, :, None])
    rate = torch.where(rate.abs() < 1e-9, 1e-9, rate)
    crossing = -depth / rate
    enter = torch.where(rate > 0, crossing, 0).amax(2).clamp(0, 1)
    leave = torch.where(rate < 0, crossing, 1).amin(2).clamp(0, 1)
    return ((leave - enter).clamp(min=0) * _cross(box, edges)).sum(1) / 2


def pairwise_iou(first: Tensor, second: Tensor) -> Tensor:
    """The N×M IoU of two sets of corners. Only pairs whose envelopes meet are worked out."""
    one, other = envelopes(first)[:, None], envelopes(second)[None]
    gaps = one[..., 2:].minimum(other[..., 2:]) - one[..., :2].maximum(other[..., :2])
    rows, columns = (gaps.amin(2) > 0).nonzero().unbind(1)
    overlaps = paired_iou(first[rows], second[columns])
    return torch.zeros_like(gaps[..., 0]).index_put((rows, columns), overlaps)


def lenient_iou(first: Tensor, second: Tensor) -> Tensor:
    """``pairwise_iou``, but an upright box is compared with the upright box round the other."""
    boxes = envelopes(first), envelopes(second)
    upright = [shapes_of(corners)[:, 4].abs() < 1e-3 for corners in (first, second)]
    either = upright[0][:, None] | upright[1]
    return box_iou(*boxes).where(either, pairwise_iou(first, second))


def survivors(corners: Tensor, scores: Tensor, labels: Tensor, iou: float) -> Tensor:
    """The indices that non-maximum suppression keeps within each label, best first.

    It is the matrix form of NMS, which traces to ONNX. Three rounds give greedy NMS's answer for
    every chain of up to four boxes that each overlap the next.
    """
    order = scores.argsort(descending=True)[:MOST_BOXES]
    corners, labels, rank = corners[order], labels[order], torch.ones_like(order).cumsum(0)
    beats = (pairwise_iou(corners, corners) > iou) & (labels[:, None] == labels)
    beats = (beats & (rank[:, None] < rank)).float()
    kept = torch.ones_like(scores)
    for _ in range(3):
        kept = ((kept[:, None] * beats).sum(0) == 0).float()
    return order[kept > 0]
