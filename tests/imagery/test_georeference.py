import numpy as np
import pytest
from PIL import Image, TiffImagePlugin, TiffTags
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from sar_mm.errors import DataError
from sar_mm.imagery import Scene


def locate(path, points):
    with Scene(path) as scene:
        return scene.to_wgs84(np.array(points))


def control_points(place, columns=7, rows=5):
    return [
        GroundControlPoint(row, column, *place(column, row))
        for column in np.linspace(0, 60, columns)
        for row in np.linspace(0, 40, rows)
    ]


def test_a_rotated_affine_transform_in_degrees(write_tiff, speckle):
    path = write_tiff(speckle, crs='EPSG:4326', transform=Affine(0.01, 0.002, 120, 0, -0.01, 30))
    np.testing.assert_allclose(locate(path, [[0, 0], [10, 20]]), [[120, 30], [120.14, 29.8]])
    assert locate(path, []).shape == (0, 2)


def test_utm_becomes_longitude_and_latitude(write_tiff, speckle):
    # Zone 33's central meridian, 15 degrees east, meets the equator at 500,000 m.
    path = write_tiff(speckle, crs='EPSG:32633', transform=Affine(10, 0, 499_900, 0, -10, 200))
    np.testing.assert_allclose(locate(path, [[10, 20]]), [[15, 0]], atol=1e-9)


@pytest.mark.parametrize('grid', [(7, 5), (40, 30)])
def test_control_points_keep_their_curvature(write_tiff, speckle, grid):
    def place(x, y):
        return 120 + 0.01 * x + 1e-4 * y**2, 30 - 0.01 * y + 1e-4 * x * y

    path = write_tiff(speckle, crs='EPSG:4326', gcps=control_points(place, *grid))
    points = [(25, 15), (33, 24), (0, 40)]
    # The best affine map is out by more than 0.01 degrees at each of them.
    np.testing.assert_allclose(locate(path, points), [place(*p) for p in points], atol=1e-3)


def test_control_points_across_the_antimeridian(write_tiff, speckle):
    gcps = control_points(lambda x, y: ((179.7 + 0.01 * x + 180) % 360 - 180, -0.01 * y))
    path = write_tiff(speckle, crs='EPSG:4326', gcps=gcps)
    expected = [[179.95, -0.1], [-179.95, -0.1]]
    np.testing.assert_allclose(locate(path, [[25, 10], [35, 10]]), expected, atol=1e-6)


@pytest.mark.parametrize('scaled', [True, False], ids=['affine', 'control points'])
@pytest.mark.parametrize(('raster_type', 'pixel'), [(1, 0), (2, 0.5)], ids=['area', 'point'])
def test_a_tie_point_is_a_pixels_corner_or_its_centre(tmp_path, raster_type, pixel, scaled):
    # The tags are written without GDAL, which would shift them both ways.
    ties = [(0, 0, 0, 120, 30, 0), (4, 0, 0, 124, 30, 0), (0, 4, 0, 120, 26, 0)]
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.tagtype.update({34735: TiffTags.SHORT, 33922: TiffTags.DOUBLE, 33550: TiffTags.DOUBLE})
    tags[34735] = (1, 1, 0, 3, 1024, 0, 1, 2, 1025, 0, 1, raster_type, 2048, 0, 1, 4326)
    tags[33922] = ties[0] if scaled else sum(ties, ())
    if scaled:
        tags[33550] = (1, 1, 0)
    Image.new('L', (5, 5)).save(tmp_path / 'scene.tif', tiffinfo=tags)
    np.testing.assert_allclose(locate(tmp_path / 'scene.tif', [[pixel, pixel]]), [[120, 30]])


def test_a_turned_jpeg_is_not_placed_by_its_stored_pixels(tmp_path, write_tiff, speckle):
    grid = dict(crs='EPSG:4326', transform=Affine(0.01, 0, 120, 0, -0.01, 30))
    path = write_tiff(speckle, 'scene.jpg', driver='JPEG', **grid)
    np.testing.assert_allclose(locate(path, [[0, 0]]), [[120, 30]])
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(speckle).save(path, exif=exif)
    with pytest.raises(DataError, match='EXIF orientation'):
        locate(path, [[0, 0]])


def test_files_that_cannot_be_placed_are_refused(tmp_path, write_tiff, speckle):
    Image.fromarray(speckle).save(tmp_path / 'plain.bmp')
    no_system = write_tiff(speckle, 'no-crs.tif', transform=Affine(10, 0, 5, 0, -10, 5))
    for path in (tmp_path / 'plain.bmp', write_tiff(speckle), no_system):
        with pytest.raises(DataError, match='not georeferenced'):
            locate(path, [[0, 0]])
    in_line = control_points(lambda x, y: (x, y), rows=1)
    with pytest.raises(DataError, match='one line'):
        locate(write_tiff(speckle, crs='EPSG:4326', gcps=in_line), [[0, 0]])
