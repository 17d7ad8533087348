"""Every declared setting changes something or is refused, and has the role that it declares."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from mmengine.hooks import Hook

from sar_mm.checkpoint import ModelFile
from sar_mm.engine import load_phases, shipped_config, train
from sar_mm.engine.settings import SETTINGS, Role
from sar_mm.engine.stored import settings_to_continue
from sar_mm.errors import ConfigError, ModelFileError, SarMMError
from sar_mm.files import tensor_digest
from sar_mm.registry import HOOKS
from tests import tiny

REPOSITORY = Path(__file__).parents[2]
RUNNERS = []
TRAIN, TEST, CHECKPOINT = 'train_dataloader', 'test_dataloader', 'default_hooks.checkpoint'
PIPELINE = [dict(type='LoadSarImage'), dict(type='CentreCrop', size=40)]
PIPELINE += [dict(type='mmpretrain.PackInputs')]
BASES = dict(
    chips={
        'phases': [['ship', 'bridge']],
        f'{TRAIN}.dataset.pipeline': PIPELINE,
        f'{TEST}.dataset.pipeline': PIPELINE,
        'steps': {'_delete_': True},
    },
    scenes={'phases': [['ship', 'bridge']], 'model.test_cfg.score_thr': 0.001},
)
BASES['later'] = {**BASES['chips'], 'phases': [['ship', 'bridge'], ['oilcan']]}
BASES['validated'] = {**BASES['chips'], 'val_cfg': {}, 'train_cfg.max_epochs': 3}
BASES['saved'] = {**BASES['chips'], 'train_cfg.max_epochs': 2, f'{CHECKPOINT}.interval': 1}


@HOOKS.register_module()
class KeepRunner(Hook):
    def before_run(self, runner):
        RUNNERS.append(runner)

    def before_save_checkpoint(self, runner, checkpoint):
        runner.saves = getattr(runner, 'saves', 0) + 1


def changes(what, value, base='chips', key=None, **more):
    """A probe: with this value, ``what`` differs from the base run's."""
    return SimpleNamespace(what=what, value=value, base=base, key=key, more=more)


def weights(run):
    return tensor_digest(*run.saved.weights.values())


def log(word):
    return lambda run: word in ''.join(p.read_text() for p in run.folder.glob('*/*/*.log'))


def scores(run):
    return {key: value for key, value in run.results['phases'][-1].items() if key != 'seconds'}


def validations(run):
    return [(row['iter'], *sorted(row)) for row in scores(run).get('validation', ())]


def loader(name):
    return lambda run: getattr(run.runner.train_dataloader, name)


def detections(run):
    """The tiny detector scores nothing, so its detections are compared."""
    sample = run.runner.data.test.samples[0]
    (found,) = run.runner.test_loop.inferencer().detect_for_scoring([sample.path])
    return found.boxes.tolist()


def data(key, value, base='chips', what=weights):
    return changes(what, value, base, f'{TRAIN}.dataset.{key}')


def hook_types(run):
    return [type(hook).__name__ for hook in run.runner.hooks]


def stock_chips(**options):
    return dict(_delete_=True, type='mmpretrain.CustomDataset', pipeline=PIPELINE, **options)


