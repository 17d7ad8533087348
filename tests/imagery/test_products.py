import random
import shutil
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from sar_mm.errors import DataError
from sar_mm.imagery import Reading, Scene, find_images, image_size, read_amplitude, sidecars
from sar_mm.imagery.discovery import image_files
from tests.imagery.conftest import clutter

VV, VH = clutter(0).astype(np.uint16), (clutter(1) / 3).astype(np.uint16)
BOTH = np.sqrt((VV.astype(float) ** 2 + VH.astype(float) ** 2) / 2)
# Ten metres at the equator.
EAST, NORTH = 10 / 111_319.5, 10 / 110_574.3
GRID = [(x, y, 20 + x * EAST, -y * NORTH) for x in (0, 64, 128) for y in (0, 64, 128)]


@pytest.fixture
def write_safe(tmp_path, write_tiff):
    def write(kind='grd', in_tiff=True):
        product = tmp_path / 'S1A_IW_GRDH_1SDV_20210401.SAFE'
        for folder in ('measurement', 'annotation', 'preview'):
            (product / folder).mkdir(parents=True)
        (product / 'manifest.safe').write_text('<XFDU/>')
        Image.new('L', (8, 8)).save(product / 'preview' / 'quick-look.png')
        gcps = [GroundControlPoint(y, x, lon, lat) for x, y, lon, lat in GRID]
        point = (
            '<geolocationGridPoint><pixel>{}</pixel><line>{}</line><longitude>{}</longitude>'
            '<latitude>{}</latitude></geolocationGridPoint>'
        )
        for band, pixels in (('vv', VV), ('vh', VH)):
            stem = f's1a-iw-{kind}-{band}-20210401t052623-001'
            placed = dict(crs='EPSG:4326', gcps=gcps) if in_tiff else {}
            write_tiff(pixels, f'{product.name}/measurement/{stem}.tiff', **placed)
            grid = '' if in_tiff else ''.join(point.format(*row) for row in GRID)
            (product / 'annotation' / f'{stem}.xml').write_text(f'<product>{grid}</product>')
        return product

    return write


def zipped(product, name='download'):
    return shutil.make_archive(product.with_name(name), 'zip', product.parent, product.name)


@pytest.mark.parametrize('in_tiff', [True, False])
def test_a_safe_folder_or_zip_is_one_scene(tmp_path, write_safe, in_tiff):
    product = write_safe(in_tiff=in_tiff)
    archive = zipped(product, '下载 (1)')
    assert [str(path) for path in find_images([tmp_path])] == [str(product), archive]
    assert find_images([product, product / 'manifest.safe']) == [product]
    assert [path.suffix for path in image_files(product)] == ['.tiff'] * 2
    for path in (product, archive):
        assert image_size(path) == (128, 128)
        with Scene(path) as scene:
            assert (scene.bands, scene.units, scene.spacing) == (
                ('VV', 'VH'),
                'amplitude',
                (10, 10),
            )
            np.testing.assert_allclose(scene.amplitude((9, 5, 99, 50)), BOTH[5:50, 9:99], rtol=1e-6)
            np.testing.assert_allclose(scene.to_wgs84([[10, 0]]), [[20 + 10 * EAST, 0]], atol=1e-7)
        np.testing.assert_array_equal(read_amplitude(path, reading=Reading(bands=['vh'])), VH)


def test_products_that_are_not_read_say_why(tmp_path, write_safe):
    with pytest.raises(DataError, match='only GRD'):
        read_amplitude(write_safe('slc'))
    with zipfile.ZipFile(tmp_path / 'other.zip', 'w') as archive:
        archive.writestr('../measurement/s1a-iw-grd-vv-1.tiff', b'')
    with pytest.raises(DataError, match='no Sentinel-1 measurement'):
        read_amplitude(tmp_path / 'other.zip')
    (tmp_path / 'S1A_cut_short.zip').write_bytes(b'PK\x03\x04' + bytes(99))
    assert tmp_path / 'S1A_cut_short.zip' in find_images([tmp_path])
    with pytest.raises(DataError, match=r'S1A_cut_short\.zip: the product cannot be read'):
        read_amplitude(tmp_path / 'S1A_cut_short.zip')


