import pytest

from sar_mm.errors import ConfigError
from sar_mm.protocol import Protocol, class_key


def test_order_of_phases_decides_indices_whatever_the_spelling():
    protocol = Protocol([['ZSU_23_4', 'T-72'], ['0_new']])
    assert [protocol.index(name) for name in ('zsu23-4', 't 72', '0NEW')] == [0, 1, 2]
    assert (protocol.old, protocol.new, protocol.sizes) == (['ZSU_23_4', 'T-72'], ['0_new'], [2, 1])


def test_names_in_other_scripts_stay_apart():
    assert len({class_key(name) for name in ('船只', '桥梁', 'काम', 'कम', '+', '-')}) == 6


@pytest.mark.parametrize(
    'phases',
    [[], [[]], ['ship'], [['ship'], ['Ship']], [['']], [[3]], [list(map(str, range(1001)))]],
)
def test_impossible_protocols_are_refused(phases):
    with pytest.raises(ConfigError):
        Protocol(phases)


def test_shuffling_keeps_classes_and_sizes_and_follows_its_seed():
    protocol = Protocol([list('abcd'), list('ef'), list('g')])
    orders = [protocol.shuffled(seed) for seed in (0, 0, 1)]
    assert orders[0].phases == orders[1].phases != orders[2].phases
    assert all(o.sizes == [4, 2, 1] and sorted(o.classes) == list('abcdefg') for o in orders)
