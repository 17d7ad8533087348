import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from sar_mm.errors import DataError
from sar_mm.imagery import Reading, Scene, image_size, read_amplitude, survey_imagery
from tests.imagery.conftest import clutter, described

VV, VH = clutter(0) / 400, clutter(1) / 1200
BOTH = np.sqrt((VV**2 + VH**2) / 2)
RNG = np.random.default_rng(0)
ANGLE = np.tile(np.linspace(38, 39, 128, dtype=np.float32), (128, 1))
OTHER_BANDS = dict(
    angle=ANGLE,
    blocky_angle=ANGLE.round(1),
    constant=np.full_like(VV, 35),
    mask=(RNG.random(VV.shape) < 0.3).astype(np.float32),
    elevation=300 + 900 * ndimage.gaussian_filter(RNG.normal(size=VV.shape), 5).astype('f4'),
    phase=RNG.uniform(-np.pi, np.pi, VV.shape).astype(np.float32),
    empty=np.full_like(VV, np.nan),
)


def used(path, **reading):
    with Scene(path, reading=Reading(**reading)) as scene:
        return scene.bands, scene.amplitude()


@pytest.mark.parametrize('convert', [lambda a: a, np.square, lambda a: 20 * np.log10(a)])
@pytest.mark.parametrize('other', OTHER_BANDS)
def test_an_unnamed_band_with_no_speckle_is_left_out(write_tiff, convert, other):
    bands, amplitude = used(write_tiff(np.stack([convert(VV), OTHER_BANDS[other], convert(VH)])))
    assert bands == ('1', '3')
    np.testing.assert_allclose(amplitude, BOTH, rtol=1e-4)


@pytest.mark.parametrize(
    ('names', 'expected'),
    [
        ('VV VH angle', 'VV VH'),
        ('HH VV/VH HV', 'HH HV'),
        ('Sigma0_VH localIncidenceAngle Sigma0_VV', 'Sigma0_VH Sigma0_VV'),
        ('Amplitude_VH Intensity_VH Amplitude_VV Intensity_VV', 'Amplitude_VH Amplitude_VV'),
        ('gamma0_HH layover_shadow_mask coh_HH', 'gamma0_HH'),
        ('i_VV q_VV Intensity_VV', 'i_VV q_VV'),
        ('b1 b2 elevation', 'b1 b2'),
    ],
)
def test_names_choose_the_bands_whatever_the_pixels(write_tiff, names, expected):
    pixels = np.stack([clutter(seed) for seed, _ in enumerate(names.split())])
    path = write_tiff(pixels, edit=described(descriptions=names.split()))
    assert used(path)[0] == tuple(expected.split())


def test_derived_bands_with_no_names_are_left_out(write_tiff):
    real, imaginary = RNG.normal(0, 50, (2, 64, 64)).astype(np.float32)
    _, amplitude = used(write_tiff(np.stack([real, imaginary, real**2 + imaginary**2])))
    np.testing.assert_allclose(amplitude, np.hypot(real, imaginary), rtol=1e-5)
    np.testing.assert_allclose(used(write_tiff(np.stack([VV, VV**2])))[1], VV)


def test_the_user_chooses_by_name_polarisation_or_number(write_tiff):
    names = ['Amplitude_VV', 'Amplitude_VH', 'angle']
    path = write_tiff(np.stack([VV, VH, ANGLE]), edit=described(descriptions=names))
    for choice in ('amplitude_vh', 'vh', '2', 2):
        np.testing.assert_array_equal(used(path, bands=[choice])[1], VH)
    with pytest.raises(DataError, match=r"no band 'HH'.*Amplitude_VV, Amplitude_VH, angle"):
        used(path, bands=['HH'])
    with pytest.raises(DataError, match=r'none of its bands \(angle\).*--bands'):
        used(write_tiff(ANGLE, edit=described(descriptions=['angle'])))