WORKERS = {f'{TRAIN}.num_workers': 1}
#: ``what`` is a function of the run, or the text of the refusal.
PROBES = {
    'phases': changes(weights, [['bridge', 'ship']]),
    'increment': changes(weights, dict(randomness=dict(seed=2)), 'later'),
    'model': changes(weights, dict(norm_eval=True)),
    'data_preprocessor': changes(weights, dict(type='ImgDataPreprocessor', mean=[1], std=[2])),
    'scaling': changes(weights, dict(curve='sqrt')),
    'steps': changes(lambda run: list(run.saved.memory), dict(herding=dict(type='Herding'))),
    'load_from': changes('cannot be read', 'absent.pth'),
    'custom_imports': changes('cannot be imported', dict(imports=['absent_module'])),
    'default_scope': changes('default_scope is', 'mmseg'),
    'train_dataloader.dataset': changes(weights, 48, key=f'{TRAIN}.dataset.pipeline.1.size'),
    'train_dataloader': changes(weights, dict(num_batch_per_epoch=1)),
    'train_dataloader.batch_size': changes(weights, 5),
    'train_dataloader.sampler': changes(weights, dict(shuffle=False)),
    'train_dataloader.batch_sampler': changes(
        weights, dict(type='mmdet.AspectRatioBatchSampler', drop_last=True), 'scenes'
    ),
    'train_dataloader.drop_last': changes(weights, True),
    'train_dataloader.wrappers': changes(weights, [dict(type='RepeatDataset', times=2)]),
    'train_cfg': changes(weights, dict(max_epochs=2)),
    'optim_wrapper': changes(weights, dict(accumulative_counts=2)),
    'optim_wrapper.constructor': changes('optimiser cannot be built', 'Absent'),
    'param_scheduler': changes(weights, [dict(type='ConstantLR', factor=0.1, end=5)]),
    'auto_scale_lr': changes(weights, dict(enable=True, base_batch_size=64)),
    'amp': changes('amp is True', 'half'),
    'randomness': changes(weights, dict(seed=1)),
    'sync_bn': changes('sync_bn', 'nonsense'),
    'default_hooks': changes(hook_types, dict(divergence=None)),
    'custom_hooks': changes(weights, [dict(type='EMAHook'), dict(type='KeepRunner')]),
    'data_root': changes('does not exist', 'absent'),
    'sources': changes(weights, 4, key='sources.chips.max_train'),
    'imagery': changes(lambda run: run.saved.imagery, dict(spacing=2.0)),
    'validation': changes(weights, 0.3),
    'seeds': changes(weights, dict(order=0), 'later'),
    'skip_missing': changes(lambda run: run.runner.data.train.skip_missing, True),
    'exclude': changes(weights, ['train/ship/0000.png']),
    'revisit': changes(weights, ['ship'], 'later'),
    'complete': changes(lambda run: run.runner.data.train.samples[0].complete, True, 'scenes'),
    '*_dataloader.dataset.data_root': data('data_root', 'absent', what='does not exist'),
    '*_dataloader.dataset.sources': data('sources', dict(a=dict(type='ClassFolders', max_train=4))),
    '*_dataloader.dataset.validation': data('validation', 0.3),
    '*_dataloader.dataset.seeds': data(
        'seeds', dict(shots=3), what=lambda run: run.runner.data.train.seeds
    ),
    '*_dataloader.dataset.skip_missing': data(
        'skip_missing', True, what=lambda run: run.runner.data.train.skip_missing
    ),
    '*_dataloader.dataset.revisit': data('revisit', ['tank'], what='not a known class'),
    '*_dataloader.dataset.split': data('split', 'all'),
    '*_dataloader.dataset.indices': data('indices', 20),
    '*_dataloader.dataset.shots': data('shots', 2, 'later'),
    '*_dataloader.dataset.share': data('share', 0.5),
    '*_dataloader.dataset.unseen': data('unseen', 'background', 'scenes'),
    '*_dataloader.dataset.keep_empty': data(
        'keep_empty', True, 'scenes', lambda run: run.runner.data.train.keep_empty
    ),
    '*_dataloader.dataset.filter_cfg': data('filter_cfg', dict(min_size=999), what='no training'),
    '*_dataloader.dataset.metainfo': data('metainfo', dict(classes=['ship']), what='not list'),
    '*_dataloader.dataset.ann_file': data('ann_file', 'absent.json', what='no option ann_file'),
    '*_dataloader.dataset.data_prefix': changes(
        weights, stock_chips(data_prefix='test'), key=f'{TRAIN}.dataset'
    ),
    '*_dataloader.dataset.datasets': changes(
        weights,
        dict(
            _delete_=True,
            type='ConcatDataset',
            datasets=[
                dict(type='mmpretrain.CustomDataset', data_prefix=split, pipeline=PIPELINE)
                for split in ('train', 'test')
            ],
        ),
        key=f'{TRAIN}.dataset',
    ),
    'val_cfg': changes(validations, {}),
    'val_share': changes(weights, 0.4, 'validated'),
    'val_dataloader': changes(
        weights, dict(dataset=dict(sources=dict(a=dict(type='ClassFolders')))), 'validated'
    ),
    'val_evaluator': changes(validations, dict(type='Accuracy'), 'validated'),
    'train_cfg.val_interval': changes(validations, 2, 'validated'),
    'train_cfg.val_begin': changes(validations, 2, 'validated'),
    'train_cfg.dynamic_intervals': changes(validations, [(2, 5)], 'validated'),
    'default_hooks.checkpoint.save_best': changes(log('Keeping the weights'), 'auto', 'validated'),
    'default_hooks.checkpoint.rule': changes('needs save_best', 'less'),
    'model.test_cfg': changes(detections, dict(max_per_img=1), 'scenes'),
    'tiling': changes(detections, dict(tile=64), 'scenes'),
    'test_dataloader.dataset': changes(
        lambda run: run.runner.test_loop.inferencer().geometry,
        48,
        key=f'{TEST}.dataset.pipeline.1.size',
    ),
    'test_dataloader.dataset.tile': changes(detections, 64, 'scenes'),
    'test_evaluator': changes(scores, dict(type='Accuracy')),
    'test_cfg': changes('fp16', dict(fp16=True)),
    'test_dataloader': changes('test loop', dict(colour=1)),
    'test_dataloader.batch_size': changes(lambda run: len(run.runner.test_dataloader), 3),
    '*_dataloader.num_workers': changes(loader('num_workers'), 2, key=f'{TRAIN}.num_workers'),
    '*_dataloader.persistent_workers': changes(
        loader('persistent_workers'), True, key=f'{TRAIN}.persistent_workers', **WORKERS
    ),
    '*_dataloader.prefetch_factor': changes(
        loader('prefetch_factor'), 5, key=f'{TRAIN}.prefetch_factor', **WORKERS
    ),
    'device': changes('cannot be used', 'cuda:99'),
    'show_dir': changes(lambda run: len(list(run.folder.glob('drawn/phase-1/*.png'))), 'drawn'),
    'launcher': changes('launcher cannot start', 'slurm'),
    'env_cfg': changes('runner cannot be built', dict(mp_cfg=dict(colour=1))),
    'compile': changes('compile', 'yes'),
    'activation_checkpointing': changes(weights, ['backbone']),
    'efficient_conv_bn_eval': changes('cannot trace', ['backbone']),
    'default_hooks.checkpoint': changes('out_dir', dict(out_dir='elsewhere')),
    'default_hooks.checkpoint.interval': changes(lambda run: run.runner.saves, 0, 'saved'),
    'default_hooks.checkpoint.by_epoch': changes(lambda run: run.runner.saves, False, 'saved'),
    'default_hooks.logger': changes(log('[2/4]'), dict(interval=2)),
    'default_hooks.timer': changes('hooks cannot be built', dict(type='Absent')),
    'default_hooks.visualization': changes(hook_types, dict(type='VisualizationHook')),
    'visualizer': changes(
        lambda run: type(run.runner.visualizer), dict(type='UniversalVisualizer')
    ),
    'log_level': changes(log('INFO'), 'ERROR'),
    'log_processor': changes(log('Iter(train)'), dict(by_epoch=False)),
    'experiment_name': changes(log('trial-1'), 'trial'),
}
#: These need a GPU, several ranks, an interruption or a script. The named test shows their effect.
ELSEWHERE = {
    '*_dataloader.pin_memory': 'test_loading.py::test_a_gpu_gets_workers_and_pinned_memory',
    'find_unused_parameters': 'test_ranks.py::test_the_distributed_settings_take_effect',
    'model_wrapper_cfg': 'test_ranks.py::test_the_distributed_settings_take_effect',
    'resume': 'test_validation.py::test_a_resumed_run_equals_an_unbroken_one',
    'work_dir': 'test_tools.py::test_a_finished_phase_is_announced_and_force_trains_it_again',
}


