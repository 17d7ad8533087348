"""Which pixels of a chip speak for the class that a classifier gave it."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

GRAD_CAM, GRADIENT = 'Grad-CAM', 'Gradient × input'
#: The blur of a gradient map: a share of the chip's side, up to a limit in pixels.
BLUR, MAX_BLUR = 1 / 40, 3.0


@torch.enable_grad()
def saliency(model: Any, inputs: Tensor, labels: Tensor) -> tuple[str, Tensor]:
    """The method's name, and B×H×W maps from 0 to 1.

    Grad-CAM needs a feature that is the mean of maps of the whole chip. Fixed filters, transformers
    and branches have none, and get the size of gradient × input.
    """
    inputs = inputs.clone().requires_grad_()
    logits, pooled_maps = _logits_and_maps(model, inputs)
    chosen = logits.gather(1, labels[:, None]).sum()
    if pooled_maps is None:
        (gradient,) = torch.autograd.grad(chosen, inputs)
        sigma = min(BLUR * min(inputs.shape[2:]), MAX_BLUR)
        heat = gaussian_blur((gradient * inputs).abs(), 2 * round(3 * sigma) + 1, sigma)
    else:
        (gradient,) = torch.autograd.grad(chosen, pooled_maps)
        heat = (gradient.mean((2, 3), keepdim=True) * pooled_maps).sum(1, keepdim=True).relu()
        heat = F.interpolate(heat, inputs.shape[2:], mode='bilinear')
    heat = heat.detach()[:, 0]
    peaks = heat.amax((1, 2), keepdim=True).clamp(min=1e-30)
    return GRADIENT if pooled_maps is None else GRAD_CAM, heat / peaks


def _logits_and_maps(model: Any, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
    """The logits, and the maps whose mean is the model's embedding, if there are any."""
    seen: list[Tensor] = []

    def keep(module: Any, arguments: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1:
            seen[:] = [output]

    with ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(keep))
        logits = model.class_logits(inputs)
    if not seen or not model.sees_whole_chip:
        return logits, None
    with torch.no_grad():
        mean, embeddings = seen[0].mean((2, 3)), model.classify_chips(inputs).embeddings
    is_pooled = mean.shape == embeddings.shape and torch.allclose(mean, embeddings, atol=1e-5)
    return logits, seen[0] if is_pooled else None
