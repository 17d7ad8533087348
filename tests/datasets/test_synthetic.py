import numpy as np
import pytest

from sar_mm.datasets.layouts import MSAR, MSTAR, VOC
from sar_mm.datasets.synthetic.composer import compose_scenes
from sar_mm.datasets.synthetic.cutouts import target_mask
from sar_mm.datasets.synthetic.simulator import simulate, simulate_scenes
from sar_mm.errors import DataError
from sar_mm.imagery import read_amplitude
from sar_mm.protocol import Protocol

PROTOCOL = Protocol([['BMP2', 'BTR70'], ['T72']])


def contrast(sample):
    """How much brighter the dimmest box is than the scene outside every box."""
    pixels = read_amplitude(sample.path)
    outside, means = np.ones(pixels.shape, bool), []
    for _, x1, y1, x2, y2, *_ in sample.boxes:
        area = np.s_[int(y1) : int(y2), int(x1) : int(x2)]
        outside[area] = False
        means.append(pixels[area].mean())
    return min(means) / pixels[outside].mean()


def test_simulated_scenes_say_so_and_read_as_msar(scenes):
    assert 'Simulated' in (scenes / 'README.txt').read_text()
    assert '船只' in (scenes / 'Annotations/01.xml').read_text('utf-8') + (
        scenes / 'Annotations/02.xml'
    ).read_text('utf-8')
    samples = MSAR().read(scenes, 'test').samples
    assert {name for sample in samples for name in sample.names} == {
        'ship',
        'bridge',
        'oilcan',
        'airplane',
    }
    assert np.median(list(map(contrast, samples))) > 1.3
    with pytest.raises(DataError, match='not empty'):
        simulate_scenes(scenes)


def test_a_simulated_target_casts_its_shadow_upwards():
    rng = np.random.default_rng(0)
    above, below = [], []
    for _ in range(30):
        pixels, (box,) = simulate(rng, 64, [('oilcan', 32 + 32j)])
        above.append(pixels[box.y1 - 4 : box.y1 - 1, 28:36].mean())
        below.append(pixels[box.y2 + 1 : box.y2 + 4, 28:36].mean())
    assert np.mean(above) < 0.6 * np.mean(below)


def test_a_box_comes_from_the_central_bright_region():
    chip = np.ones((128, 128), np.float32)
    chip[55:70, 45:85] = chip[2:12, 2:12] = 4
    rows, columns = np.nonzero(target_mask(chip))
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == pytest.approx(
        [55, 69, 45, 84], abs=1
    )


def test_composed_cases_differ_only_in_whether_old_targets_recur(real_data, tmp_path):
    train, test = (MSTAR().read(real_data / 'mstar', s).samples[::25] for s in ('train', 'test'))
    cases = {}
    for case in ('mixed', 'apart'):
        compose_scenes(train, test, PROTOCOL, tmp_path / case, case == 'apart', 4, 3)
        cases[case] = VOC().read(tmp_path / case, 'all').samples
    later = {
        case: {n for s in found if int(s.id) > 7 for n in s.names} for case, found in cases.items()
    }
    assert later == dict(mixed={'BMP2', 'BTR70', 'T72'}, apart={'T72'})
    for mixed, apart in zip(*cases.values(), strict=True):
        assert (mixed.path.read_bytes() == apart.path.read_bytes()) == (int(mixed.id) <= 7)
        assert contrast(mixed) > 1.5
    with pytest.raises(DataError, match='both the training and the test'):
        compose_scenes(train, train, PROTOCOL, tmp_path / 'leaky')
