import json
import shutil

import numpy as np
import pytest
from PIL import Image

import sar_mm
from sar_mm.apis import exporting
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.imagery import read_amplitude
from sar_mm.models.classification.classifier import IncrementalClassifier
from tests import tiny

onnxruntime = pytest.importorskip('onnxruntime')
CLASSES = ['ship', 'bridge', 'oilcan', 'airplane']


@pytest.fixture(scope='module')
def resnet_run(tiny_run):
    return tiny_run('baselines/lucir-fast_mstar_b2inc2.py', phases=tiny.TWO_PHASES)


class Exported:
    """The ONNX file, used as docs/export.md says."""

    def __init__(self, model, folder, **options):
        path = sar_mm.export(model, folder / 'onnx' / 'model.onnx', **options)
        assert list(path.parent.iterdir()) == [path]
        self.session = onnxruntime.InferenceSession(path)
        self.metadata = json.loads(self.session.get_modelmeta().custom_metadata_map['sar_mm'])

    def __call__(self, amplitude, level=0):
        values = dict(amplitude=amplitude, level=level, full_scale=255)
        feed = {i.name: np.array(values[i.name], 'float32') for i in self.session.get_inputs()}
        return self.session.run(None, feed)


def altered(run, folder, geometry=None, scaling=None, **model):
    saved = ModelFile.load(run / 'model.pth')
    if geometry:
        saved.config['test_dataloader']['dataset']['pipeline'] = geometry
    saved.config['model'].update(model)
    saved.scaling.update(scaling or {})
    saved.save(folder / 'altered.pth')
    return folder / 'altered.pth'


def resized(source, height, width, target):
    """A picture cropped or mirrored to another size, about its centre."""
    pixels = np.pad(np.array(Image.open(source)), 100, mode='reflect')
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    Image.fromarray(pixels[top : top + height, left : left + width]).save(target)
    return target


def assert_same_chips(model, exported, paths):
    probabilities, unknown = exported([read_amplitude(path) for path in paths])
    expected = sar_mm.predict(model, paths)
    names = exported.metadata['classes']
    assert [names[i] for i in probabilities.argmax(1)] == [p['label'] for p in expected]
    assert probabilities.max(1) == pytest.approx([p['score'] for p in expected], abs=1e-3)
    assert unknown.tolist() == [p['unknown'] for p in expected]
    return unknown


def chips_of_size(chips, folder, height, width):
    sources = sorted(chips.glob('test/*/0000.png'))
    return [resized(p, height, width, folder / f'{height}-{p.parent.name}.png') for p in sources]


@pytest.mark.parametrize(
    'config',
    [
        'incsar/incsar_mstar_b4inc1.py',
        'incsar/incsar-latt_mstar_b4inc1.py',
        'bic/resnet18_mstar_b2inc2.py',
        'baselines/lucir-fast_mstar_b2inc2.py',
        'baselines/icarl-nme-fast_mstar_b2inc2.py',
        'baselines/fecam-fast_mstar_b4inc1.py',
    ],
)
def test_each_kind_of_classifier_predicts_the_same(config, tiny_run, chips, tmp_path):
    model = tiny_run(config, phases=[CLASSES]) / 'model.pth'
    exported = Exported(model, tmp_path)
    assert_same_chips(model, exported, chips_of_size(chips, tmp_path, 61, 140))


@pytest.mark.parametrize(
    ('crop', 'scaling'),
    [
        (None, None),
        (dict(size=72, fill=None, resize=96), dict(reference='median', curve='sqrt', ceiling=2)),
        (dict(size=136, fill=0.5, resize=96), dict(reference='full-scale', gain=3.0)),
    ],
)
def test_chips_of_any_size_and_batch(crop, scaling, classifier_run, resnet_run, chips, tmp_path):
    # The recommended classifier takes only its own crop.
    run = resnet_run if crop else classifier_run
    model = altered(run, tmp_path, crop and [dict(crop, type='CentreCrop')], scaling)
    exported = Exported(model, tmp_path)
    assert exported.metadata['classes'] == CLASSES
    assert exported.metadata['phases'] == tiny.TWO_PHASES
    for height, width in [(51, 70), (97, 64), (160, 131)]:
        assert_same_chips(model, exported, chips_of_size(chips, tmp_path, height, width))


