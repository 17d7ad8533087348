"""A model knows what it has learned: nothing counts twice, and nothing learned is scored."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import sar_mm
from sar_mm.apis.cli import main
from sar_mm.apis.lesson_data import read_lesson, similar_names, without_learned
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import DataError, ModelFileError
from sar_mm.imagery import Reading
from sar_mm.lessons import record_lesson
from tests.apis.test_learning import SMALL, folder_of
from tests.test_checkpoint import RELEASED


@pytest.fixture(scope='module')
def base(chips, tmp_path_factory):
    out = tmp_path_factory.mktemp('secret-place') / 'base.pth'
    sar_mm.fit(chips, out, ['ship', 'bridge'], options=SMALL)
    return out


def saved_again(source, target, count=None):
    """The same pictures under other names, as power in another format."""
    target.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(sorted(source.iterdir())[:count]):
        power = np.asarray(Image.open(path), 'float32') ** 2 / 7
        Image.fromarray(power).save(target / f'copy-{number}.tif')
    return target


def scores(model, chips):
    return [(p['label'], p['score'], p['unknown']) for p in sar_mm.predict(model, chips / 'test')]


def test_data_that_was_learned_is_skipped_and_counted(base, chips, tmp_path, capsys):
    again = saved_again(chips / 'train/ship', tmp_path / 'again/Ship')
    facts = sar_mm.extend(base, again, tmp_path / 'same.pth')
    assert (facts['skipped'], len(facts['lessons'])) == (13, 1)
    assert 'Skipped 13 images' in capsys.readouterr().err
    assert scores(tmp_path / 'same.pth', chips) == scores(base, chips)


def test_a_growing_folder_teaches_only_what_was_added(base, chips, tmp_path):
    everything = sar_mm.extend(base, chips, tmp_path / 'all.pth')
    assert everything['skipped'] == 26
    assert everything['lessons'][-1]['counts'] == dict(airplane=13, oilcan=13)
    sar_mm.extend(base, chips, tmp_path / 'new.pth', ['airplane', 'oilcan'])
    assert scores(tmp_path / 'all.pth', chips) == scores(tmp_path / 'new.pth', chips)


def test_evaluate_leaves_out_what_the_model_learned(base, chips, tmp_path, capsys):
    data = shutil.copytree(chips / 'test', tmp_path / 'data')
    saved_again(chips / 'train/bridge', data / 'bridge', 3)
    result = sar_mm.evaluate(base, data)
    assert (result['images'], result['already_learned']) == (10, 3)
    main(['evaluate', str(base), str(data)])
    assert 'Left out 3 images that the model has learned' in capsys.readouterr().out
    with pytest.raises(DataError, match='has learned all 26 images'):
        sar_mm.evaluate(base, chips / 'train')


def test_the_same_chips_under_a_second_name_are_refused(base, chips, tmp_path):
    boats = saved_again(chips / 'train/ship', tmp_path / 'boat')
    with pytest.raises(DataError, match=r'13 of the 13 images of boat .* learned as ship'):
        sar_mm.extend(base, boats, tmp_path / 'new.pth')
    assert list(tmp_path.iterdir()) == [boats]


def test_a_few_chips_under_a_second_name_keep_their_first(base, chips, tmp_path, capsys):
    new = saved_again(chips / 'train/ship', folder_of(chips, 'oilcan', tmp_path / 'oilcan'), 2)
    facts = sar_mm.extend(base, new, tmp_path / 'new.pth')
    assert facts['lessons'][-1]['counts'] == dict(oilcan=13)
    assert '2 of the 15 images of oilcan' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('new', 'known', 'reported'),
    [
        ('BDRM_2', 'BRDM_2', True),
        ('ships', 'Ship', True),
        ('Boieng737', 'Boeing737', True),
        ('tankr', 'tanker', True),
        ('T62', 'T72', False),
        ('BTR60', 'BTR70', False),
        ('Boeing787', 'Boeing737', False),
        ('tanker', 'tank', False),
        ('bus', 'bug', False),
    ],
)
def test_a_likely_typing_mistake_is_reported(new, known, reported):
    assert bool(similar_names([new], [known])) == reported


def test_scenes_are_learned_class_by_class(scenes):
    first = read_lesson(scenes, ['ship', 'bridge'])
    saved = ModelFile.load(RELEASED / 'detector-v1.pth')
    saved.lessons = [record_lesson(first.samples, first.classes)]

    def left(lesson):
        return without_learned(lesson, saved, Reading())

    assert not left(first).samples
    rest = left(read_lesson(scenes, None, saved))
    assert rest.classes == ['airplane', 'oilcan']
    assert {s.id for s in rest.samples} == {s.id for s in read_lesson(scenes, rest.classes).samples}
    complete = left(read_lesson(scenes, first.classes, saved, complete=True))
    assert (len(complete.samples), complete.classes) == (len(first.samples), first.classes)

    scene = next(sample for sample in first.samples if 'ship' in sample.names)
    corrected = replace(scene, boxes=tuple(box._replace(x1=box.x1 - 3) for box in scene.boxes))
    assert left(replace(first, samples=[scene, corrected])).samples == [corrected]


def test_a_model_file_names_no_file(base, chips):
    content = base.read_bytes()
    for private in (str(chips), chips.parent.name, base.parent.name, '0001.png', 'train/ship'):
        assert private.encode() not in content


def test_digests_are_salted(chips):
    samples = read_lesson(chips).samples
    first, second = (record_lesson(samples, ['ship']) for _ in range(2))
    assert first.id == second.id
    assert not torch.isin(first.digests['ship'], second.digests['ship']).any()


def test_a_predict_only_model_has_no_statistics_or_digests(base, chips, tmp_path):
    out = sar_mm.export(base, tmp_path / 'light.pth')
    assert scores(out, chips) == scores(base, chips)
    light = ModelFile.load(out)
    assert not light.memory and not any(lesson.digests for lesson in light.lessons)
    with pytest.raises(ModelFileError, match='prediction only'):
        sar_mm.extend(out, chips, tmp_path / 'new.pth')


def test_a_version_1_file_has_a_history_and_passes_on_no_path(chips, tmp_path):
    content = torch.load(RELEASED / 'classifier-v1.pth', weights_only=True)
    content['config']['data_root'] = '/home/someone/secret'
    torch.save(content, tmp_path / 'old.pth')
    facts = sar_mm.info(tmp_path / 'old.pth')
    assert facts['format_version'] == 1
    assert [lesson['counts'] for lesson in facts['lessons']] == [dict(ship=None, bridge=None)]
    extended = sar_mm.extend(tmp_path / 'old.pth', chips, tmp_path / 'new.pth', ['oilcan'])
    assert (extended['format_version'], len(extended['lessons'])) == (2, 2)
    sar_mm.export(tmp_path / 'old.pth', tmp_path / 'light.pth')
    for name in ('new.pth', 'light.pth'):
        assert b'secret' not in (tmp_path / name).read_bytes()