@pytest.mark.parametrize(('names', 'choice'), [(['VV', 'VH'], 'VH'), ([None, None], '2')])
def test_a_model_is_given_the_bands_that_it_learned_from(write_tiff, names, choice):
    path = write_tiff(np.stack([VV, VH]), edit=described(descriptions=names))
    profile = survey_imagery([path], Reading(bands=[choice]))
    np.testing.assert_array_equal(used(path, profile=profile)[1], VH)
    np.testing.assert_array_equal(used(write_tiff(VV, 'single.tif'), profile=profile)[1], VV)


def test_a_model_of_one_polarisation_is_given_that_one(write_tiff):
    profile = survey_imagery([write_tiff(VV, 'a.tif', edit=described(descriptions=['VV']))])
    names = ['Amplitude_VH', 'Amplitude_VV']
    path = write_tiff(np.stack([VH, VV]), edit=described(descriptions=names))
    np.testing.assert_array_equal(used(path, profile=profile)[1], VV)


@pytest.mark.parametrize('fill', [0, -9999, np.nan])
@pytest.mark.parametrize('band', [0, 1])
def test_no_data_in_one_band_leaves_the_others(write_tiff, fill, band):
    decibels = 20 * np.log10(np.stack([VV, 0.3 * VV]))
    decibels[band, :40], decibels[:, -5:] = fill, fill
    amplitude = read_amplitude(write_tiff(decibels, nodata=fill))
    np.testing.assert_allclose(amplitude[:-5], np.sqrt(1.09 / 2) * VV[:-5], rtol=1e-4)
    assert np.isnan(amplitude[-5:]).all()


def test_pages_are_reported_and_can_be_chosen(tmp_path):
    first, second, path = Image.fromarray(VV), Image.fromarray(VH), tmp_path / 'pages.tif'
    first.save(path, save_all=True, append_images=[second])
    assert image_size(path) == (128, 128)
    with pytest.raises(DataError, match=r'pages\.tif: it holds 2 pages.*--bands page1'):
        used(path)
    np.testing.assert_array_equal(used(path, bands=['page2'])[1], VH)
    np.testing.assert_allclose(used(path, bands=['page1', 'page2'])[1], BOTH, rtol=1e-6)
    first.save(path, save_all=True, append_images=[first.resize((32, 32))])
    np.testing.assert_array_equal(used(path)[1], VV)


def test_an_array_is_read_like_a_file():
    stack = np.stack([VV, VH, ANGLE])
    for array in (stack, np.moveaxis(stack, 0, 2), BOTH.astype(float), BOTH * 1j):
        np.testing.assert_allclose(Scene.from_array(array).amplitude(), BOTH, rtol=1e-5)
    masked = Scene.from_array(np.ma.masked_greater(VV, 0.3)).amplitude()
    np.testing.assert_array_equal(np.isnan(masked), VV > 0.3)
    for wrong in (VV[0], stack[None], np.zeros((0, 5)), np.zeros((20, 20, 20)), [['a']]):
        with pytest.raises(DataError):
            Scene.from_array(wrong)


@pytest.mark.parametrize('decibels', [False, True])
@pytest.mark.parametrize(
    'third',
    ['ratio', 'local angle', 'VV_stdDev', 'Sigma0_VV_Contrast', 'Gamma0_VV_incidence_angle'],
)
def test_bands_as_rough_as_speckle_are_not_backscatter(write_tiff, third, decibels):
    vv, vh = (clutter(0, 4) / 300) ** 2, (clutter(1, 4) / 900) ** 2
    extra = vv / vh if third == 'ratio' else 25 + clutter(2, 4) / 3
    bands = np.stack([vv, vh, extra])
    if decibels:
        bands[: 2 + (third == 'ratio')] = 10 * np.log10(bands[: 2 + (third == 'ratio')])
    names = ['Sigma0_VV', 'Sigma0_VH', third] if 'VV' in third else [''] * 3
    with Scene(write_tiff(bands, edit=described(descriptions=names))) as scene:
        np.testing.assert_allclose(scene.amplitude(), np.sqrt((vv + vh) / 2), rtol=1e-4)