def test_jpeg_2000(write_tiff):
    placed = dict(crs='EPSG:32633', transform=Affine(3, 0, 500_000, 0, -3, 99))
    path = write_tiff(VV, 'a.jp2', driver='JP2OpenJPEG', reversible='yes', quality=100, **placed)
    with Scene(path) as scene:
        np.testing.assert_array_equal(scene.amplitude(), VV)
        assert scene.spacing == (3, 3)


def write_sicd(write_tiff, bands, parts, extra=''):
    corners = [(0.5, 0.5), (127.5, 0.5), (127.5, 127.5), (0.5, 127.5)]
    points = ''.join(
        f'<ICP index="{n}"><Lat>{-y * NORTH / 5}</Lat><Lon>{20 + x * EAST / 10}</Lon></ICP>'
        for n, (x, y) in enumerate(corners, 1)
    )
    xml = f'<SICD xmlns="urn:SICD:1.1.0">{extra}<GeoData><ImageCorners>{points}'
    extension = f'SICD_XML=01U{" " * 166}0000{xml}</ImageCorners></GeoData></SICD>'
    return write_tiff(bands, 'a.nitf', driver='NITF', isubcat=parts, des=extension)


def test_a_sicd_is_placed_by_its_own_corners(write_tiff):
    parts = np.random.default_rng(0).normal(0, 99, (2, 128, 128)).astype(np.int16)
    with Scene(write_sicd(write_tiff, parts, 'I,Q')) as scene:
        assert (scene.units, scene.spacing) == ('complex', (1, 2))
        np.testing.assert_allclose(scene.amplitude(), np.hypot(*parts.astype(float)), rtol=1e-6)


def test_a_sicd_of_magnitude_and_phase_uses_its_table(write_tiff):
    stored = np.random.default_rng(0).integers(0, 256, (2, 128, 128), np.uint8)
    table = ''.join(f'<Amplitude index="{n}">{n * n}</Amplitude>' for n in range(256))
    extra = f'<ImageData><AmpTable>{table}</AmpTable></ImageData>'
    path = write_sicd(write_tiff, stored, 'M,P', extra)
    np.testing.assert_array_equal(read_amplitude(path), stored[0].astype(float) ** 2)


def test_real_products(real_data):
    products = real_data / 'products'
    # Their metadata gives 1.28 m by 0.909 m at a grazing angle of 42.8 degrees, and 0.839 m.
    expected = dict(SICD=(1.28, 1.24), SIDD=(0.839, 0.839), safe=(10, 10))
    for path in find_images([products / 'nitf', products / 'safe']):
        with Scene(path) as scene:
            assert scene.spacing == pytest.approx(expected[path.parent.name], rel=0.02)
            assert np.isfinite(scene.amplitude((0, 0, 5, 5))).all()


@pytest.mark.parametrize('bigtiff', ['no', 'yes'])
def test_snap_names_its_bands_in_a_tag_of_its_own(write_tiff, bigtiff):
    band = (
        '<Spectral_Band_Info><BAND_NAME>{}</BAND_NAME><PHYSICAL_UNIT>{}</PHYSICAL_UNIT>'
        '<NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED><NO_DATA_VALUE>7.0</NO_DATA_VALUE>'
        '</Spectral_Band_Info>'
    )
    bands = band.format('Sigma0_VV', 'intensity') + band.format('elevation', 'meters')
    xml = f'<?xml version="1.0" encoding="ISO-8859-1"?><Dimap_Document>{bands}</Dimap_Document>'
    path = write_tiff(
        np.float32([[[4, 9, 7]], [[50, 51, 52]]]),
        edit=lambda dataset: dataset.update_tags(TIFFTAG_COPYRIGHT=xml),
        endianness='big',
        bigtiff=bigtiff,
    )
    # GDAL cannot write SNAP's tag, so a text tag is given its number.
    entries = (struct.pack('>HH', tag, 2) for tag in (33432, 65000))
    path.write_bytes(path.read_bytes().replace(*entries))
    with Scene(path) as scene:
        assert (scene.bands, scene.units) == (('Sigma0_VV',), 'power')
        np.testing.assert_array_equal(scene.amplitude(), [[2, 3, np.nan]])


