import hashlib
import random
import re
import struct
import subprocess
import sys
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp

from sar_mm.errors import DataError
from sar_mm.imagery import Scaling, find_images, formats, image_size, load_image, read_amplitude


@pytest.mark.parametrize('mode', ['L', 'RGB', 'RGBA', 'P', 'LA'])
@pytest.mark.parametrize('suffix', ['png', 'tif'])
def test_every_colour_mode_gives_the_grey_values(tmp_path, speckle, suffix, mode):
    path = tmp_path / f'场景 #1!?.{suffix}'
    Image.fromarray(speckle).convert(mode).save(path)
    assert image_size(path) == (60, 40)
    amplitude = read_amplitude(path)
    assert amplitude.dtype == np.float32
    np.testing.assert_array_equal(amplitude, speckle)
    np.testing.assert_array_equal(read_amplitude(path, (5, 7, 30, 20)), speckle[7:20, 5:30])


@pytest.mark.parametrize('kind', ['JPEG', 'BMP', 'PNG'])
def test_content_decides_the_format(tmp_path, speckle, kind):
    path = tmp_path / 'chip.tif'
    Image.fromarray(speckle).save(path, kind)
    assert image_size(path) == (60, 40)
    np.testing.assert_allclose(read_amplitude(path), np.asarray(Image.open(path)), atol=1)


@pytest.mark.parametrize('mode', ['L', 'RGB'])
@pytest.mark.parametrize('orientation', range(10))
def test_a_jpeg_is_turned_as_opencv_shows_it(tmp_path, speckle, monkeypatch, orientation, mode):
    exif, path = Image.Exif(), tmp_path / 'turned.jpg'
    exif[0x0112] = orientation
    Image.fromarray(speckle).convert(mode).save(path, exif=exif)
    shown = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    assert image_size(path) == shown.shape[::-1]
    np.testing.assert_array_equal(read_amplitude(path), shown)
    monkeypatch.setattr(formats, 'DECODE_WHOLE_PIXELS', 100)
    np.testing.assert_allclose(read_amplitude(path), shown, atol=1)


@pytest.mark.filterwarnings('ignore::UserWarning')
def test_damaged_exif_loses_no_picture(tmp_path, speckle):
    exif, path, draw = Image.Exif(), tmp_path / 'turned.jpg', random.Random(0)
    exif[0x0112] = 6
    for _ in range(100):
        damaged = bytearray(exif.tobytes())
        damaged[draw.randrange(6, len(damaged))] = draw.choice([0, 1, 2, 5, 7, 11, 255])
        Image.fromarray(speckle).save(path, exif=bytes(damaged), dpi=(72, 72))
        assert read_amplitude(path).shape == image_size(path)[::-1]


def test_a_16_bit_png_keeps_its_depth(tmp_path):
    ramp = np.arange(0, 65536, 16, np.uint16).reshape(64, 64)
    Image.fromarray(ramp).save(tmp_path / 'ramp.png')
    np.testing.assert_array_equal(read_amplitude(tmp_path / 'ramp.png'), ramp)


@pytest.mark.parametrize('name', ['wide.png', 'wide.jpg'])
def test_a_large_picture_read_in_windows_has_the_same_pixels(tmp_path, speckle, monkeypatch, name):
    Image.fromarray(speckle).convert('RGB').save(tmp_path / name)
    whole = read_amplitude(tmp_path / name)
    monkeypatch.setattr(formats, 'DECODE_WHOLE_PIXELS', 100)
    np.testing.assert_allclose(read_amplitude(tmp_path / name), whole, atol=1)


def test_a_white_is_zero_tiff_reads_as_pillow_shows_it(write_tiff, speckle):
    path = write_tiff(255 - speckle, photometric='miniswhite')
    np.testing.assert_array_equal(Image.open(path), speckle)
    np.testing.assert_array_equal(read_amplitude(path), speckle)


