import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.engine import shipped_config
from tests import tiny
from tests.models.test_devices import METHODS, loss_and_scores, second_phase

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a CUDA device')


@pytest.mark.parametrize('config', tiny.CLASSIFIERS + tiny.DETECTORS)
def test_every_method_trains_with_mixed_precision(config, chips, scenes, tmp_path):
    tiny.train(config, chips, scenes, tmp_path, dict(amp=True))
    weights = ModelFile.load(tmp_path / 'model.pth').weights.values()
    assert all(tensor.device.type == 'cpu' and tensor.isfinite().all() for tensor in weights)


@pytest.mark.parametrize('config', METHODS)
@torch.no_grad()
def test_every_methods_losses_and_scores_are_the_same_as_on_a_cpu(config):
    model, inputs, samples = second_phase(config)
    expected = loss_and_scores(model, inputs, samples)
    model.teacher.cuda()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = loss_and_scores(model.cuda(), inputs.cuda(), [s.to('cuda') for s in samples])
    torch.testing.assert_close(found, expected, rtol=0.01, atol=1e-4, check_device=False)


def test_nccl_trains_on_every_gpu(scenes, tmp_path):
    script = Path(__file__).parents[2] / 'tools/dist_train.sh'
    command = [script, shipped_config(tiny.HFKR), str(torch.cuda.device_count()), '--amp']
    command += [
        '--data-root',
        scenes,
        '--work-dir',
        tmp_path,
        '--cfg-options',
        'train_cfg.max_epochs=1',
    ]
    subprocess.run(command, env=dict(os.environ, PYTHON=sys.executable), check=True)
    assert ModelFile.load(tmp_path / 'model.pth').phases == tiny.TWO_PHASES


def test_a_gpu_model_scores_the_same_on_a_cpu(detector_run, scenes):
    model = detector_run / 'model.pth'
    code = f'import sar_mm; print(sar_mm.evaluate({str(model)!r}, {str(scenes)!r})["all"])'
    hidden = dict(os.environ, CUDA_VISIBLE_DEVICES='')
    on_cpu = subprocess.check_output([sys.executable, '-c', code], env=hidden, text=True)
    assert float(on_cpu.split()[-1]) == pytest.approx(sar_mm.evaluate(model, scenes)['all'], abs=1)
