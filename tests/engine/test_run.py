import json
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.logging import HistoryBuffer

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import MSAR
from sar_mm.engine import load_phases, score, shipped_config, train
from sar_mm.engine.draws import train_draws
from sar_mm.errors import ConfigError, DataError, ModelFileError
from sar_mm.registry import HOOKS
from tests import tiny

REPOSITORY = Path(__file__).parents[2]
PLUG_IN = REPOSITORY / 'projects/attention_transfer/gfl-fast_msar_2+2.py'
BIC, SDDC = 'bic/resnet18_mstar_b2inc2.py', 'sddc/resnet18_mstar_b4inc1-5shot.py'
SARCNN = 'incsar/sarcnn_mstar_b4inc1.py'
CLOSED_FORM = 'recommended/classifier_mstar_b4inc1.py'
SEEN = {}


@HOOKS.register_module()
class Spy(Hook):
    """A user's own hook, which looks at the second phase."""

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        student = runner.student
        if student.teacher is not None and runner.iter == 0:
            with torch.no_grad():
                images = torch.randn(1, 1, 64, 64)
                SEEN['logits'] = [
                    model.outputs(images).logits for model in (student, student.teacher)
                ]
            SEEN['teacher'] = student.teacher
            SEEN['optimised'] = [p for g in runner.optim_wrapper.param_groups for p in g['params']]

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        SEEN['losses'] = set(outputs)


@HOOKS.register_module()
class Witness(Hook):
    """Keeps the head's weights after each step and as they are scored, and may stop the run."""

    priority = 'LOW'

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        if runner.epoch == SEEN.get('stop'):
            raise InterruptedError
        SEEN['heads'].append(runner.student.heads[0].weight.detach().clone())

    def before_test_iter(self, runner, batch_idx, data_batch=None):
        SEEN['scored'] = runner.student.heads[0].weight.detach().clone()


def written_at(folder):
    return [path.stat().st_mtime_ns for path in sorted(folder.glob('phase-*/model.pth'))]


def test_the_teacher_starts_equal_stays_frozen_and_survives_a_users_hooks(scenes, tmp_path):
    overrides = dict(custom_hooks=[dict(type='Spy')], default_hooks=dict(_delete_=True))
    results = tiny.train_detector(tiny.HFKR, scenes, tmp_path, overrides)
    student, teacher = SEEN['logits']
    torch.testing.assert_close(student[..., :2], teacher)
    assert {'loss_response_cls', 'loss_features_hfkr'} <= SEEN['losses']
    torch.testing.assert_close(
        SEEN['teacher'].weights(), tiny.weights_of(tmp_path / 'phase-1/model.pth'), rtol=0, atol=0
    )
    assert not set(map(id, SEEN['teacher'].parameters())) & set(map(id, SEEN['optimised']))
    assert tiny.weights_of(tmp_path / 'model.pth').keys() == SEEN['teacher'].weights().keys()
    assert json.loads((tmp_path / 'results.json').read_text()) == results
    assert set(results) == {'metric', 'phases', 'average', 'last', 'drop', 'forgetting'}
    assert set(results['phases'][1]) >= {'classes', 'all', 'old', 'new', 'per_class', 'seconds'}
    assert 'boxes of other classes are hidden' in next(tmp_path.glob('phase-2/*/*.log')).read_text()


def test_averaged_weights_are_saved_and_scored_even_after_a_resume(chips, tmp_path):
    overrides = {
        'custom_hooks': [dict(type='EMAHook', momentum=0.25), dict(type='Witness')],
        'train_cfg.max_epochs': 2,
        'default_hooks.checkpoint.interval': 1,
    }
    SEEN.update(heads=[], stop=1)
    with pytest.raises(InterruptedError):
        tiny.train_classifier(BIC, chips, tmp_path, overrides, stop_after=1)
    SEEN.update(stop=None)
    tiny.train_classifier(BIC, chips, tmp_path, overrides, stop_after=1, resume=True)
    saved = tiny.weights_of(tmp_path / 'model.pth')['heads.0.weight']
    assert torch.equal(saved, SEEN['scored'])
    expected = reduce(lambda mean, head: 0.75 * mean + 0.25 * head, SEEN['heads'])
    torch.testing.assert_close(saved, expected)


def test_averaging_leaves_a_phase_with_no_gradient_step_alone(tiny_run):
    plain, averaged = (
        tiny_run(CLOSED_FORM, phases=[['ship'], ['bridge']], custom_hooks=hooks)
        for hooks in ([], [dict(type='EMAHook')])
    )
    tiny.assert_same_weights(plain / 'model.pth', averaged / 'model.pth')


