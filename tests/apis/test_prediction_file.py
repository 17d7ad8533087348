import csv
import json

import numpy as np
import pyogrio
import pytest
from PIL import Image
from pycocotools.coco import COCO
from rasterio.transform import Affine

from sar_mm.apis.contacts import add_map_fields, footprints
from sar_mm.apis.prediction_file import PredictionFile, is_prediction_file
from sar_mm.errors import ConfigError
from sar_mm.evaluation.drawing import draw_scene
from sar_mm.files import OutputExists
from sar_mm.imagery import Scene
from tests.imagery.conftest import write_tiff  # noqa: F401

CLASSES = ['ship', '=船']
# On the equator and the zone's central meridian, grid north is true north.
UTM = dict(crs='EPSG:32633', transform=Affine(10, 0, 499_000, 0, -10, 1000))


def rotated(centre, length, width, bearing):
    along = np.array([np.sin(np.radians(bearing)), -np.cos(np.radians(bearing))])
    signs = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) * (length / 2, width / 2)
    corners = centre + signs @ [along, (-along[1], along[0])]
    return dict(box=[*corners.min(0).tolist(), *corners.max(0).tolist()], corners=corners.tolist())


@pytest.fixture
def scene(write_tiff):  # noqa: F811
    with Scene(write_tiff(np.full((200, 200), 200, 'uint8'), **UTM)) as opened:
        yield opened


@pytest.fixture
def contacts(scene):
    common = dict(file=str(scene.path), score=0.9, novelty=0.25)
    found = [
        dict(common, label='ship', unknown=False, id=1, box=[20.0, 30.0, 50.0, 40.0]),
        dict(common, label='=船', unknown=True, group=1, id=2, **rotated((100, 100), 60, 8, 30)),
    ]
    add_map_fields(scene, found)
    return found


def write(path, scene, contacts, **options):
    output = PredictionFile(path, CLASSES, boxes=True)
    output.add(contacts, scene)
    output.write(**options)
    return path


@pytest.mark.parametrize('bearing', [0, 30, 90, 135, 179.99, 200])
@pytest.mark.parametrize('order', [[0, 1, 2, 3], [1, 2, 3, 0], [3, 2, 1, 0]])
def test_position_size_and_orientation(scene, bearing, order):
    contact = rotated((100, 100), 30, 4, bearing)
    contact['corners'] = [contact['corners'][index] for index in order]
    add_map_fields(scene, [contact])
    assert (contact['lon'], contact['lat']) == pytest.approx((15, 0), abs=1e-7)
    assert (contact['length_m'], contact['width_m']) == pytest.approx((300, 40), rel=1e-3)
    assert contact['orientation_deg'] == pytest.approx(round(bearing) % 180, abs=0.1)


def test_sizes_are_on_the_ground_whatever_the_pixels(write_tiff):  # noqa: F811
    # At 60 degrees north, these pixels are 5.58 m wide and 11.14 m high.
    placed = dict(crs='EPSG:4326', transform=Affine(1e-4, 0, 179.999, 0, -1e-4, 60))
    contact, plain = dict(box=[0, 0, 30, 20]), dict(box=[0, 0, 30, 20])
    with Scene(write_tiff(np.ones((40, 40), 'uint8'), **placed)) as scene:
        add_map_fields(scene, [contact])
    expected = dict(lon=-179.9995, lat=59.999, length_m=222.8, width_m=167.4)
    assert contact.pop('box') and contact == pytest.approx(expected, rel=3e-4)
    add_map_fields(Scene.from_array(np.ones((40, 40))), [plain])
    assert list(plain) == ['box']


@pytest.mark.parametrize('west', [178, -182])
def test_a_box_across_the_antimeridian_is_cut_in_two(write_tiff, west):  # noqa: F811
    # Each pixel to the east is one degree east and half a degree north.
    placed = dict(crs='EPSG:4326', transform=Affine(1, 0, west, 0.5, -1, 10))
    boxes = [dict(box=[x, 0, x2, 1]) for x, x2 in [(1, 4), (0, 2), (2, 4)]]
    with Scene(write_tiff(np.ones((4, 4), 'uint8'), **placed)) as scene:
        across, *touching = footprints(scene, boxes)
    assert across == dict(
        type='MultiPolygon',
        coordinates=[
            [[[179, 10.5], [179, 9.5], [180, 10], [180, 11], [179, 10.5]]],
            [[[-180, 10], [-178, 11], [-178, 12], [-180, 11], [-180, 10]]],
        ],
    )
    assert [outline['coordinates'] for outline in touching] == [
        [[[178, 10], [178, 9], [180, 10], [180, 11], [178, 10]]],
        [[[-180, 11], [-180, 10], [-178, 11], [-178, 12], [-180, 11]]],
    ]


