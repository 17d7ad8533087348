"""The scripts under tools/, and plug-ins as a researcher writes them."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

from sar_mm.engine import shipped_config
from sar_mm.files import file_digest
from tests import tiny

TOOLS = Path(__file__).parents[2] / 'tools'
PLUG_IN = """
from mmengine.hooks import Hook
from torch import nn
from constants import WEIGHT
from sar_mm.engine.hooks import TeacherHook
from sar_mm.registry import HOOKS, MODELS

@MODELS.register_module(force=True)
class Pull(nn.Module):
    def __init__(self, fails=False):
        super().__init__()
        if fails:
            {}['my own key']

    def forward(self, student, teacher):
        return dict(pull=WEIGHT * (student.features[0] - teacher.features[0]).square().mean())

@HOOKS.register_module(force=True)
class NoisyTeacher(TeacherHook):
    def build_teacher(self, runner):
        teacher = super().build_teacher(runner)
        next(teacher.parameters()).mul_(2)
        return teacher

@HOOKS.register_module(force=True)
class Faulty(Hook):
    def before_train(self, runner):
        len(1)
"""


@pytest.fixture
def tool(scenes, tmp_path, monkeypatch, capsys):
    """Runs a script on a config with a plug-in, which is imported afresh, and gives its output."""
    monkeypatch.chdir(tmp_path)
    Path('plug_in.py').write_text(PLUG_IN)
    Path('constants.py').write_text('WEIGHT = 1')
    Path('mine.py').write_text(
        f'_base_ = [{str(shipped_config("hfkr/gfl-fast_msar_2.py"))!r}]\n'
        "custom_imports = dict(imports=['plug_in'])\n"
        "phases = _base_.phases + [['oilcan', 'airplane']]\n"
        "model = dict(distillers=dict(pull=dict(type='Pull')))\n"
    )

    def run(script, *arguments, options=()):
        few = [f'{use}_dataloader.dataset.indices=4' for use in ('train', 'test')]
        options = ['--cfg-options', 'train_cfg.max_epochs=1', 'work_dir=run', *few, *options]
        command = [script, 'mine.py', *arguments, '--data-root', str(scenes), *options]
        monkeypatch.setattr(sys, 'argv', command)
        monkeypatch.setattr(sys, 'dont_write_bytecode', True)
        try:
            runpy.run_path(str(TOOLS / script), run_name='__main__')
        finally:
            for name in ('plug_in', 'constants'):
                sys.modules.pop(name, None)
        return capsys.readouterr().out

    return run


def digests(pattern='phase-*/model.pth'):
    return [file_digest(path) for path in sorted(Path('run').glob(pattern))]


def test_a_finished_phase_is_announced_and_force_trains_it_again(tool):
    assert 'reused' not in tool('train.py')
    first = digests()
    runtime = ['test_dataloader.num_workers=3', 'train_dataloader.num_workers=1', 'log_level=ERROR']
    printed = tool(
        'train.py', '--device', 'cpu', options=[*runtime, 'model.test_cfg.score_thr=0.9']
    )
    assert printed.count('is reused') == 2
    assert digests() == first and not digests('previous-*')
    assert 'reused' not in tool('train.py', '--force')
    assert not set(digests()) & set(first)
    assert set(digests('previous-*')) == set(first)


def test_an_edited_plug_in_trains_its_phase_again(tool, monkeypatch):
    tool('train.py')
    for file, old, new in (('constants.py', '1', '50'), ('plug_in.py', 'square', 'abs')):
        before = digests()
        Path(file).write_text(Path(file).read_text().replace(old, new))
        printed = tool('train.py')
        assert 'Phase 1 is reused' in printed
        assert 'Phase 2 is trained again. Changed: plug-in code.' in printed
        assert before[1] in digests('previous-*') and before[1] not in digests()
    monkeypatch.setattr('sar_mm.engine.fingerprint._own_code', lambda parts: ['edited'])
    assert "Phase 1 is trained again. Changed: sar-mm's code." in tool('train.py')


def test_a_config_replaces_the_teacher_hook(tool):
    tool('train.py')
    Path('run/model.pth').rename('usual.pth')
    tool('train.py', options=['default_hooks.teacher.type=NoisyTeacher'])
    Path('run/model.pth').rename('replaced.pth')
    with pytest.raises(AssertionError):
        tiny.assert_same_weights('usual.pth', 'replaced.pth')
    Path('mine.py').write_text(
        Path('mine.py').read_text() + "custom_hooks = [dict(type='NoisyTeacher', priority=0)]"
    )
    tool('train.py')
    tiny.assert_same_weights('run/model.pth', 'replaced.pth')


def test_an_error_in_a_plug_in_keeps_its_traceback_and_a_wrong_argument_does_not(tool):
    def last_file(error, *options):
        with pytest.raises(error) as caught:
            tool('train.py', options=options)
        return Path(caught.traceback[-1].path).name

    assert last_file(KeyError, 'model.distillers.pull.fails=True') == 'plug_in.py'
    assert last_file(TypeError, 'default_hooks.mine.type=Faulty') == 'plug_in.py'
    with pytest.raises(SystemExit, match='colour'):
        tool('train.py', options=['model.distillers.pull.colour=1'])
    Path('constants.py').write_text('WEIGHT = undefined')
    assert last_file(NameError) == 'constants.py'


def test_pictures_are_drawn_and_kept(tool, gfl_run):
    model = str(gfl_run / 'model.pth')
    tool('test.py', model, '--show-dir', 'shown')
    pictures = [Image.open(path) for path in Path('shown').iterdir()]
    assert len(pictures) == 4
    assert any(r != b for picture in pictures for _, (r, _, b) in picture.getcolors(2**20))
    hook = ['type=DetVisualizationHook', 'draw=True', 'test_out_dir=drawn']
    tool('test.py', model, options=[f'default_hooks.visualization.{pair}' for pair in hook])
    assert len(list(Path('run').rglob('drawn/*.jpg'))) == 4


def test_the_tutorials_plug_in_trains(scenes, tmp_path):
    page = (TOOLS.parent / 'docs/tutorial-researchers.md').read_text('utf-8')
    blocks = re.findall(r'```python\n(.*?)```', page, re.DOTALL)
    for name, block in zip(('my_loss.py', 'my_config.py'), blocks, strict=True):
        (tmp_path / name).write_text(block)
    (tmp_path / 'configs').symlink_to(shipped_config(''))
    few = {f'{use}_dataloader.dataset.indices': 4 for use in ('train', 'test')}
    tiny.train_detector(tmp_path / 'my_config.py', scenes, tmp_path, few)
    assert 'loss_mine_l1' in next(tmp_path.glob('phase-2/*/*.log')).read_text()