@pytest.mark.parametrize(
    ('dtype', 'options', 'expected'),
    [
        ('uint8', dict(nbits=1), [255, 0]),
        ('uint8', dict(nodata=0), [np.nan, 254]),
        ('uint16', dict(nbits=12), [4095, 4094]),
        ('uint16', {}, [65535, 65534]),
    ],
)
def test_white_is_zero_at_every_depth(write_tiff, dtype, options, expected):
    path = write_tiff(np.array([[0, 1]], dtype), photometric='miniswhite', **options)
    np.testing.assert_array_equal(read_amplitude(path), [expected])


def test_a_palette_is_looked_up(write_tiff):
    colours = {0: (200, 200, 200, 255), 1: (10, 10, 10, 255)}
    indices = np.array([[0, 1]], np.uint8)
    path = write_tiff(indices, photometric='palette', edit=lambda d: d.write_colormap(1, colours))
    assert read_amplitude(path).tolist() == [[200, 10]]


@pytest.mark.parametrize('dtype', ['complex_int16', 'complex64', 'complex128'])
def test_complex_pixels_read_as_their_magnitude(write_tiff, dtype):
    path = write_tiff(np.array([[3 + 4j, -5 - 12j]], np.complex64), dtype=dtype)
    np.testing.assert_allclose(read_amplitude(path), [[5, 13]], rtol=1e-6)


def test_real_and_imaginary_bands_read_as_their_magnitude(write_tiff):
    parts = np.random.default_rng(0).normal(0, 900, (2, 30, 30)).astype(np.int16)
    expected = np.hypot(*parts.astype(float))
    np.testing.assert_allclose(read_amplitude(write_tiff(parts)), expected, rtol=1e-6)


def test_polarisations_are_joined_by_power(write_tiff):
    assert read_amplitude(write_tiff(np.float32([[[1]], [[7]]]))).tolist() == [[5]]


@pytest.mark.parametrize(
    ('dtype', 'fill', 'declared'),
    [
        ('uint16', 65535, 65535),
        ('uint16', 0, 0),
        ('int16', -1, -1),
        ('float32', np.nan, None),
        ('float32', np.inf, None),
        ('float32', -9999, None),
        ('float32', -3.4e38, None),
        ('float64', -1.7e308, -1.7e308),
    ],
)
def test_nodata_is_nan_and_moves_no_other_pixel(write_tiff, speckle, dtype, fill, declared):
    padded = np.pad(speckle.astype(dtype), ((0, 0), (0, 100)), constant_values=fill)
    path = write_tiff(padded, nodata=declared)
    assert np.isnan(read_amplitude(path)[:, 60:]).all()
    pixels = load_image(path, Scaling())
    np.testing.assert_allclose(pixels[:, :60], speckle / speckle.mean(), rtol=1e-5)
    np.testing.assert_allclose(pixels[:, 60:], 1)


def test_alpha_and_internal_masks_mark_nodata(tmp_path, write_tiff):
    grey, alpha = np.uint8([[9, 9]]), np.uint8([[255, 0]])
    Image.fromarray(np.dstack([grey, alpha])).save(tmp_path / 'alpha.png')
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        masked = write_tiff(grey, 'mask.tif', edit=lambda dataset: dataset.write_mask(alpha))
    with_alpha = write_tiff(np.stack([grey, alpha]), alpha='yes')
    for path in (tmp_path / 'alpha.png', masked, with_alpha):
        np.testing.assert_array_equal(read_amplitude(path), [[9, np.nan]])


