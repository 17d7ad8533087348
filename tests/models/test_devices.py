"""Faults that would show only on a GPU, found without one."""

import sys

import pytest
import torch
from mmpretrain.structures import DataSample
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import build_model
from sar_mm.models.detection import AlteredScenes
from tests import tiny
from tests.models.test_detection import scene

METHODS = [name for name in tiny.CLASSIFIERS + tiny.DETECTORS if 'recommended' not in name]


class NoDefaultDevice(TorchFunctionMode):
    """A tensor that sar-mm makes without naming a device has no data, and spoils what it meets."""

    FACTORIES = (
        *(torch.tensor, torch.zeros, torch.ones, torch.full, torch.empty, torch.eye),
        *(torch.arange, torch.linspace, torch.rand, torch.randn, torch.randint),
    )

    def __torch_function__(self, func, types, args=(), kwargs=None):
        is_ours = sys._getframe(1).f_globals['__name__'].startswith('sar_mm.')
        default = dict(device='meta') if is_ours and func in self.FACTORIES else {}
        return func(*args, **{**default, **(kwargs or {})})


def second_phase(config):
    """A small student with its teacher, both in evaluation mode, and a batch for them."""
    is_classifier = config in tiny.CLASSIFIERS
    overrides = tiny.classifier_overrides(config, '.') if is_classifier else {}
    torch.manual_seed(0)
    phases = load_phases(shipped_config(config), overrides)[:2]
    teacher, student = (build_model(p.config['model'], p.protocol).eval() for p in phases)
    student.set_teacher(teacher)
    if not is_classifier:
        return student, torch.randn(2, 1, 96, 128), [scene(3, [2, 3]), scene(0, [2])]
    side = phases[1].config['test_dataloader']['dataset']['pipeline'][1]['size']
    return student, torch.rand(3, 1, side, side), [DataSample().set_gt_label(n) for n in range(3)]


def loss_and_scores(model, inputs, samples):
    if model.task == 'detection':
        return model.loss(inputs, samples), model.detect(inputs, 0.001)[0].scores
    losses = model.loss(inputs, samples) if model.heads else {}
    return losses, model.classify_chips(inputs).probabilities


@pytest.mark.parametrize('config', METHODS)
@torch.no_grad()
def test_no_tensor_is_made_or_left_on_another_device_than_the_models(config):
    model, inputs, samples = second_phase(config)
    expected = loss_and_scores(model, inputs, samples)
    with NoDefaultDevice():
        found = loss_and_scores(model, inputs, samples)
    torch.testing.assert_close(found, expected, equal_nan=True)

    # Fake tensors check every operation's devices, but cannot run what depends on the data.
    with FakeTensorMode(allow_non_fake_inputs=True):
        state = [*model.named_parameters(), *model.named_buffers()]
        on_gpu = {name: torch.empty(x.shape, dtype=x.dtype, device='cuda') for name, x in state}
        batch = torch.empty(inputs.shape, device='cuda')
        outputs = torch.func.functional_call(model, on_gpu, batch)
    assert (outputs if model.task == 'classification' else outputs[0][0]).is_cuda


def test_the_check_notices_a_missing_device():
    code = 'def shifted(x): return x + torch.arange(len(x))'
    module = dict(__name__='sar_mm.faulty', torch=torch)
    exec(code, module)
    with NoDefaultDevice(), pytest.raises(RuntimeError, match='device'):
        module['shifted'](torch.zeros(3))


def test_altered_scenes_are_the_same_in_mixed_precision():
    scenes = torch.rand(2, 1, 300, 300)

    def altered(enabled):
        torch.manual_seed(0)
        with torch.autocast('cpu', torch.bfloat16, enabled):
            return AlteredScenes()(scenes)

    torch.testing.assert_close(altered(True), altered(False))
