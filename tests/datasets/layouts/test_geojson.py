import json

import numpy as np
import pytest
import shapely

from sar_mm.apis.prediction_file import PredictionFile
from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.samples import Box
from sar_mm.imagery import Scene
from sar_mm.imagery.regions import Regions

UPRIGHT = [(10, 5), (30, 5), (30, 15), (10, 15)]
ROTATED = [(25, 10), (41, 22), (35, 30), (19, 18)]
NEXT_SCENE = [(x + 64, y) for x, y in UPRIGHT]


def scenes(root):
    report = inspect_data(root)
    assert (report.layout, report.fatal()) == (dict(type='GeoJSON'), [])
    return {sample.id: sample for sample in report.listings['train'].samples}


@pytest.mark.parametrize(
    'crs', [None, 'urn:ogc:def:crs:OGC:1.3:CRS84', 'urn:ogc:def:crs:EPSG::32631']
)
def test_polygons_drawn_in_a_gis(data, crs):
    data.geotiff('harbour.tif')
    data.images('harbour-quicklook.png')
    wgs84 = 'EPSG' not in str(crs)
    at_edge = [(x + 50, y) for x, y in UPRIGHT]
    features = [data.feature(p, wgs84, Class='船') for p in (UPRIGHT, ROTATED, at_edge, NEXT_SCENE)]
    members = dict(crs=dict(type='name', properties=dict(name=crs))) if crs else {}
    data.geojson('harbour.geojson', *features, **members)
    (sample,) = scenes(data.root).values()
    upright, rotated, cut = sample.boxes
    assert (upright, cut) == (Box('船', 10, 5, 30, 15), Box('船', 60, 5, 64, 15, ignored=True))
    assert np.allclose(rotated.corners, ROTATED)
    assert not sample.complete


def test_predictions_edited_in_a_gis(data):
    for name, east in dict(a=500_000, b=500_640, later=500_000).items():
        data.geotiff(f'{name}.tif', east)
    predicted = dict(score=0.9, unknown=False, box=[0, 0, 1, 1])
    deleted = dict(data.feature(ROTATED, file='a.tif', label='ship', **predicted), geometry=None)
    layer = data.geojson(
        'found.geojson',
        data.feature(UPRIGHT, file='/elsewhere/scenes/a.tif', label='barge', **predicted),
        data.feature(NEXT_SCENE, file='scenes\\b.tif', label='ship', **predicted),
        data.feature(ROTATED, file=None, label='drawn', score=None),
        deleted,
    )
    data.geojson('land.geojson', data.feature(UPRIGHT, name='Coast'))
    for given in (data.root, layer):
        found = scenes(given)
        assert {key: (s.names, s.complete) for key, s in found.items()} == {
            'a.tif': (['barge', 'drawn'], True),
            'b.tif': (['ship'], True),
        }
        assert found['b.tif'].boxes[0][1:5] == (10, 5, 30, 15)


def test_what_predict_writes_is_labels_only_as_geojson(data):
    pyogrio = pytest.importorskip('pyogrio')
    data.geotiff('a.tif')
    found = dict(file=str(data.root / 'a.tif'), label='ship', score=0.9, unknown=False, novelty=0.1)
    targets = [dict(found, id=1, box=[1, 1, 5, 5]), dict(found, id=2, box=[10, 5, 30, 15])]

    def write(name, predictions):
        file = PredictionFile(data.root / name, ['ship'], 'box' in predictions[0])
        with Scene(data.root / 'a.tif') as scene:
            file.add(predictions, scene)
        file.write(False)

    for suffix in ('json', 'csv', 'geojson'):
        write(f'chips.{suffix}', [found])
    for suffix in ('json', 'csv', 'coco.json'):
        write(f'found.{suffix}', targets)
    assert inspect_data(data.root, task='detection').layout == dict(type='EmptyScenes')
    write('found.geojson', targets)
    # GDAL, as in a GIS, deletes the first feature and writes the file again.
    layer = data.root / 'found.geojson'
    meta, _, shapes, columns = pyogrio.raw.read(layer, skip_features=1)
    layer.unlink()
    pyogrio.raw.write(
        layer, shapes, columns, meta['fields'], crs=meta['crs'], geometry_type='Polygon'
    )
    (sample,) = scenes(data.root).values()
    assert (sample.boxes, sample.complete) == ((Box('ship', 10, 5, 30, 15),), True)


