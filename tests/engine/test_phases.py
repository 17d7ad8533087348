import pytest

from sar_mm.checkpoint import ModelFile
from sar_mm.engine import load_phases, shipped_config, train
from sar_mm.engine.phases import resolve_phase
from sar_mm.engine.stored import settings_to_continue
from sar_mm.errors import ConfigError
from sar_mm.protocol import Protocol
from tests import tiny


@pytest.fixture
def write(tmp_path):
    def config(name, text, base=None):
        (tmp_path / name).write_text((f"_base_ = ['./{base}']\n" if base else '') + text)
        return tmp_path / name

    config('one.py', "phases = [['a', 'b']]\nmodel = dict(size=1)\nrate = 1")
    config(
        'two.py',
        "phases = _base_.phases + [['c'], ['d']]\nmodel = dict(distillers=dict(x=1))\nrate = 2",
        'one.py',
    )
    return config


def column(phases, key):
    return [phase.config.get(key) for phase in phases]


def test_each_phase_has_the_settings_of_the_config_that_appended_it(write):
    phases = load_phases(write('three.py', "phases = _base_.phases + [['e']]\nrate = 3", 'two.py'))
    assert [phase.protocol.new for phase in phases] == [['a', 'b'], ['c'], ['d'], ['e']]
    assert column(phases, 'rate') == [1, 2, 2, 3]


def test_overrides_reach_every_phase_and_the_first_ignores_distillers(write, tmp_path):
    phases = load_phases(tmp_path / 'two.py', {'rate': 9, 'model.distillers.x': 5})
    assert column(phases, 'rate') == [9, 9, 9]
    assert [model.get('distillers') for model in column(phases, 'model')] == [
        None,
        {'x': 5},
        {'x': 5},
    ]


def test_an_override_may_name_only_a_key_that_something_reads(write):
    path = write('three.py', "phases = _base_.phases + [['e']]\nlate = 1", 'two.py')
    assert load_phases(path, dict(late=2, validation=0.2, load_from='a'))[-1].config['late'] == 2
    with pytest.raises(ConfigError, match='rat would change nothing'):
        load_phases(path, dict(rat=2))


def test_a_child_that_appends_nothing_is_an_override(write):
    assert column(load_phases(write('mine.py', 'model = dict(size=7)', 'two.py')), 'rate') == [
        1,
        2,
        2,
    ]
    assert column(load_phases(write('same.py', 'rate = 2', 'two.py')), 'rate') == [2, 2, 2]


def test_increment_applies_after_the_first_phase_and_yields_to_overrides(write):
    path = write(
        'own.py', "phases = [['a'], ['b']]\nmodel = {}\nrate = 1\nincrement = dict(rate=2)"
    )
    assert column(load_phases(path), 'rate') == [1, 2]
    assert column(load_phases(path, {'rate': 3}), 'rate') == [3, 3]
    assert column(load_phases(path, {'increment.rate': 4}), 'rate') == [1, 4]
    with pytest.raises(ConfigError, match=r'Set increment\.rate'):
        load_phases(write('more.py', "phases = _base_.phases + [['c']]\nrate = 5", 'own.py'))


def test_an_override_does_not_switch_on_what_the_increment_switched_off(write):
    text = "phases = [['a'], ['b']]\nmodel = dict(mix=dict(n=1))\n"
    text += 'increment = dict(model=dict(mix=None))'
    phases = load_phases(write('off.py', text), {'model.mix.n': 2})
    assert column(phases, 'model') == [dict(mix=dict(n=2)), dict(mix=None)]


def test_only_the_order_seed_moves_classes(write, tmp_path):
    def order(**seeds):
        return load_phases(tmp_path / 'two.py', seeds)[-1].protocol.classes

    assert order(**{'seeds.shots': 3, 'randomness.seed': 4}) == list('abcd')
    assert (
        order(**{'seeds.order': 1})
        == order(**{'seeds.order': 1, 'randomness.seed': 4})
        != list('abcd')
    )


