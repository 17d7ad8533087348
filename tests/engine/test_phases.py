import pytest

from sar_mm.engine import load_phases, shipped_config
from sar_mm.errors import ConfigError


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