def test_the_table_keeps_its_first_columns(tmp_path, scene, contacts):
    with write(tmp_path / 'a.csv', scene, contacts).open(encoding='utf-8-sig') as stream:
        upright, turned = csv.DictReader(stream)
    assert list(upright)[:8] == ['file', 'label', 'score', 'x1', 'y1', 'x2', 'y2', 'unknown']
    assert [upright[key] for key in ('x2', 'unknown', 'group', 'id')] == ['50.0', 'false', '', '1']
    assert (turned['label'], float(turned['orientation_deg'])) == ("'=船", 30)
    assert float(turned['corner4_y']) == contacts[1]['corners'][3][1]


@pytest.mark.filterwarnings('ignore:Normalized/laundered', 'ignore:.crs. was not')
@pytest.mark.parametrize('target', ['b.gpkg', 'b.shp'])
@pytest.mark.parametrize('name', ['a.geojson', 'a.csv'])
def test_a_gis_converts_the_contacts(tmp_path, scene, contacts, name, target):
    options = dict(X_POSSIBLE_NAMES='lon', Y_POSSIBLE_NAMES='lat') if 'csv' in name else {}
    about, _, shapes, fields = pyogrio.raw.read(write(tmp_path / name, scene, contacts), **options)
    assert not any('List' in kind for kind in about['ogr_types'])
    pyogrio.raw.write(
        tmp_path / target, shapes, fields, about['fields'], geometry_type=about['geometry_type']
    )
    about, _, shapes, fields = pyogrio.raw.read(tmp_path / target)
    columns = dict(zip(about['fields'], fields, strict=True))
    assert len(shapes) == 2
    assert list(map(float, columns['length_m'])) == pytest.approx([300, 600], rel=1e-3)


def test_coco_lists_every_image_and_keeps_rotated_boxes(tmp_path, scene, contacts):
    (tmp_path / 'more').mkdir()
    Image.new('L', (30, 20)).save(tmp_path / 'more/empty.png')
    output = PredictionFile(tmp_path / 'a.coco.json', CLASSES, boxes=True)
    output.add([], Scene(tmp_path / 'more/empty.png'))
    output.add(contacts, scene)
    output.write()
    coco = COCO(output.path)
    assert [image['file_name'] for image in coco.imgs.values()] == ['more/empty.png', 'scene.tif']
    upright, turned = coco.imgToAnns[2]
    assert upright['bbox'] == [20, 30, 30, 10]
    assert coco.cats[turned['category_id']]['name'] == '=船'
    assert coco.annToMask(turned).sum() == pytest.approx(60 * 8, rel=0.05)
    with pytest.raises(ConfigError, match='classifies chips'):
        PredictionFile(output.path, CLASSES, boxes=False)


@pytest.mark.parametrize('name', ['a.json', 'a.csv', 'a.geojson', 'a.coco.json'])
def test_only_unedited_predictions_are_replaced(tmp_path, scene, contacts, name):
    for found in ([], contacts, contacts):
        path = write(tmp_path / name, scene, found)
    text = path.read_text('utf-8-sig')
    edits = {'a.json': ('"score"', '"checked": 1, "score"'), 'a.csv': ('label', 'label,notes')}
    edited = text.replace(*edits.get(name, ('"ship"', '"tanker"')))
    for content in (edited, '', json.dumps(dict(images=[])), '[{"file": "a.png", "label": "x"}]'):
        path.write_text(content, 'utf-8')
        with pytest.raises(OutputExists):
            write(path, scene, contacts)
        assert path.read_text('utf-8') == content
    assert is_prediction_file(write(path, scene, contacts, overwrite=True))


def test_drawn_boxes_are_rotated_numbered_and_visible_on_white(write_tiff, contacts):  # noqa: F811
    path = write_tiff(np.full((400, 400), 255, 'uint8'), 'bright.tif')
    blank, picture, renumbered = (
        np.array(draw_scene(path, found, CLASSES)).astype(int)
        for found in ([], contacts, [dict(one, id=7) for one in contacts])
    )
    x, y = np.mean(contacts[1]['corners'][1:3], axis=0).round().astype(int)
    around = picture[y - 3 : y + 4, x - 3 : x + 4]
    assert around.max(axis=2).min() == 0 and np.ptp(around, axis=2).max() > 100
    _, _, right, bottom = map(round, contacts[1]['box'])
    assert (picture[bottom, right] == blank[bottom, right]).all()
    assert (picture != renumbered).any()
