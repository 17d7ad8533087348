"""No command replaces a user's file unasked, or loses what it has made."""

import errno
import json
import os
import shutil

import pytest

import sar_mm
from sar_mm.apis import learning
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError
from tests.apis.test_learning import SMALL
from tests.test_checkpoint import RELEASED

CLASSIFIER, DETECTOR = RELEASED / 'classifier-v1.pth', RELEASED / 'detector-v1.pth'


@pytest.mark.parametrize(
    ('verb', 'name', 'content'),
    [
        ('predict', 'annotations.json', json.dumps(dict(images=[], annotations=[]))),
        ('predict', 'labels.json', json.dumps([dict(file='a.png', label='ship')])),
        ('predict', 'labels.csv', 'file,label\na.png,ship\n'),
        ('evaluate', 'annotations.json', json.dumps(dict(images=[], annotations=[]))),
        ('evaluate', 'results.json', json.dumps(dict(metric='top-1', phases=[]))),
        ('report', 'index.html', '<!DOCTYPE html>\n<title>Mine</title>'),
    ],
)
def test_only_a_commands_own_result_is_replaced(verb, name, content, chips, tmp_path):
    def run(out, **options):
        inputs = [CLASSIFIER] if verb == 'report' else [CLASSIFIER, chips / 'test']
        getattr(sar_mm, verb)(*inputs, out=out, **options)

    out = tmp_path / name
    out.write_text(content)
    with pytest.raises(ConfigError, match='--overwrite'):
        run(out)
    assert out.read_text() == content
    run(out, overwrite=True)
    assert out.read_text() != content
    run(out)


def test_an_output_that_appears_during_training_is_kept(chips, tmp_path, monkeypatch):
    out, train = tmp_path / 'model.pth', learning.train

    def train_while_another_finishes(*arguments, **options):
        out.write_text('the other model')
        return train(*arguments, **options)

    monkeypatch.setattr(learning, 'train', train_while_another_finishes)
    with pytest.raises(ConfigError, match=r'(?s)exists.*is kept as') as refusal:
        sar_mm.fit(chips, out, ['ship', 'bridge'], options=SMALL)
    assert out.read_text() == 'the other model'
    kept = str(refusal.value).rpartition('kept as ')[2].rstrip('.')
    assert ModelFile.load(kept).phases == [['ship', 'bridge']]


def test_a_model_that_cannot_be_copied_is_kept_and_not_trained_again(chips, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError(errno.ENOSPC, 'No space left on device')

    out = tmp_path / 'model.pth'
    with monkeypatch.context() as patch, pytest.raises(ConfigError, match='No space left'):
        patch.setattr(learning, 'copy_file', full_disk)
        sar_mm.fit(chips, out, ['ship', 'bridge'], options=SMALL)
    (kept,) = tmp_path.glob('.*/model.pth')
    salt = ModelFile.load(kept).lessons[0].salt
    sar_mm.fit(chips, out, ['ship', 'bridge'], options=SMALL)
    assert ModelFile.load(out).lessons[0].salt == salt
    assert not kept.exists()


def test_outputs_inside_the_data_are_harmless_or_refused_first(chips, tmp_path):
    data = shutil.copytree(chips / 'train', tmp_path / 'data')
    before = sar_mm.check(data).counts
    for place in (dict(out=data / 'models/a.pth'), dict(out=data / 'a.pth', work_dir=data / 'run')):
        with pytest.raises(ConfigError, match='inside the data'):
            sar_mm.fit(data, **place)
    sar_mm.fit(data, data / 'a.pth', options=SMALL)
    for name in ('found.json', 'found.csv', 'ship/found.json'):
        sar_mm.predict(data / 'a.pth', data, data / name)
    sar_mm.report(data / 'a.pth', data / 'report.html')
    report = sar_mm.check(data)
    assert (report.counts, report.problems) == (before, [])


def test_a_folder_that_cannot_take_drawings_is_refused_first(scenes, tmp_path, monkeypatch):
    # The tests may run as root, whom no permission stops.
    monkeypatch.setattr(os, 'access', lambda path, mode: path != tmp_path)
    with pytest.raises(ConfigError, match='not a writable folder'):
        sar_mm.predict(tmp_path / 'never-opened.pth', scenes, draw=tmp_path / 'pictures')


def test_a_schedule_override_ends_with_its_command(scenes, tmp_path):
    short = {'train_cfg.max_epochs': 1, 'train_dataloader.dataset.indices': 4}
    sar_mm.extend(DETECTOR, scenes, tmp_path / 'new.pth', ['oilcan'], options=short)
    old, new = (ModelFile.load(path).config for path in (DETECTOR, tmp_path / 'new.pth'))
    assert new['train_cfg']['max_epochs'] == old['train_cfg']['max_epochs'] != 1
    assert 'indices' not in new['train_dataloader']['dataset']
