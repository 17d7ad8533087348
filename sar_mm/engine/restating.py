"""Evaluation settings, which can change after a model is trained."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.config_files import overridden
from sar_mm.engine.data import PhaseData
from sar_mm.engine.phases import Phase
from sar_mm.engine.settings import Role, Settings, replaced, select, setting_of
from sar_mm.engine.stored import stored_settings
from sar_mm.errors import ConfigError
from sar_mm.inference.windows import geometry_of, tiling_like


def with_default_tiling(
    phases: Sequence[Phase], data: Sequence[PhaseData], previous: ModelFile | None
) -> Iterator[Phase]:
    """A detector that resizes its input gets tiles of the size of its first training scenes."""
    tiling = previous.config.get('tiling') if previous else None
    for phase, own in zip(phases, data, strict=True):
        resizes = own.whole.task == 'detection' and geometry_of(phase.config)
        if resizes and own.whole.samples and (tiling or phase.number == 1):
            usual = tiling_like(map(own.whole.size_of, own.whole.samples))
            # A scene somewhat larger than any in training is still taken whole.
            whole = max(2 * usual['whole'], (tiling or {}).get('whole', 0))
            default = dict(tiling=dict(tiling or usual, whole=whole))
            lasting = phase.lasting and {**default, **phase.lasting}
            phase = replace(phase, config={**default, **phase.config}, lasting=lasting)
        tiling = phase.config.get('tiling')
        yield phase


def restated(saved: ModelFile, phase: Phase) -> ModelFile:
    """A model with the phase's evaluation settings, and its plan for later phases."""
    now = stored_settings(phase.lasting or phase.config)
    config = replaced(saved.config, now, lambda setting: setting.role is Role.EVALUATION)
    config.pop('increment', None)
    return replace(saved, config={**config, **{k: now[k] for k in now.keys() & {'increment'}}})


def as_configured(saved: ModelFile, phase: Phase) -> ModelFile:
    """A model from another config keeps its own evaluation settings, apart from overrides."""

    def network(config: Settings) -> Settings:
        parts = select(stored_settings(config), lambda setting: setting.role is Role.MODEL)
        return dict(model=parts['model'], scaling=parts.get('scaling'))

    if network(saved.config) == network(phase.config):
        tiling = {key: saved.config[key] for key in saved.config.keys() & {'tiling'}}
        return restated(saved, replace(phase, config={**tiling, **phase.config}))
    config = saved.config
    for key, value in phase.overrides.items():
        setting = setting_of(key)
        if setting and setting.stored and setting.outlives_command:
            config = overridden(config, {key: value})
            if network(config) != network(saved.config):
                raise ConfigError(f'{key} cannot be changed for a model that is already trained.')
    return replace(saved, config=config)