@pytest.mark.parametrize('polarisations', [1, 2])
@pytest.mark.parametrize('nodata', [None, 0])
@pytest.mark.parametrize(
    ('dtype', 'opaque'), [('uint8', 255), ('uint16', 65535), ('int16', 32767), ('float32', 255)]
)
def test_the_alpha_band_of_gdalwarp_is_no_polarisation(
    write_tiff, dtype, opaque, nodata, polarisations
):
    bands = np.array([[[9, 9, 0]]] * polarisations + [[[opaque, 0, opaque]]], dtype)
    colours = [ColorInterp.gray, ColorInterp.undefined][:polarisations] + [ColorInterp.alpha]
    path = write_tiff(bands, nodata=nodata, photometric='minisblack', colours=colours)
    expected = [[9, np.nan, 0 if nodata is None else np.nan]]
    np.testing.assert_array_equal(read_amplitude(path), expected)


def test_four_polarisations_labelled_rgba_all_count(write_tiff):
    path = write_tiff(np.float32([1, 1, 7, 7])[:, None, None], photometric='rgb', alpha='yes')
    assert read_amplitude(path).tolist() == [[5]]


@pytest.mark.parametrize('dtype', ['uint8', 'uint16'])
def test_a_png_keeps_the_nodata_that_gdal_gave_it(write_tiff, dtype):
    path = write_tiff(np.array([[9, 255]], dtype), 'scene.png', driver='PNG', nodata=255)
    np.testing.assert_array_equal(read_amplitude(path), [[9, np.nan]])


def test_decibels_become_amplitude_in_every_window(write_tiff, speckle):
    amplitude = speckle / 100.5
    path = write_tiff((20 * np.log10(amplitude)).astype(np.float32))
    np.testing.assert_allclose(read_amplitude(path), amplitude, rtol=1e-5)
    # Every pixel of the target is above 0 dB.
    np.testing.assert_allclose(read_amplitude(path, (20, 10, 30, 14)), 250 / 100.5, rtol=1e-5)


def test_a_declared_scale_is_applied(write_tiff, speckle):
    hundredths = np.rint(2000 * np.log10(speckle / 300)).astype(np.int16)
    path = write_tiff(hundredths, edit=lambda dataset: setattr(dataset, 'scales', [0.01]))
    np.testing.assert_allclose(read_amplitude(path), speckle / 300, rtol=1e-3)


def test_the_small_negatives_of_noise_removal_are_zero(write_tiff):
    assert read_amplitude(write_tiff(np.float32([[-0.001, 0.5]]))).tolist() == [[0, 0.5]]


def test_phoenix_need_not_be_square(write_phoenix):
    magnitude = np.arange(6, dtype=np.float32).reshape(2, 3)
    path = write_phoenix(magnitude)
    assert image_size(path) == (3, 2)
    np.testing.assert_array_equal(read_amplitude(path), magnitude)


def test_a_full_phoenix_scene_holds_integers_after_its_native_header(write_phoenix):
    magnitude = np.array([[0, 1, 300], [4000, 40_000, 65535]])
    path = write_phoenix(magnitude, 'HB06158', native=512, dtype='>u2')
    np.testing.assert_array_equal(read_amplitude(path), magnitude)


def test_real_phoenix_files_match_their_checksums(real_data):
    paths = find_images([real_data / 'mstar-raw'])
    assert len(paths) == 42
    for path in paths:
        content, magnitude = path.read_bytes(), read_amplitude(path).astype('>f4').tobytes()
        checksum = re.search(rb'Chip_MD5_CheckSum= (\w+)', content)[1].decode()
        assert hashlib.md5(magnitude + content[-len(magnitude) :]).hexdigest() == checksum


@pytest.fixture(params=['jpg', 'png', 'bmp', 'tif', 'phoenix'])
def any_image(request, tmp_path, speckle, write_phoenix):
    if request.param == 'phoenix':
        return write_phoenix(speckle)
    Image.fromarray(speckle).save(tmp_path / f'chip.{request.param}')
    return tmp_path / f'chip.{request.param}'


@pytest.mark.parametrize('share', [0, 0.01, 0.45])
def test_a_truncated_image_is_refused_by_name(any_image, share):
    content = any_image.read_bytes()
    any_image.write_bytes(content[: int(share * len(content))])
    with pytest.raises(DataError, match=re.escape(str(any_image))):
        read_amplitude(any_image)


