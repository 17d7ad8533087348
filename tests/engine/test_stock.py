"""What a stock mmdet or mmpretrain config says keeps its meaning, or is refused."""

import json

import pytest
from mmengine.hooks import Hook

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import MSAR
from sar_mm.engine import load_phases, shipped_config, train
from sar_mm.engine.data import DataSource, recorded_test_data
from sar_mm.errors import ConfigError, DataError
from sar_mm.registry import HOOKS
from tests import tiny

RETINANET = "_base_ = ['mmdet::retinanet/retinanet_r50_fpn_1x_coco.py']\n"
PHASES = f'phases = {tiny.TWO_PHASES}\n'
SMALL = {
    'model.backbone': dict(depth=18, base_channels=8, stem_channels=8, init_cfg=None),
    'model.neck': dict(in_channels=[8, 16, 32, 64], out_channels=8),
    'model.bbox_head': dict(in_channels=8, feat_channels=8, stacked_convs=1),
    'model.distillers': dict(features=dict(type='HFKR')),
    'model.test_cfg.score_thr': 0.0,
    'train_cfg.max_epochs': 1,
    'train_dataloader.num_workers': 0,
    'train_dataloader.dataset.pipeline.2.scale': (96, 96),
    **{f'{use}_dataloader.dataset.pipeline.1.scale': (96, 96) for use in ('val', 'test')},
}
BATCHES = []


