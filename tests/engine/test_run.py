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

from sar_mm.datasets.layouts import MSAR
from sar_mm.engine import shipped_config
from sar_mm.errors import ConfigError, DataError, ModelFileError
from sar_mm.registry import HOOKS
from tests import tiny
from tests.tiny import BIC, CLOSED_FORM, SARCNN

REPOSITORY = Path(__file__).parents[2]
PLUG_IN = REPOSITORY / 'projects/attention_transfer/gfl-fast_msar_2+2.py'
SEEN = {}


@HOOKS.register_module()
class Spy(Hook):
    """A user's own hook, which looks at the second phase."""

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        student = runner.student
        layer = next(part for part in student.modules() if isinstance(part, torch.nn.Conv2d))
        self.watch = layer.register_forward_hook(lambda *args: SEEN.update(precision=args[2].dtype))
        if student.teacher is not None and runner.iter == 0:
            with torch.no_grad():
                images = torch.randn(1, 1, 64, 64)
                SEEN['logits'] = [
                    model.outputs(images).logits for model in (student, student.teacher)
                ]
            SEEN['teacher'] = student.teacher
            SEEN['optimised'] = [p for g in runner.optim_wrapper.param_groups for p in g['params']]

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.watch.remove()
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


def test_load_from_takes_a_model_file_and_refuses_weights_that_fit_nothing(chips, tmp_path):
    first = tmp_path / 'first/model.pth'
    tiny.train_classifier(BIC, chips, first.parent, stop_after=1)
    frozen = {'load_from': str(first), 'optim_wrapper.optimizer.lr': 0.0}
    tiny.train_classifier(BIC, chips, tmp_path, frozen, stop_after=1)
    one, other = (tiny.weights_of(path) for path in (first, tmp_path / 'model.pth'))
    assert torch.equal(one['heads.0.weight'], other['heads.0.weight'])
    torch.save(dict(state_dict={'other.weight': torch.ones(2)}), tmp_path / 'other.pth')
    with pytest.raises(ConfigError, match=r'No weight in .*other\.pth fits'):
        tiny.train_classifier(BIC, chips, tmp_path, dict(load_from=str(tmp_path / 'other.pth')))
    with pytest.raises(ConfigError, match='only the first phase'):
        tiny.train_classifier(BIC, chips, tmp_path, frozen, previous=first)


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


def test_the_plug_in_trains_with_mixed_precision(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr('sar_mm.compat.cpu_has_bf16', lambda: True)
    overrides = {'custom_hooks': [dict(type='Spy')], 'train_dataloader.dataset.indices': 4}
    tiny.train_detector(PLUG_IN, scenes, tmp_path, dict(overrides, amp=True, device='cpu'))
    assert 'loss_features_attention' in SEEN['losses']
    assert SEEN['precision'] == torch.bfloat16
    assert (
        tiny.weights_of(tmp_path / 'model.pth')['bbox_head.gfl_cls.weight'].dtype == torch.float32
    )


@pytest.mark.parametrize(
    ('overrides', 'has_bf16', 'precision'),
    [
        ({'amp': 'auto'}, True, torch.bfloat16),
        ({'amp': 'auto'}, False, torch.float32),
        (
            {'optim_wrapper': dict(type='AmpOptimWrapper', loss_scale='dynamic')},
            True,
            torch.bfloat16,
        ),
        ({}, True, torch.float32),
    ],
)
def test_the_precision_of_training(overrides, has_bf16, precision, chips, tmp_path, monkeypatch):
    monkeypatch.setattr('sar_mm.compat.cpu_has_bf16', lambda: has_bf16)
    overrides = dict(overrides, custom_hooks=[dict(type='Spy')], device='cpu')
    tiny.train_classifier(BIC, chips, tmp_path, overrides, stop_after=1)
    assert SEEN['precision'] == precision
