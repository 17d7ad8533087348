from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from sar_mm.errors import ConfigError, DataError, ModelFileError
from sar_mm.imagery import ImageryProfile, Reading, Scaling, Scene, load_image, survey_imagery
from sar_mm.imagery.speckle import decibel_step
from tests.imagery.conftest import clutter, described

FORMS = {
    'amplitude': ('amplitude', lambda a: a),
    'power': ('power', lambda a: a**2),
    'calibrated power': ('power', lambda a: 1e-5 * a**2),
    'decibels': ('db', lambda a: 20 * np.log10(a) - 60),
    'decibels round zero': ('db', lambda a: 20 * np.log10(a / np.median(a))),
    'positive decibels': ('db', lambda a: 20 * np.log10(a) + 30),
}


def read(pixels, **reading):
    scene = Scene.from_array(pixels, reading=Reading(**reading))
    return scene.units, scene.read()


@pytest.fixture
def profile_of(write_tiff):
    def survey(images, **reading):
        paths = [write_tiff(image, f'train{index}.tif') for index, image in enumerate(images)]
        return survey_imagery(paths, Reading(**reading))

    return survey


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('looks', [1, 2, 4.4])
@pytest.mark.parametrize('trained_looks', [None, 1, 4.4, 20])
def test_every_form_gives_the_same_pixels_under_any_sensors_model(
    profile_of, form, looks, trained_looks
):
    profile = trained_looks and profile_of([clutter(seed, trained_looks) for seed in (1, 2, 3)])
    amplitude, (units, convert) = clutter(0, looks), FORMS[form]
    found, pixels = read(convert(amplitude), profile=profile)
    assert found == units
    np.testing.assert_allclose(pixels, amplitude / amplitude.mean(), rtol=1e-3)


@pytest.mark.parametrize('form', FORMS)
def test_the_survey_finds_the_units_of_a_training_set(profile_of, form):
    units, convert = FORMS[form]
    profile = profile_of([convert(clutter(seed)) for seed in range(4)])
    assert (profile.units, profile.storage) == (units, 'float32')
    # The 16th and 84th percentiles of Rayleigh speckle are 10.2 dB apart.
    assert profile.speckle[0] == pytest.approx(5.1, abs=0.3)
    assert ImageryProfile.from_dict(profile.to_dict()) == profile


@pytest.mark.parametrize('form', ['power', 'positive decibels'])
@pytest.mark.parametrize('dtype', ['uint8', 'uint16'])
def test_smoothed_integers_are_known_by_their_steps(form, dtype):
    grey = np.rint(ndimage.gaussian_filter(clutter(0), 2).clip(1, 255)).astype(dtype)
    units, convert = FORMS[form]
    assert read(convert(grey.astype(np.float32)))[0] == units
    assert read(grey)[0] == read(grey / np.float32(255))[0] == 'amplitude'


def test_the_profile_settles_what_one_image_cannot(profile_of):
    images = [clutter(seed, looks=15) ** 2 for seed in range(4)]
    assert read(images[0])[0] == 'amplitude'
    profile = profile_of(images[1:], units='power')
    assert read(images[0], profile=profile)[0] == 'power'
    assert read(np.sqrt(images[0]), profile=profile)[0] == 'amplitude'


@pytest.mark.parametrize('form', ['amplitude', 'power', 'positive decibels'])
@pytest.mark.parametrize('side', [3, 5])
def test_filtered_images_are_never_misread(profile_of, form, side):
    profile = profile_of([np.rint(clutter(seed)).astype('u2') for seed in (1, 2, 3)])
    units, convert = FORMS[form]
    pixels = convert(np.sqrt(ndimage.uniform_filter(clutter(0) ** 2, side)))
    assert read(pixels, profile=profile)[0] == units


def test_a_smoothed_image_whose_speckle_and_contrast_disagree_is_refused(profile_of):
    profile = profile_of([np.rint(clutter(seed)).astype('u2') for seed in (1, 2, 3)])
    profile = replace(profile, speckle=(1.0, *profile.speckle[1:]))
    pixels = ndimage.uniform_filter(clutter(0) ** 2, 5)
    with pytest.raises(DataError, match=r'amplitude or power.*--units'):
        read(pixels, profile=profile)
    assert read(pixels, profile=replace(profile, any_units=True))[0] == 'amplitude'