@pytest.fixture(scope='module')
def run(chips, scenes, tmp_path_factory):
    def train_with(base, overrides):
        folder = tmp_path_factory.mktemp('setting')
        usual = (
            tiny.detector_overrides(scenes)
            if base == 'scenes'
            else tiny.classifier_overrides(tiny.BIC, chips)
        )
        usual.update(BASES[base], custom_hooks=[dict(type='KeepRunner')])
        config = shipped_config(tiny.HFKR if base == 'scenes' else tiny.BIC)
        overrides = {**{k: v for k, v in usual.items() if k not in overrides}, **overrides}
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            results = train(load_phases(config, overrides), folder, quiet=True)
        runner = RUNNERS.pop()
        runner.saves = getattr(runner, 'saves', 0)
        record = json.loads(max(folder.glob('*/record.json')).read_text())
        record['fingerprint'].pop('the previous model')
        saved = ModelFile.load(folder / 'model.pth')
        return SimpleNamespace(**locals())

    bases = {}

    def both(probe, key):
        changed = train_with(probe.base, {**probe.more, probe.key or key: probe.value})
        if probe.base not in bases:
            bases[probe.base] = train_with(probe.base, {})
        return bases[probe.base], changed

    return both


def test_every_setting_has_a_test():
    assert sorted([*PROBES, *ELSEWHERE]) == sorted(SETTINGS)
    for test in ELSEWHERE.values():
        file, name = test.split('::')
        assert f'def {name}(' in Path(__file__).with_name(file).read_text()