def test_damaged_images_are_read_or_refused(any_image):
    content, draw, refused = any_image.read_bytes(), random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(content)
        for _ in range(draw.randint(1, 4)):
            damaged[draw.randrange(200)] = draw.randrange(256)
        any_image.write_bytes(damaged)
        try:
            assert np.isfinite(load_image(any_image, Scaling(), (0, 0, 64, 64))).all()
        except DataError as error:
            assert str(any_image) in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize('side', [20_000, 2**20])
def test_a_header_past_the_limits_is_refused_before_decoding(tmp_path, speckle, side):
    path = tmp_path / 'huge.png'
    Image.fromarray(speckle).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack('>II', side, side)
    content[29:33] = struct.pack('>I', zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(DataError, match='past the limit'):
        read_amplitude(path)


@pytest.mark.parametrize(
    'header',
    [
        dict(count=17, width=1, height=1),
        dict(count=1, width=2**18 + 1, height=1),
        dict(count=1, width=2**17, height=2**17, tiled=True, blockxsize=4096, blockysize=4096),
        dict(count=1, width=2**15, height=2**15, blockysize=2**14, compress='deflate'),
    ],
    ids=['bands', 'side', 'pixels', 'strip'],
)
@pytest.mark.filterwarnings('ignore::rasterio.errors.NotGeoreferencedWarning')
def test_a_tiff_past_the_limits_is_refused_by_its_header(tmp_path, header):
    rasterio.open(tmp_path / 'huge.tif', 'w', dtype='float32', sparse_ok=True, **header).close()
    with pytest.raises(DataError, match='past the limit'):
        image_size(tmp_path / 'huge.tif')


@pytest.mark.filterwarnings('ignore::rasterio.errors.NotGeoreferencedWarning')
def test_a_wide_scene_is_never_held_whole(tmp_path, speckle):
    path, side = tmp_path / 'wide.tif', 20_000
    header = dict(count=1, width=side, height=side, dtype='uint8', tiled=True, sparse_ok=True)
    with rasterio.open(path, 'w', **header) as dataset:
        dataset.write(speckle, 1, window=((side - 40, side), (side - 60, side)))
    tracemalloc.start()
    try:
        pixels = load_image(path, Scaling(), (side - 60, side - 40, side, side))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(pixels / pixels.mean(), speckle / speckle.mean(), rtol=1e-5)
    assert peak < side * side / 4


def test_gdal_is_never_sent_to_another_file(tmp_path, write_tiff):
    other = write_tiff(np.zeros((2, 2), np.uint8), 'other.tif')
    virtual = (
        '<VRTDataset rasterXSize="2" rasterYSize="2">'
        '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        f'<VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>{other}'
        '</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'
    )
    (tmp_path / 'virtual.tif').write_text(virtual)
    with pytest.raises(DataError, match='not a TIFF'):
        read_amplitude(tmp_path / 'virtual.tif')
    scene = write_tiff(np.ones((2, 2), np.uint8))
    (tmp_path / 'scene.tif.msk').write_text(virtual)
    assert (read_amplitude(scene) == 1).all()
    with pytest.raises(DataError, match='No such file'):
        read_amplitude('/vsimem/scene.tif')


def test_reading_data_imports_neither_torch_nor_rasterio(tmp_path, speckle):
    Image.fromarray(speckle).save(tmp_path / 'chip.png')
    code = (
        'import sys, sar_mm.datasets.inspection as inspection\n'
        'assert inspection.inspect_data(sys.argv[1]).sizes\n'
        "sys.exit(' '.join({'torch', 'mmdet', 'rasterio'} & set(sys.modules)) or None)"
    )
    result = subprocess.run([sys.executable, '-c', code, tmp_path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
