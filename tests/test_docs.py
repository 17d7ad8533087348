"""The manual's commands run, and its links lead somewhere."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import sar_mm
from sar_mm.apis.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / 'README.md',
    ROOT / 'projects/README.md',
    *sorted(ROOT.glob('docs/*.md')),
    *sorted(ROOT.glob('configs/*/README.md')),
]


def commands(page):
    blocks = re.findall(r'```sh\n(.*?)```', page.read_text('utf-8'), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize('page', [page for page in PAGES if commands(page)], ids=name)
def test_the_commands_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ('tools', 'configs', 'projects'):
        (tmp_path / folder).symlink_to(ROOT / folder)
    outputs = []
    for program, *arguments in commands(page):
        outputs += [arguments[i + 1] for i, word in enumerate(arguments) if word == '--out']
        if program == 'sar-mm':
            main(arguments)
        else:
            monkeypatch.setattr(sys, 'argv', arguments)
            runpy.run_path(arguments[0], run_name='__main__')
    assert outputs
    assert all((tmp_path / output).exists() for output in outputs)
    if page == ROOT / 'README.md':
        scores = sar_mm.evaluate('four.pth', 'work_dirs/demo/chips')['per_class']
        assert len(scores) == 4
        assert min(scores.values()) >= 90


@pytest.mark.parametrize('page', PAGES, ids=name)
def test_links_and_named_files_exist(page):
    text = page.read_text('utf-8')
    links = [page.parent / link for link in re.findall(r'\]\((?!http)([^)#]+)', text)]
    files = re.findall(r'(?<![\w./])((?:configs|tools|projects|tests)/[\w./+-]+\.(?:py|sh))', text)
    modules = [f'benchmarks/{module}.py' for module in re.findall(r'-m benchmarks\.(\w+)', text)]
    assert [
        path for path in [*links, *(ROOT / f for f in files + modules)] if not path.exists()
    ] == []


def test_a_mistake_on_the_command_line_gets_one_sentence(tmp_path):
    command = [sys.executable, '-m', 'sar_mm', 'check', tmp_path / 'absent']
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.count('\n') == 1
    assert 'absent does not exist' in result.stderr


def test_the_loop_demo_teaches_the_unknown_classes(tmp_path):
    loop = sar_mm.demo(tmp_path, loop=True)
    assert loop.before <= 50 and loop.after >= 90
    assert (tmp_path / 'loop/review.html').exists() and 'Simulated' in str(loop)


def test_the_demo_compares_both_methods_and_draws_them(tmp_path):
    few = {'train_dataloader.dataset.indices': 8, 'test_dataloader.dataset.indices': 4}
    demo = sar_mm.demo(tmp_path, options={'train_cfg.max_epochs': 1, **few})
    assert all(word in str(demo) for word in ('Simulated', '| fine-tuning', '| HFKR'))
    assert (tmp_path / 'detections.png').stat().st_size > 10_000
