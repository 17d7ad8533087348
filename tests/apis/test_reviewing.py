import json
import re
import shutil

import numpy as np
import pytest

import sar_mm
from sar_mm.apis import reviewing
from sar_mm.apis.reviewing import review
from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts.decisions import file_header
from sar_mm.errors import ConfigError, UnreadableInputs
from sar_mm.evaluation.review.page import Target, in_review_order, render_page
from tests.browser import Browser

AWKWARD = '<img src=x onerror=alert(1)> $style "船" <!--'


@pytest.fixture(scope='module')
def browser(tmp_path_factory):
    if not shutil.which('chromium'):
        pytest.skip('chromium is not on PATH')
    browser = Browser(tmp_path_factory.mktemp('browser'))
    yield browser
    browser.close()
    assert not browser.errors
    assert all(url.startswith(('file:', 'data:')) for url in browser.requests)


@pytest.fixture(scope='module')
def model(chips, tmp_path_factory):
    path = tmp_path_factory.mktemp('model') / 'three.pth'
    sar_mm.fit(chips, path, classes=['ship', 'bridge', 'oilcan'])
    return path


def content_of(page):
    return json.loads(re.search('type="application/json">(.*)</script>', page.read_text())[1])


def test_a_new_class_is_taught_from_the_page(browser, model, chips, tmp_path):
    mix = tmp_path / AWKWARD
    mix.mkdir()
    for name, split in (('airplane', 'train'), ('ship', 'test')):
        for path in (chips / split / name).iterdir():
            shutil.copy(path, mix / f'{name}-{path.name}')
    result = review(model, mix, tmp_path / 'chips.html')
    assert (result['targets'], result['left_out']) == (18, 0)
    assert result['unknown'] >= 10
    browser.open(tmp_path / 'chips.html')
    assert AWKWARD in browser.texts('#facts')[0]
    label = f'</script>{AWKWARD}'
    for _ in range(result['groups']):
        browser.press('L')
        browser.type(label)
        browser.press('Enter')
    browser.open(tmp_path / 'chips.html')
    assert browser.texts('#progress') == [
        f'{result["unknown"]} accepted, 0 rejected, {18 - result["unknown"]} undecided'
    ]
    assert set(browser.texts('.card > span')) == {f'✓ {label}'}
    assert browser.evaluate('[...document.images].every(image => image.naturalWidth)')
    browser.press('s')
    saved = browser.downloaded(result['decisions'])
    assert inspect_data(saved).counts['train'] == {label: result['unknown']}
    sar_mm.extend(model, saved, tmp_path / 'four.pth')
    for name, wanted in (('airplane', label), ('ship', 'ship')):
        found = sar_mm.predict(tmp_path / 'four.pth', chips / 'test' / name)
        assert {prediction['label'] for prediction in found} == {wanted}


def test_decisions_about_a_scene_become_boxes_and_background(
    browser, detector_run, scenes, tmp_path
):
    model, images = detector_run / 'model.pth', sorted((scenes / 'JPEGImages').iterdir())[:4]
    result = review(model, images, tmp_path / 'scenes.html')
    content = content_of(tmp_path / 'scenes.html')
    assert sorted(t['box'] for t in content['targets']) == sorted(
        prediction['box'] for prediction in sar_mm.predict(model, images)
    )
    browser.open(tmp_path / 'scenes.html')
    assert len(browser.texts('.card polygon')) == content['sections'][0]['count']
    browser.press('a', 'r', 'l')
    browser.type('barge')
    browser.press('Enter', 's')
    saved = browser.downloaded(result['decisions'])
    report = inspect_data(saved)
    samples = report.listings['train'].samples
    accepted, rejected, relabelled, *undecided = content['targets']
    boxes = {(s.path.name, *np.round(b[1:5])): b for s in samples for b in s.boxes}

    def box_of(target):
        name = content['images'][target['image']]['relative'].rpartition('/')[2]
        return boxes.get((name, *np.round(target['box'])))

    assert (box_of(accepted).name, box_of(relabelled).name) == (accepted['label'], 'barge')
    assert box_of(rejected) is None
    assert sum(not box.ignored for box in boxes.values()) == 2
    decided = {target['image'] for target in (accepted, rejected, relabelled)}
    assert all(box_of(t).ignored for t in undecided if t['image'] in decided)
    assert [sample.complete for sample in samples] == [True] * len(decided)
    assert not report.fatal()
    sar_mm.extend(model, saved, tmp_path / 'new.pth', options={'train_cfg.max_epochs': 1})
    assert sar_mm.info(tmp_path / 'new.pth')['phases'][-1] == ['barge']


