import json

import pytest

from sar_mm.engine import shipped_config
from sar_mm.engine.draws import train_draws
from sar_mm.errors import ConfigError
from tests import tiny
from tests.tiny import CLOSED_FORM, SDDC


def test_draws_share_their_first_phase_and_write_out_their_shots(chips, tmp_path):
    overrides = tiny.classifier_overrides(SDDC, chips)
    summary = train_draws(shipped_config(SDDC), overrides, tmp_path, 2, quiet=True)
    first, second = (
        [json.loads(p.read_text()) for p in sorted(tmp_path.glob(f'draw-{n}/*/record.json'))]
        for n in (0, 1)
    )
    assert first[0]['model'] == second[0]['model']
    assert not list(tmp_path.glob('draw-1/phase-1/*/*.log'))
    assert len(first[1]['samples']) == 5
    assert first[1]['samples'] != second[1]['samples']
    one, other = summary['average']['values']
    assert summary['average']['mean'] == pytest.approx((one + other) / 2)
    assert summary['average']['std'] == pytest.approx(abs(one - other) / 2**0.5)


@pytest.mark.parametrize('vary', ['shots', 'training'])
def test_draws_that_are_all_one_run_give_no_spread(chips, tmp_path, vary):
    overrides = tiny.classifier_overrides(CLOSED_FORM, chips)
    with pytest.raises(ConfigError, match=f'Varying {vary} changes nothing'):
        train_draws(shipped_config(CLOSED_FORM), overrides, tmp_path, 2, [vary], quiet=True)
    assert not (tmp_path / 'draws.json').exists()
