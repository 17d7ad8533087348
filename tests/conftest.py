import os
from pathlib import Path

import pytest

import sar_mm  # noqa: F401  Its fixes must precede a test's own import of mmdet.
from tests import tiny

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope='session')
def real_data():
    folder = os.environ.get('SAR_MM_TEST_DATA')
    if not folder:
        pytest.skip('SAR_MM_TEST_DATA does not name a folder of real SAR data')
    return (REPOSITORY / folder).resolve()


@pytest.fixture(scope='session')
def chips(tmp_path_factory):
    """Simulated class folders of ship, bridge, oilcan and airplane. Tests must not change them."""
    from sar_mm.datasets.synthetic.simulator import simulate_chips

    folder = tmp_path_factory.mktemp('data') / 'chips'
    simulate_chips(folder, chips=13, test_chips=5)
    return folder


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    """Simulated 128 px scenes of the same classes, in MSAR's layout."""
    from sar_mm.datasets.synthetic.simulator import simulate_scenes

    folder = tmp_path_factory.mktemp('data') / 'MSAR'
    simulate_scenes(folder, scenes=24, test_scenes=8, size=128)
    return folder


@pytest.fixture(scope='session')
def tiny_run(chips, tmp_path_factory):
    """Trains a shipped classifier config, shrunk to seconds, and gives its work dir."""

    def run(config, **overrides):
        folder = tmp_path_factory.mktemp('run')
        tiny.train_classifier(config, chips, folder, overrides)
        return folder

    return run


@pytest.fixture(scope='session')
def classifier_run(tiny_run):
    return tiny_run('recommended/classifier_mstar_b4inc1.py', phases=tiny.TWO_PHASES)


@pytest.fixture(scope='session')
def detector_run(scenes, tmp_path_factory):
    """The recommended detector, trained for long enough to find the simulated targets."""
    folder = tmp_path_factory.mktemp('run')
    overrides = {**tiny.SMALL_DETECTOR, 'train_cfg.max_epochs': 14}
    tiny.train_detector('recommended/detector_msar_2+2.py', scenes, folder, overrides)
    return folder


@pytest.fixture(scope='session')
def gfl_run(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp('run')
    tiny.train_detector(tiny.HFKR, scenes, folder, {'train_cfg.max_epochs': 10})
    return folder
