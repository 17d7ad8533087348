import copy

import pytest
import timm
import torch
from torch import nn

from sar_mm.models.backbones.wide_linear import FEWEST_ROWS, use_wide_linears

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason='no oneDNN')


def output_and_gradients(net, inputs):
    inputs = inputs.clone().requires_grad_()
    output = net(inputs)
    output.float().sin().mean().backward()
    return output, inputs.grad, [parameter.grad for parameter in net.parameters()]


def assert_same_when_widened(net, inputs):
    wide = copy.deepcopy(net)
    use_wide_linears(wide)
    torch.testing.assert_close(wide.state_dict(), net.state_dict())
    torch.testing.assert_close(
        output_and_gradients(wide, inputs), output_and_gradients(net, inputs)
    )


@pytest.mark.parametrize('bias', [True, False])
@pytest.mark.parametrize('shape', [(0,), (3,), (FEWEST_ROWS,), (5, 197), (3, 14, 14)])
def test_outputs_and_gradients_equal_torchs_own(shape, bias):
    torch.manual_seed(0)
    transposed = torch.randn(24, *shape).movedim(0, -1)
    for rows in (transposed, transposed.contiguous()):
        assert_same_when_widened(nn.Linear(24, 37, bias), rows)


@pytest.mark.parametrize('name', ['vit_tiny_patch16_224', 'tiny_vit_5m_224'])
def test_a_transformer_is_unchanged(name):
    torch.manual_seed(0)
    net = timm.create_model(name, in_chans=1, num_classes=0).eval()
    assert_same_when_widened(net, torch.rand(3, 1, 224, 224))


@pytest.mark.filterwarnings('ignore:.*torch.jit.trace')
def test_only_large_float32_products_become_convolutions():
    layer = nn.Linear(8, 8)
    use_wide_linears(layer)

    def convolves(rows):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            layer(rows)
        return any(event.name == 'aten::mkldnn_convolution' for event in profile.events())

    rows = torch.rand(FEWEST_ROWS, 8)
    assert convolves(rows)
    assert not convolves(rows[1:])
    with torch.autocast('cpu', torch.bfloat16):
        assert not convolves(rows)
    assert 'convolution' not in str(torch.jit.trace(layer, rows).inlined_graph)
