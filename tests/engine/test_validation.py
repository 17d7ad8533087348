"""Validation during training, what depends on it, and loops that count iterations."""

import json
import shutil

import pytest
import torch
from mmengine.hooks import Hook

import sar_mm
from sar_mm.datasets.samples import Box, Sample
from sar_mm.datasets.synthetic.simulator import simulate_scenes
from sar_mm.datasets.validation import validation_cut
from sar_mm.engine import load_phases, score, shipped_config
from sar_mm.errors import ConfigError
from sar_mm.evaluation.metrics import TopOne
from sar_mm.registry import HOOKS, METRICS
from tests import tiny
from tests.tiny import BIC, CLOSED_FORM

SEEN = {}
STEP_LOOP = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=12, val_interval=2)
FIRST = {'phases': tiny.TWO_PHASES[:1], 'steps': dict(_delete_=True)}


@METRICS.register_module()
class Scripted(TopOne):
    """Gives a chosen score at each iteration."""

    def compute_metrics(self, results):
        return dict(super().compute_metrics(results), scripted=SEEN['scores'].get(SEEN['iter'], 0))


@HOOKS.register_module()
class Follow(Hook):
    """Keeps the head's weights after each iteration, and may interrupt the run."""

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        SEEN['iter'] = runner.iter + 1
        if SEEN['iter'] == SEEN.get('stop'):
            raise InterruptedError
        SEEN['heads'][SEEN['iter']] = runner.student.heads[0].weight.detach().clone()


def steered(scores, *hooks):
    SEEN.update(scores=scores, heads={}, iter=0, stop=None)
    stopping = dict(type='EarlyStoppingHook', monitor='scripted', patience=2)
    return {
        **FIRST,
        'train_cfg': STEP_LOOP,
        'val_evaluator': dict(type='Scripted'),
        'default_hooks.checkpoint': dict(save_best='scripted', by_epoch=False, interval=1),
        'custom_hooks': [dict(type='Follow'), stopping, *hooks],
    }


def record(folder, phase=1):
    return json.loads((folder / f'phase-{phase}/record.json').read_text())


def test_training_stops_early_and_ends_on_the_best_weights(chips, tmp_path):
    results = tiny.train_classifier(BIC, chips, tmp_path, steered({2: 1, 4: 9, 6: 5, 8: 6, 10: 99}))
    assert [row['iter'] for row in results['phases'][0]['validation']] == [2, 4, 6, 8]
    assert max(SEEN['heads']) == 8
    assert torch.equal(tiny.weights_of(tmp_path / 'model.pth')['heads.0.weight'], SEEN['heads'][4])