@HOOKS.register_module()
class KeepBatches(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        BATCHES.append(data_batch)


def phases_of(text, folder, overrides=None):
    (folder / 'mine.py').write_text(text)
    return load_phases(folder / 'mine.py', overrides)


@pytest.fixture(scope='module')
def coco(scenes, tmp_path_factory):
    """The scenes under COCO's own file names, with other category ids in each file."""
    root = tmp_path_factory.mktemp('coco')
    (root / 'annotations').mkdir()
    names = ['ship', 'bridge', 'oilcan', 'airplane']
    for split, part, order in (
        ('train', 'train2017', names[::-1]),
        ('test', 'val2017', sorted(names)),
    ):
        (root / part).symlink_to(scenes / 'JPEGImages')
        samples = MSAR().read(scenes, split).samples
        boxes = [(number, box) for number, sample in enumerate(samples) for box in sample.boxes]
        content = dict(
            categories=[dict(id=3 * n + 1, name=name) for n, name in enumerate(order)],
            images=[
                dict(id=n, file_name=sample.path.name, width=128, height=128)
                for n, sample in enumerate(samples)
            ],
            annotations=[
                dict(
                    id=n,
                    image_id=image,
                    category_id=3 * order.index(box.name) + 1,
                    bbox=[box.x1, box.y1, box.x2 - box.x1, box.y2 - box.y1],
                    area=1,
                )
                for n, (image, box) in enumerate(boxes)
            ],
        )
        (root / f'annotations/instances_{part}.json').write_text(json.dumps(content))
    return root


def labels(dataset):
    return {info['sample'].path.name: info['instances'] for info in dataset.data_list}


def test_a_config_that_inherits_from_mmdet_trains_two_phases(scenes, tmp_path):
    text = f"{RETINANET}{PHASES}data_root = {str(scenes)!r}\nsources = dict(a=dict(type='MSAR'))"
    results = train(phases_of(text, tmp_path, SMALL), tmp_path / 'run', quiet=True)
    last, model = results['phases'][-1], tmp_path / 'run/model.pth'
    assert last['per_class'] == sar_mm.evaluate(model, scenes)['per_class']
    assert 'coco/bbox_mAP' in last['validation'][0]
    assert 'loss_features_hfkr' in next(tmp_path.glob('run/phase-2/*/*.log')).read_text()
    assert b'coco/' not in model.read_bytes()
    assert ModelFile.load(model).config['tiling'] == dict(tile=128, overlap=32, whole=256)


def test_coco_scores_can_choose_the_best_weights_and_agree_with_ours(gfl_run, scenes, tmp_path):
    overrides = {
        'val_dataloader.dataset.data_root': str(scenes),
        'test_evaluator': dict(type='CocoMetric'),
        'default_hooks.checkpoint.save_best': 'coco/bbox_mAP_50',
    }
    first = gfl_run / 'phase-1/model.pth'
    last = tiny.train_detector(tiny.HFKR, scenes, tmp_path, overrides, previous=first)['phases'][-1]
    assert 0 < last['all'] < 100
    for scores in (last['metrics'], last['validation'][0]):
        assert scores['coco/bbox_mAP_50'] == pytest.approx(last['all'] / 100, abs=1e-3)


def test_a_config_that_inherits_from_mmpretrain_trains_two_phases(chips, tmp_path):
    text = f"_base_ = ['mmpretrain::resnet/resnet18_8xb32_in1k.py']\n{PHASES}"
    text += f"data_root = {str(chips)!r}\nsources = dict(a=dict(type='ClassFolders'))"
    overrides = {
        'model.backbone': dict(base_channels=16, stem_channels=16),
        'model.head': dict(in_channels=128, topk=(1,)),
        'model.distillers.logits.type': 'OldLogits',
        'train_cfg.max_epochs': 1,
        'train_dataloader.num_workers': 0,
    }
    with pytest.raises(ConfigError, match=r'val_evaluator cannot score.*Top-5'):
        train(phases_of(text, tmp_path, overrides), tmp_path / 'run', quiet=True)
    assert not list(tmp_path.rglob('*.pth'))
    overrides.update({f'{use}_evaluator.topk': 1 for use in ('val', 'test')})
    results = train(phases_of(text, tmp_path, overrides), tmp_path / 'run', quiet=True)
    assert results['last'] == sar_mm.evaluate(tmp_path / 'run/model.pth', chips)['all']
    assert 'accuracy/top1' in results['phases'][1]['validation'][0]


def test_coco_datasets_are_mapped_by_name_and_follow_the_root(coco, scenes, tmp_path):
    stock = phases_of(RETINANET + PHASES, tmp_path, dict(data_root=str(coco)))[1]
    ours = dict(data_root=str(scenes), sources=dict(a=dict(type='MSAR')), val_cfg=None)
    expected = phases_of(RETINANET + PHASES, tmp_path, ours)[1]
    found, expected = (DataSource(None).phase_data(phase) for phase in (stock, expected))
    assert labels(found.train) == labels(expected.train)
    assert labels(found.val) == labels(found.test) == labels(expected.test)


@pytest.mark.parametrize(
    ('overrides', 'error', 'reason'),
    [
        ({'train_dataloader.dataset.ann_file': 'absent.json'}, DataError, 'absent.json'),
        ({'train_dataloader.dataset.data_prefix.img': 'absent'}, DataError, 'image is missing'),
        ({'test_evaluator.ann_file': 'other.json'}, ConfigError, 'test_evaluator.ann_file'),
        ({'train_dataloader.dataset.backend_args': 'remote'}, ConfigError, 'only local files'),
        ({'train_dataloader.dataset.colour': 1}, ConfigError, 'colour'),
    ],
)
def test_a_stock_datasets_option_is_never_ignored(overrides, error, reason, coco, tmp_path):
    overrides = dict(overrides, data_root=str(coco))
    text = f"{RETINANET}{PHASES}sources = dict(a=dict(type='COCO'))"
    with pytest.raises(error, match=reason):
        DataSource(None).phase_data(phases_of(text, tmp_path, overrides)[0])


def test_mmpretrains_datasets_are_mapped_by_name(chips, tmp_path):
    files = sorted(chips.glob('test/*/*.png'))
    names = ['oilcan', 'ship', 'airplane', 'bridge']
    lines = [f'{file.relative_to(chips)} {names.index(file.parent.name)}' for file in files]
    (tmp_path / 'list.txt').write_text('\n'.join(lines))
    overrides = {
        'train_dataloader.dataset': dict(type='CustomDataset', data_prefix='train'),
        'test_dataloader.dataset': dict(
            type='ImageNet', ann_file=str(tmp_path / 'list.txt'), metainfo=dict(classes=names)
        ),
        'test_evaluator': dict(type='Accuracy'),
    }
    stock = tiny.train_classifier(tiny.CLOSED_FORM, chips, tmp_path / 'stock', overrides)
    ours = tiny.train_classifier(tiny.CLOSED_FORM, chips, tmp_path / 'ours')
    assert [p['confusion'] for p in stock['phases']] == [p['confusion'] for p in ours['phases']]
    assert stock['phases'][-1]['metrics'] == {'accuracy/top1': pytest.approx(ours['last'])}
    saved = ModelFile.load(tmp_path / 'stock/model.pth')
    assert sorted(s.path for s in recorded_test_data(tmp_path / 'stock', saved).samples) == files


def test_mosaic_sees_only_the_phases_labels(scenes, tmp_path):
    loading = [dict(type='LoadImageFromFile'), dict(type='mmdet.LoadAnnotations')]
    mosaic = dict(type='Mosaic', img_scale=(128, 128), center_ratio_range=(1, 1))
    mixed = dict(
        type='MultiImageMixDataset',
        dataset=dict(type='SceneDataset', indices=8, pipeline=loading),
        pipeline=[mosaic, dict(type='PackDetInputs')],
    )
    overrides = {
        'train_dataloader.dataset': dict(mixed, _delete_=True),
        'custom_hooks': [dict(type='KeepBatches')],
    }
    BATCHES.clear()
    tiny.train_detector(tiny.HFKR, scenes, tmp_path, overrides)
    assert [len(batch['inputs']) for batch in BATCHES] == [4] * 4
    for batch, classes in zip(BATCHES, [{0, 1}] * 2 + [{2, 3}] * 2, strict=True):
        for image, sample in zip(batch['inputs'], batch['data_samples'], strict=True):
            assert image.shape == (1, 256, 256) and len(sample.gt_instances) >= 4
            assert set(sample.gt_instances.labels.tolist()) <= classes


def test_class_balancing_repeats_the_exemplars(chips, tmp_path):
    dataset = load_phases(shipped_config(tiny.BIC))[0].config['train_dataloader']['dataset']
    balanced = dict(_delete_=True, type='ClassBalancedDataset', oversample_thr=0.5, dataset=dataset)
    overrides = {
        'increment.train_dataloader.dataset': balanced,
        'increment.custom_hooks': [dict(type='KeepBatches')],
        'steps.herding.per_class': 2,
    }
    BATCHES.clear()
    tiny.train_classifier(tiny.BIC, chips, tmp_path, overrides, stop_after=2)
    shown = [int(sample.gt_label) for batch in BATCHES for sample in batch['data_samples']]
    assert [shown.count(label) for label in range(3)] == [6, 6, 13]
