"""A small network that looks closely at each proposed box, corrects it and judges it."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sar_mm.models.two_stage.geometry import aligned_overlap, axes_of, in_frame
from sar_mm.models.two_stage.layers import ConvUnit, log_scaled

#: A patch has this many samples each way. It spans its box this many times, plus a few pixels.
PATCH_SIDE, CONTEXT, MARGIN = 64, 1.5, 12.0
#: Squares of this many samples each way become the channels of one cell.
BLOCK = 4
HIDDEN = 128
#: The outputs are multiplied by this, since most corrections are small.
STEP = 0.2
#: The share of a correction that is applied. The head's own box is evidence too.
TRUST = 0.6
#: A box learns to move to a target from this IoU.
NEAR_IOU = 0.3
#: Labels are moved by about this share of their sides, to stand in for proposals.
JITTER = 0.1


def cut_patches(images: Tensor, shapes: Tensor) -> Tensor:
    """N×1×S×S patches, each along its box. There is one image for all boxes, or one for each."""
    direction, sides = axes_of(shapes)
    steps = (torch.arange(PATCH_SIDE, device=shapes.device) + 0.5) / PATCH_SIDE - 0.5
    extents = CONTEXT * sides + MARGIN
    along = direction * extents[:, :1]
    across = torch.stack([-direction[:, 1], direction[:, 0]], 1) * extents[:, 1:]
    points = shapes[:, None, None, :2] + along[:, None, None] * steps[:, None]
    points = points + across[:, None, None] * steps[:, None, None]
    grid = torch.stack([points[..., 0] / images.shape[3], points[..., 1] / images.shape[2]], 3)
    grid = (2 * grid - 1).reshape(images.shape[0], -1, PATCH_SIDE, 2)
    return F.grid_sample(images, grid, align_corners=False).reshape(-1, 1, PATCH_SIDE, PATCH_SIDE)


def moved(shapes: Tensor, deltas: Tensor, rotated: Tensor | bool) -> Tensor:
    """Shapes after N×5 corrections, which are given along and across each box.

    They are the centre's move as a share of the sides, the change of each log side, and the turn.
    """
    direction, sides = axes_of(shapes)
    back = torch.stack([direction[:, 0], -direction[:, 1]], 1)
    centres = shapes[:, :2] + in_frame(deltas[:, :2] * sides, back)
    size = shapes[:, 2] + (deltas[:, 2] + deltas[:, 3]) / 2
    own = torch.stack([(deltas[:, 2] - deltas[:, 3]) / 2, deltas[:, 4]], 1)
    # An elongation turns by twice the angle.
    elongation = shapes[:, 3:] + in_frame(in_frame(own, back), back)
    return torch.cat([centres, size[:, None], elongation[:, :1], elongation[:, 1:] * rotated], 1)


class Refiner(nn.Module):
    """Reads pixels and not the shared maps, so a later lesson can learn features of its own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            ConvUnit(BLOCK**2, width),
            ConvUnit(width, width),
            ConvUnit(width, 2 * width, 3, 2),
            ConvUnit(2 * width, 2 * width),
            ConvUnit(2 * width, 2 * width, 3, 2),
        )
        self.hidden = ConvUnit(2 * width * (PATCH_SIDE // BLOCK // 4) ** 2, HIDDEN, 1)
        self.from_sides = nn.Linear(2, HIDDEN)
        self.last = nn.Linear(HIDDEN, 6)
        nn.init.normal_(self.last.weight, std=0.01)
        nn.init.zeros_(self.last.bias)

    def forward(self, patches: Tensor, sides: Tensor) -> Tensor:
        """N×6: a box's five corrections, and the logit of its IoU after them."""
        maps = self.convs(F.pixel_unshuffle(log_scaled(patches), BLOCK))
        features = self.hidden(maps.flatten(1)[:, :, None, None]).flatten(1)
        with torch.autocast(patches.device.type, enabled=False):
            features = features.float() * self.from_sides(sides.log() - 3).sigmoid()
            outputs = self.last(features)
        return torch.cat([(STEP * outputs[:, :5]).clamp(-1, 1), outputs[:, 5:]], 1)

    def refine(self, image: Tensor, shapes: Tensor, rotated: Tensor) -> tuple[Tensor, Tensor]:
        """The corrected shapes of one image's boxes, and the IoU that each is expected to have."""
        # Layers refuse an empty batch.
        shapes = F.pad(shapes, (0, 0, 0, 1))
        patches, sides = cut_patches(image, shapes), axes_of(shapes)[1]
        # A half turn reverses both moves of the centre, and nothing else.
        first, second = self(patches, sides), self(patches.flip(2, 3), sides)
        moves, rest = (first[:, :2] - second[:, :2]) / 2, (first[:, 2:] + second[:, 2:]) / 2
        deltas = TRUST * torch.cat([moves, rest[:, :3]], 1)
        return moved(shapes, deltas, rotated)[:-1], rest[:-1, 3].sigmoid()


def refiner_loss(
    refiner: Refiner,
    images: Tensor,
    peaks: tuple[Tensor, Tensor],
    targets: tuple[Tensor, Tensor, Tensor],
    rotated: Tensor,
) -> dict[str, Tensor]:
    """GIoU loss on the corrected boxes, and cross-entropy on their expected IoU.

    The examples are as many as the peaks, and are drawn from them and from jittered targets.

    Args:
        peaks: The B×K×5 shapes and B×K heights of the head's highest peaks in each image.
        targets: The batch's N×5 shapes, the image of each, and whether it is ignored.
    """
    # One more target, in no image, gives every box a nearest one.
    truth, places, ignored = F.pad(targets[0], (0, 0, 0, 1)), *targets[1:]
    places, ignored = F.pad(places, (0, 1), value=-1), F.pad(ignored, (0, 1), value=True)
    with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
        count, device = peaks[1].numel(), images.device
        spread = JITTER * (0.3 + 1.2 * torch.rand_like(truth[:, :1]))
        jittered = moved(truth, spread * torch.randn_like(truth), rotated)
        shapes = torch.cat([peaks[0].flatten(0, 1), jittered])
        owners = torch.cat([torch.arange(count, device=device) // peaks[1].shape[1], places])
        odds = torch.cat([peaks[1].flatten(), 0.3 * ~ignored])
        chosen = (odds / torch.empty_like(odds).exponential_()).topk(count).indices
        shapes, owners = shapes[chosen], owners[chosen].clamp(min=0)
        pairs = shapes.repeat_interleave(len(truth), 0), truth.repeat(count, 1)
        overlaps = aligned_overlap(*pairs)[0].view(count, -1) * (owners[:, None] == places)
        best, nearest = overlaps.max(1)
        counted = ~(ignored[nearest] & (best > 0))
        patches, sides = cut_patches(images[owners].float(), shapes), axes_of(shapes)[1]
    outputs = refiner(patches, sides)
    with torch.autocast(images.device.type, enabled=False):
        corrected, wanted = moved(shapes, outputs[:, :5], rotated), truth[nearest]
        iou, generalised = aligned_overlap(corrected, wanted)
        errors = 1 - generalised + 0.25 * (corrected[:, 3:] - wanted[:, 3:]).abs().sum(1)
        near = counted & (best >= NEAR_IOU)
        quality = F.binary_cross_entropy_with_logits(
            outputs[:, 5], iou.detach() * (best > 0), counted.float()
        )
    return dict(loss_refined=2 * (errors * near).sum() / near.sum().clamp(min=1), loss_iou=quality)
