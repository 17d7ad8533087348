import pytest
import torch
from torch import nn

from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import build_model
from sar_mm.models.building import without_downloads
from sar_mm.models.folding import fold_batch_norms
from sar_mm.models.stem import BandedStem
from sar_mm.models.winograd import WinogradConv, use_winograd


@pytest.mark.parametrize('config', ['recommended/detector_msar_2+2.py', 'hfkr/gfl_msar_2.py'])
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
    fold_batch_norms(model)
    assert len(norms()) < count / 5
    torch.testing.assert_close(model.outputs(image).features, before, rtol=1e-3, atol=1e-2)


@pytest.mark.skipif(not torch._nnpack_available(), reason='this torch has no NNPACK')
@torch.no_grad()
def test_winograd_replaces_only_plain_convolutions_and_changes_no_output():
    torch.manual_seed(0)
    layers = [(3, 1, 1, False), (3, 1, 1, True), (1, 2, 0, True), (3, 2, 1, True), (3, 1, 0, True)]
    model = nn.Sequential(*(nn.Conv2d(64, 64, *shape, bias=bias) for *shape, bias in layers))
    maps = torch.randn(1, 64, 37, 50).to(memory_format=torch.channels_last)
    before = model(maps)
    use_winograd(model.to(memory_format=torch.channels_last))
    assert [type(layer) is WinogradConv for layer in model] == [True, True, False, False, False]
    torch.testing.assert_close(model(maps), before, atol=1e-4, rtol=0)


@pytest.mark.parametrize('size', [(4, 4), (32, 64), (100, 36), (37, 50)])
@torch.no_grad()
def test_the_banded_stem_equals_the_plain_one(size):
    torch.manual_seed(0)
    conv, images = nn.Conv2d(1, 8, 7, 2, 3), torch.randn(2, 1, *size)
    plain = nn.Sequential(conv, nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    torch.testing.assert_close(BandedStem(conv)(images), plain(images))
