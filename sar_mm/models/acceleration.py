"""Faster forms of a frozen model's layers. ``SAR_MM_ACCELERATE=0`` switches them all off."""

from __future__ import annotations

import os
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from sar_mm.compat import cpu_has_bf16

#: Below these, Winograd's transforms cost more than they save.
MIN_CHANNELS, MIN_PIXELS = 64, 400


def optimise_for_inference(model: nn.Module) -> None:
    """Rewrite a frozen model in place, once it is on its device.

    Its outputs stay the same up to rounding, and it still traces to ONNX. Its weights change,
    so it can no longer be trained or saved.
    """
    if os.environ.get('SAR_MM_ACCELERATE') == '0':
        return
    fold_batch_norms(model)
    if hasattr(model, 'fast_tiles'):
        model.fast_tiles = cpu_has_bf16()  # type: ignore[assignment]
    on_cpu = all(parameter.is_cpu for parameter in model.parameters())
    # With AVX-512, oneDNN's own convolution is as fast. Asking for NNPACK also starts it.
    is_avx2 = torch.backends.cpu.get_cpu_capability() == 'AVX2'
    is_detector = getattr(model, 'task', None) == 'detection'
    if is_detector and on_cpu and is_avx2 and torch._nnpack_available():
        use_winograd(model)


def fold_batch_norms(model: nn.Module) -> None:
    """Only where a norm is known to follow its convolution: in other networks it may not.

    A module says that of its ``conv1`` and ``bn1`` by setting ``norms_follow_convs = True``.
    """
    if not any(type(module) is nn.BatchNorm2d for module in model.modules()):
        return
    # These are slow to import, and a model with no batch norm may not need them.
    from mmcv.cnn import ConvModule
    from timm.models.resnet import BasicBlock, Bottleneck, ResNet

    from sar_mm.models.backbones import TimmStages

    for module in list(model.modules()):
        declared = getattr(module, 'norms_follow_convs', False)
        if isinstance(module, ConvModule) and module.order[:2] == ('conv', 'norm'):
            _fold(module, 'conv', module.norm_name or '')
        elif declared or isinstance(module, (BasicBlock, Bottleneck, ResNet, TimmStages)):
            owner = module.net if isinstance(module, TimmStages) else module
            for number in '123':
                _fold(owner, f'conv{number}', f'bn{number}')
            if isinstance(shortcut := getattr(module, 'downsample', None), nn.Sequential):
                _fold(shortcut, '0', '1')


def _fold(owner: nn.Module, conv_name: str, norm_name: str) -> None:
    from mmcv.cnn import Conv2d

    conv: Any = getattr(owner, conv_name, None)
    norm = getattr(owner, norm_name, None)
    # A subclass may compute something else, such as a convolution with standardised weights.
    if type(conv) in (nn.Conv2d, Conv2d) and type(norm) is nn.BatchNorm2d:
        setattr(owner, conv_name, fuse_conv_bn_eval(conv, norm))
        setattr(owner, norm_name, nn.Identity())


class WinogradConv(nn.Conv2d):
    """A 3 × 3 convolution by Winograd's method. NNPACK, which ships inside torch, does the work."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing() or maps.shape[2] * maps.shape[3] < MIN_PIXELS or not len(maps):
            return super().forward(maps)
        # NNPACK's fast path takes one image at a time.
        outputs = [
            torch._nnpack_spatial_convolution(image.contiguous(), self.weight, self.bias, 1)
            for image in maps.split(1)
        ]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


class PointwiseConv(nn.Conv2d):
    """A 1 × 1 convolution as one matrix product, which keeps NNPACK's order of channels."""

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return super().forward(maps)
        maps = maps[:, :, :: self.stride[0], :: self.stride[1]]
        mixed = (self.weight.flatten(1) @ maps.flatten(2)).unflatten(2, maps.shape[2:])
        return mixed if self.bias is None else mixed.add_(self.bias[:, None, None])


def use_winograd(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is nn.Conv2d and layer.in_channels >= MIN_CHANNELS:
            # NNPACK takes channels first, and changing the order between layers is slow.
            layer.weight.data = layer.weight.data.clone(memory_format=torch.contiguous_format)
            shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and layer.padding_mode == 'zeros':
                layer.__class__ = WinogradConv
            elif (layer.kernel_size, layer.padding, layer.groups) == ((1, 1), (0, 0), 1):
                layer.__class__ = PointwiseConv
