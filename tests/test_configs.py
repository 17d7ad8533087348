import re
import shlex

import pytest
import torch

from sar_mm.apis.scripts import config_parser
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import build_layout
from sar_mm.engine import load_phases, shipped_config
from sar_mm.files import tensor_digest
from sar_mm.models import build_model
from sar_mm.models.building import without_downloads
from sar_mm.registry import STEPS
from tests import tiny

ROOT = shipped_config('')
CONFIGS = sorted(str(p.relative_to(ROOT)) for p in ROOT.glob('*/*.py') if p.parent.name != '_base_')


@pytest.mark.parametrize('name', CONFIGS)
def test_every_shipped_config_builds(name):
    phases = load_phases(ROOT / name)
    for phase in phases[:2]:
        with torch.device(
            'meta'
            if 'recommended' not in name and 'sddc' not in name and 'alice' not in name
            else 'cpu'
        ):
            model = build_model(without_downloads(phase.config['model']), phase.protocol)
        assert model.phase_sizes == phase.protocol.sizes
        for step in filter(None, phase.config.get('steps', {}).values()):
            STEPS.build(step)
    for source in filter(None, phases[-1].config['sources'].values()):
        layout = build_layout({k: v for k, v in source.items() if k not in ('folder', 'classes')})
        assert layout.task == model.task


@pytest.mark.parametrize(
    'name',
    [
        'incsar/incsar_mstar_b4inc1.py',
        'bic/resnet18-fast_mstar_b2inc2.py',
        'sddc/resnet18-fast_mstar_b4inc1-5shot.py',
    ],
)
def test_each_documented_ablation_changes_the_trained_model(name, chips, tmp_path):
    def trained(ablation):
        # The length and the download are not what an ablation is about.
        overrides = {
            key: False if key.endswith('pretrained') else value
            for key, value in ablation.items()
            if key != 'train_cfg.max_epochs'
        }
        overrides['phases'] = [['ship', 'bridge'], ['oilcan']]
        overrides['test_dataloader.dataset.sources'] = {}
        tiny.train_classifier(name, chips, tmp_path, overrides)
        saved = ModelFile.load(tmp_path / 'model.pth')
        return tensor_digest(*saved.weights.values())

    readme = (ROOT / name).with_name('README.md').read_text('utf-8')
    ablations = dict.fromkeys(re.findall(r'`([a-z_.]+=[^`]+)`', readme))
    assert len(ablations) >= 3
    usual, unchanged = trained({}), []
    for text in ablations:
        arguments = config_parser('').parse_args(['', '--cfg-options', *shlex.split(text)])
        if trained(arguments.cfg_options) == usual:
            unchanged.append(text)
    assert not unchanged


def test_the_contract_tests_cover_every_method():
    def method(name):
        return name.split('_')[0].replace('-fast', '').replace('-padded', '')

    covered = set(map(method, tiny.CLASSIFIERS + tiny.DETECTORS))
    assert set(map(method, CONFIGS)) - covered == {'baselines/joint'}


def test_only_the_padded_config_can_see_a_chips_size():
    # The recommended classifier cuts its own window, and has a test of its own.
    for name in (name for name in CONFIGS if '_mstar_' in name and 'recommended' not in name):
        config = load_phases(ROOT / name)[0].config
        for loader in ('train_dataloader', 'test_dataloader'):
            crop = config[loader]['dataset']['pipeline'][1]
            assert crop['type'] == 'CentreCrop'
            assert (crop['size'] > 128) == ('padded' in name)
