import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import DataError
from tests.test_checkpoint import RELEASED

AWKWARD = '<img src=x onerror=alert(1)> $\\frac$ & 舰船'


def page_of(runs, folder):
    return sar_mm.report(runs, folder / 'report.html').read_text(encoding='utf-8')


def titles(page):
    return re.findall('<h3>(.*?)</h3>', page)


def table(page, title):
    """A card's rows, by their first cell."""
    body = re.search(f'<h3>{title}</h3>.*?<tbody>(.*?)</tbody>', page)[1]
    rows = [re.findall('<t[hd][^>]*>(.*?)</t[hd]>', row) for row in body.split('</tr>')[:-1]]
    return {unescape(re.sub('<.*?>', '', name)): cells for name, *cells in rows}


def counts(page):
    rows = table(page, 'Confusion matrix').values()
    return [[int(cell.replace('·', '0')) for cell in row] for row in rows]


def copied(run, folder, **config):
    folder.mkdir()
    shutil.copy(run / 'results.json', folder)
    saved = ModelFile.load(run / 'model.pth')
    saved.config.update(config)
    data = json.loads((run / 'data.json').read_text())
    (folder / 'data.json').write_text(json.dumps({**data, **config}))
    saved.save(folder / 'model.pth')
    return folder


def test_a_classifier(classifier_run, tmp_path):
    page = page_of(classifier_run, tmp_path)
    assert titles(page) == [
        *('Summary', 'Score by phase', 'Per-class forgetting', 'Confusion matrix'),
        *('t-SNE', 'Gradient × input', 'History', 'Settings'),
    ]
    results = json.loads((classifier_run / 'results.json').read_bytes())
    assert counts(page) == results['phases'][-1]['confusion']
    assert table(page, 'Settings')['Phase 2'] == ['oilcan, airplane']


def test_a_network_gets_grad_cam(tiny_run, tmp_path):
    assert 'Grad-CAM' in titles(page_of(tiny_run('baselines/lwf-fast_mstar_b2inc2.py'), tmp_path))


@pytest.mark.parametrize('run', ['detector_run', 'gfl_run'])
def test_a_detector(run, request, scenes, tmp_path):
    run = request.getfixturevalue(run)
    page = page_of(run, tmp_path)
    assert {'t-SNE', 'Detections', 'Precision and recall'} <= set(titles(page))
    truth = sar_mm.check(scenes).counts['test']
    names, matrix = list(table(page, 'Confusion matrix')), counts(page)
    assert [sum(row) for row in matrix[:-1]] == [truth[name] for name in names[:-1]]
    mistakes = sar_mm.evaluate(run / 'model.pth', scenes)['confusions']
    missed = sum(m['count'] for m in mistakes if m['predicted'] is None)
    assert sum(row[-1] for row in matrix) == missed


def test_forgetting_from_results_alone(tmp_path):
    per_class = [dict(a=80), dict(a=90, b=70), dict(a=60, b=75, c=50)]
    phases = [
        dict(phase=number, all=1, old=None, new=None, per_class=scores, seconds=1)
        for number, scores in enumerate(per_class, start=2)
    ]
    totals = dict.fromkeys(['average', 'last', 'drop', 'forgetting'])
    (tmp_path / 'results.json').write_text(json.dumps(dict(totals, metric='top-1', phases=phases)))
    page = page_of(tmp_path, tmp_path)
    rows = table(page, 'Per-class forgetting')
    assert rows['a'] == ['80.0', '90.0', '60.0', '30.00']
    assert (rows['b'][-1], rows['c'][-1]) == ('-5.00', '–')
    assert 'There is no model file' in page


@pytest.mark.parametrize(
    ('config', 'reason'),
    [
        (dict(data_root='moved-away'), 'moved-away does not exist'),
        (dict(sources=dict(chips=dict(type='pathlib.Path'))), 'The type of a layout is one of'),
    ],
)
def test_without_its_data_the_rest_is_shown(config, reason, classifier_run, tmp_path):
    page = page_of(copied(classifier_run, tmp_path / 'run', **config), tmp_path)
    assert reason in page
    assert titles(page)[1:] == [
        *('Score by phase', 'Per-class forgetting', 'Confusion matrix', 'History', 'Settings')
    ]


def test_a_stored_dataset_type_is_never_built(classifier_run, tmp_path):
    loader = ModelFile.load(classifier_run / 'model.pth').config['test_dataloader']
    loader['dataset']['type'] = 'a_module_that_must_not_be_imported.Dataset'
    run = copied(classifier_run, tmp_path / 'run', test_dataloader=loader)
    assert 't-SNE' in titles(page_of(run, tmp_path))


