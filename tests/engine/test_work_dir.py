import shutil

import pytest

from sar_mm.checkpoint import ModelFile
from sar_mm.engine import load_phases, shipped_config, train
from tests import tiny
from tests.tiny import BIC, CLOSED_FORM, SDDC


def written_at(folder):
    return [path.stat().st_mtime_ns for path in sorted(folder.glob('phase-*/model.pth'))]


def test_a_finished_phase_is_reused_only_with_the_same_settings_and_data(chips, tmp_path):
    data, folder = shutil.copytree(chips, tmp_path / 'data'), tmp_path / 'run'

    def retrained(root=data, **overrides):
        before = written_at(folder)
        tiny.train_classifier(BIC, root, folder, overrides)
        return [old != new for old, new in zip(before, written_at(folder), strict=True)]

    tiny.train_classifier(BIC, data, folder)
    assert retrained(chips) == [False, False, False]
    shutil.copy(data / 'test/oilcan/0000.png', data / 'train/oilcan/0000.png')
    assert retrained() == [False, True, True]
    assert retrained(**{'model.distillers.logits.weight': 2.0}) == [False, True, True]
    assert retrained(**{'randomness.seed': 1}) == [True, True, True]
    swapped = [['bridge', 'ship'], ['oilcan'], ['airplane']]
    assert retrained(**{'randomness.seed': 1}, phases=swapped) == [True, True, True]


@pytest.mark.parametrize(('config', 'key'), [(BIC, 'steps'), (SDDC, 'augments')])
def test_parts_in_another_order_are_trained_again(config, key, chips, tmp_path):
    first = load_phases(shipped_config(config), tiny.classifier_overrides(config, chips))[:1]
    train(first, tmp_path, quiet=True)
    before = written_at(tmp_path)
    home = first[0].config if key == 'steps' else first[0].config['model']
    home[key] = dict(reversed(home[key].items()))
    train(first, tmp_path, quiet=True)
    assert written_at(tmp_path) != before


def test_a_reused_model_carries_the_settings_of_the_run_that_gave_it(chips, tmp_path, monkeypatch):
    monkeypatch.setenv('HOME', str(tmp_path))
    monkeypatch.chdir(tmp_path)
    moved, folder = shutil.copytree(chips, tmp_path / 'moved'), tmp_path / 'run'
    tiny.train_classifier(CLOSED_FORM, chips, '~/run')
    before = written_at(folder)
    tiling = dict(tile=512, overlap=32)
    tiny.train_classifier(CLOSED_FORM, moved, folder, dict(tiling=tiling, resume=True))
    assert written_at(folder) == before
    config = ModelFile.load(folder / 'model.pth').config
    assert config['tiling'] == tiling
    tiny.assert_same_weights(folder / 'model.pth', folder / 'phase-3/model.pth')


def test_a_model_that_no_run_there_wrote_is_kept(chips, tmp_path):
    (tmp_path / 'model.pth').write_text('precious')
    for count in (1, 2):
        tiny.train_classifier(CLOSED_FORM, chips, tmp_path, stop_after=count)
    assert [path.read_bytes() for path in tmp_path.glob('previous-*.pth')] == [b'precious']
