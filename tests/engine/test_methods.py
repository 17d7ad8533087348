import json
import shutil

import pytest
import torch

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import MSAR
from sar_mm.engine import load_phases, score, shipped_config
from sar_mm.errors import ConfigError
from tests import tiny
from tests.tiny import BIC, SARCNN, SDDC


def test_a_later_detection_phase_needs_no_old_training_file(scenes, tmp_path):
    tiny.train_detector(tiny.HFKR, scenes, tmp_path / 'whole')
    data = shutil.copytree(scenes, tmp_path / 'MSAR')
    for sample in MSAR().read(data, 'train').samples:
        if not {'oilcan', 'airplane'} & set(sample.names):
            sample.path.unlink()
            (data / 'Annotations' / f'{sample.id}.xml').unlink()
    previous = tmp_path / 'whole/phase-1/model.pth'
    tiny.train_detector(tiny.HFKR, data, tmp_path / 'later', previous=previous)
    tiny.assert_same_weights(tmp_path / 'whole/model.pth', tmp_path / 'later/model.pth')


@pytest.mark.parametrize('config', [BIC, SARCNN, SDDC])
def test_neither_old_chips_nor_test_labels_shape_a_later_phase(config, chips, tmp_path):
    tiny.train_classifier(config, chips, tmp_path / 'whole')
    data = shutil.copytree(chips, tmp_path / 'data')
    for name in ('ship', 'bridge'):
        shutil.rmtree(data / 'train' / name)
    for old, new in (('ship', 'x'), ('oilcan', 'ship'), ('x', 'oilcan')):
        (data / 'test' / old).rename(data / 'test' / new)
    previous = tmp_path / 'whole/phase-1/model.pth'
    tiny.train_classifier(config, data, tmp_path / 'later', previous=previous)
    tiny.assert_same_weights(tmp_path / 'whole/model.pth', tmp_path / 'later/model.pth')


@pytest.mark.parametrize(
    'config', [BIC, 'incsar/incsar-latt_mstar_b4inc1.py', tiny.CLASSIFIERS[-1]]
)
def test_a_chips_prediction_does_not_depend_on_its_batch(config, tiny_run, chips):
    folder = tiny_run(config)
    together = sar_mm.predict(folder / 'model.pth', chips / 'test')
    for prediction in together[::6]:
        (alone,) = sar_mm.predict(folder / 'model.pth', prediction['file'])
        assert alone == pytest.approx(prediction, abs=1e-4)
    overrides = {**tiny.classifier_overrides(config, chips), 'test_dataloader.batch_size': 1}
    singly = score(load_phases(shipped_config(config), overrides), folder / 'model.pth', quiet=True)
    trained = json.loads((folder / 'results.json').read_text())
    assert singly['phases'][0]['confusion'] == trained['phases'][-1]['confusion']
    assert (
        sar_mm.evaluate(folder / 'model.pth', chips)['confusion']
        == trained['phases'][-1]['confusion']
    )


def changed(folder, first=1, second=2):
    old, new = (tiny.weights_of(folder / f'phase-{n}/model.pth') for n in (first, second))
    return {
        name
        for name in old
        if not torch.equal(old[name], new[name][: len(old[name])] if old[name].ndim else new[name])
    }


def test_incsar_increments_change_only_the_readout_and_keep_no_image(tiny_run):
    folder = tiny_run(SARCNN)
    assert changed(folder) == {'readouts.0.weight'}
    assert sar_mm.info(folder / 'model.pth')['training_images'] == 0


def test_a_step_that_trains_no_branch_is_a_config_error(chips, tmp_path):
    with pytest.raises(ConfigError, match='every=1'):
        tiny.train_classifier(SARCNN, chips, tmp_path, {'model.backbone.cnn.every': 2})


def test_sddc_increments_change_only_the_last_stage(tiny_run):
    names = changed(tiny_run(SDDC))
    assert names
    assert all(name.startswith('backbone.net.layer4') and 'running' not in name for name in names)


def test_bias_correction_is_saved_and_changes_only_the_new_rows(tiny_run):
    with_it, without = (
        ModelFile.load(tiny_run(BIC, phases=tiny.TWO_PHASES, **options) / 'model.pth')
        for options in ({}, {'steps.correction': None})
    )
    differing = {k for k, v in with_it.weights.items() if not torch.equal(v, without.weights[k])}
    assert differing == {'heads.0.weight', 'heads.0.bias'}
    assert all(torch.equal(with_it.weights[k][:2], without.weights[k][:2]) for k in differing)
    norms = with_it.weights['heads.0.weight'].norm(dim=1)
    torch.testing.assert_close(norms[:2].mean(), norms[2:].mean())
    # The quota is 20, and each class has 13 chips.
    assert list(map(len, with_it.memory['exemplars'].values())) == [13] * 4


@pytest.mark.parametrize('config', [BIC, 'baselines/icarl-nme-fast_mstar_b2inc2.py'])
def test_herding_keeps_all_of_a_class_of_three_chips_or_one(config, chips, tmp_path):
    data = shutil.copytree(chips, tmp_path / 'data')
    counts = dict(ship=3, bridge=1, oilcan=1, airplane=3)
    for name, count in counts.items():
        for path in sorted((data / 'train' / name).iterdir())[count:]:
            path.unlink()
    tiny.train_classifier(config, data, tmp_path / 'run', {'steps.herding.per_class': 20})
    saved = ModelFile.load(tmp_path / 'run/model.pth')
    distinct = {
        name: len({chip.numpy().tobytes() for chip in kept})
        for name, kept in saved.memory['exemplars'].items()
    }
    assert distinct == counts
    assert sar_mm.info(tmp_path / 'run/model.pth')['training_images'] == 8
    assert all(tensor.isfinite().all() for tensor in saved.weights.values())


def test_a_new_head_leaves_everything_older_alone(detector_run):
    assert {name.split('.')[0] for name in changed(detector_run)} == {'boxes'}
    assert json.loads((detector_run / 'results.json').read_text())['last'] > 80


def shrunk_paper_recipe(side):
    """GFL-R50 as it is shipped, on small images and with no download."""
    return {
        'model.backbone.pretrained': False,
        'train_dataloader.num_workers': 1,
        'test_dataloader.num_workers': 0,
        'train_dataloader.dataset.pipeline.2.scale': (side, side),
        'test_dataloader.dataset.pipeline.1.scale': (side, side),
        'train_dataloader.dataset.unseen': 'background',
    }


def test_the_paper_recipe_runs_both_phases_from_an_empty_work_dir(scenes, tmp_path):
    few = {'train_dataloader.dataset.indices': 4, 'test_dataloader.dataset.indices': 3}
    results = tiny.train_detector(
        'hfkr/gfl_msar_2+2.py', scenes, tmp_path, shrunk_paper_recipe(160) | few
    )
    assert [phase['classes'] for phase in results['phases']] == tiny.TWO_PHASES
    assert 'backbone.net.layer4.0.downsample.0.weight' in changed(tmp_path)
    assert not [name for name in changed(tmp_path) if 'layer1' in name or 'running' in name]


def test_the_aircraft_config_takes_steps_on_the_real_images(real_data, tmp_path):
    overrides = dict(shrunk_paper_recipe(192), skip_missing=True)
    config = 'hfkr/gfl_aircraft_2+2+2+1.py'
    tiny.train_detector(config, real_data / 'sar-aircraft', tmp_path, overrides, stop_after=2)
    assert 'bbox_head.gfl_reg.weight' in changed(tmp_path)
