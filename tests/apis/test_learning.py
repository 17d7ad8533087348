import json
import shutil

import numpy as np
import pytest
from PIL import Image

import sar_mm
from sar_mm.apis.cli import main
from sar_mm.apis.planning_scenes import plan_more_scenes
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.samples import Box, Sample
from sar_mm.datasets.synthetic.simulator import simulate_scenes
from sar_mm.errors import ConfigError, DataError, ModelFileError
from tests import tiny
from tests.test_checkpoint import RELEASED

SMALL = {'model.widths': (512, 256, 512)}


@pytest.fixture(scope='module')
def base(chips, tmp_path_factory):
    out = tmp_path_factory.mktemp('models') / 'base.pth'
    sar_mm.fit(chips, out, ['Ship', 'bridge'], options=SMALL)
    return out


def folder_of(chips, name, target, count=None):
    target.mkdir(parents=True)
    for path in sorted((chips / 'train' / name).iterdir())[:count]:
        shutil.copy(path, target)
    return target


def test_fit_stores_its_choices_and_leaves_only_the_model_and_its_log(base):
    facts = sar_mm.info(base)
    assert (facts['phases'], facts['training_images']) == ([['Ship', 'bridge']], 0)
    assert facts['crop'] and facts['scaling']['reference'] == 'mean'
    assert sorted(path.name for path in base.parent.iterdir()) == ['base.pth', 'base.pth.log']


@pytest.mark.parametrize('count', [1, 5, None])
def test_extend_needs_only_the_new_folder_and_never_changes_its_input(base, chips, tmp_path, count):
    before = base.read_bytes()
    new = folder_of(chips, 'oilcan', tmp_path / '数据 集/Oil-Can', count)
    facts = sar_mm.extend(base, new, tmp_path / 'new.pth', val=chips)
    assert base.read_bytes() == before
    assert facts['phases'] == [['Ship', 'bridge'], ['Oil-Can']]
    assert list(facts['before']) == list(facts['after']) == ['Ship', 'bridge']
    scores = sar_mm.evaluate(tmp_path / 'new.pth', chips)
    assert min(scores['per_class'].values()) >= 80
    assert scores['left_out'] == {'airplane': 5}


def test_a_known_name_in_another_spelling_is_more_examples(base, chips, tmp_path):
    shutil.copytree(chips / 'test/ship', tmp_path / 'data/S-H-I-P')
    only_known = sar_mm.extend(base, tmp_path / 'data', tmp_path / 'more.pth')
    assert only_known['phases'] == [['Ship', 'bridge'], []]
    shutil.copytree(chips / 'test/bridge', tmp_path / 'data/BRIDGE')
    folder_of(chips, 'airplane', tmp_path / 'data/airplane')
    both = sar_mm.extend(tmp_path / 'more.pth', tmp_path / 'data', tmp_path / 'both.pth')
    assert both['phases'] == [['Ship', 'bridge'], [], ['airplane']]
    assert sorted(both['lessons'][-1]['counts'].values()) == [5, 13]
    assert sar_mm.evaluate(tmp_path / 'both.pth', chips)['all'] >= 80


def test_max_drop_writes_no_model_and_fails(base, chips, tmp_path):
    # Ships under a new name must cost the old class.
    thief = shutil.copytree(chips / 'test/ship', tmp_path / 'data/boat')
    out, run = tmp_path / 'new.pth', tmp_path / 'run'
    command = ['extend', *map(str, [base, thief, '--out', out, '--val', chips, '--work-dir', run])]
    with pytest.raises(SystemExit, match=r'Ship lost .* no model was written'):
        main([*command, '--max-drop', '5'])
    assert not out.exists() and not (run / 'model.pth').exists()
    trained = (run / 'phase-2/model.pth').stat().st_mtime_ns
    main([*command, '--max-drop', '100'])
    assert out.read_bytes() == (run / 'model.pth').read_bytes()
    assert (run / 'phase-2/model.pth').stat().st_mtime_ns == trained


def test_max_drop_needs_data_where_nothing_can_be_estimated(chips, tmp_path):
    with pytest.raises(ConfigError, match='needs --val'):
        sar_mm.extend(RELEASED / 'classifier-v1.pth', chips, tmp_path / 'new.pth', max_drop=5)