def write_snap_scene(path, width, height, corner):
    """Big-endian, one strip for each band, and a hole in the file for all but the last corner."""
    strip = 4 * width * height
    entries = [
        *((256, 4, 1, width), (257, 4, 1, height), (258, 3, 2, 32 << 16 | 32)),
        *((259, 3, 1, 1 << 16), (262, 3, 1, 1 << 16), (273, 4, 2, 200), (277, 3, 1, 2 << 16)),
        *((278, 4, 1, height), (279, 4, 2, 208), (284, 3, 1, 2 << 16), (338, 3, 1, 0)),
        (339, 3, 2, 3 << 16 | 3),
    ]
    header = b'MM\0*' + struct.pack('>IH', 8, len(entries))
    header += b''.join(struct.pack('>HHII', *entry) for entry in entries)
    with path.open('wb') as stream:
        stream.write(header.ljust(200, b'\0') + struct.pack('>4I', 216, 216 + strip, strip, strip))
        for band, rows in enumerate(corner, 1):
            for above, row in enumerate(rows[::-1]):
                stream.seek(216 + band * strip - 4 * (above * width + len(row)))
                stream.write(row.astype('>f4').tobytes())


@pytest.mark.skipif(sys.platform != 'linux', reason='It needs sparse files and /proc.')
def test_a_full_scene_in_one_strip_for_each_band_is_read_in_little_memory(tmp_path):
    write_snap_scene(tmp_path / 'snap.tif', 25_000, 16_700, [VV, VH])
    code = (
        'import sys, numpy, sar_mm.imagery as imagery\n'
        'with imagery.Scene(sys.argv[1]) as scene:\n'
        '    numpy.save(sys.argv[2], scene.amplitude((24_872, 16_572, 25_000, 16_700)))\n'
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, '-c', code, tmp_path / 'snap.tif', tmp_path / 'corner.npy']
    assert int(subprocess.check_output(command)) < 400_000
    np.testing.assert_allclose(np.load(tmp_path / 'corner.npy'), BOTH, rtol=1e-6)


def describe(path, band='', dataset=''):
    text = f'<PAMDataset>{dataset}<PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>'
    path.with_name(f'{path.name}.aux.xml').write_text(text)


@pytest.mark.parametrize('name', ['a.tif', 'a.png', '场景 #1.TIF'])
def test_a_sidecar_gives_nodata_scale_and_offset(tmp_path, name):
    amplitude = clutter(0) / 100
    packed = np.rint(100 * (20 * np.log10(amplitude) + 80)).astype(np.uint16)
    Image.fromarray(np.pad(packed, 20, constant_values=65535)).save(tmp_path / name)
    describe(
        tmp_path / name, '<NoDataValue>65535</NoDataValue><Offset>-80</Offset><Scale>0.01</Scale>'
    )
    expected = np.pad(amplitude, 20, constant_values=np.nan)
    np.testing.assert_allclose(read_amplitude(tmp_path / name), expected, rtol=1e-3)


def test_a_mask_beside_the_image_marks_no_data(write_tiff):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = write_tiff(VV, edit=lambda dataset: dataset.write_mask(VV < 50))
    assert path.with_name('scene.tif.msk').exists()
    np.testing.assert_array_equal(np.isnan(read_amplitude(path)), VV >= 50)


