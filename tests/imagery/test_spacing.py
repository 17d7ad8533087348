import numpy as np
import pytest
from rasterio.rpc import RPC
from rasterio.transform import Affine
from scipy import ndimage

from sar_mm.datasets.transforms import CentreCrop, CropAroundTarget, LoadSarImage
from sar_mm.errors import DataError
from sar_mm.imagery import (
    ImageryProfile,
    Reading,
    Scaling,
    Scene,
    gdal,
    load_chip,
    load_image,
    resampling,
    survey_imagery,
)
from tests.imagery.conftest import clutter
from tests.imagery.test_georeference import control_points

AT_10_M = Reading(profile=ImageryProfile('amplitude', spacing=10))


def utm(x, y=None):
    return dict(crs='EPSG:32633', transform=Affine(x, 0, 500_000, 0, -(y or x), 5_000_000))


def linear_rpcs():
    """Columns run east and rows south, 1e-4 degrees apart; lines bend with the longitude."""
    one, column, row = np.eye(20)[0], np.eye(20)[1], -np.eye(20)[2] + 0.1 * np.eye(20)[7]
    return RPC(
        *(
            0,
            500,
            0,
            0.002,
            list(one),
            list(row),
            20,
            20,
            10,
            0.003,
            list(one),
            list(column),
            30,
            30,
        )
    )


@pytest.mark.parametrize(
    ('placed', 'expected'),
    [
        (utm(3, 14), (3, 14)),
        (dict(crs='EPSG:32633', transform=Affine(6, 8, 500_000, 8, -6, 99)), (10, 10)),
        # A degree at 60 degrees north is 55.80 km to the east and 111.41 km to the north.
        (dict(crs='EPSG:4326', transform=Affine(1e-4, 0, 179.998, 0, -1e-4, 60)), (5.58, 11.14)),
        (dict(crs='EPSG:3857', transform=Affine(20, 0, 0, 0, -20, 8_399_738)), (10.03, 10.01)),
        (dict(crs='EPSG:2263', transform=Affine(10, 0, 984_250, 0, -10, 2e5)), (3.048, 3.048)),
        (dict(crs='EPSG:3413', transform=Affine(40, 0, -1200, 0, -40, 800)), (41.24, 41.24)),
        (
            dict(crs='EPSG:4326', gcps=control_points(lambda x, y: (y / 1e4, x / 1e4))),
            (11.06, 11.13),
        ),
        (dict(rpcs=linear_rpcs()), (11.13, 11.06)),
        (dict(transform=Affine(5, 0, 9, 0, -5, 9)), None),
    ],
    ids=['utm', 'rotated', 'degrees', 'mercator', 'feet', 'pole', 'points', 'rpc', 'no crs'],
)
def test_spacing_is_in_metres_on_the_ground(write_tiff, speckle, placed, expected):
    points = np.array([[0, 0], [7.5, 31], [59, 2]])
    with Scene(write_tiff(speckle, **placed)) as scene:
        assert scene.spacing == (expected and pytest.approx(expected, rel=0.005))
        if expected:
            np.testing.assert_allclose(scene.from_wgs84(scene.to_wgs84(points)), points, atol=0.01)


@pytest.mark.parametrize('beside', [False, True])
def test_rpcs_place_an_image(write_tiff, speckle, beside):
    options = dict(profile='baseline', rpb='yes') if beside else {}
    path = write_tiff(speckle, rpcs=linear_rpcs(), **options)
    assert path.with_suffix('.RPB').exists() == beside
    # RPCs count from the centre of the first pixel.
    with Scene(path) as scene:
        np.testing.assert_allclose(scene.to_wgs84([[45.5, 21]]), [[10.0015, 0]], atol=1e-6)


def test_points_in_another_system_become_pixels(write_tiff, speckle):
    with Scene(write_tiff(speckle, **utm(10))) as scene:
        np.testing.assert_allclose(
            scene.from_wgs84([[500_050, 4_999_900]], 'EPSG:32633'), [[5, 10]]
        )
        near, nowhere = scene.from_wgs84([scene.to_wgs84([[3, 4]])[0], [15, 400]])
        assert np.allclose(near, [3, 4]) and np.isnan(nowhere).all()


def hill(x_spacing, y_spacing):
    """The same smooth ground, 840 m square, sampled at any spacing."""
    x, y = ((np.arange(round(840 / s)) + 0.5) * s for s in (x_spacing, y_spacing))
    return (2 + np.sin(x / 90) * np.cos(y[:, None] / 60)).astype(np.float32)


@pytest.mark.parametrize('spacing', [(7, 7), (15, 15), (2, 14), (10, 20)])
def test_other_imagery_is_resampled_to_the_models_spacing(write_tiff, monkeypatch, spacing):
    monkeypatch.setattr(resampling, 'SAMPLE_PIXELS', 1000)
    path, expected = write_tiff(hill(*spacing), **utm(*spacing)), hill(10, 10)
    pixels = load_image(path, Scaling(), None, AT_10_M)
    np.testing.assert_allclose(pixels, expected / expected.mean(), atol=0.03)
    with Scene(path, reading=AT_10_M) as scene:
        assert scene.magnification == pytest.approx(np.divide(spacing, 10))
        assert scene.amplitude().shape == (scene.height, scene.width)


