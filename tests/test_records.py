"""The record of runs is valid, and the docs' tables agree with it."""

import shlex
import shutil
import subprocess

import modelindex
import pytest
import yaml
from mmengine.config import DictAction

from benchmarks import tables
from benchmarks.records import CLASSIFICATION, ROOT, Recorder, Run, read_metafiles

RUNS = [run for metafile in read_metafiles() for run in metafile['Models']]


def test_the_tables_are_current():
    pages = tables.generated_pages()
    assert ROOT / 'docs/papers.md' in pages
    stale = [page for page, text in pages.items() if page.read_text('utf-8') != text]
    assert not stale, 'Run python -m benchmarks.tables'


def test_modelindex_loads_every_run_and_its_config_exists():
    index = modelindex.load(str(ROOT / 'model-index.yml'))
    index.build_models_with_collections()
    assert len({model.name for model in index.models}) == len(RUNS) > 0
    assert [model.config for model in index.models if not (ROOT / model.config).is_file()] == []
    assert len(index.collections) == len(list(ROOT.glob('configs/*/metafile.yml')))


@pytest.mark.parametrize(
    ('link', 'last', 'expected'),
    [
        ('Run', 79.1, 'reproduced'),
        ('Run', 79.09, 'not reproduced'),
        ('Run', 81.2, 'not reproduced'),
        ('Stand-in', 80.1, 'not measured'),
    ],
)
def test_a_result_is_reproduced_only_if_every_score_is_within_a_point(link, last, expected):
    runs = {'ours': {'Results': [{'Metrics': {'average': 90.0, 'last': last}}]}}
    quoted = {'Metrics': {'average': 90.0, 'last': 80.1}, link: 'ours'}
    assert tables.status(quoted, runs) == expected


def test_a_marker_with_no_end_is_refused(tmp_path):
    (tmp_path / 'model-index.yml').write_text('Import: []')
    (tmp_path / 'a.md').write_text('<!-- papers -->\nText\n<!-- papers -->\n<!-- end -->\n')
    with pytest.raises(ValueError, match=r'a\.md has no'):
        tables.generated_pages(tmp_path)


def test_a_recorded_run_replaces_its_row_in_the_docs(tmp_path):
    def git(*arguments):
        command = ['git', '-C', tmp_path, '-c', 'user.name=a', '-c', 'user.email=a@example.com']
        return subprocess.check_output([*command, *arguments], text=True).strip()

    folder = shutil.copytree(ROOT / 'configs/sddc', tmp_path / 'configs/sddc')
    (tmp_path / 'model-index.yml').write_text('Import: [configs/sddc/metafile.yml]')
    git('init', '-q')
    git('add', '.')
    git('commit', '-qm', 'Start')
    (before,) = read_metafiles(tmp_path)

    options = {'a.rate': 1e-3, 'a.frozen': [''], 'a.step': None}
    name, config = 'ablations/sddc-fast, every layer', 'sddc/resnet18_mstar_b4inc1-5shot.py'
    run = Run(name, config, CLASSIFICATION, 'MSTAR', {'Average accuracy': 12.346}, {})
    Recorder('an abacus', tmp_path)(run._replace(details={'Options': options}))

    after = yaml.safe_load((folder / 'metafile.yml').read_text('utf-8'))
    assert after['Quoted'] == before['Quoted']
    pairs = zip(before['Models'], after['Models'], strict=True)
    assert [new['Name'] for old, new in pairs if old != new] == [name]
    page = tables.generated_pages(tmp_path)[folder / 'README.md']
    (row,) = (line for line in page.splitlines() if 'an abacus' in line)
    assert '| 12.35 |' in row
    assert git('rev-parse', '--short', 'HEAD') in row
    typed = (word.split('=') for word in shlex.split(row.split('`')[1]))
    assert {key: DictAction._parse_iterable(value) for key, value in typed} == options

    (tmp_path / 'configs' / config).write_text('changed = True')
    with pytest.raises(SystemExit, match='Commit these changes first'):
        Recorder('an abacus', tmp_path)
