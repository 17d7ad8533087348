import itertools
import unicodedata

import pytest

from sar_mm.errors import ConfigError
from sar_mm.protocol import Protocol, class_key


def test_order_of_phases_decides_indices_whatever_the_spelling():
    protocol = Protocol([['ZSU_23_4', 'T-72'], ['0_new']])
    assert [protocol.index(name) for name in ('zsu23-4', 't 72', '0NEW')] == [0, 1, 2]
    assert (protocol.old, protocol.new, protocol.sizes) == (['ZSU_23_4', 'T-72'], ['0_new'], [2, 1])


@pytest.mark.parametrize(
    'names',
    [
        ['A+', 'A-', 'A', 'A++', 'A--', "A'", 'A*', 'A#', 'A?'],
        ['1.5t', '15t', '.15t'],
        ['<10m', '>10m', '10m', '-10m', '~10m'],
        ['tank (+)', 'tank (-)', 'tank'],
    ],
)
def test_signs_and_decimal_points_keep_classes_apart(names):
    assert Protocol([names]).classes == names


@pytest.mark.parametrize(
    'names',
    [
        ['BRDM_2', 'brdm-2', 'BRDM2', 'BRDM–2', 'ＢＲＤＭ ２', 'BRDM - 2', 'BRDM.2'],
        ['A320/321', 'A320321', 'A320-321'],
        ['1.5t', '1,5 T'],
        ['A-', 'a −', 'A－'],
    ],
)
def test_separators_and_case_make_no_new_class(names):
    assert len(set(map(class_key, names))) == 1


def test_names_that_a_version_1_model_kept_apart_stay_apart():
    def released_key(name):
        folded = unicodedata.normalize('NFKC', name).casefold()
        return ''.join(c for c in folded if unicodedata.category(c)[0] in 'LNM') or folded.strip()

    released = {}
    for name in map(''.join, itertools.product("a1 +-.,(_'½", repeat=4)):
        assert released.setdefault(class_key(name), released_key(name)) == released_key(name)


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