@pytest.mark.parametrize('key', PROBES)
def test_a_setting_changes_something_or_is_refused(key, run):
    probe = PROBES[key]
    if isinstance(probe.what, str):
        with pytest.raises(SarMMError, match=probe.what):
            run(probe, key)
        return
    base, changed = run(probe, key)
    assert probe.what(changed) != probe.what(base)
    is_reused = changed.record['fingerprint'] == base.record['fingerprint']
    if SETTINGS[key].role in (Role.EVALUATION, Role.RUNTIME):
        assert is_reused
    if is_reused:
        torch.testing.assert_close(changed.saved.weights, base.saved.weights)


def test_a_misspelt_setting_and_an_override_of_a_variable_are_refused(chips, tmp_path):
    config = tmp_path / 'mine.py'
    config.write_text(f'_base_ = [{str(shipped_config(tiny.BIC))!r}]\nrate = 1\nvalidaton = 0.2')
    with pytest.raises(ConfigError, match='Did you mean validation'):
        load_phases(config)
    config.write_text(f'_base_ = [{str(shipped_config(tiny.BIC))!r}]\nrate = 1')
    with pytest.raises(ConfigError, match='rate would change nothing'):
        train(load_phases(config, dict(rate=2)), tmp_path)


@pytest.mark.parametrize(
    ('line', 'reason'),
    [
        ('val_interval = 1', 'Set train_cfg.val_interval'),
        ('seeds = dict(shot=1)', 'seeds.shot is not'),
        ('increment = dict(max_epochs=1)', 'increment.max_epochs is not'),
        ('tiling = dict(size=512)', 'tiling has a tile'),
    ],
)
def test_a_setting_in_the_wrong_place_is_refused(line, reason, tmp_path):
    config = tmp_path / 'mine.py'
    config.write_text(f'_base_ = [{str(shipped_config(tiny.BIC))!r}]\n{line}')
    with pytest.raises(ConfigError, match=reason):
        train(load_phases(config), tmp_path)


def test_a_model_file_holds_no_path(chips, tmp_path):
    data = shutil.copytree(chips, tmp_path / 'secret-data')
    torch.save({'heads.0.bias': torch.zeros(2)}, start := tmp_path / 'secret.pth')
    overrides = {
        'load_from': str(start),
        'model.init_cfg': dict(type='Pretrained', checkpoint=str(start)),
        'increment': dict(data_root=str(data), load_from=str(start), train_cfg=dict(max_epochs=2)),
        'work_dir': 'secret',
        'exclude': ['secret.png'],
        'custom_hooks': [dict(type='DrawHook', out_dir=str(tmp_path / 'secret-drawn'))],
        'val_dataloader.dataset.data_root': str(data),
        'test_evaluator': [dict(type='DumpResults', out_file_path=str(tmp_path / 'secret.pkl'))],
    }
    tiny.train_classifier(tiny.BIC, data, tmp_path / 'secret-run', overrides, stop_after=1)
    content = (tmp_path / 'secret-run/model.pth').read_bytes()
    assert b'secret' not in content and b'.png' not in content
    increment = ModelFile.load(tmp_path / 'secret-run/model.pth').config['increment']
    assert increment == dict(train_cfg=dict(max_epochs=2))


@pytest.mark.parametrize(
    'hostile',
    [
        dict(custom_hooks=[dict(type='EMAHook', ema_type='subprocess.run')]),
        dict(val_cfg=dict(type='subprocess.run')),
        dict(train_dataloader=dict(wrappers=[dict(type='subprocess.run')])),
    ],
)
def test_a_stored_setting_cannot_name_a_function(hostile, classifier_run):
    saved = ModelFile.load(classifier_run / 'model.pth')
    saved.config.update(hostile)
    with pytest.raises(ModelFileError, match=r'subprocess\.run'):
        settings_to_continue(saved)


def test_stored_hooks_and_metrics_that_could_open_files_are_dropped(classifier_run):
    saved = ModelFile.load(classifier_run / 'model.pth')
    coco = dict(type='mmdet.CocoMetric', outfile_prefix='secret')
    saved.config.update(
        custom_hooks=[dict(type='ProfilerHook', json_trace_path='secret')],
        default_hooks=dict(logger=dict(out_dir='secret'), checkpoint=dict(out_dir='secret')),
        test_evaluator=[
            coco,
            dict(type='mmdet.CocoOccludedSeparatedMetric', occluded_ann='secret'),
        ],
    )
    assert 'secret' not in str(settings_to_continue(saved))


def test_the_reference_page_is_current():
    page = runpy.run_path(str(REPOSITORY / 'tools/settings_page.py'))['page']()
    assert (REPOSITORY / 'docs/settings.md').read_text('utf-8') == page