def test_chips_with_gaps_or_no_target(classifier_run, chips, tmp_path):
    model = classifier_run / 'model.pth'
    exported = Exported(model, tmp_path)
    with_gaps = read_amplitude(chips / 'test/ship/0001.png')
    with_gaps[:9], with_gaps[:, :7] = np.nan, 0
    clutter = np.random.default_rng(0).rayleigh(30, with_gaps.shape)
    stripes = [clutter * (1.1 + np.sin(np.arange(len(clutter)) / width)) for width in (1, 2, 3)]
    paths = sorted(chips.glob('test/*/*'))
    for index, pixels in enumerate([with_gaps, clutter, *stripes]):
        paths.append(tmp_path / f'{index}.tif')
        Image.fromarray(pixels.astype('float32')).save(paths[-1])
    assert set(assert_same_chips(model, exported, paths)) == {False, True}
    assert np.isfinite(exported(np.zeros((1, 40, 40)))[0]).all()


@pytest.mark.parametrize(
    ('run', 'changes'),
    [
        ('detector_run', {}),
        ('gfl_run', {}),
        ('gfl_run', dict(geometry=[dict(type='mmdet.Resize', scale=(190, 141), keep_ratio=True)])),
    ],
)
def test_detectors_find_the_same_targets(run, changes, request, scenes, tmp_path):
    model = altered(request.getfixturevalue(run), tmp_path, **changes)
    exported = Exported(model, tmp_path, min_score=0.15)
    assert exported.metadata['outside_graph']['tiling'].keys() >= {'tile', 'overlap'}
    source = sorted(scenes.glob('JPEGImages/*'))[-1]
    for height, width in [(128, 128), (117, 203), (230, 141)]:
        path = resized(source, height, width, tmp_path / f'{height}.png')
        boxes, scores, labels, unknown = exported(read_amplitude(path))
        expected = sar_mm.predict(model, path, min_score=0.15)
        assert expected
        assert [CLASSES[label] for label in labels] == [p['label'] for p in expected]
        assert scores == pytest.approx([p['score'] for p in expected], abs=1e-3)
        assert boxes == pytest.approx(np.array([p['box'] for p in expected]), abs=0.1)
        assert unknown.tolist() == [p['unknown'] for p in expected]

    amplitude = read_amplitude(path)
    level = amplitude[amplitude > 0].mean()
    assert exported(amplitude, level)[1] == pytest.approx(scores, abs=1e-3)
    assert exported(amplitude, 3 * level)[1] != pytest.approx(scores, abs=1e-3)

    Image.fromarray(np.full((90, 100), 30, 'uint8')).save(tmp_path / 'empty.png')
    assert sar_mm.predict(model, tmp_path / 'empty.png', min_score=0.15) == []
    assert [x.shape for x in exported(np.full((90, 100), 30))] == [(0, 4), (0,), (0,), (0,)]


def test_a_graph_that_froze_a_size_is_refused(resnet_run, tmp_path, monkeypatch):
    classify = IncrementalClassifier.classify
    monkeypatch.setattr(
        IncrementalClassifier,
        'classify',
        lambda self, features: classify(self, (features[0][: len(features[0])],)),
    )
    with pytest.raises(ModelFileError, match='another size'):
        sar_mm.export(resnet_run / 'model.pth', tmp_path / 'model.onnx')
    assert not list(tmp_path.iterdir())


def test_a_step_that_the_graph_lacks_is_refused(classifier_run, tmp_path):
    model = altered(classifier_run, tmp_path, [dict(type='mmpretrain.ResizeEdge', scale=96)])
    with pytest.raises(ModelFileError, match='ResizeEdge'):
        sar_mm.export(model, tmp_path / 'model.onnx')


def test_no_file_is_replaced_unasked(classifier_run, tmp_path):
    out = shutil.copy(classifier_run / 'model.pth', tmp_path / 'model.onnx')
    with pytest.raises(ConfigError, match='--overwrite'):
        sar_mm.export(classifier_run / 'model.pth', out)
    with pytest.raises(ConfigError, match='the model to export'):
        sar_mm.export(out, out, overwrite=True)
    assert ModelFile.load(out).phases == tiny.TWO_PHASES


def test_missing_packages_get_one_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, 'find_spec', lambda name: None)
    with pytest.raises(ConfigError, match='pip install onnx'):
        sar_mm.export('model.pth', tmp_path / 'model.onnx')