@pytest.mark.parametrize(
    'more',
    [
        {
            'train_dataloader.sampler.type': 'InfiniteSampler',
            'optim_wrapper.accumulative_counts': 2,
        },
        {
            'train_cfg': dict(max_epochs=6),
            'train_dataloader': dict(batch_size=12, num_workers=1, persistent_workers=True),
        },
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(more, chips, tmp_path):
    overrides = {**steered({2: 1, 4: 2, 6: 9, 8: 3, 12: 99}, dict(type='EMAHook')), **more}
    whole = tiny.train_classifier(BIC, chips, tmp_path / 'whole', overrides)['phases'][0]
    last = SEEN['heads'][10]
    for stop in (4, 10):
        SEEN.update(stop=stop)
        with pytest.raises(InterruptedError):
            tiny.train_classifier(BIC, chips, tmp_path / 'parts', dict(overrides, resume=True))
    SEEN.update(stop=None, heads={})
    parts = tiny.train_classifier(BIC, chips, tmp_path / 'parts', dict(overrides, resume=True))
    assert min(SEEN['heads']) >= 9 and max(SEEN['heads']) == 10
    assert torch.equal(SEEN['heads'][10], last)
    assert parts['phases'][0]['validation'] == whole['validation']
    tiny.assert_same_weights(tmp_path / 'parts/model.pth', tmp_path / 'whole/model.pth')


@pytest.mark.parametrize(
    ('overrides', 'reason'),
    [
        ({'default_hooks.checkpoint.save_best': 'coco/bbox_mAP'}, 'It gives: top-1'),
        ({'custom_hooks': [dict(type='EarlyStoppingHook', monitor='acc')]}, "no score 'acc'"),
        ({'default_hooks.checkpoint.save_best': 'auto', 'val_cfg': None}, 'need validation'),
        ({'val_dataloader.dataset.pipeline': [dict(type='LoadSarImage')]}, 'the test pipeline'),
        ({'train_cfg.augments': [dict(type='Mixup')]}, 'augments'),
        ({'train_cfg': dict(type='ClosedFormLoop', augments=[])}, 'augments'),
        ({'increment.optim_wrapper.optimizer.type': 'Absent'}, 'optimiser cannot be built'),
        ({'increment.custom_hooks': [dict(type='EarlyStoppingHook', monitor='a')]}, 'no score'),
        ({'model.neck': dict(type='torch.nn.modules.Identity')}, 'would not open again'),
        (
            {
                'train_dataloader.dataset.pipeline': [
                    dict(type='LoadSarImage'),
                    dict(type='mmdet.YOLOXHSVRandomAug'),
                ]
            },
            'pipeline fails',
        ),
        ({'default_hooks.teacher': None}, 'not removed'),
    ],
)
def test_a_mistake_is_refused_before_the_first_step(
    overrides, reason, chips, tmp_path, monkeypatch
):
    monkeypatch.delattr('mmengine.optim.OptimWrapper.step')
    with pytest.raises(ConfigError, match=reason):
        tiny.train_classifier(BIC, chips, tmp_path, overrides)


def test_the_cut_comes_from_the_phases_own_training_data(chips, tmp_path):
    overrides = {'val_share': 0.3, 'default_hooks.checkpoint.save_best': 'auto'}
    tiny.train_classifier(BIC, chips, tmp_path / 'run', overrides, stop_after=2)
    trained, held = (set(record(tmp_path / 'run', 2)[key]) for key in ('samples', 'val_samples'))
    assert (len(trained), len(held)) == (9, 4) and not trained & held
    assert all('train/oilcan/' in name for name in held)

    data = shutil.copytree(chips, tmp_path / 'data')
    shutil.rmtree(data / 'train/ship')
    (data / 'test/ship').rename(data / 'swap')
    (data / 'test/oilcan').rename(data / 'test/ship')
    (data / 'swap').rename(data / 'test/oilcan')
    first = tmp_path / 'run/phase-1/model.pth'
    tiny.train_classifier(BIC, data, tmp_path / 'other', overrides, stop_after=2, previous=first)
    tiny.assert_same_weights(tmp_path / 'other/model.pth', tmp_path / 'run/model.pth')


def test_the_cut_keeps_images_whole_and_every_class_in_training(tmp_path):
    def scene(number, *names):
        boxes = tuple(Box(name, 0, 0, 1, 1) for name in names)
        return [Sample(f'{number}@{x}', tmp_path / str(number), boxes=boxes) for x in range(3)]

    samples = [window for n in range(20) for window in scene(n, 'a')] + scene(20, 'a', 'rare')
    held = list(filter(validation_cut(samples, 0.5), samples))
    assert len(held) == 3 * len({sample.path for sample in held}) == 30
    assert not any('rare' in sample.names for sample in held)


def test_validation_testing_and_evaluate_agree_on_chips(chips, tmp_path):
    overrides = {'val_dataloader.dataset.data_root': str(chips), 'phases': tiny.TWO_PHASES}
    for config in (CLOSED_FORM, BIC):
        last = tiny.train_classifier(config, chips, tmp_path / config, overrides)['phases'][-1]
        expected = sar_mm.evaluate(tmp_path / config / 'model.pth', chips)['per_class']
        assert last['per_class'] == expected
        assert {name: last['validation'][-1][f'top-1/{name}'] for name in expected} == expected


def test_validation_testing_and_evaluate_agree_on_tiled_scenes(gfl_run, scenes, tmp_path):
    simulate_scenes(large := tmp_path / 'large', scenes=2, test_scenes=3, size=320)
    overrides = {
        'sources': dict(_delete_=True, msar=dict(type='MSAR')),
        'tiling': dict(tile=160, overlap=64),
        'val_dataloader.dataset.data_root': str(large),
        'test_dataloader.dataset.data_root': str(large),
    }
    first, model = gfl_run / 'phase-1/model.pth', tmp_path / 'run/model.pth'
    results = tiny.train_detector(tiny.HFKR, scenes, model.parent, overrides, previous=first)
    expected = sar_mm.evaluate(model, large)
    assert 0 < expected['all'] < 100
    assert results['last'] == pytest.approx(expected['all'], abs=1e-9)
    assert results['phases'][-1]['validation'][-1]['mAP50'] == results['last']

    def tested(**more):
        return score(load_phases(shipped_config(tiny.HFKR), {**overrides, **more}), model, True)

    assert tested()['last'] == results['last']
    assert tested(**{'model.test_cfg.score_thr': 0.999})['last'] == 0
    with pytest.raises(ConfigError, match='already trained'):
        tested(**{'model.bbox_head.feat_channels': 64})


def test_scores_reach_the_visualizers_backends(chips, tmp_path):
    backends = [dict(type='LocalVisBackend')]
    visualizer = dict(type='Visualizer', name='shared', vis_backends=backends)
    overrides = dict(visualizer=visualizer, val_cfg={}, phases=tiny.TWO_PHASES)
    for phase in tiny.train_classifier(BIC, chips, tmp_path, overrides)['phases']:
        (file,) = tmp_path.glob(f'phase-{phase["phase"]}/*/vis_data/scalars.json')
        logged = {
            k: v for line in file.read_text().splitlines() for k, v in json.loads(line).items()
        }
        assert logged['test/top-1'] == phase['all']
        assert logged['top-1'] == phase['validation'][-1]['top-1']


def test_tensorboard_gets_losses_and_scores(chips, tmp_path):
    events = pytest.importorskip('tensorboard.backend.event_processing.event_accumulator')
    visualizer = dict(type='Visualizer', vis_backends=[dict(type='TensorboardVisBackend')])
    results = tiny.train_classifier(BIC, chips, tmp_path, dict(FIRST, visualizer=visualizer))
    logged = events.EventAccumulator(str(next(tmp_path.glob('*/*/vis_data')))).Reload()
    assert logged.Scalars('loss')
    assert logged.Scalars('test/top-1')[0].value == pytest.approx(results['last'])