@pytest.mark.parametrize(
    ('name', 'world'),
    [('a.png', 'a.pgw'), ('a.tif', 'a.tfw'), ('a.jpg', 'a.wld'), ('A.BMP', 'A.BPW')],
)
@pytest.mark.parametrize('system', ['prj', 'aux'])
def test_a_world_file_places_a_picture(tmp_path, speckle, name, world, system):
    path, utm = tmp_path / name, rasterio.CRS.from_epsg(32633)
    Image.fromarray(speckle).save(path)
    (tmp_path / world).write_text('5\r\n0\r\n0\r\n-5\r\n500002.5\r\n-2.5\r\n')
    with Scene(path) as scene:
        assert scene.spacing is None
    if system == 'prj':
        path.with_suffix('.prj').write_text(utm.to_wkt(version='WKT1_ESRI'))
    else:
        describe(path, dataset=f'<SRS>{utm.to_wkt()}</SRS>')
    with Scene(path) as scene:
        assert scene.spacing == (5, 5)
        np.testing.assert_allclose(scene.to_wgs84([[0, 0]]), [[15, 0]], atol=1e-9)


def test_a_sidecar_cannot_name_another_file_or_a_url(tmp_path, write_tiff, web_server):
    (tmp_path / 'other.wkt').write_text(rasterio.CRS.from_epsg(32633).to_wkt())
    path = write_tiff(VV, transform=Affine(5, 0, 500_000, 0, -5, 0))
    overview = f'<MDI key="OVERVIEW_FILE">/vsicurl/{web_server.url}/a.tif</MDI>'
    for source in (tmp_path / 'other.wkt', f'{web_server.url}/crs'):
        describe(
            path, dataset=f'<SRS>{source}</SRS><Metadata domain="OVERVIEWS">{overview}</Metadata>'
        )
        with pytest.raises(DataError, match=r'scene\.tif: .*Cannot import'):
            read_amplitude(path)
    describe(path, dataset=f'<Metadata domain="OVERVIEWS">{overview}</Metadata>')
    with Scene(path) as scene:
        assert scene.read(reduction=4).shape == (32, 32)
    assert not web_server.requests()


def test_a_sidecar_that_is_damaged_or_past_the_limit_is_refused(write_tiff, monkeypatch):
    describe(path := write_tiff(VV), '<Scale>0.01')
    with pytest.raises(DataError, match=r'aux\.xml: it cannot be read'):
        read_amplitude(path)
    monkeypatch.setattr(sidecars, 'MAX_SIDECAR_BYTES', 10)
    with pytest.raises(DataError, match=r'aux\.xml: it is past the limit'):
        read_amplitude(path)


@pytest.mark.parametrize('kind', ['zip', 'annotation', 'nitf', 'jp2', 'sidecar', 'phoenix'])
def test_damaged_products_are_read_or_refused_by_name(
    tmp_path, write_safe, write_tiff, write_phoenix, kind
):
    if kind in ('zip', 'annotation'):
        path = write_safe(in_tiff=False)
        file = next(path.glob('annotation/*-vv-*'))
        if kind == 'zip':
            path = file = tmp_path / zipped(path)
    elif kind == 'sidecar':
        describe(path := write_tiff(VV), '<NoDataValue>0</NoDataValue><Scale>0.01</Scale>')
        file = tmp_path / 'scene.tif.aux.xml'
    elif kind == 'phoenix':
        path = file = write_phoenix(VV[:9, :9])
    elif kind == 'nitf':
        path = file = write_sicd(write_tiff, np.int16([VV, VH])[:, :4, :4], 'I,Q')
    else:
        path = file = write_tiff(VV[:32, :32], 'a.jp2', driver='JP2OpenJPEG')
    content, draw = file.read_bytes(), random.Random(0)
    for _ in range(60):
        damaged = bytearray(content)
        for _ in range(draw.randint(1, 4)):
            place = draw.randrange(-min(len(content), 1200), min(len(content), 200))
            damaged[place] = draw.choice([*b'0919-e <', draw.randrange(256)])
        file.write_bytes(damaged[: draw.choice([None, None, None, len(content) // 2])])
        try:
            with Scene(path) as scene:
                assert np.isfinite(scene.read((0, 0, 64, 64))).all()
                assert scene.spacing is None or min(scene.spacing) > 0
        except DataError as error:
            assert str(path) in str(error)
