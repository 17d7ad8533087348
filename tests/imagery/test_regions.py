import json

import numpy as np
import pyogrio
import pytest
import shapely
from rasterio import warp
from rasterio.transform import Affine

from sar_mm.errors import DataError
from sar_mm.imagery import Scene, regions
from sar_mm.imagery.regions import Regions
from tests.imagery.test_georeference import control_points
from tests.imagery.test_spacing import linear_rpcs, utm

POINTS = np.random.default_rng(0).uniform((0, 0), (60, 40), (500, 2))
PLACEMENTS = dict(
    utm=utm(1000),
    points=dict(
        crs='EPSG:4326', gcps=control_points(lambda x, y: (9 + x / 99, y * (99 + x) / 1e4))
    ),
    rpc=dict(rpcs=linear_rpcs()),
)


@pytest.fixture
def write_polygons(tmp_path):
    def write(shapes, name='a.gpkg', crs='EPSG:4326', **options):
        kind = 'Polygon' if name.endswith(('.shp', '.zip')) else 'Unknown'
        wkb = shapely.to_wkb(shapes)
        options['driver'] = 'KML' if name.endswith('.kml') else None
        pyogrio.raw.write(tmp_path / name, wkb, [], [], crs=crs, geometry_type=kind, **options)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ('name', 'crs', 'whole'),
    [
        ('a.geojson', 'EPSG:4326', True),
        ('a.shp', 'EPSG:3857', False),
        ('a.shp.zip', 'EPSG:32632', True),
        ('a.gpkg', 'EPSG:3035', False),
        ('a.kml', 'EPSG:4326', True),
    ],
)
@pytest.mark.parametrize('placement', PLACEMENTS)
def test_any_format_and_system_selects_the_same_pixels(
    write_tiff, write_polygons, speckle, monkeypatch, placement, name, crs, whole
):
    monkeypatch.setattr(regions, 'READ_WHOLE_BYTES', whole << 30)
    ring = shapely.Point(20, 20).buffer(22) - shapely.Point(20, 20).buffer(6)
    with Scene(write_tiff(speckle, **PLACEMENTS[placement])) as scene:
        placed = shapely.transform(
            ring,
            # Point by point, so that both ends of a ring are rounded alike.
            lambda xy: (
                np.hstack(
                    [warp.transform('EPSG:4326', crs, *scene.to_wgs84(one[None]).T) for one in xy]
                ).T
            ),
        )
        path = write_polygons([placed], name, crs)
        masked, area = Regions(mask=path).on(scene), Regions(area=path).on(scene)
    clear = POINTS[shapely.distance(ring.boundary, shapely.points(POINTS)) > 0.1]
    np.testing.assert_array_equal(area.keeps(clear), shapely.contains_xy(ring, clear))
    np.testing.assert_array_equal(masked.keeps(clear), ~area.keeps(clear))
    tiles = [(5, 15, 10, 25), (18, 18, 22, 22), (35, 15, 50, 25), (50, 0, 60, 40)]
    assert list(map(masked.touches, tiles)) == [False, True, True, True]
    assert list(map(area.touches, tiles)) == [True, False, True, False]


@pytest.mark.parametrize(
    'placed',
    [
        dict(crs='EPSG:32660', transform=Affine(1000, 0, 640_000, 0, -1000, 6_700_000)),
        dict(crs='EPSG:4326', transform=Affine(0.02, 0, 179.5, 0, -0.01, 60.4)),
        dict(crs='EPSG:3413', transform=Affine(9000, 0, -250_000, 0, -9000, 170_000)),
    ],
    ids=['utm', 'degrees', 'pole'],
)
@pytest.mark.parametrize('style', ['cut', 'continued', 'mercator'])
def test_land_across_the_antimeridian(write_tiff, write_polygons, speckle, placed, style):
    north = 89 if placed['crs'] == 'EPSG:3413' else 60.2
    land = [shapely.box(179.8, 50, 180, north), shapely.box(-180, 50, -179.6, north)]
    if style == 'continued':
        path = write_polygons([shapely.box(179.8, 50, 180.4, north)])
    elif style == 'mercator':
        moved = shapely.transform(
            land, lambda xy: np.transpose(warp.transform('EPSG:4326', 'EPSG:3857', *xy.T))
        )
        path = write_polygons(moved, crs='EPSG:3857')
    else:
        path = write_polygons(land)
    with Scene(write_tiff(speckle, **placed)) as scene:
        points = np.vstack([POINTS, scene.from_wgs84([(x, north - 0.1) for x in (179.9, -179.9)])])
        longitude, latitude = scene.to_wgs84(points).T
        on_land = (np.abs(longitude % 360 - 180.1) < 0.3) & (latitude < north)
        np.testing.assert_array_equal(Regions(mask=path).on(scene).keeps(points), ~on_land)


