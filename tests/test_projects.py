from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.engine import load_phases, score, shipped_config, train
from sar_mm.imagery import read_amplitude
from tests import tiny

RETINANET = Path(__file__).parent.parent / 'projects/stock_retinanet/retinanet-r50_msar_2+2.py'


def test_mmdets_own_retinanet_config_trains_two_phases(scenes, tmp_path):
    overrides = {
        **tiny.detector_overrides(scenes),
        'model.backbone': dict(init_cfg=None, base_channels=8, stem_channels=8),
        'model.neck.out_channels': 16,
        'model.bbox_head.feat_channels': 16,
        'model.test_cfg.score_thr': 0.001,
        'train_dataloader.dataset.pipeline.2.scale': (128, 128),
        'train_dataloader.num_workers': 0,
        'test_dataloader.dataset.pipeline.1.scale': (128, 128),
        'val_cfg': None,
    }
    results = train(load_phases(RETINANET, overrides), tmp_path, quiet=True)
    assert [phase['classes'] for phase in results['phases']] == tiny.TWO_PHASES
    weights = ModelFile.load(tmp_path / 'model.pth').weights
    assert len(weights['bbox_head.retina_cls.bias']) == 9 * 4
    log = ''.join(path.read_text() for path in (tmp_path / 'phase-2').rglob('*.log'))
    assert 'loss_features_hfkr' in log
    assert sar_mm.predict(tmp_path / 'model.pth', scenes / 'JPEGImages/01.jpg', min_score=0.001)


@pytest.mark.parametrize(('name', 'nms'), [('retinanet', 'nms'), ('fcos', 'soft_nms')])
def test_every_command_decodes_a_stock_detector_in_the_same_way(name, nms, scenes, tmp_path):
    config, model = f'hfkr/{name}-fast_msar_2.py', tmp_path / 'model.pth'
    test_cfg = dict(max_per_img=2, nms_pre=20, nms=dict(type=nms))
    overrides = {'model.test_cfg': test_cfg, 'train_cfg.max_epochs': 8}
    trained = tiny.train_detector(config, scenes, tmp_path, overrides)['last']
    phases = load_phases(shipped_config(config), {**tiny.detector_overrides(scenes), **overrides})
    assert trained > 10
    assert score(phases, model, quiet=True)['last'] == pytest.approx(trained)

    image = scenes / 'JPEGImages/01.jpg'
    predicted = [target['score'] for target in sar_mm.predict(model, image, min_score=0.01)]
    assert 0 < len(predicted) <= 2
    sar_mm.export(model, tmp_path / 'model.onnx', min_score=0.01)
    session = onnxruntime.InferenceSession(tmp_path / 'model.onnx')
    inputs = dict(amplitude=read_amplitude(image), level=np.zeros((), 'float32'))
    (exported,) = session.run(['scores'], inputs)
    assert len(exported) == 2
    assert exported[0] == pytest.approx(predicted[0], abs=1e-3)


def test_a_stock_classifier_with_mixup_trains_in_phases_and_predicts(chips, tmp_path):
    blends = [dict(type='Mixup', alpha=0.8), dict(type='mmpretrain.CutMix', alpha=1.0)]
    model = dict(
        type='mmpretrain.ImageClassifier',
        backbone=dict(_delete_=True, type='ResNet', depth=18, base_channels=8, stem_channels=8),
        head=dict(_delete_=True, type='LinearClsHead'),
        train_cfg=dict(augments=blends),
    )
    tiny.train_classifier(tiny.BIC, chips, tmp_path, dict(model=model))
    assert len(sar_mm.predict(tmp_path / 'model.pth', chips / 'test/ship')) == 5
    assert tiny.weights_of(tmp_path / 'phase-1/model.pth')['heads.0.bias'].any()
