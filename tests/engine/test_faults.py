import os
import random
import signal

import pytest

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.work_dir import WorkDir
from sar_mm.errors import TrainingError
from tests import tiny
from tests.processes import die_at, in_new_process

KILLS = int(os.environ.get('SAR_MM_KILLS', '2'))
KINDS = [
    tiny.HFKR,
    'recommended/detector_msar_2+2.py',
    'bic/resnet18_mstar_b2inc2.py',
    'sddc/resnet18_mstar_b4inc1-5shot.py',
    'incsar/incsar_mstar_b4inc1.py',
    'recommended/classifier_mstar_b4inc1.py',
]
LONGER = {
    'phases': tiny.TWO_PHASES,
    'train_cfg.max_epochs': 3,
    'train_dataloader.dataset.indices': None,
    'default_hooks.checkpoint.interval': 1,
}


@pytest.mark.parametrize('config', KINDS)
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(config, chips, scenes, tmp_path):
    overrides = dict(
        LONGER, **{'train_dataloader.dataset.indices': 8 if config in tiny.DETECTORS else None}
    )

    def run(moment, folder, **options):
        arguments = config, chips, scenes, folder, overrides
        return in_new_process(die_at, moment, tmp_path / 'count', tiny.train, *arguments, **options)

    assert run(0, tmp_path / 'whole') == 0
    moments = range(1, int((tmp_path / 'count').read_text()) + 1)
    for moment in random.Random(config).sample(moments, min(KILLS, len(moments))):
        folder = tmp_path / f'killed-{moment}'
        assert run(moment, folder) == -signal.SIGKILL
        for path in folder.rglob('model.pth'):
            assert ModelFile.load(path).weights
        assert run(0, folder, resume=True) == 0
        tiny.assert_same_weights(folder / 'model.pth', tmp_path / 'whole/model.pth')
        assert not list(folder.rglob('*.partial'))


def test_resume_skips_finished_epochs_and_refuses_other_settings(scenes, tmp_path, monkeypatch):
    arguments = tiny.HFKR, scenes, tmp_path, LONGER
    assert in_new_process(die_at, 13, tmp_path / 'count', tiny.train_detector, *arguments) < 0
    with pytest.raises(TrainingError, match='other settings'):
        tiny.train_detector(*arguments[:3], {**LONGER, 'randomness.seed': 1}, resume=True)
    with monkeypatch.context() as patch, pytest.raises(TrainingError, match='ranks'):
        patch.setattr('sar_mm.engine.checkpoints.get_world_size', lambda: 2)
        tiny.train_detector(*arguments, resume=True)
    tiny.train_detector(*arguments, resume=True, stop_after=1)
    assert any('resumed epoch: 1' in log.read_text() for log in tmp_path.glob('phase-1/*/*.log'))


def test_a_second_run_cannot_enter_a_busy_work_dir(scenes, tmp_path):
    with WorkDir(tmp_path).locked(), pytest.raises(TrainingError, match='Another run'):
        tiny.train_detector(tiny.HFKR, scenes, tmp_path)


def test_a_diverged_loss_stops_the_run_and_names_the_term(scenes, tmp_path):
    with pytest.raises(TrainingError, match=r'phase 2.*loss_features_hfkr is not finite'):
        tiny.train_detector(
            tiny.HFKR, scenes, tmp_path, {'model.distillers.features.weight': 1e300}
        )
    assert not (tmp_path / 'phase-2/model.pth').exists()
    assert not (tmp_path / 'model.pth').exists()
