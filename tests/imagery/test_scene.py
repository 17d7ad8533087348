import math
import os
import random

import numpy as np
import pytest
from PIL import Image

from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery import Scaling, Scene, load_image, loading, preview, raster, scene, tile_windows


@pytest.mark.parametrize(
    ('scaling', 'expected'),
    [
        (Scaling(), [0, 0.25, 0.5, 2.25]),
        (Scaling('median'), [0, 0.5, 1, 4.5]),
        (Scaling('full-scale', gain=255), [0, 10, 20, 90]),
        (Scaling('mean', 'sqrt', gain=2, ceiling=1.25), [0, 1, 2**0.5, 2.5]),
        (Scaling('median', 'log'), [0, math.log(1.5), math.log(2), math.log(5.5)]),
    ],
)
def test_scalings_worked_by_hand(write_tiff, scaling, expected):
    pixels = load_image(write_tiff(np.uint8([[0, 10, 20, 90]])), scaling)
    assert pixels.dtype == np.float32
    np.testing.assert_allclose(pixels, [expected], rtol=1e-6)


@pytest.mark.parametrize(
    'options', [dict(reference='max'), dict(curve='db'), dict(gain=0), dict(ceiling=math.nan)]
)
def test_a_bad_scaling_is_refused(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        Scaling(**options)


@pytest.mark.parametrize('reference', ['mean', 'median'])
def test_depth_gain_and_padding_change_nothing(write_tiff, speckle, reference):
    scaling = Scaling(reference, 'log')
    expected = load_image(write_tiff(speckle), scaling)
    for stored in (speckle * np.uint16(257), speckle * np.uint16(3), speckle * np.float32(1e-6)):
        padded = load_image(write_tiff(np.pad(stored, 50)), scaling)
        np.testing.assert_allclose(padded[50:-50, 50:-50], expected, rtol=1e-5)


@pytest.mark.parametrize('reference', ['mean', 'median', 'full-scale'])
def test_ramps_stay_ordered_and_distinct(write_tiff, reference):
    for ramp in (np.arange(0, 65536, 64, np.uint16), np.linspace(0, 1, 1000, dtype=np.float32)):
        assert (np.diff(load_image(write_tiff(ramp[None]), Scaling(reference))) > 0).all()


@pytest.mark.parametrize('reference', ['mean', 'median', 'full-scale'])
@pytest.mark.parametrize('values', [[0, 0], [np.nan, np.nan], [1e-44, 1e-44, 1e29]])
def test_pixels_are_always_finite(write_tiff, reference, values):
    assert np.isfinite(load_image(write_tiff(np.float32([values])), Scaling(reference))).all()


@pytest.mark.parametrize('sample_pixels', [raster.SAMPLE_PIXELS, 300])
def test_every_tile_of_every_format_has_the_level_of_the_scene(
    tmp_path, write_tiff, speckle, monkeypatch, sample_pixels
):
    monkeypatch.setattr(raster, 'SAMPLE_PIXELS', sample_pixels)
    Image.fromarray(speckle).save(tmp_path / 'scene.png')
    tiled = write_tiff(speckle, 'tiled.tif', tiled=True, blockxsize=16, blockysize=16)
    grid = speckle if sample_pixels > speckle.size else speckle[::3, ::3]
    expected = speckle / grid.mean()
    for path in (tmp_path / 'scene.png', tiled, write_tiff(speckle, compress='lzw')):
        np.testing.assert_allclose(load_image(path, Scaling()), expected, rtol=1e-6)
        with Scene(path, Scaling()) as opened:
            for window in tile_windows(opened.width, opened.height, 32, 8):
                x1, y1, x2, y2 = window
                np.testing.assert_allclose(opened.read(window), expected[y1:y2, x1:x2], rtol=1e-6)
                assert (load_image(path, Scaling(), window) == opened.read(window)).all()


def test_windows_share_one_decoding_and_one_level_until_the_file_changes(
    tmp_path, speckle, monkeypatch
):
    calls = []
    for module, name in ((loading, 'open_raster'), (scene, 'clutter_level')):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, f=original: calls.append(f) or f(*args))
    path = tmp_path / 'scene.png'
    Image.fromarray(speckle).save(path)
    for window in tile_windows(60, 40, 16, 0):
        load_image(path, Scaling(), window)[:] = -1
    assert len(calls) == 2
    assert load_image(path, Scaling(), (0, 0, 4, 4)).min() > 0
    Image.fromarray(np.full_like(speckle, 7)).save(path)
    os.utime(path, (1, 1))
    assert (load_image(path, Scaling(), (0, 0, 4, 4)) == 1).all()


def test_kept_pictures_stay_within_their_budget(tmp_path, speckle, monkeypatch):
    monkeypatch.setattr(loading, 'DECODED_BYTES', 2 * speckle.nbytes)
    for index in range(5):
        Image.fromarray(speckle).save(tmp_path / f'{index}.png')
        load_image(tmp_path / f'{index}.png', Scaling(), (0, 0, 4, 4))
    assert [kept.path.name for kept in loading._RevisitedScene._decoded.values()] == [
        '3.png',
        '4.png',
    ]


def test_a_window_is_cut_back_to_the_image_or_refused(write_tiff, speckle):
    path = write_tiff(speckle)
    assert load_image(path, Scaling(), (-5, 30, 10, 90)).shape == (10, 10)
    with pytest.raises(DataError, match='holds none'):
        load_image(path, Scaling(), (60, 0, 70, 10))


def test_tiles_worked_by_hand():
    assert tile_windows(250, 60, 100, 20) == [(0, 0, 100, 60), (80, 0, 180, 60), (150, 0, 250, 60)]
    with pytest.raises(ConfigError):
        tile_windows(250, 60, 100, 100)


def test_anything_no_larger_than_the_overlap_lies_whole_in_a_tile():
    draw = random.Random(0)
    for _ in range(200):
        width, size = draw.randint(1, 300), draw.randint(2, 80)
        overlap = draw.randrange(1, size)
        spans = [(x1, x2) for x1, _, x2, _ in tile_windows(width, 1, size, overlap)]
        assert len(set(spans)) == len(spans)
        assert {x2 - x1 for x1, x2 in spans} == {min(size, width)}
        for start in range(width):
            assert any(x1 <= start and min(start + overlap, width) <= x2 for x1, x2 in spans)


def test_a_preview_shows_both_clutter_and_target(speckle):
    picture = preview(speckle / 1000)
    assert picture.dtype == np.uint8
    assert picture[12, 25] == 255
    assert 20 < np.median(picture) < 128
    assert not preview(np.full((2, 2), np.nan)).any()