@pytest.mark.parametrize('content', [None, '', '[]', '{"phases": []}'])
def test_a_folder_that_is_no_run(content, tmp_path):
    if content is not None:
        (tmp_path / 'results.json').write_text(content)
    with pytest.raises(DataError, match=r'results\.json'):
        page_of(tmp_path, tmp_path)
    assert not (tmp_path / 'report.html').exists()


@pytest.fixture(scope='module')
def analyst_page(chips, tmp_path_factory):
    """A fit with no test split, and an extension whose data has none of the old classes."""
    folder = tmp_path_factory.mktemp('analyst')
    for name in ('ship', 'bridge'):
        shutil.copytree(chips / 'train' / name, folder / 'old' / name)
    for split in ('train', 'test'):
        shutil.copytree(chips / split / 'oilcan', folder / 'new' / split / AWKWARD)
    runs = [folder / 'fit', folder / f'extend {AWKWARD}']
    small = {'model.widths': (512, 256, 512)}
    sar_mm.fit(folder / 'old', folder / 'a.pth', work_dir=runs[0], options=small)
    sar_mm.extend(folder / 'a.pth', folder / 'new', folder / 'b.pth', work_dir=runs[1])
    return page_of(runs, folder)


def test_phases_with_no_score(analyst_page):
    assert 'No phase was scored' in analyst_page
    assert table(analyst_page, 'Summary')['fit'][:5] == ['–'] * 5
    assert table(analyst_page, 'Per-class forgetting')[AWKWARD][0] == '–'
    assert list(table(analyst_page, 'Confusion matrix')) == ['bridge', 'ship', AWKWARD]


def test_the_page_needs_no_other_file(analyst_page):
    links = re.findall(r'<[^>]* (?:src|href)="(.{5})', analyst_page)
    assert set(links) == {'data:', '#run-'}
    assert '<script' not in analyst_page
    assert 'url(' not in analyst_page


PROBE = """<iframe src="report.html" width="1200" onload="
  const page = this.contentDocument, images = [...page.images];
  document.body.textContent = JSON.stringify({
    images: images.map(image => image.naturalWidth > 0 && image.src.startsWith('data:')),
    headings: [...page.querySelectorAll('h2')].map(heading => heading.innerText),
    styled: this.contentWindow.getComputedStyle(page.querySelector('.cards')).display,
    overflows: page.documentElement.scrollWidth > 1200,
  })"></iframe>"""


@pytest.mark.skipif(not shutil.which('chromium'), reason='chromium is not on PATH')
def test_in_chromium(analyst_page, tmp_path):
    (tmp_path / 'report.html').write_text(analyst_page, encoding='utf-8')
    (tmp_path / 'probe.html').write_text(PROBE)
    flags = [
        *('headless', 'disable-gpu', 'disable-quic', 'no-first-run', 'disable-sync'),
        *('disable-background-networking', 'disable-component-update'),
        *('allow-file-access-from-files', 'dump-dom', f'user-data-dir={tmp_path / "profile"}'),
    ]
    if hasattr(os, 'geteuid') and os.geteuid() == 0:
        flags.append('no-sandbox')
    command = ['chromium', *(f'--{flag}' for flag in flags), (tmp_path / 'probe.html').as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(unescape(re.search('<body>(.*)</body>', dom)[1]))
    assert len(seen['images']) > 5
    assert all(seen['images'])
    assert seen['headings'] == ['fit', f'extend {AWKWARD}']
    assert (seen['styled'], seen['overflows']) == ('flex', False)


def test_each_figure_of_an_extension_is_what_its_caption_says(chips, tmp_path):
    for split in ('train', 'test'):
        shutil.copytree(chips / split / 'oilcan', tmp_path / 'new' / split / 'oilcan')
    model, pages = RELEASED / 'classifier-v1.pth', {}
    for name, val in (('blind', None), ('checked', chips)):
        out, run = tmp_path / f'{name}.pth', tmp_path / name
        facts = sar_mm.extend(model, tmp_path / 'new', out, val=val, work_dir=run)
        pages[name] = page_of(run, tmp_path)
        assert float(table(pages[name], 'Summary')[name][-1]) == round(facts['seconds'][-1], 1)
    blind, checked = (table(page, 'Per-class forgetting') for page in pages.values())
    assert blind['all'][:2] == blind['old'][:2] == ['–', '–']
    assert checked['ship'][:2] == [f'{facts[when]["ship"]:.1f}' for when in ('before', 'after')]
    mean = (sum(facts['after'].values()) + float(checked['oilcan'][1])) / 3
    assert checked['all'][1] == f'{mean:.1f}'

    history = table(page_of(out, tmp_path), 'History')
    assert history['1'][:2] == ['no date', 'ship, bridge']
    assert history['2'][:2] == [facts['lessons'][1]['date'][:10], 'oilcan (13), from 13 images']
    assert history['2'][2].startswith('measured')
