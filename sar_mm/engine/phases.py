"""From a config and its overrides to one resolved config for each phase."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import sar_mm
from sar_mm.engine.config_files import (
    import_plug_ins,
    overridden,
    plug_ins_importable,
    read_phases,
    read_settings,
    stretched,
)
from sar_mm.engine.settings import SETTINGS, Settings, named_types, replaced, setting_of
from sar_mm.engine.stock import translated
from sar_mm.errors import ConfigError
from sar_mm.protocol import Protocol

__all__ = ['Phase', 'load_phases', 'read_settings', 'resolve_phase', 'shipped_config']


@dataclass
class Phase:
    """One phase, ready to be trained."""

    #: The phases up to and including this one.
    protocol: Protocol
    config: Settings
    #: The overrides that are merged into ``config``, by dotted key.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    #: What the model file remembers, if some overrides end with their command.
    lasting: Settings | None = None

    @property
    def number(self) -> int:
        return len(self.protocol)

    @property
    def is_closed_form(self) -> bool:
        return self.config['train_cfg'].get('type') == 'ClosedFormLoop'

    @property
    def needs_scores(self) -> bool:
        """Whether validation scores steer training."""
        checkpoint = (self.config.get('default_hooks') or {}).get('checkpoint') or {}
        types = named_types([self.config.get(key) for key in ('custom_hooks', 'param_scheduler')])
        steering = ('EarlyStopping', 'ReduceOnPlateau')
        return bool(checkpoint.get('save_best')) or any(s in t for s in steering for t in types)

    @property
    def validates(self) -> bool:
        """Any validation setting turns it on, unless ``val_cfg`` or its loader is ``None``."""
        config = self.config
        if None in (config.get('val_cfg', {}), config.get('val_dataloader', {})):
            return False
        keys = {'val_cfg', 'val_dataloader', 'val_evaluator', 'val_share'} & config.keys()
        timing = {'val_interval', 'val_begin', 'dynamic_intervals'} & config['train_cfg'].keys()
        return bool(keys or timing or self.needs_scores)


def shipped_config(name: str) -> Path:
    """A config that comes with sar-mm, by its path under ``configs/``."""
    package = Path(sar_mm.__file__).parent
    in_wheel = package / 'configs'
    return (in_wheel if in_wheel.is_dir() else package.parent / 'configs') / name


def load_phases(path: str | Path, overrides: Mapping[str, Any] | None = None) -> list[Phase]:
    """Each phase of a config, with the settings of the file that appended it.

    Args:
        overrides: Values by dotted key, which reach every phase.

    Raises:
        ConfigError: The config cannot be read, or an override does not fit it.
    """
    path, overrides = Path(path).expanduser(), overrides or {}
    if not path.is_file():
        raise ConfigError(f'There is no config at {path}.')
    with plug_ins_importable(path):
        lineage = read_phases(path)
        if not lineage:
            raise ConfigError(f'{path} sets no `phases` or no `model`.')
        _require_known_keys(overrides, lineage[-1])
        if any(own.get('load_from') not in (None, lineage[0].get('load_from')) for own in lineage):
            raise ConfigError(f'{path}: load_from can start only the first phase.')
        last = overridden(lineage[-1], overrides)
        protocol = Protocol(last['phases'])
        if (order := (last.get('seeds') or {}).get('order')) is not None:
            protocol = protocol.shuffled(order)
        return [
            _resolved(protocol.first(number), settings, overrides)
            for number, settings in enumerate(stretched(lineage, len(protocol)), start=1)
        ]


def resolve_phase(
    protocol: Protocol,
    settings: Settings,
    overrides: Mapping[str, Any],
    options: Mapping[str, Any] | None = None,
) -> Phase:
    """The last phase of a protocol, as ``fit`` and ``extend`` train it.

    Args:
        overrides: Changes that the model keeps for its later phases.
        options: The user's overrides. The model keeps those of its own settings. Those of the
            schedule and the runtime end with this command. Given these, ``amp`` is ``'auto'``
            by default.
    """
    _require_known_keys({**overrides, **(options or {})}, settings)
    if options is None:
        return _resolved(protocol, settings, overrides)
    settings = {'amp': 'auto', **settings}
    # `increment` speaks of later phases, so an override of it is meant to last.
    ahead = {key: value for key, value in options.items() if key.split('.')[0] == 'increment'}
    usual = _resolved(protocol, settings, {**overrides, **ahead}).config
    planned = {key: value for key, value in overrides.items() if key not in options}
    phase = _resolved(protocol, settings, {**planned, **options})
    phase.lasting = replaced(usual, phase.config, lambda setting: setting.outlives_command)
    return phase


def _require_known_keys(overrides: Mapping[str, Any], settings: Settings) -> None:
    for key in overrides:
        if not setting_of(key) and key.partition('.')[0] not in settings:
            raise ConfigError(
                f'The override {key} would change nothing. Give its whole path, as in '
                f'train_cfg.max_epochs, from one of: {", ".join(sorted(settings))}.'
            )
    # Any other name is one of the config's own variables.
    for name in [*settings, *(settings.get('increment') or ())]:
        if name not in SETTINGS and (meant := get_close_matches(name, SETTINGS, 1, 0.9)):
            raise ConfigError(
                f'{name} is not a setting. Did you mean {meant[0]}? '
                'If it is a variable of your own, start its name with an underscore.'
            )


def _resolved(protocol: Protocol, settings: Settings, overrides: Mapping[str, Any]) -> Phase:
    written_root = settings.get('data_root')
    settings = overridden(settings, overrides)
    if len(protocol) == 1:
        settings['model'].pop('distillers', None)
    else:
        settings = overridden(settings, settings.get('increment') or {})
        # Overrides win, but do not reach into a part that the increment has switched off.
        live = {key: value for key, value in overrides.items() if not _is_off(settings, key)}
        settings = overridden(settings, live)
        # A later phase starts from its predecessor.
        settings.pop('load_from', None)
    import_plug_ins(settings)
    settings = translated(settings, written_root)
    return Phase(protocol, dict(settings, phases=protocol.phases), dict(overrides))


def _is_off(settings: Any, key: str) -> bool:
    for name in key.split('.')[:-1]:
        settings = settings.get(name, {}) if isinstance(settings, dict) else {}
        if settings is None:
            return True
    return False
