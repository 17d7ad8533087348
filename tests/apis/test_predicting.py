import csv
import json
import shutil

import numpy as np
import pyogrio
import pytest
import rasterio
import torch
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin
from rasterio.warp import transform
from torchvision.ops import box_iou

import sar_mm
from sar_mm.apis.cli import main
from sar_mm.apis.predictor import Predictor
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.synthetic.simulator import simulate, simulate_chips
from sar_mm.errors import UnreadableInputs
from sar_mm.imagery import tile_windows
from sar_mm.inference.tiling import Found, merge, place
from sar_mm.polygons import upright_corners

pytestmark = pytest.mark.filterwarnings('ignore::rasterio.errors.NotGeoreferencedWarning')
UTM = dict(crs='EPSG:32633', transform=from_origin(500_000, 4_000_000, 2, 2))


@pytest.fixture(scope='module')
def detector(detector_run):
    return Predictor(detector_run / 'model.pth')


@pytest.fixture(scope='module')
def scene():
    """With 160 px tiles, targets lie on seams and at a corner of four tiles."""
    centres = [48 + 48j, 160 + 48j, 96 + 160j, 160 + 160j, 256 + 100j, 200 + 256j, 256 + 256j]
    names = ['ship', 'oilcan', 'airplane', 'bridge'] * 2
    pixels, boxes = simulate(np.random.default_rng(1), 320, list(zip(names, centres, strict=False)))
    return pixels.round().clip(1, 255), boxes


def write_tiff(path, bands, **profile):
    bands = np.array(bands, ndmin=3)
    count, height, width = bands.shape
    with rasterio.open(
        path, 'w', 'GTiff', width, height, count, dtype=bands.dtype, **profile
    ) as file:
        file.write(bands)
    return path


def corners(predictions):
    return torch.tensor([prediction['box'] for prediction in predictions])


@pytest.mark.parametrize('tile', [160, 768])
def test_each_target_is_found_once_wherever_the_seams_fall(detector_run, scene, tmp_path, tile):
    pixels, boxes = scene
    predictor = Predictor(detector_run / 'model.pth')
    predictor.tiling = dict(tile=tile, overlap=64)
    found = sar_mm.predict(predictor, write_tiff(tmp_path / 'a.tif', pixels.astype('uint8')))
    overlaps = box_iou(torch.tensor([box[1:5] for box in boxes]).float(), corners(found))
    assert len(found) == len(boxes)
    assert (overlaps > 0.4).sum(1).tolist() == [1] * len(boxes)
    assert [found[i]['label'] for i in overlaps.argmax(1)] == [box.name for box in boxes]


@pytest.mark.parametrize('seed', range(20))
def test_a_perfect_detector_on_tiles_gives_every_box_once(seed):
    rng = np.random.default_rng(seed)
    # Neighbours two pixels apart, and one target longer than the overlap.
    grid = np.array([[x, y, x + 30, y + 20] for x in range(0, 440, 32) for y in range(0, 300, 22)])
    truth = np.vstack([grid[rng.random(len(grid)) < 0.5], [[100, 340, 190, 360]]]) + np.tile(
        rng.integers(20, size=2), 2
    )
    tiles = []
    for window in tile_windows(500, 400, 200, 64):
        seen = truth.clip(window[:2] * 2, window[2:] * 2) - np.array(window[:2] * 2)
        seen = seen[(seen[:, 2:] > seen[:, :2]).all(1)]
        boxes, scores = seen + rng.normal(0, 0.3, seen.shape), rng.random(len(seen))
        found = Found(boxes, scores, *np.zeros((2, len(seen))), upright_corners(boxes), seen[:, :0])
        tiles.append(place(found, window, (500, 400), 64))
    merged = merge(tiles, by_class=False).boxes
    assert len(merged) == len(truth)
    assert (box_iou(torch.tensor(truth).double(), torch.tensor(merged)).amax(1) > 0.7).all()


def test_depth_gain_phase_and_polarisation_change_nothing(detector, scene, tmp_path):
    pixels = scene[0]
    phase = np.exp(2j * np.pi * np.random.default_rng(0).random(pixels.shape))
    forms = [
        pixels.astype('uint8'),
        (200 * pixels).astype('uint16'),
        (pixels / 3000).astype('float32'),
        (pixels * phase).astype('complex64'),
        np.stack([pixels, pixels / 4]).astype('float32'),
    ]
    first, *others = (
        sar_mm.predict(detector, write_tiff(tmp_path / f'{i}.tif', f)) for i, f in enumerate(forms)
    )
    for other in others:
        assert [p['label'] for p in other] == [p['label'] for p in first]
        torch.testing.assert_close(corners(other), corners(first), atol=0.11, rtol=0)


def test_nodata_and_tiny_scenes_give_no_target(detector, tmp_path):
    write_tiff(tmp_path / 'void.tif', np.full((90, 70), np.nan, 'float32'))
    write_tiff(tmp_path / 'dot.tif', np.ones((1, 3), 'uint8'))
    assert sar_mm.predict(detector, tmp_path, tmp_path / 'out.json') == []
    assert json.loads((tmp_path / 'out.json').read_text()) == []