def test_an_old_class_that_val_lacks_is_named(base, chips, tmp_path, capsys):
    new = folder_of(chips, 'oilcan', tmp_path / 'oilcan', 2)
    out, val = tmp_path / 'new.pth', chips / 'test/ship'
    with pytest.raises(DataError, match='cannot check bridge,'):
        sar_mm.extend(base, new, out, val=val, max_drop=100)
    assert list(tmp_path.iterdir()) == [new]
    main(['extend', *map(str, [base, new, '--out', out, '--val', val])])
    assert capsys.readouterr().out.endswith('Not scored, since --val has none: bridge\n')


def test_no_model_is_replaced_unless_asked(base, chips, tmp_path):
    out = tmp_path / 'model.pth'
    out.write_text('precious')
    for attempt in (
        lambda: sar_mm.fit(chips, out),
        lambda: sar_mm.extend(base, chips, out),
        lambda: sar_mm.extend(base, chips, base, overwrite=True),
        lambda: sar_mm.evaluate(base, chips, out),
        lambda: sar_mm.predict(base, chips, out),
        lambda: sar_mm.fit(chips, tmp_path / 'other.pth', work_dir=tmp_path),
    ):
        with pytest.raises(ConfigError):
            attempt()
    assert out.read_text() == 'precious'
    assert sar_mm.fit(chips, out, overwrite=True, options=SMALL)['task'] == 'classification'


def test_a_wrong_option_is_named_and_leaves_nothing_behind(chips, tmp_path):
    with pytest.raises(ConfigError, match='colour'):
        sar_mm.fit(chips, tmp_path / 'model.pth', options={'model.colour': 1})
    assert not list(tmp_path.iterdir())


def test_a_work_dir_keeps_scores_for_the_report(base, chips, tmp_path):
    sar_mm.extend(base, chips, tmp_path / 'new.pth', ['oilcan'], work_dir=tmp_path / 'run')
    phases = json.loads((tmp_path / 'run/results.json').read_text())['phases']
    assert [list(phase['per_class']) for phase in phases] == [
        ['Ship', 'bridge'],
        ['Ship', 'bridge', 'oilcan'],
    ]


def test_fit_stops_only_for_what_would_make_the_model_wrong(chips, tmp_path):
    data = shutil.copytree(chips, tmp_path / 'data')
    for stray in ('Thumbs.db', '.DS_Store', 'train/ship/._0001.png', '__MACOSX/train/x.png'):
        (data / stray).parent.mkdir(exist_ok=True, parents=True)
        (data / stray).write_text('stray')
    (data / 'train/oilcan/0003.png').write_text('broken')
    shutil.copy(data / 'train/ship/0000.png', data / 'test/ship/twin.png')
    with pytest.raises(DataError, match=r'oilcan.0003\.png'):
        sar_mm.fit(data, tmp_path / 'model.pth')
    with pytest.raises(SystemExit, match='1'):
        main(['check', str(data)])
    assert sar_mm.fit(data, tmp_path / 'model.pth', ['ship', 'bridge'], options=SMALL)


def test_data_of_the_other_task_and_absent_classes_are_named(base, chips, scenes, tmp_path):
    with pytest.raises(DataError, match='labelled for detection'):
        sar_mm.extend(base, scenes, tmp_path / 'new.pth')
    with pytest.raises(DataError, match='no training sample of tank'):
        sar_mm.extend(base, chips, tmp_path / 'new.pth', ['tank'])


def test_a_researchers_model_extends_by_its_own_method(gfl_run, tiny_run, scenes, chips, tmp_path):
    with pytest.raises(ModelFileError, match='only its first phase'):
        sar_mm.extend(gfl_run / 'phase-1/model.pth', scenes, tmp_path / 'no.pth')
    short = {'train_cfg.max_epochs': 1}
    simulate_scenes(tmp_path / 'more', scenes=6, test_scenes=1, size=96)
    more = sar_mm.extend(
        gfl_run / 'model.pth', tmp_path / 'more', tmp_path / 'gfl.pth', ['ship'], options=short
    )
    assert len(more['lessons']) == 3
    assert 'HFKR' in more['method']
    bic = tiny_run('bic/resnet18_mstar_b2inc2.py') / 'phase-2/model.pth'
    assert sar_mm.extend(bic, chips, tmp_path / 'bic.pth', ['airplane'])['training_images'] == 52