def test_declared_spacing_comes_before_the_files_own(write_tiff):
    declared = Reading(spacing=20, profile=AT_10_M.profile)
    for path in (write_tiff(clutter(0)), write_tiff(clutter(0), 'placed.tif', **utm(10.2))):
        assert load_image(path, Scaling(), None, AT_10_M).shape == (128, 128)
        assert load_image(path, Scaling(), (0, 0, 30, 20), declared).shape == (40, 60)


@pytest.mark.parametrize('spacing', [0.2, 100])
def test_a_spacing_far_from_the_models_is_refused(write_tiff, speckle, spacing):
    with pytest.raises(DataError, match=r'scene\.tif: .*past the limit.*--spacing'):
        load_image(write_tiff(speckle, **utm(spacing)), Scaling(), None, AT_10_M)


def test_the_survey_takes_the_usual_spacing(write_tiff, speckle):
    placed = [write_tiff(speckle, f'{n}.tif', **utm(s)) for n, s in enumerate([10, 40, 10])]
    plain = [write_tiff(speckle, f'plain{n}.tif') for n in range(4)]
    assert survey_imagery(placed + plain[:1]).spacing == 10
    assert survey_imagery(placed + plain).spacing is None
    assert survey_imagery(plain, Reading(spacing=0.3)).spacing == 0.3
    assert survey_imagery([write_tiff(speckle, **utm(2, 8))]).spacing == 4


def test_reduction_averages_blocks():
    amplitude = clutter(0)
    blocks = amplitude.reshape(32, 4, 32, 4).mean(axis=(1, 3)) / amplitude.mean()
    np.testing.assert_allclose(Scene.from_array(amplitude).read(reduction=4), blocks, rtol=1e-5)


def test_boxes_and_corners_follow_the_pixels(write_tiff):
    pixels = np.ones((60, 80), np.uint8)
    pixels[20:30, 40:60] = 200
    corners = [[40, 20], [60, 20], [60, 30], [40, 30]]
    instances = [dict(bbox=[40, 20, 60, 30], corners=corners, ignore_flag=0)]
    info = dict(img_path=write_tiff(pixels, **utm(15, 20)), scaling=Scaling(), reading=AT_10_M)
    load = LoadSarImage(cache_mb=1)
    np.random.seed(0)
    for _ in range(3):
        results = CropAroundTarget(50, anywhere=0)(load(dict(info, instances=instances)))
        rows, columns = np.nonzero(results['img'] > results['img'].max() / 2)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert results['instances'][0]['bbox'] == box
        assert results['instances'][0]['corners'][::2] == [box[:2], box[2:]]


@pytest.mark.parametrize('shape', [(128, 128), (101, 96), (40, 128)])
def test_reading_the_centre_is_cropping_the_chip(write_tiff, shape):
    path, crop = write_tiff(clutter(0)[: shape[0], : shape[1]]), CentreCrop(65, fill=None)
    whole, centre = load_image(path, Scaling()), load_chip(path, Scaling(), crop=65)
    np.testing.assert_array_equal(crop(dict(img=centre))['img'], crop(dict(img=whole))['img'])


@pytest.mark.filterwarnings('ignore::rasterio.errors.NotGeoreferencedWarning')
def test_only_the_middle_of_a_huge_chip_is_read(tmp_path, monkeypatch):
    path, amplitude, windows = tmp_path / 'huge.tif', clutter(0), []
    header = dict(count=1, width=16_384, height=16_384, dtype='float32', tiled=True, sparse_ok=True)
    with gdal.rasterio.open(path, 'w', **header) as dataset:
        dataset.write(amplitude, 1, window=((8128, 8256), (8128, 8256)))
    read = gdal.GdalRaster.read_stored
    monkeypatch.setattr(
        gdal.GdalRaster, 'read_stored', lambda *args: windows.append(args[1]) or read(*args)
    )
    chip = load_chip(path, Scaling(), crop=96)
    np.testing.assert_allclose(chip, amplitude[16:112, 16:112] / amplitude.mean(), rtol=1e-5)
    assert (np.min(windows), np.max(windows)) == (8192 - 1024, 8192 + 1024)


def test_finer_pixels_of_one_sensor_give_back_its_speckle():
    amplitude = ndimage.gaussian_filter(clutter(0), 0.7)
    finer = ndimage.zoom(amplitude, 1.5, mode='nearest', grid_mode=True)
    reading = Reading('amplitude', spacing=1 / 1.5, profile=ImageryProfile('amplitude', spacing=1))
    pixels, truth = Scene.from_array(finer, reading=reading).read(), amplitude / amplitude.mean()
    assert np.abs(np.diff(pixels)).mean() == pytest.approx(np.abs(np.diff(truth)).mean(), rel=0.03)
