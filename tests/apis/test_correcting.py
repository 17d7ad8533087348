"""``edit``, ``forget`` and ``merge``, each against a model that was taught the result directly."""

import shutil

import pytest
import torch

import sar_mm
from sar_mm.apis.editing import edit
from sar_mm.apis.forgetting import forget
from sar_mm.apis.merging import merge
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError, DataError
from sar_mm.inference import Inferencer
from sar_mm.models import build_model
from sar_mm.protocol import Protocol
from tests import tiny
from tests.conftest import REPOSITORY

SMALL = {'model.widths': (256, 128, 256)}
ALL = slice(None)
LESSONS = dict(
    base=dict(ship=('ship', slice(8)), bridge=('bridge', ALL)),
    north=dict(oilcan=('oilcan', slice(7)), ship=('ship', slice(8, None))),
    south=dict(airplane=('airplane', ALL), oilcan=('oilcan', slice(7, None))),
)


class Site:
    """A folder of lessons and of the models that they make. Each model is trained once."""

    def __init__(self, chips, folder):
        self.chips, self.folder = chips, folder

    def data(self, *lessons, rename=None):
        folder = self.folder / '-'.join([*lessons, *(rename or ()), 'data'])
        for lesson in lessons:
            for name, (source, part) in LESSONS[lesson].items():
                target = folder / (rename or {}).get(name, name)
                target.mkdir(parents=True, exist_ok=True)
                for path in sorted((self.chips / 'train' / source).iterdir())[part]:
                    shutil.copy(path, target / f'{source}-{path.name}')
        return folder

    def model(self, *lessons):
        path = self.folder / f'{"-".join(lessons)}.pth'
        if not path.exists() and len(lessons) == 1:
            sar_mm.fit(self.data(*lessons), path, options=SMALL)
        elif not path.exists():
            sar_mm.extend(self.model(*lessons[:-1]), self.data(lessons[-1]), path)
        return path

    def answers(self, model):
        """The test chips' probabilities by class name, and their familiarity."""
        reader = Inferencer(ModelFile.load(model))
        found = list(
            reader.classify([(path, None) for path in sorted(self.chips.glob('test/*/*'))])
        )
        rows = torch.stack([torch.from_numpy(chip.probabilities) for chip in found])
        return dict(zip(reader.classes, rows.T, strict=True)), [chip.familiarity for chip in found]

    def assert_same(self, first, second):
        torch.testing.assert_close(self.answers(first), self.answers(second), atol=2e-3, rtol=0)


@pytest.fixture(scope='module')
def site(chips, tmp_path_factory):
    return Site(chips, tmp_path_factory.mktemp('site'))


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out.pth'


def counts(model):
    return [lesson.counts for lesson in ModelFile.load(model).lessons]


def test_examples_weigh_the_same_together_or_in_several_lessons(site, out):
    sar_mm.fit(site.data(*LESSONS), out, options=SMALL)
    site.assert_same(out, site.model(*LESSONS))


def test_a_forgotten_lesson_leaves_no_trace_and_the_input_is_kept(site, out):
    model = site.model(*LESSONS)
    content = model.read_bytes()
    assert forget(model, site.data('north'), out)['forgotten'] == 2
    site.assert_same(out, site.model('base', 'south'))
    assert counts(out) == counts(site.model('base', 'south'))
    assert model.read_bytes() == content
    again = sar_mm.extend(out, site.data('north'), out.with_name('again.pth'))
    assert again['skipped'] == 0
    site.assert_same(out.with_name('again.pth'), model)


def test_the_first_lesson_can_be_forgotten_after_a_rename(site, out):
    renamed = out.with_name('renamed.pth')
    edit(site.model('base', 'south'), renamed, rename=dict(ship='vessel'))
    forget(renamed, site.data('base'), out)
    site.assert_same(out, site.model('south'))


def test_of_several_lessons_in_the_data_the_latest_is_forgotten(site, out):
    forget(site.model('base', 'north'), site.data('base', 'north'), out)
    site.assert_same(out, site.model('base'))


def test_forget_refuses_what_is_not_a_lesson(site, out, tmp_path):
    model = site.model('base', 'north')
    with pytest.raises(DataError, match='has learned no image'):
        forget(model, site.data('south'), out)
    part = shutil.copytree(site.data('north'), tmp_path / 'part')
    next((part / 'oilcan').iterdir()).unlink()
    with pytest.raises(DataError, match=r'had 7 images of oilcan, and .* has 6'):
        forget(model, part, out)
    with pytest.raises(ConfigError, match='no class without this lesson'):
        forget(site.model('base'), site.data('base'), out)
    with pytest.raises(ConfigError, match='never changed'):
        forget(model, site.data('north'), model, overwrite=True)
    assert not out.exists()


def test_two_sites_merge_into_the_model_that_had_every_lesson(site, out):
    sites = [site.model('base', 'north'), site.model('base', 'south')]
    with pytest.raises(ConfigError, match='would count twice'):
        merge(sites, out)
    with pytest.raises(ConfigError, match='None of the models was extended from'):
        merge(sites, out, base=site.model(*LESSONS))
    merge(sites, out, base=site.model('base'))
    site.assert_same(out, site.model(*LESSONS))
    assert counts(out) == counts(site.model(*LESSONS))