def test_a_finished_phase_is_reused_only_with_the_same_settings_and_data(chips, tmp_path):
    data, folder = shutil.copytree(chips, tmp_path / 'data'), tmp_path / 'run'

    def retrained(root=data, **overrides):
        before = written_at(folder)
        tiny.train_classifier(BIC, root, folder, overrides)
        return [old != new for old, new in zip(before, written_at(folder), strict=True)]

    tiny.train_classifier(BIC, data, folder)
    assert retrained(chips) == [False, False, False]
    shutil.copy(data / 'test/oilcan/0000.png', data / 'train/oilcan/0000.png')
    assert retrained() == [False, True, True]
    assert retrained(**{'model.distillers.logits.weight': 2.0}) == [False, True, True]
    assert retrained(**{'randomness.seed': 1}) == [True, True, True]
    swapped = [['bridge', 'ship'], ['oilcan'], ['airplane']]
    assert retrained(**{'randomness.seed': 1}, phases=swapped) == [True, True, True]


def start_from_stock(key, path, value):
    """Overrides that fill the head's bias from an mmengine checkpoint, and then keep it."""
    weights = {'heads.0.bias': torch.full((2,), value)}
    torch.save(dict(state_dict=weights, message_hub=HistoryBuffer([1.0], [1])), path)
    source = str(path) if key == 'load_from' else dict(type='Pretrained', checkpoint=str(path))
    return {key: source, 'optim_wrapper.optimizer.lr': 0.0, 'phases': tiny.TWO_PHASES[:1]}


@pytest.mark.parametrize('key', ['load_from', 'model.init_cfg'])
def test_a_stock_checkpoint_starts_the_first_phase(key, chips, tmp_path):
    for value in (3.0, 5.0):
        overrides = start_from_stock(key, tmp_path / 'stock.pth', value)
        tiny.train_classifier(BIC, chips, tmp_path, overrides)
        assert tiny.weights_of(tmp_path / 'model.pth')['heads.0.bias'].tolist() == [value] * 2


@pytest.mark.parametrize(('config', 'key'), [(BIC, 'steps'), (SDDC, 'augments')])
def test_parts_in_another_order_are_trained_again(config, key, chips, tmp_path):
    first = load_phases(shipped_config(config), tiny.classifier_overrides(config, chips))[:1]
    train(first, tmp_path, quiet=True)
    before = written_at(tmp_path)
    home = first[0].config if key == 'steps' else first[0].config['model']
    home[key] = dict(reversed(home[key].items()))
    train(first, tmp_path, quiet=True)
    assert written_at(tmp_path) != before
    assert not list(tmp_path.glob('previous-*'))


def test_a_phase_with_an_older_record_is_reused_or_else_kept(chips, tmp_path, monkeypatch):
    def run():
        tiny.train_classifier(BIC, chips, tmp_path, {'steps.correction': None}, stop_after=1)
        tiny.train_classifier(BIC, chips, tmp_path / 'ordered', stop_after=1)

    with monkeypatch.context() as patch:
        patch.setattr('sar_mm.engine.run._unspoken', lambda *args, **kwargs: ())
        patch.setattr('sar_mm.engine.work_dir.RECORD_VERSION', None)
        run()
    before, replaced = written_at(tmp_path), (tmp_path / 'ordered/model.pth').read_bytes()
    run()
    assert written_at(tmp_path) == before
    assert [path.read_bytes() for path in tmp_path.rglob('previous-*.pth')] == [replaced]


def test_a_reused_model_carries_the_settings_of_the_run_that_gave_it(chips, tmp_path, monkeypatch):
    monkeypatch.setenv('HOME', str(tmp_path))
    monkeypatch.chdir(tmp_path)
    moved, folder = shutil.copytree(chips, tmp_path / 'moved'), tmp_path / 'run'
    tiny.train_classifier(CLOSED_FORM, chips, '~/run')
    before = written_at(folder)
    tiling = dict(tile=512, overlap=32)
    tiny.train_classifier(CLOSED_FORM, moved, folder, dict(tiling=tiling, resume=True))
    assert written_at(folder) == before
    config = ModelFile.load(folder / 'model.pth').config
    assert (config['data_root'], config['tiling']) == (str(moved), tiling)
    tiny.assert_same_weights(folder / 'model.pth', folder / 'phase-3/model.pth')


def test_a_model_that_no_run_there_wrote_is_kept(chips, tmp_path):
    (tmp_path / 'model.pth').write_text('precious')
    for count in (1, 2):
        tiny.train_classifier(CLOSED_FORM, chips, tmp_path, stop_after=count)
    assert [path.read_bytes() for path in tmp_path.glob('previous-*.pth')] == [b'precious']


def test_a_value_that_a_models_part_refuses_is_a_config_error(chips, tmp_path):
    with pytest.raises(ConfigError, match=r'model cannot be built.*dropout'):
        tiny.train_classifier(
            BIC, chips, tmp_path, {'model.neck': dict(type='Dropout', drop_prob=2.0)}
        )


