import pytest
import torch
from torch import nn

from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import build_model
from sar_mm.models.building import without_downloads
from sar_mm.models.folding import fold_batch_norms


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