def test_keys_and_mouse_on_a_large_page(browser, tmp_path):
    targets = [
        Target(tmp_path, 'ship', n / 5000, group=1 if n < 4 else None, picture=dict(thumbnail=''))
        for n in range(5000)
    ]
    images = {tmp_path: dict(relative='a.png')}
    page = render_page(targets, images, ['ship', 'Tank'], file_header('classification'), 'a.json')
    (tmp_path / 'large.html').write_bytes(page)
    browser.open(tmp_path / 'large.html')

    def captions():
        return browser.texts('.card > span')[:4]

    guess, ship, tank, rejected = 'ship? 0.00', '✓ ship', '✓ Tank', '✗ rejected'
    browser.press('r', 'ArrowRight', '2')
    assert captions() == [rejected, guess, tank, guess]
    browser.press('A', 'p')
    assert captions() == [rejected, ship, tank, ship]
    browser.press('L')
    browser.type('barge')
    browser.click('#relabel button')
    browser.press('p')
    assert captions() == [rejected, '✓ barge', tank, '✓ barge']
    browser.press('u')
    browser.click('#scope-group')
    browser.click('#name')
    browser.type(' tank ')
    browser.click('#relabel button')
    assert len(browser.texts('.card')) <= 200
    assert browser.evaluate('document.getElementById("scope-target").checked')
    browser.click('#target-6')
    browser.click('#reject')
    assert captions() == ['ship 0.00', 'ship 0.00', rejected, 'ship 0.00']
    browser.click('nav button')
    assert captions() == [rejected, tank, tank, tank]
    browser.press('c')
    assert captions() == [guess, tank, tank, tank]
    browser.open(tmp_path / 'large.html')
    browser.press('u', 'u')
    browser.click('#undo')
    assert captions() == [rejected, ship, tank, ship]
    browser.press('n', 'R')
    assert browser.texts('#progress') == ['3 accepted, 201 rejected, 4796 undecided']


def test_unknown_groups_come_first_and_then_the_least_certain(tmp_path):
    random = np.random.default_rng(0)
    known = [Target(tmp_path, 'known', score) for score in (0.9, 0.2, 0.5)]
    unknown = [
        Target(tmp_path, name, 0.1, np.eye(20)[axis] + 0.02 * random.normal(size=20))
        for name, axis in [('few', 0)] * 4 + [('many', 1)] * 5
    ]
    ordered = in_review_order(known + unknown)
    groups = [target.group for target in ordered[:9]]
    assert groups == sorted(groups)
    assert len({(target.group, target.label) for target in ordered[:9]}) == len(set(groups))
    assert [target.score for target in ordered[9:]] == [0.2, 0.5, 0.9]


def test_limits_and_mistakes(model, chips, tmp_path, monkeypatch):
    page, ships = tmp_path / 'review.html', chips / 'test/ship'
    page.write_text('<p>My own page')
    with pytest.raises(ConfigError, match='--overwrite'):
        review(model, ships, page)
    with pytest.raises(ConfigError, match='files and folders'):
        review(model, [np.ones((64, 64))], page, overwrite=True)
    monkeypatch.setattr(reviewing, 'MAX_TARGETS', 3)
    assert review(model, ships, page, overwrite=True)['left_out'] == 2
    (tmp_path / 'broken.png').write_bytes(b'')
    with pytest.raises(UnreadableInputs, match=r'broken\.png'):
        review(model, [tmp_path / 'broken.png', next(ships.iterdir())], page)
    assert len(content_of(page)['targets']) == 1
