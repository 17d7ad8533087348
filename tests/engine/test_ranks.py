import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from sar_mm.checkpoint import ModelFile
from sar_mm.engine import shipped_config
from sar_mm.files import tensor_digest
from tests import ranks, tiny

REPOSITORY = Path(__file__).parents[2]


def environment(**more):
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    cpu = dict(CUDA_VISIBLE_DEVICES='', OMP_NUM_THREADS='1', GLOO_SOCKET_IFNAME='lo')
    return dict(
        os.environ, **cpu, PYTHON=sys.executable, PYTHONPATH=str(REPOSITORY), PORT=port, **more
    )


@pytest.fixture(scope='module')
def two_ranks(chips, scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp('ranks')
    command = [REPOSITORY / 'tools/torchrun.sh', '2', '../tests/ranks.py', chips, scenes, out]
    subprocess.run(command, env=environment(), check=True, timeout=900)
    return out


@pytest.mark.parametrize('config', tiny.CLASSIFIERS + tiny.DETECTORS)
def test_every_method_runs_on_two_ranks(config, two_ranks):
    saved = ModelFile.load(two_ranks / 'trained' / config / 'model.pth')
    assert saved.phases == tiny.THREE_PHASES[:2]
    assert all(tensor.isfinite().all() for tensor in saved.weights.values())
    for phase in (1, 2):
        first, second = reports(two_ranks / 'trained' / config, phase)
        assert first == second
    assert first['finished'] == tensor_digest(*saved.weights.values())


def reports(folder, phase):
    return [json.loads((folder / f'phase-{phase}/rank-{n}.json').read_text()) for n in (0, 1)]


def test_the_distributed_settings_take_effect(two_ranks):
    first, second = reports(two_ranks / 'settings', 1)
    assert first == second
    assert (first['finds_unused'], first['bucket']) == (True, 2**20)


@pytest.mark.skipif(torch.cuda.is_available(), reason='one rank would run on the GPU')
def test_two_ranks_take_the_gradient_steps_of_one(two_ranks, chips, tmp_path):
    alone = tiny.train_classifier(tiny.BIC, chips, tmp_path, ranks.SAME_GRADIENTS)
    one, two = (tiny.weights_of(f / 'model.pth') for f in (tmp_path, two_ranks / 'gradients'))
    torch.testing.assert_close(two, one)
    together = json.loads((two_ranks / 'gradients/results.json').read_text())
    assert together['phases'][0]['validation'] == alone['phases'][0]['validation']


@pytest.mark.skipif(torch.cuda.is_available(), reason='one rank would run on the GPU')
@pytest.mark.parametrize('config', ranks.COMPARED)
def test_statistics_exemplars_and_scores_equal_one_ranks(
    config, two_ranks, chips, scenes, tmp_path
):
    alone = tiny.train(config, chips, scenes, tmp_path, ranks.SAME_WEIGHTS)
    folder = two_ranks / 'compared' / config
    one, two = (ModelFile.load(f / 'model.pth') for f in (tmp_path, folder))
    assert one.memory
    torch.testing.assert_close(
        (two.memory, two.weights), (one.memory, one.weights), atol=1e-3, rtol=1e-3
    )
    together = json.loads((folder / 'results.json').read_text())
    assert [p['confusion'] for p in together['phases']] == [p['confusion'] for p in alone['phases']]


def test_two_nodes_in_different_folders_train_and_two_ranks_score(
    scenes, tmp_path, tmp_path_factory
):
    config, shared = shipped_config(tiny.HFKR), environment(NNODES='2')
    options = ['--data-root', scenes, '--cfg-options', 'train_cfg.max_epochs=2']
    command = [REPOSITORY / 'tools/dist_train.sh', config, '1', '--work-dir', tmp_path, *options]
    command += ['env_cfg.dist_cfg.timeout=600', '--launcher', 'pytorch']
    homes = [tmp_path_factory.mktemp('node') for _ in range(2)]
    nodes = [
        subprocess.Popen(
            command,
            env=dict(shared, NODE_RANK=str(rank)),
            cwd=home,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, home in enumerate(homes)
    ]
    printed = [node.communicate(timeout=600)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0]
    assert not [path for home in homes for path in home.iterdir()]
    assert ['| airplane' in text for text in printed] == [True, False]

    command = [REPOSITORY / 'tools/dist_test.sh', config, tmp_path / 'model.pth', '2', *options]
    scored = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert (
        f'last {json.loads((tmp_path / "results.json").read_text())["last"]:.2f}' in scored.stdout
    )


def test_the_launcher_gets_dist_cfg(chips, tmp_path, monkeypatch):
    def refuse(backend, timeout):
        raise ValueError(f'{backend} for {timeout.seconds} s')

    monkeypatch.setattr('torch.distributed.init_process_group', refuse)
    for name in ('RANK', 'LOCAL_RANK'):
        monkeypatch.setenv(name, '0')
    overrides = dict(launcher='pytorch', device='cpu')
    overrides['env_cfg.dist_cfg'] = dict(backend='nccl', timeout=7)
    with pytest.raises(ValueError, match='gloo for 7 s'):
        tiny.train_classifier(tiny.BIC, chips, tmp_path, overrides)
