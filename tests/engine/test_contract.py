"""What every shipped method must do."""

import shutil

import pytest
import torch

import sar_mm
from sar_mm.checkpoint import ModelFile
from tests import tiny
from tests.processes import in_new_process


@pytest.mark.parametrize('config', tiny.CLASSIFIERS + tiny.DETECTORS)
def test_a_process_for_each_phase_gives_the_model_of_one_run(config, chips, scenes, tmp_path):
    tiny.train(config, chips, scenes, tmp_path / 'whole')
    previous = None
    for phase in (1, 2, 3):
        folder = tmp_path / f'step-{phase}'
        options = dict(stop_after=phase, previous=previous)
        assert in_new_process(tiny.train, config, chips, scenes, folder, **options) == 0
        previous = shutil.move(folder / 'model.pth', tmp_path / f'alone-{phase}.pth')
        shutil.rmtree(folder)
    tiny.assert_same_weights(previous, tmp_path / 'whole/model.pth')

    saved = ModelFile.load(previous)
    assert saved.phases == tiny.THREE_PHASES
    assert not [name for name in saved.weights if 'teacher' in name or 'virtual' in name]
    assert all(torch.isfinite(tensor).all() for tensor in saved.weights.values())
    images = chips / 'test/airplane' if config in tiny.CLASSIFIERS else scenes / 'JPEGImages/01.jpg'
    predictions = sar_mm.predict(previous, images, min_score=1e-6)
    assert predictions
    assert {prediction['label'] for prediction in predictions} <= set(saved.protocol.classes)
