"""Training a head to peak at the centres of targets, and reading its peaks."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.models.two_stage.geometry import aligned_overlap, axes_of, in_frame
from sar_mm.models.two_stage.network import CELL, decode

#: A target's peak is a Gaussian of this share of its sides, and of at least this many pixels.
SPREAD, LEAST_SPREAD = 0.13, 2.4
#: Cells learn a target's shape where its peak is at least this high.
FOOT = 0.1


def cell_centres(cells: Tensor, width: int | Tensor) -> Tensor:
    """The N×2 pixel positions of cells that are numbered row by row."""
    return (torch.stack([cells % width, cells // width], 1).float() + 0.5) * CELL


def centre_loss(
    outputs: Tensor, shapes: Tensor, images: Tensor, ignored: Tensor, rotated: Tensor | bool
) -> dict[str, Tensor]:
    """Quality focal loss on the peaks, whose height is the box's IoU, and GIoU loss on the shapes.

    Args:
        outputs: A head's B×6×H×W.
        shapes: The batch's N×5 targets.
        images: The image of each.
        ignored: Those that are neither taught nor taught as background.
    """
    logits, regressions = outputs[:, 0].flatten(1), outputs[:, 1:].flatten(2)
    centres = cell_centres(torch.arange(logits.shape[1], device=logits.device), outputs.shape[3])
    direction, sides = axes_of(shapes)
    offsets = in_frame(centres - shapes[:, None, :2], direction[:, None])
    distances = (offsets / (SPREAD * sides).clamp(min=LEAST_SPREAD)[:, None]).square().sum(2)
    peaks = ((distances.amin(1, keepdim=True) - distances) / 2).clamp(min=-20).exp() * ~ignored[
        :, None
    ]
    # Where two targets meet, a cell belongs to the one whose peak is higher there.
    highest = torch.zeros_like(logits).scatter_reduce(
        0, images[:, None].expand_as(peaks), peaks, 'amax'
    )
    targets, cells = ((peaks > FOOT) & (peaks >= highest[images])).nonzero().unbind(1)
    heights, owners = peaks[targets, cells], images[targets]
    masses = shapes.new_zeros(len(shapes)).index_add(0, targets, heights)[targets]

    predicted = decode(regressions[owners, :, cells], centres[cells], rotated)
    iou, generalised = aligned_overlap(predicted, shapes[targets])
    elongation = (predicted[:, 3:] - shapes[targets, 3:]).abs().sum(1)
    count = (~ignored).sum().clamp(min=len(logits) / 2)
    shape_loss = ((1 - generalised + 0.25 * elongation) * heights / masses).sum() / count

    quality = torch.zeros_like(logits).index_put((owners, cells), heights * iou.detach().sqrt())
    covered = (offsets.abs() < sides[:, None] / 2 + CELL).all(2) & ignored[:, None]
    weights = (torch.zeros_like(logits).index_add(0, images, covered.float()) == 0).float()
    # A large target has many cells, and must not drown the small ones.
    weights = weights.index_put((owners, cells), (3 / masses).sqrt())
    errors = F.binary_cross_entropy_with_logits(logits, quality, reduction='none')
    centre = (errors * (logits.sigmoid() - quality).square() * weights).sum() / count
    # The last term keeps every output in the graph when a batch holds no target.
    return dict(loss_centre=centre, loss_shape=2 * shape_loss + 0 * regressions[0, :, 0].sum())


def highest_peaks(outputs: Tensor, rotated: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The B×K×5 shapes and B×K heights of the ``count`` highest peaks in each of B×6×H×W."""
    logits = outputs[:, :1]
    heights = logits.sigmoid() * (F.max_pool2d(logits, 3, 1, 1) == logits)
    heights, cells = heights.flatten(1).topk(count)
    regressions = outputs[:, 1:].flatten(2).take_along_dim(cells[:, None], 2).mT.flatten(0, 1)
    shapes = decode(regressions, cell_centres(cells.flatten(), outputs.shape[3]), rotated)
    return shapes.view(-1, count, 5), heights


def read_peaks(
    outputs: Tensor, rotated: Tensor | bool, min_score: Tensor | float, most: int
) -> tuple[Tensor, Tensor]:
    """The N×5 shapes and N heights of the highest peaks in one image's 6×H×W outputs."""
    logits, width = outputs[:1], outputs.shape[2]
    scores = logits.sigmoid().flatten()
    is_peak = (F.max_pool2d(logits[None], 3, 1, 1)[0] == logits).flatten()
    cells = (is_peak & (scores > min_score)).nonzero()[:, 0]
    cells = cells[scores[cells].argsort(descending=True)[:most]]
    # The cells round a peak vote on its shape.
    steps = torch.arange(-1, 2, device=cells.device)
    rows = ((cells // width)[:, None] + steps).clamp(0, outputs.shape[1] - 1)
    columns = ((cells % width)[:, None] + steps).clamp(0, width - 1)
    voters = (rows[:, :, None] * width + columns[:, None]).flatten()
    shapes = decode(outputs[1:].flatten(1)[:, voters].T, cell_centres(voters, width), rotated)
    votes = scores[voters].reshape(-1, 9, 1) ** 4 + 1e-20
    return (shapes.reshape(-1, 9, 5) * votes).sum(1) / votes.sum(1), scores[cells]