@pytest.mark.parametrize('option', ['mask', 'area'])
@pytest.mark.parametrize('edit', ['none', 'exported', 'all deleted'])
def test_what_was_not_searched_is_not_background(data, option, edit):
    data.geotiff('scenes/a.tif')
    triangle = [(-1, -1), (70, -1), (-1, 55)]
    regions = Regions(**{option: data.geojson('shape.geojson', data.feature(triangle))})
    path, layer = data.root / 'scenes/a.tif', data.root / 'scenes/found.geojson'
    file = PredictionFile(layer, ['ship'], True)
    with Scene(path) as scene:
        file.add(
            [dict(file=str(path), label='ship', score=0.9, box=[10, 5, 30, 15])], scene, regions
        )
    file.write()
    content = json.loads(layer.read_text())
    if edit == 'exported':
        del content['info']
    elif edit == 'all deleted':
        content['features'] = []
    layer.write_text(json.dumps(content))
    (sample,) = scenes(layer.parent).values()
    assert sample.complete
    assert sample.taught_names == ['ship'] * len(content['features'])
    ignored = shapely.union_all([shapely.box(*box[1:5]) for box in sample.boxes if box.ignored])
    frame, shape = shapely.box(0, 0, 64, 48), shapely.Polygon(triangle)
    unsearched = frame & shape if option == 'mask' else frame - shape
    assert ignored.buffer(0.05).covers(unsearched)
    # At most the diagonal of one cell is added.
    assert unsearched.buffer(2.7).covers(ignored)


def test_a_new_polygon_must_not_fit_two_predicted_scenes(data):
    data.geotiff('a.tif')
    data.geotiff('b.tif')
    features = [
        data.feature(UPRIGHT, file=file, label='x', score=1) for file in ('a.tif', 'b.tif', None)
    ]
    data.geojson('found.geojson', *features)
    assert '"file" property' in inspect_data(data.root).fatal()[0].message


def test_a_scene_whose_boxes_were_all_deleted_is_background(data):
    data.geotiff('a.tif')
    data.geojson('found.geojson')
    assert [(s.boxes, s.complete) for s in scenes(data.root).values()] == [((), True)]


def test_one_layer_labels_neighbouring_scenes(data):
    for name, east in dict(a=500_000, b=500_640, far=600_000).items():
        data.geotiff(f'images/{name}.tif', east)
    data.geojson(
        'labels/ships.geojson', *(data.feature(p, label='x') for p in (UPRIGHT, NEXT_SCENE))
    )
    assert list(scenes(data.root)) == ['images/a.tif', 'images/b.tif']
    data.geotiff('images/a-later.tif')
    assert 'name of its scene' in inspect_data(data.root).fatal()[0].message


@pytest.mark.parametrize(
    ('properties', 'members', 'wgs84', 'cause'),
    [
        (dict(label=None), {}, True, 'feature 1 has no "label"'),
        (dict(id=1), {}, True, 'no property called'),
        (dict(label='ship'), {}, False, '"crs"'),
        (dict(label='ship'), dict(crs=dict(properties=dict(name='a.prj'))), True, 'no EPSG code'),
    ],
)
def test_faults_are_fatal(data, properties, members, wgs84, cause):
    data.geotiff('a.tif')
    data.geojson('a.geojson', data.feature(UPRIGHT, wgs84, **properties), **members)
    problem = inspect_data(data.root).fatal()[0]
    assert (problem.path.name, cause in problem.message) == ('a.geojson', True), problem


def test_a_scene_needs_georeferencing(data):
    data.images('a.png')
    data.geojson('a.geojson', data.feature(UPRIGHT, label='ship'))
    assert 'not georeferenced' in inspect_data(data.root).fatal()[0].message