def test_a_world_of_polygons_in_layers_with_faults(write_tiff, write_polygons, speckle):
    islands = [shapely.box(x, y, x + 0.5, y + 0.5) for x in range(-180, 180, 2) for y in (-89, 9)]
    bow_tie = shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
    write_polygons([*islands, shapely.Point(1, 1), None], layer='islands')
    path = write_polygons([shapely.GeometryCollection([bow_tie])], layer='faulty')
    area = write_polygons([shapely.box(-170, -80, 3.5, 80)], 'area.fgb')
    grid = dict(crs='EPSG:4326', transform=Affine(0.1, 0, -1, 0, -0.3, 11))
    with Scene(write_tiff(speckle, **grid)) as scene:
        places = [(2.2, 9.2), (0.5, 2), (3.2, 2), (4, 6), (2, 3.5), (1, 9.2)]
        kept = Regions(path, area).on(scene).keeps(scene.from_wgs84(places))
    assert kept.tolist() == [False, False, False, False, True, True]


def test_polygons_far_from_a_scene_cover_none_of_it(write_tiff, write_polygons, speckle):
    path = write_polygons([shapely.box(4e5, 0, 6e5, 9e6)], crs='EPSG:32618')
    with Scene(write_tiff(speckle, **utm(10))) as scene:
        assert Regions(mask=path).on(scene).keeps(POINTS).all()
        assert not Regions(area=path).on(scene).touches((0, 0, 60, 40))


@pytest.mark.filterwarnings('ignore:.crs. was not')
def test_what_cannot_be_used_is_refused_by_name(tmp_path, write_tiff, write_polygons, speckle):
    square = shapely.box(4e5, 5e6, 6e5, 6e6)
    (tmp_path / 'text.gpkg').write_text('not a database')
    (tmp_path / 'metres.geojson').write_text(shapely.to_geojson(square))
    endless = shapely.to_geojson(shapely.box(0, 0, 7, 1)).replace('7.0', 'Infinity')
    (tmp_path / 'endless.geojson').write_text(endless)
    for path, reason in [
        (tmp_path / 'endless.geojson', 'cannot be read'),
        (tmp_path / 'absent.shp', 'no such file'),
        (tmp_path / 'text.gpkg', 'cannot be read'),
        (write_polygons([square.boundary], 'coast.geojson'), 'no polygon'),
        (write_polygons([square], 'bare.shp', None), 'does not state its coordinate system'),
        (tmp_path / 'metres.geojson', 'not longitude and latitude'),
    ]:
        with pytest.raises(DataError, match=f'{path.name}: .*{reason}'):
            Regions(mask=path)
    usable = Regions(write_polygons([square], crs='EPSG:32633'))
    with Scene(write_tiff(speckle)) as scene, pytest.raises(DataError, match='not georeferenced'):
        usable.on(scene)


def test_a_polygon_file_cannot_name_a_url(tmp_path, web_server):
    linked = dict(type='link', properties=dict(href=f'{web_server.url}/crs'))
    contents = {
        'a.geojson': json.dumps(dict(type='FeatureCollection', features=[], crs=linked)),
        'a.vrt': f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{web_server.url}/a.json'
        '</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>',
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
        with pytest.raises(DataError, match='refers to other files or to the network'):
            Regions(mask=tmp_path / name)
    with pytest.raises(DataError, match='no such file'):
        Regions(area=f'{web_server.url}/a.geojson')
    assert not web_server.requests()