@pytest.mark.parametrize('by', ['transform', 'control points'])
def test_geojson_is_in_wgs84(detector, scene, tmp_path, by):
    points = [
        GroundControlPoint(r, c, *UTM['transform'] @ (c, r)) for r in (0, 320) for c in (0, 320)
    ]
    profile = UTM if by == 'transform' else dict(crs=UTM['crs'], gcps=points)
    path = write_tiff(tmp_path / 'a.tif', scene[0].astype('uint8'), **profile)
    found = sar_mm.predict(detector, path, tmp_path / 'out.geojson')
    features = json.loads((tmp_path / 'out.geojson').read_text())['features']
    assert len(found) == len(scene[1])
    for feature, prediction in zip(features, found, strict=True):
        x1, y1, x2, y2 = prediction.pop('box')
        assert feature['properties'] == dict(prediction, x1=x1, y1=y1, x2=x2, y2=y2)
        sides = sorted([prediction['width_m'], prediction['length_m']])
        assert sides == pytest.approx(sorted([2 * (x2 - x1), 2 * (y2 - y1)]), rel=0.02)
        east, north = UTM['transform'] @ (
            np.array([x1, x1, x2, x2, x1]),
            np.array([y1, y2, y2, y1, y1]),
        )
        expected = np.transpose(transform(UTM['crs'], 'EPSG:4326', east, north))
        np.testing.assert_allclose(
            feature['geometry']['coordinates'][0], expected, atol=1e-6, rtol=0
        )
    opened = pyogrio.read_info(tmp_path / 'out.geojson')
    assert (opened['crs'], opened['features']) == ('EPSG:4326', len(found))


def test_geojson_of_a_plain_picture_is_refused(detector, scenes, tmp_path):
    with pytest.raises(UnreadableInputs, match=r'01\.jpg'):
        sar_mm.predict(detector, scenes / 'JPEGImages/01.jpg', tmp_path / 'out.geojson')
    assert not (tmp_path / 'out.geojson').exists()


@pytest.mark.parametrize('run', ['classifier_run', 'detector_run'])
def test_an_unreadable_file_is_named_and_the_rest_are_written(run, request, scene, tmp_path):
    for name in 'ac':
        write_tiff(tmp_path / f'{name}.tif', scene[0].astype('uint8'))
    (tmp_path / 'b.png').write_text('broken')
    model, out = request.getfixturevalue(run) / 'model.pth', tmp_path / 'out.json'
    with pytest.raises(SystemExit, match=r'(?s)absent\.tif.*b\.png'):
        main(['predict', *map(str, [model, tmp_path, tmp_path / 'absent.tif', '--out', out])])
    written = json.loads(out.read_text())
    assert {p['file'] for p in written} == {str(tmp_path / f'{name}.tif') for name in 'ac'}
    assert all(0 <= p['score'] <= 1 and ('box' in p) == (run == 'detector_run') for p in written)


def test_names_stay_text_in_a_spreadsheet(classifier_run, chips, tmp_path, monkeypatch):
    saved = ModelFile.load(classifier_run / 'model.pth')
    saved.phases[0][0] = '=HYPERLINK("x"), 船'
    monkeypatch.chdir(tmp_path)
    shutil.copy(chips / 'train/ship/0000.png', '@SUM(1).png')
    sar_mm.predict(Predictor(saved), '.', 'out.csv')
    with (tmp_path / 'out.csv').open(encoding='utf-8-sig', newline='') as stream:
        (row,) = csv.DictReader(stream)
    assert (row['file'], row['label']) == ("'@SUM(1).png", '\'=HYPERLINK("x"), 船')


def test_a_target_of_no_known_class_is_marked(tmp_path):
    simulate_chips(tmp_path / 'data', chips=80, test_chips=20)
    sar_mm.fit(tmp_path / 'data', tmp_path / 'model.pth', ['ship', 'bridge'])
    predictor = Predictor(tmp_path / 'model.pth')
    marked = {
        name: sum(p['unknown'] for p in sar_mm.predict(predictor, tmp_path / 'data/test' / name))
        for name in ('ship', 'bridge', 'oilcan', 'airplane')
    }
    assert marked['ship'] + marked['bridge'] <= 4
    assert marked['oilcan'] + marked['airplane'] >= 12


def test_boxes_are_drawn_and_a_drawing_is_not_taken_for_a_scene(detector, scene, tmp_path):
    write_tiff(tmp_path / 'a.tif', scene[0].astype('uint8'))
    first = sar_mm.predict(detector, tmp_path, draw=tmp_path)
    picture = np.array(Image.open(tmp_path / 'a.boxes.png')).astype(int)
    x1, y1, _, y2 = (round(value * len(picture) / 320) for value in first[0]['box'])
    assert np.ptp(picture[(y1 + y2) // 2, x1]) > 50
    assert sar_mm.predict(detector, tmp_path) == first


@pytest.mark.parametrize('run', ['detector_run', 'gfl_run'])
def test_evaluate_agrees_with_the_engine(run, request, scenes, tmp_path, capsys):
    folder = request.getfixturevalue(run)
    main(['evaluate', str(folder / 'model.pth'), str(scenes), '--out', str(tmp_path / 's.json')])
    scores, trained = (
        json.loads(p.read_text()) for p in (tmp_path / 's.json', folder / 'results.json')
    )
    assert scores['metric'] == 'mAP50'
    assert scores['per_class'] == pytest.approx(trained['phases'][-1]['per_class'], abs=0.5)
    assert scores['coco']['AP'] < scores['coco']['AP50'] == pytest.approx(scores['all'])
    assert 'COCO: AP' in capsys.readouterr().out