def test_a_predecessor_that_does_not_fit_is_refused(gfl_run, scenes, tmp_path):
    def follow(overrides, model='phase-1/model.pth'):
        tiny.train_detector(tiny.HFKR, scenes, tmp_path, overrides, previous=gfl_run / model)

    with pytest.raises(ModelFileError, match='not how'):
        follow(dict(phases=[['bridge', 'ship'], ['oilcan']]))
    with pytest.raises(ModelFileError, match='already learned'):
        follow({}, 'model.pth')
    with pytest.raises(ConfigError, match='scales pixels'):
        follow({'scaling.curve': 'sqrt'})
    with pytest.raises(ModelFileError, match='another architecture'):
        follow({'model.bbox_head.feat_channels': 64})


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
        assert alone == dict(prediction, score=pytest.approx(prediction['score'], abs=1e-4))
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


def test_an_expert_leaves_everything_older_alone(detector_run):
    assert {name.split('.')[0] for name in changed(detector_run)} == {'namer'}
    assert json.loads((detector_run / 'results.json').read_text())['last'] > 80


def test_draws_share_their_first_phase_and_write_out_their_shots(chips, tmp_path):
    overrides = tiny.classifier_overrides(SDDC, chips)
    summary = train_draws(shipped_config(SDDC), overrides, tmp_path, 2, quiet=True)
    first, second = (
        [json.loads(p.read_text()) for p in sorted(tmp_path.glob(f'draw-{n}/*/record.json'))]
        for n in (0, 1)
    )
    assert first[0]['model'] == second[0]['model']
    assert not list(tmp_path.glob('draw-1/phase-1/*/*.log'))
    assert len(first[1]['samples']) == 5
    assert first[1]['samples'] != second[1]['samples']
    one, other = summary['average']['values']
    assert summary['average']['mean'] == pytest.approx((one + other) / 2)
    assert summary['average']['std'] == pytest.approx(abs(one - other) / 2**0.5)


@pytest.mark.parametrize('vary', ['shots', 'training'])
def test_draws_that_are_all_one_run_give_no_spread(chips, tmp_path, vary):
    overrides = tiny.classifier_overrides(CLOSED_FORM, chips)
    with pytest.raises(ConfigError, match=f'Varying {vary} changes nothing'):
        train_draws(shipped_config(CLOSED_FORM), overrides, tmp_path, 2, [vary], quiet=True)
    assert not (tmp_path / 'draws.json').exists()


def test_a_fault_in_a_later_phases_data_is_found_before_any_training(scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / 'MSAR')
    late = next(
        s for s in MSAR().read(data, 'train').samples if set(s.names) <= {'oilcan', 'airplane'}
    )
    late.path.unlink()
    with pytest.raises(DataError, match=late.path.name):
        tiny.train_detector(tiny.HFKR, data, tmp_path / 'run')
    assert not (tmp_path / 'run').exists()
    with pytest.raises(DataError, match='JPEGImages'):
        tiny.train_detector(tiny.HFKR, tmp_path / 'absent', tmp_path / 'run')


@pytest.mark.parametrize('order', [1, -1])
def test_one_process_loads_a_detector_a_classifier_and_a_plug_in(order, tmp_path):
    configs = [shipped_config(tiny.HFKR), shipped_config(SARCNN), PLUG_IN][::order]
    code = f"""
from sar_mm.engine import load_phases
from sar_mm.models import build_model
from mmengine import init_default_scope
for scope, config in zip(['mmpretrain', 'mmdet', 'mmpretrain'], {list(map(str, configs))}):
    init_default_scope(scope)
    phase = load_phases(config)[1]
    print(build_model(phase.config['model'], phase.protocol).task)
"""
    result = subprocess.run(
        [sys.executable, '-c', code], cwd=tmp_path, capture_output=True, text=True
    )
    assert [line for line in result.stdout.splitlines() if 'mmengine' not in line] == [
        'detection',
        'classification',
        'detection',
    ], result.stderr


def test_the_plug_in_trains_with_mixed_precision(scenes, tmp_path):
    tiny.train_detector(PLUG_IN, scenes, tmp_path, dict(amp=True, custom_hooks=[dict(type='Spy')]))
    assert 'loss_features_attention' in SEEN['losses']


def test_bfloat16_trains_where_the_processor_has_it(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr('sar_mm.compat.cpu_has_bf16', lambda: True)
    small = {'train_dataloader.dataset.indices': 4}
    for amp in (True, False):
        tiny.train_detector(tiny.HFKR, scenes, tmp_path / str(amp), dict(small, amp=amp))
    mixed, full = (tiny.weights_of(tmp_path / f'{amp}/model.pth') for amp in (True, False))
    name = 'bbox_head.gfl_cls.weight'
    assert mixed[name].dtype == torch.float32
    assert 0 < (mixed[name] - full[name]).abs().max() < 0.01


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
