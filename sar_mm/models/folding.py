"""Folding batch norms into their convolutions, for faster prediction."""

from __future__ import annotations

from mmcv.cnn import ConvModule
from timm.models.resnet import BasicBlock, Bottleneck
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from sar_mm.models.backbones import TimmStages


def fold_batch_norms(model: nn.Module) -> None:
    """Only where a norm is known to follow its convolution: in other networks it may not."""
    for module in list(model.modules()):
        if isinstance(module, ConvModule) and module.order[:2] == ('conv', 'norm'):
            _fold(module, 'conv', module.norm_name or '')
        elif isinstance(module, (BasicBlock, Bottleneck, TimmStages)):
            owner = module.net if isinstance(module, TimmStages) else module
            for number in '123':
                _fold(owner, f'conv{number}', f'bn{number}')


def _fold(owner: nn.Module, conv_name: str, norm_name: str) -> None:
    conv, norm = getattr(owner, conv_name, None), getattr(owner, norm_name, None)
    if isinstance(conv, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
        setattr(owner, conv_name, fuse_conv_bn_eval(conv, norm))
        setattr(owner, norm_name, nn.Identity())
