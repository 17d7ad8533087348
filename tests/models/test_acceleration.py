import pytest
import torch
from mmcv.cnn import ConvModule
from torch import nn

from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import build_model
from sar_mm.models.acceleration import WinogradConv, optimise_for_inference, use_winograd
from sar_mm.models.building import without_downloads


@pytest.mark.parametrize('config', ['hfkr/gfl-fast_msar_2.py', 'hfkr/gfl_msar_2.py'])
@torch.no_grad()
def test_folding_removes_norms_and_changes_no_output(config):
    phase = load_phases(shipped_config(config))[0]
    torch.manual_seed(0)
    model = build_model(without_downloads(phase.config['model']), phase.protocol).eval()

    def norms():
        return [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]

    count, image = len(norms()), torch.rand(1, 1, 64, 96)
    for norm in norms():
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.uniform_(0.2, 1)
    before = model.outputs(image).features
    optimise_for_inference(model)
    assert len(norms()) < count / 5
    torch.testing.assert_close(model.outputs(image).features, before, rtol=1e-3, atol=1e-2)


@pytest.mark.skipif(not torch._nnpack_available(), reason='this torch has no NNPACK')
@torch.no_grad()
def test_winograd_replaces_only_plain_convolutions_and_changes_no_output():
    torch.manual_seed(0)
    layers = [(3, 1, 1, False), (3, 1, 1, True), (1, 2, 0, True), (3, 2, 1, True), (3, 1, 0, True)]
    model = nn.Sequential(*(nn.Conv2d(64, 64, *shape, bias=bias) for *shape, bias in layers))
    maps = torch.randn(2, 64, 37, 50).to(memory_format=torch.channels_last)
    before = model(maps)
    use_winograd(model.to(memory_format=torch.channels_last))
    assert [type(layer) is WinogradConv for layer in model] == [True, True, False, False, False]
    torch.testing.assert_close(model(maps), before, atol=1e-4, rtol=0)


def test_the_off_switch_leaves_every_layer_as_it_is(monkeypatch):
    model = ConvModule(1, 2, 3, norm_cfg=dict(type='BN')).eval()
    monkeypatch.setenv('SAR_MM_ACCELERATE', '0')
    optimise_for_inference(model)
    assert type(model.bn) is nn.BatchNorm2d
    monkeypatch.delenv('SAR_MM_ACCELERATE')
    optimise_for_inference(model)
    assert type(model.bn) is nn.Identity