def test_separate_fits_merge_and_a_model_inside_another_counts_once(site, out):
    merge([site.model('south'), site.model('base'), site.model('base', 'north')], out)
    site.assert_same(out, site.model(*LESSONS))


def test_merge_refuses_different_edits_and_spacings(site, out):
    other = out.with_name('other.pth')
    edit(site.model('base', 'north'), other, rename=dict(bridge='span'))
    with pytest.raises(ConfigError, match='same edit in every model'):
        merge([other, site.model('base', 'south')], out, base=site.model('base'))
    for name, spacing in dict(base=0.3, south=1.0).items():
        saved = ModelFile.load(site.model(name))
        saved.imagery['spacing'] = spacing
        saved.save(out.with_name(f'{name}.pth'))
    with pytest.raises(ConfigError, match=r'0\.3 m a pixel'):
        merge([out.with_name('base.pth'), out.with_name('south.pth')], out)


def test_joined_classes_are_as_if_taught_under_one_name(site, out):
    edit(site.model('base', 'north'), out, rename=dict(OILCAN='Bridge'))
    direct = out.with_name('direct.pth')
    sar_mm.fit(site.data('base', 'north', rename=dict(oilcan='bridge')), direct, options=SMALL)
    site.assert_same(out, direct)
    assert counts(out)[1] == dict(bridge=7, ship=5)


def test_a_removed_class_is_unknown_and_can_be_taught_again(site, out, chips):
    edited = edit(site.model(*LESSONS), out, remove=['airplane'])
    assert edited['phases'] == [['bridge', 'ship'], ['oilcan'], []]
    assert sar_mm.evaluate(out, chips)['all'] >= 90
    assert sum(found['unknown'] for found in sar_mm.predict(out, chips / 'test/airplane')) >= 4
    sar_mm.extend(out, chips, out.with_name('again.pth'))
    assert sar_mm.evaluate(out.with_name('again.pth'), chips)['all'] >= 90


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (dict(), 'nothing to edit'),
        (dict(remove=['tank']), 'no class tank'),
        (dict(remove=['ship', 'bridge']), 'at least one class'),
        (dict(rename=dict(ship='a'), remove=['SHIP']), 'more than once'),
        (dict(rename=dict(ship=' ')), 'is empty'),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(arguments, message, site, out):
    with pytest.raises(ConfigError, match=message):
        edit(site.model('base'), out, **arguments)


@pytest.mark.parametrize('config', ['baselines/icarl-fast_mstar_b2inc2.py', tiny.SARCNN, None])
def test_any_classifier_can_be_edited_but_not_merged(config, site, tiny_run, out, chips):
    model = REPOSITORY / 'tests/released/classifier-v1.pth'
    model = tiny_run(config, phases=tiny.TWO_PHASES) / 'model.pth' if config else model
    before = site.answers(model)[0]
    first, second, *others = before

    edit(model, out, rename={first: second, second: first})
    torch.testing.assert_close(site.answers(out)[0][first], before[second])

    edit(model, out, remove=[first], overwrite=True)
    rest = sum(before[name] for name in (second, *others))
    # Where the removed class had nearly all the probability, the rest is lost to rounding.
    after, sound = site.answers(out)[0], rest > 1e-3
    torch.testing.assert_close(
        after[second][sound], (before[second] / rest)[sound], atol=1e-3, rtol=0
    )
    extended = sar_mm.extend(out, chips, out.with_name('more.pth'), [first])
    assert extended['phases'][-1] == [first]

    edit(model, out, rename={first: second}, overwrite=True)
    torch.testing.assert_close(site.answers(out)[0][second], before[first] + before[second])
    with pytest.raises(ConfigError, match='cannot be merged: its method'):
        merge([model, site.model('base')], out, overwrite=True)
    with pytest.raises(ConfigError, match='cannot forget a lesson: its method'):
        forget(model, chips, out, overwrite=True)


@pytest.mark.parametrize('released', [False, True])
def test_a_paper_or_released_detector_can_be_edited(released, scenes, out, tmp_path):
    model = REPOSITORY / 'tests/released/detector-v1.pth'
    if not released:
        tiny.train_detector(tiny.HFKR, scenes, tmp_path / 'run')
        model = tmp_path / 'run/model.pth'
    image = sorted(scenes.glob('JPEGImages/*'))[0]

    def best_scores(path):
        reader = Inferencer(ModelFile.load(path))
        inputs = reader.prepare([reader.open(image).read()])[0]
        found = reader.detector.detect(inputs, 0.0)[0]
        labelled = zip(found.labels.tolist(), found.scores.tolist(), strict=True)
        return {reader.classes[label]: score for label, score in reversed(list(labelled))}

    before = best_scores(model)
    best = max(before, key=before.get)
    other = next(name for name in sar_mm.info(model)['phases'][0] if name != best)
    edit(model, out, remove=[other])
    # The released detector's box classifier shares the removed probability among the others.
    after = best_scores(out)
    assert after[best] == pytest.approx(before[best], abs=0.05 if released else 1e-6)
    assert other not in after
    edit(model, out, rename={best: other}, overwrite=True)
    assert best_scores(out)[other] == pytest.approx(before[best])
    saved = ModelFile.load(out)
    with pytest.raises(ConfigError, match='classes that were joined'):
        build_model(saved.config['model'], Protocol([*saved.phases, ['tank']]))
