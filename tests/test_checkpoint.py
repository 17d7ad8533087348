import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.synthetic.simulator import simulate
from sar_mm.errors import ModelFileError

RELEASED = Path(__file__).parent / 'released'


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.fixture
def model(tmp_path):
    return Path(shutil.copy(RELEASED / 'classifier-v1.pth', tmp_path / 'model.pth'))


def edited(path, change):
    content = torch.load(path, weights_only=True)
    change(content)
    torch.save(content, path.with_name('edited.pth'))
    return path.with_name('edited.pth')


@pytest.mark.parametrize('share', [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused_by_name(model, share):
    model.write_bytes(model.read_bytes()[: int(share * model.stat().st_size)])
    with pytest.raises(ModelFileError, match=r'model\.pth'):
        ModelFile.load(model)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (lambda content: content.pop('format'), 'not a sar-mm model'),
        (lambda content: content.update(version=99), 'upgrade sar-mm'),
        (lambda content: content.pop('weights'), 'has no weights'),
        (lambda content: content.update(config=[]), 'damaged'),
        (lambda content: content['config'].pop('model'), 'damaged'),
    ],
)
def test_foreign_newer_and_incomplete_files_are_refused(model, change, message):
    with pytest.raises(ModelFileError, match=message):
        ModelFile.load(edited(model, change))


def test_a_pickle_runs_no_code(model, tmp_path):
    path = edited(model, lambda content: content.update(memory=Payload(tmp_path / 'ran')))
    with pytest.raises(ModelFileError):
        sar_mm.info(path)
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('place', ['backbone', 'pipeline', 'steps', 'sampler', 'increment'])
def test_a_stored_config_runs_no_code(model, chips, tmp_path, place):
    call = dict(type='os.system', command=f'touch {tmp_path}/ran')

    def plant(content):
        config = content['config']
        dict(
            backbone=lambda: config['model'].update(backbone=call),
            pipeline=lambda: config['test_dataloader']['dataset']['pipeline'].insert(1, call),
            steps=lambda: config['steps'].update(more=call),
            sampler=lambda: config['train_dataloader'].update(sampler=call),
            increment=lambda: config.update(increment=dict(train_cfg=call)),
        )[place]()

    with pytest.raises(ModelFileError, match=r'os\.system'):
        sar_mm.extend(edited(model, plant), chips, tmp_path / 'new.pth', ['airplane'])
    assert not (tmp_path / 'ran').exists()


def test_stored_hooks_and_imports_are_never_used(model, chips, tmp_path):
    call = dict(type='os.system', command=f'touch {tmp_path}/ran')
    planted = dict(custom_hooks=[call], visualizer=call, custom_imports=dict(imports=['absent']))
    path = edited(model, lambda content: content['config'].update(planted))
    assert sar_mm.extend(path, chips, tmp_path / 'new.pth', ['airplane'])['phases'][-1] == [
        'airplane'
    ]
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('fault', [OSError(errno.ENOSPC, 'No space left'), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_whole(model, monkeypatch, fault):
    before = model.read_bytes()

    def fail(descriptor):
        raise fault

    monkeypatch.setattr(os, 'fsync', fail)
    with pytest.raises(type(fault)):
        ModelFile('detection', [['a']], {}, {}, {}).save(model)
    assert model.read_bytes() == before
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.parametrize(('name', 'data'), [('classifier', 'chips'), ('detector', 'scenes')])
def test_a_released_model_still_predicts_and_extends(name, data, request, tmp_path):
    """The files under released/ are never regenerated: users hold files like them."""
    model, folder = RELEASED / f'{name}-v1.pth', request.getfixturevalue(data)
    assert sar_mm.evaluate(model, folder)['all'] > 80
    options = {'train_cfg.max_epochs': 6}
    sar_mm.extend(model, folder, tmp_path / 'new.pth', ['oilcan', 'airplane'], options=options)
    scores = sar_mm.evaluate(tmp_path / 'new.pth', folder)['per_class']
    assert list(scores) == ['ship', 'bridge', 'oilcan', 'airplane']
    assert min(scores.values()) > 50


def test_a_version_1_detector_keeps_ignoring_the_limits_that_it_ignored(scenes, tmp_path):
    model = Path(shutil.copy(RELEASED / 'detector-v1.pth', tmp_path))
    limits = dict(max_per_img=1, nms_pre=1)
    limited = edited(model, lambda content: content['config']['model']['test_cfg'].update(limits))
    expected = sar_mm.predict(model, scenes / 'JPEGImages/01.jpg')
    assert len(expected) > 1
    assert sar_mm.predict(limited, scenes / 'JPEGImages/01.jpg') == expected


def test_a_version_1_detector_of_large_targets_no_longer_needs_huge_tiles(tmp_path):
    def for_large_targets(content):
        content['config']['model']['zooms'] = [0.25]
        content['config']['model']['data_preprocessor']['pad_size_divisor'] = 128
        content['config']['tiling'] = dict(tile=9472, overlap=1888)

    model = Path(shutil.copy(RELEASED / 'detector-v1.pth', tmp_path))
    detector = sar_mm.Predictor(edited(model, for_large_targets))
    assert (detector.tiling['tile'], detector.detector.reductions) == (1280, (4,))
    ships = [('ship', 80 + 90j), ('ship', 500 + 300j)]
    pixels, boxes = simulate(np.random.default_rng(0), 640, ships)
    found = sorted(p['box'] for p in detector(np.kron(pixels.round(), np.ones((4, 4)))))
    overlaps = box_iou(torch.tensor(found) / 4, torch.tensor([box[1:5] for box in boxes]))
    assert overlaps.shape == (2, 2)
    assert overlaps.diagonal().min() > 0.5
