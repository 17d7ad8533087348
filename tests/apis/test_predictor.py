"""``Predictor`` on arrays and tensors, and the polygons that limit a search."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from rasterio.warp import transform_geom

import sar_mm
from sar_mm.datasets.synthetic.simulator import simulate
from sar_mm.errors import ConfigError, DataError, UnreadableInputs
from tests.apis.test_predicting import UTM, write_tiff
from tests.test_checkpoint import RELEASED


@pytest.fixture(scope='module')
def classifier():
    return sar_mm.Predictor(RELEASED / 'classifier-v1.pth')


@pytest.fixture(scope='module')
def harbour(tmp_path_factory):
    """Two ships in the west, and two in the east."""
    centres = [60 + 60j, 70 + 400j, 440 + 70j, 430 + 420j]
    pixels = simulate(np.random.default_rng(0), 512, [('ship', c) for c in centres])[0]
    path = tmp_path_factory.mktemp('harbour') / 'a.tif'
    return write_tiff(path, pixels.round().clip(1, 255).astype('uint8'), **UTM)


def answers(predictions):
    return [(p['label'], pytest.approx(p['score'], abs=1e-4), p.get('box')) for p in predictions]


def test_arrays_and_tensors_give_what_their_files_give(classifier, chips):
    paths = sorted(chips.glob('test/*/0000.png'))
    expected = answers(classifier(paths))
    batch = np.stack([np.asarray(Image.open(path)) for path in paths])
    colours = np.repeat(batch[..., None], 3, axis=3)
    tensors = torch.tensor(batch[:, None]).float().requires_grad_()
    for inputs in (batch, list(batch), colours, list(colours), tensors, [paths[0], *batch[1:]]):
        assert answers(classifier(inputs)) == expected
    for one in (batch[0], colours[0], tensors[0]):
        assert answers(sar_mm.predict(classifier, one)) == expected[:1]
    assert [(p['file'], p['index']) for p in classifier(batch)] == [(None, i) for i in range(4)]


def test_a_scene_in_memory_gives_the_same_targets(harbour):
    detector, pixels = sar_mm.Predictor(RELEASED / 'detector-v1.pth'), np.array(Image.open(harbour))
    expected = detector(harbour)
    assert [p['id'] for p in expected] == [1, 2, 3, 4]
    assert answers(detector(np.stack([pixels, pixels / 3]))) == answers(expected)


def test_embeddings_put_like_chips_together(classifier, chips):
    found = classifier([chips / 'test/oilcan', chips / 'test/ship'], embeddings=True)
    vectors = torch.nn.functional.normalize(torch.tensor(np.stack([p['embedding'] for p in found])))
    nearest = (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)
    assert (nearest < 5).tolist() == [True] * 5 + [False] * 5
    assert all(p['unknown'] == (p['novelty'] > 0.5) == ('group' in p) for p in found)


@pytest.mark.parametrize('inputs', [np.zeros(5), np.zeros((0, 0)), [3], np.array([['a']])])
def test_what_is_no_image_is_refused(classifier, inputs):
    with pytest.raises(DataError):
        classifier(inputs)


def test_options_that_cannot_take_effect_are_refused(classifier, chips):
    with pytest.raises(ConfigError, match='units'):
        sar_mm.predict(classifier, chips, units='power')
    with pytest.raises(ConfigError, match='cuda:99'):
        sar_mm.predict(RELEASED / 'classifier-v1.pth', chips, device='cuda:99')


@pytest.mark.parametrize(('option', 'in_west'), [('mask', False), ('area', True)])
def test_excluded_tiles_are_not_computed(harbour, tmp_path, monkeypatch, option, in_west):
    ring = [UTM['transform'] @ p for p in [(-9, -9), (280, -9), (280, 600), (-9, 600), (-9, -9)]]
    west = transform_geom(UTM['crs'], 'EPSG:4326', dict(type='Polygon', coordinates=[ring]))
    (tmp_path / 'west.geojson').write_text(json.dumps(west))
    detector = sar_mm.Predictor(RELEASED / 'detector-v1.pth')
    detector.tiling, tiles, prepare = dict(tile=192, overlap=32), [], detector.prepare
    everything = detector(harbour)
    monkeypatch.setattr(detector, 'prepare', lambda images: tiles.extend(images) or prepare(images))
    found = detector(harbour, **{option: tmp_path / 'west.geojson'})
    assert answers(found) == answers(p for p in everything if (p['box'][0] < 280) == in_west)
    assert (len(found), len(tiles)) == (2, 6)
    with pytest.raises(UnreadableInputs, match='not georeferenced'):
        detector(np.ones((64, 64)), **{option: tmp_path / 'west.geojson'})
