import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import wasserstein_distance

from sar_mm.errors import ConfigError
from sar_mm.evaluation.frequency import band_distances, format_distances, wasserstein

TOOL = Path(__file__).parents[2] / 'tools/analysis/frequency_bands.py'


@pytest.mark.parametrize('seed', range(10))
def test_wasserstein_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.normal(size=(3, *rng.integers(1, 9, 2))).round(1) for _ in range(2))
    expected = [wasserstein_distance(a.flat, b.flat) for a, b in zip(first, second, strict=True)]
    assert wasserstein(first, second) == pytest.approx(expected)


def test_an_offset_is_low_frequency_and_a_chequerboard_high():
    flat = [np.zeros((2, 4, 4)), np.zeros((2, 3, 5))]
    chequers = np.tile([[1.0, -1], [-1, 1]], (2, 2, 2))
    distances = band_distances([(flat, [chequers, flat[1] + 3]), (flat, flat)])
    # Haar's gain is 2, and the second image halves each mean.
    assert distances[:, 0, 2] == pytest.approx([0.5, 0, 0, 0, 1])
    assert distances[:, 1, 3] == pytest.approx([1.5, 3, 0, 0, 0])
    assert format_distances(distances).splitlines()[-1].startswith('| p1    | 1.5000 | 3.0000 |')


def test_relative_distances_ignore_the_gain():
    first, second = np.random.default_rng(0).normal(size=(2, 2, 3, 8, 8))
    plain, louder = (band_distances([(g * first, g * second)], 'db2', True) for g in (1, 9))
    assert plain.any()
    assert louder == pytest.approx(plain)


def test_unlike_pyramids_are_refused():
    with pytest.raises(ConfigError, match='same levels'):
        band_distances([([np.zeros((2, 4, 4))], [np.zeros((3, 4, 4))])])


def test_the_tool_compares_a_teacher_with_its_student(gfl_run, scenes, tmp_path, capsys):
    models = [str(gfl_run / f'phase-{phase}/model.pth') for phase in (1, 2)]
    main = runpy.run_path(str(TOOL))['main']
    main([*models, str(scenes / 'JPEGImages'), '--out', str(tmp_path), '--count', '2'])
    table = (tmp_path / 'distances.md').read_text()
    assert table in capsys.readouterr().out
    rows = [line.split('|')[2:-1] for line in table.splitlines()[2:]]
    assert np.array(rows, dtype=float).shape == (3, 5)
    assert (np.array(rows, dtype=float) > 0).all()
    for name in ('distances.png', 'feature_maps.png'):
        assert np.array(Image.open(tmp_path / name)).std() > 0