@pytest.mark.parametrize('text', ['phases = [', 'rate = 1', "_base_ = ['./absent.py']"])
def test_a_broken_config_is_named(write, text):
    with pytest.raises(ConfigError, match=r'bad\.py'):
        load_phases(write('bad.py', text))


def test_an_override_reaches_into_a_list_that_an_earlier_one_set():
    pipeline = 'train_dataloader.dataset.pipeline'
    overrides = {pipeline: [dict(type='CentreCrop', size=96)], f'{pipeline}.0.size': 48}
    phase = load_phases(shipped_config('recommended/classifier_mstar_b2inc2.py'), overrides)[1]
    assert phase.config['train_dataloader']['dataset']['pipeline'] == [
        dict(type='CentreCrop', size=48)
    ]


READ_BASE = 'from mmengine.config import read_base\nwith read_base():\n    from .{} import *\n'


@pytest.mark.parametrize(
    ('text', 'base'),
    [
        ('rate = 2\nmodel = dict(size=7, distillers=dict(x=5))', 'two.py'),
        ('_two = 2\n_all = dict(size=7, distillers=dict(x=5))\nrate, model = _two, _all', 'two.py'),
        ('_base_.rate = 2\n_base_.model.size = 7\n_base_.model.distillers.x = 5', 'two.py'),
        (
            READ_BASE.format('two') + "rate = 2\nmodel['size'] = 7\nmodel['distillers']['x'] = 5",
            None,
        ),
    ],
)
def test_every_spelling_of_an_override_gives_the_same_phases(text, base, write):
    phases = load_phases(write('mine.py', text, base))
    assert column(phases, 'rate') == [2, 2, 2]
    assert column(phases, 'model') == [dict(size=7)] + [dict(size=7, distillers=dict(x=5))] * 2


def test_a_child_in_read_base_style_appends_a_phase(write):
    write('lazy.py', READ_BASE.format('one') + "phases = phases + [['c']]\nrate = 2")
    text = READ_BASE.format('lazy') + "from torch.optim import SGD\nphases += [['d']]\nrate = 3\n"
    phases = load_phases(write('mine.py', text + 'optim_wrapper = dict(optimizer=dict(type=SGD))'))
    assert column(phases, 'rate') == [1, 2, 3]
    assert column(phases, 'optim_wrapper') == [None, None, dict(optimizer=dict(type='SGD'))]
    text = READ_BASE.format('one') + 'from mmdet.models import FPN\nmodel = dict(type=FPN)'
    assert column(load_phases(write('stock.py', text)), 'model') == [dict(type='mmdet.FPN')]


def test_a_commands_schedule_ends_with_it_and_its_model_settings_last(chips, tmp_path):
    first = tmp_path / 'run/model.pth'
    tiny.train_classifier(tiny.BIC, chips, first.parent, stop_after=2)
    settings = dict(settings_to_continue(ModelFile.load(first)), data_root=str(chips))
    settings['sources'] = dict(chips=dict(type='ClassFolders'))
    options = {
        'train_cfg.max_epochs': 2,
        'train_dataloader': dict(batch_size=5, dataset=dict(reserve=1)),
        'model.distillers.logits.weight': 3.0,
    }
    protocol = Protocol(tiny.THREE_PHASES)
    plan = {'optim_wrapper.optimizer.lr': 0.5e-3}
    phases = [resolve_phase(protocol.first(n), settings, plan, options) for n in (1, 2, 3)]
    train(phases, tmp_path / 'next', first, quiet=True)
    assert 'Epoch(train) [2]' in next(tmp_path.glob('next/phase-3/*/*.log')).read_text()
    after = settings_to_continue(ModelFile.load(tmp_path / 'next/model.pth'))
    assert (after['train_cfg']['max_epochs'], after['train_dataloader']['batch_size']) == (1, 8)
    assert after['train_dataloader']['dataset']['reserve'] == 1
    assert after['model']['distillers']['logits']['weight'] == 3.0
    assert after['optim_wrapper']['optimizer']['lr'] == 0.5e-3
