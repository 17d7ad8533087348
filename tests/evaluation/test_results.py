import pytest

from sar_mm.evaluation.metrics import no_scores, score_chips
from sar_mm.evaluation.results import summarise_phase, summarise_run
from sar_mm.protocol import Protocol


@pytest.mark.parametrize(
    ('sizes', 'overall', 'last_old', 'forgetting'),
    [
        # A class loses 10 points with each phase after its own.
        ([2] * 5, [100, 95, 90, 85, 80], 75, 25),
        ([4, 1, 1, 1, 1, 1, 1], [100, 92, 85, 550 / 7, 72.5, 200 / 3, 61], 170 / 3, 130 / 3),
    ],
)
def test_run_figures_by_hand(sizes, overall, last_old, forgetting):
    names = iter('abcdefghij')
    protocol = Protocol([[next(names) for _ in range(size)] for size in sizes])
    phases = []
    for count in range(1, len(sizes) + 1):
        ages = [count - 1 - phase for phase in range(count) for _ in range(sizes[phase])]
        pairs = [
            (label, label if chip >= age else (label + 1) % len(ages))
            for label, age in enumerate(ages)
            for chip in range(10)
        ]
        seen = protocol.first(count)
        phases.append(summarise_phase(seen, score_chips(pairs, seen.classes)))
    run = summarise_run('top-1', phases)
    assert [phase['all'] for phase in phases] == pytest.approx(overall)
    assert (phases[0]['old'], phases[-1]['new']) == (None, 100)
    assert phases[-1]['old'] == pytest.approx(last_old)
    assert run['average'] == pytest.approx(sum(overall) / len(overall))
    assert (run['drop'], run['forgetting']) == pytest.approx((100 - overall[-1], forgetting))


def test_accuracy_is_pooled_over_chips():
    scores = score_chips([(0, 0)] * 3 + [(1, 0)], ['a', 'b'])
    assert summarise_phase(Protocol([['a', 'b']]), scores)['all'] == 75


def test_a_later_phase_that_alone_was_scored_has_no_drop():
    protocol, scores = Protocol([['a'], ['b']]), score_chips([(0, 0)], ['a', 'b'])
    first, last = (summarise_phase(protocol.first(count), scores) for count in (1, 2))
    unscored = summarise_phase(protocol.first(1), no_scores())
    runs = [first], [first, last], [last], [unscored, last]
    assert [summarise_run('top-1', run)['drop'] for run in runs] == [0, 0, None, None]