def test_msars_chinese_names_are_the_models_english_ones_in_any_folder(
    detector_run, scenes, tmp_path
):
    copy = shutil.copytree(scenes, tmp_path / 'holdout')
    assert sar_mm.evaluate(detector_run / 'model.pth', copy) == sar_mm.evaluate(
        detector_run / 'model.pth', scenes
    )


def test_chips_of_mixed_sizes_and_large_targets_work(chips, tmp_path):
    rng = np.random.default_rng(0)
    for path in chips.glob('*/*/*.png'):
        target = tmp_path / 'data' / path.relative_to(chips)
        target.parent.mkdir(parents=True, exist_ok=True)
        left, top, right, bottom = rng.integers(0, 24, 4)
        Image.open(path).resize((192, 192)).crop((left, top, 192 - right, 192 - bottom)).save(
            target
        )
    sar_mm.fit(tmp_path / 'data', tmp_path / 'model.pth', options=SMALL)
    assert sar_mm.evaluate(tmp_path / 'model.pth', tmp_path / 'data')['all'] >= 90


@pytest.mark.parametrize(('length', 'zoom'), [(5, 4), (10, 2), (40, 1), (300, 0.5), (1200, 0.125)])
def test_an_expert_looks_at_a_magnification_that_suits_its_targets(length, zoom, tmp_path):
    samples = [Sample('a', tmp_path, boxes=(Box('x', 0, 0, length, length / 2),))]
    saved = ModelFile.load(RELEASED / 'detector-v1.pth')
    plan = plan_more_scenes(samples, saved.config, saved)
    assert plan['model.zooms'][-1] == zoom
    assert length * min(zoom, 1) < plan['tiling']['overlap'] <= plan['tiling']['tile'] / 3
    assert plan['tiling']['tile'] * zoom <= 1280 >= plan['tiling']['tile']


def test_old_experts_keep_their_magnification(scenes, tmp_path):
    saved = ModelFile.load(RELEASED / 'detector-v1.pth')
    saved.config['model']['zooms'] = [0.5, 4.0, 4.0, 4.0]
    saved.save(tmp_path / 'old.pth')
    short = {'train_cfg.max_epochs': 1, 'train_dataloader.dataset.indices': 4}
    sar_mm.extend(tmp_path / 'old.pth', scenes, tmp_path / 'new.pth', ['ship'], options=short)
    assert ModelFile.load(tmp_path / 'new.pth').config['model']['zooms'] == [0.5, 1.0]


def test_scenes_with_large_targets_work(scenes, tmp_path):
    """A YOLO copy at six times the size, since its boxes are shares of the image."""
    report, names = sar_mm.check(scenes), ['ship', 'bridge']
    for split, listing in report.listings.items():
        for folder in ('images', 'labels'):
            (tmp_path / folder / split).mkdir(parents=True)
        for sample in (s for s in listing.samples if split == 'test' or int(s.id) <= 24):
            Image.open(sample.path).resize((768, 768)).save(
                tmp_path / f'images/{split}/{sample.id}.png', compress_level=1
            )
            rows = [
                [
                    names.index(b.name),
                    (b.x1 + b.x2) / 256,
                    (b.y1 + b.y2) / 256,
                    (b.x2 - b.x1) / 128,
                    (b.y2 - b.y1) / 128,
                ]
                for b in sample.boxes
                if b.name in names
            ]
            (tmp_path / f'labels/{split}/{sample.id}.txt').write_text(
                '\n'.join(' '.join(map(str, r)) for r in rows)
            )
    (tmp_path / 'classes.txt').write_text('\n'.join(names))
    options = {**tiny.SMALL_DETECTOR, 'train_cfg.max_epochs': 35}
    sar_mm.fit(tmp_path, tmp_path / 'model.pth', options=options)
    assert sar_mm.evaluate(tmp_path / 'model.pth', tmp_path)['all'] > 60