def test_a_picture_of_decibels_is_known_by_the_gaps_between_its_dark_levels():
    grey = np.rint(3 * clutter(0) / clutter(0).mean()).clip(1)
    grey.flat[:255] = np.arange(1, 256)
    decibels = np.rint(255 * np.log(grey) / np.log(255)).astype('u1')
    units, pixels = read(decibels)
    assert units == 'db'
    # A picture's zeros are its darkest pixels, or padding.
    ratios = (pixels / grey)[grey > 1]
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.05)


@pytest.mark.parametrize('gamma', [0.3, 0.4, 0.5, 0.7, 1])
@pytest.mark.parametrize('darkest', [0, 1, 4, 20])
def test_the_gaps_that_a_gamma_curve_leaves_are_not_taken_for_decibels(gamma, darkest):
    assert decibel_step(np.unique(np.rint(255 * (np.arange(darkest, 256) / 255) ** gamma))) is None


def test_multi_looked_amplitude_of_textured_ground_is_not_power(profile_of):
    def ground(seed):
        texture = np.random.default_rng(seed).gamma(3, 1 / 3, np.array(clutter(0).shape) // 2)
        return clutter(seed) * np.sqrt(np.kron(texture, np.ones((2, 2))) ** 1.6).astype('f4')

    power = ground(0) ** 2
    looks = np.sqrt((power[::2, ::2] + power[1::2, ::2] + power[::2, 1::2] + power[1::2, 1::2]) / 4)
    profile = profile_of([np.rint(ground(seed)).astype('u2') for seed in (1, 2, 3)])
    assert read(looks, profile=replace(profile, contrast=None))[0] == 'power'
    assert read(looks, profile=profile)[0] == 'amplitude'
    assert read(looks**2, profile=profile)[0] == 'power'


def test_an_8_bit_picture_of_decibels_gets_the_contrast_of_the_training_images(profile_of):
    amplitude = clutter(0)
    picture = np.rint(3.5 * 20 * np.log10(amplitude / amplitude.max()) + 255).clip(0).astype('u1')
    units, pixels = read(picture, profile=profile_of([clutter(1), clutter(2)]))
    assert units == 'db'
    assert np.median(np.abs(np.log(pixels * amplitude.mean() / amplitude))) < 0.03


def test_hundredths_of_decibels_need_no_declared_scale():
    amplitude = clutter(0) / 1000
    packed = np.rint(2000 * np.log10(amplitude)).astype(np.int16)
    np.testing.assert_allclose(read(packed)[1], amplitude / amplitude.mean(), rtol=2e-3)


@pytest.mark.parametrize('floor', [-np.inf, -120, 0])
@pytest.mark.parametrize('offset', [-60, 10])
def test_what_stands_for_the_logarithm_of_zero_is_dark(floor, offset):
    amplitude = clutter(0)
    decibels = 20 * np.log10(amplitude) + offset
    dark = amplitude < np.percentile(amplitude, 8)
    amplitude[dark], decibels[dark] = 0, floor
    np.testing.assert_allclose(read(decibels)[1], read(amplitude)[1], rtol=1e-4)


@pytest.mark.parametrize('offset', [-60, 10])
def test_pixels_that_underflowed_are_dark_and_a_border_of_them_is_black(offset):
    def read_without(amplitude, lost):
        decibels = 20 * np.log10(amplitude.clip(1e-3)) + offset
        return read(np.where(lost, np.float32(-1e-30), decibels))[1]

    amplitude = clutter(0)
    dark = amplitude < np.percentile(amplitude, 8)
    pixels, truth = read_without(amplitude, dark), read(amplitude)[1]
    np.testing.assert_allclose(pixels[~dark], truth[~dark], rtol=0.01)
    assert pixels[dark].max() < pixels[~dark].min()
    assert pixels[dark].mean() == pytest.approx(truth[dark].mean(), rel=0.3)
    for exact in (np.pad(amplitude, 40), np.floor(amplitude / 8)):
        np.testing.assert_allclose(read_without(exact, exact == 0), read(exact)[1], rtol=1e-4)


def test_targets_clipped_at_0_db_stay_bright():
    amplitude = np.minimum(clutter(0) / 150, 1)
    np.testing.assert_allclose(read(20 * np.log10(amplitude))[1], read(amplitude)[1], rtol=1e-4)


def test_an_undeclared_negative_fill_is_padding():
    amplitude = clutter(0)
    pixels = read(np.pad(amplitude, 100, constant_values=-1))[1]
    np.testing.assert_allclose(pixels, np.pad(amplitude / amplitude.mean(), 100), rtol=1e-5)


def test_a_large_scene_that_is_nearly_all_padding_is_judged_by_its_data():
    power = np.full((1500, 1500), -9999, np.float32)
    power[150:278, 150:278] = clutter(0) ** 2
    assert read(power)[0] == 'power'


@pytest.mark.parametrize('value', [0, 0.5, 255, np.nan])
@pytest.mark.parametrize('shape', [(1, 1), (64, 64), (2, 64, 64)])
def test_blank_images_are_never_refused(profile_of, value, shape):
    pixels = read(np.full(shape, value, np.float32), profile=profile_of([clutter(1)]))[1]
    assert np.ptp(pixels) == 0


@pytest.mark.parametrize(
    'pixels',
    [clutter(0) ** 4, np.random.default_rng(0).normal(0, 50, (99, 99)), clutter(0) ** 2 - 900],
    ids=['power squared', 'a real part alone', 'shifted power'],
)
def test_pixels_in_no_known_units_are_refused_unless_the_model_takes_any(profile_of, pixels):
    profile = profile_of([clutter(1), clutter(2)])
    with pytest.raises(DataError, match='--units'):
        read(pixels, profile=profile)
    assert read(pixels, profile=profile, units='power')[0] == 'power'
    ranked = read(pixels, profile=replace(profile, any_units=True))[1]
    assert (np.diff(ranked.ravel()[np.argsort(pixels.ravel())]) >= 0).all()
    assert len(np.unique(ranked)) > 0.8 * ranked.size


@pytest.mark.parametrize(
    ('metadata', 'units'),
    [
        (dict(descriptions=['Intensity_VV']), 'power'),
        (dict(descriptions=['Sigma0_VV']), 'power'),
        (dict(descriptions=['Sigma0_VV_db']), 'db'),
        (dict(descriptions=['Amplitude_VH']), 'amplitude'),
        (dict(units=['dB']), 'db'),
    ],
)
def test_metadata_comes_before_the_pixels_and_after_the_user(write_tiff, metadata, units):
    path = write_tiff(clutter(0, looks=4.4) / 4, edit=described(**metadata))
    for given, expected in ((None, units), ('power', 'power'), ('amplitude', 'amplitude')):
        with Scene(path, reading=Reading(given)) as scene:
            assert scene.units == expected


def test_negative_decibels_outweigh_a_name_that_was_left_over(write_tiff):
    path = write_tiff(20 * np.log10(clutter(0) / 999), edit=described(descriptions=['Intensity']))
    with Scene(path) as scene:
        assert scene.units == 'db'


def test_a_model_with_no_profile_converts_only_negative_decibels():
    first_version, amplitude = ImageryProfile.from_dict(None), clutter(0)
    for form, units in [
        ('power', 'amplitude'),
        ('positive decibels', 'amplitude'),
        ('decibels', 'db'),
    ]:
        assert read(FORMS[form][1](amplitude), profile=first_version)[0] == units


def test_complex_integers_have_the_full_scale_of_their_parts(write_tiff):
    parts = np.random.default_rng(0).normal(0, 900, (2, 30, 30)).astype(np.int16)
    joined = write_tiff(parts[0] + np.complex64(1j) * parts[1], 'a.tif', dtype='complex_int16')
    for path in (joined, write_tiff(parts)):
        pixels = load_image(path, Scaling('full-scale'))
        np.testing.assert_allclose(pixels, np.hypot(*parts.astype(float)) / 32767, rtol=1e-5)


@pytest.mark.parametrize(
    'options',
    [
        dict(units='watts'),
        dict(bands=[]),
        dict(spacing=0),
        dict(spacing=float('nan')),
        dict(spacing=10, profile=ImageryProfile()),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(options):
    with pytest.raises(ConfigError, match=f'--{next(iter(options))}'):
        Reading(**options)


@pytest.mark.parametrize(
    'stored',
    [
        dict(units='x'),
        dict(spacing=-1),
        dict(speckle=[1]),
        dict(contrast=[0, 1]),
        dict(other=1),
        dict(bands=3),
    ],
)
def test_a_damaged_profile_is_refused(stored):
    with pytest.raises(ModelFileError, match='profile is damaged'):
        ImageryProfile.from_dict(stored)


def test_real_products_are_read_in_their_own_units(real_data):
    for folder, units in (('Patch', 'amplitude'), ('Patch_Cal', 'power')):
        paths = sorted(real_data.glob(f'opensarship/*GRD*/{folder}/*.tif'))
        reading = Reading(profile=survey_imagery(paths))
        assert reading.profile.units == units
        wrong = 0
        for path in paths:
            with Scene(path, reading=reading) as scene:
                wrong += scene.units != units
        assert wrong <= 0.02 * len(paths), (folder, wrong)
