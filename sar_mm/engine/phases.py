"""From a config and its ancestors to one resolved config for each phase."""

from __future__ import annotations

import ast
import copy
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

import sar_mm
from sar_mm.checkpoint import plain
from sar_mm.errors import ConfigError
from sar_mm.protocol import Protocol

Settings = dict[str, Any]

# Top-level keys that mean something even if a config leaves them out: ours, and then mmengine's.
_KNOWN_KEYS = {
    *('amp', 'data_root', 'increment', 'revisit', 'scaling', 'seeds', 'skip_missing', 'sources'),
    *('steps', 'tiling', 'validation'),
    *('activation_checkpointing', 'compile', 'custom_imports', 'efficient_conv_bn_eval'),
    *('find_unused_parameters', 'model_wrapper_cfg', 'sync_bn'),
    *inspect.signature(Runner).parameters,
}


@dataclass
class Phase:
    #: The phases up to and including this one.
    protocol: Protocol
    config: Settings

    @property
    def number(self) -> int:
        return len(self.protocol)


def shipped_config(name: str) -> Path:
    """A config that comes with sar-mm, by its path under ``configs/``."""
    package = Path(sar_mm.__file__).parent
    in_wheel = package / 'configs'
    return (in_wheel if in_wheel.is_dir() else package.parent / 'configs') / name


def read_settings(path: Path) -> Settings:
    """A config, flattened. A name that starts with an underscore is only a helper of its file."""
    # A plug-in's `custom_imports` are found in the `projects` above its config, wherever we run.
    homes = [str(folder) for folder in path.resolve().parents if (folder / 'projects').is_dir()]
    added = [folder for folder in homes if folder not in sys.path]
    sys.path += added
    try:
        loaded = Config.fromfile(path).to_dict()
    except (OSError, SyntaxError, NameError, ImportError, KeyError, AttributeError) as error:
        raise ConfigError(f'{path} cannot be read as a config: {error}') from error
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]
    return plain({key: value for key, value in loaded.items() if not key.startswith('_')})


def load_phases(path: str | Path, overrides: Mapping[str, Any] | None = None) -> list[Phase]:
    """Each phase with the settings of the config that appended it, and then the overrides."""
    if not Path(path).is_file():
        raise ConfigError(f'There is no config at {path}.')
    lineage = _lineage(Path(path))
    if not lineage:
        raise ConfigError(f'{path} sets no `phases` or no `model`.')
    overrides = overrides or {}
    _require_known_keys(overrides, lineage[-1])
    last = overridden(lineage[-1], overrides)
    protocol = Protocol(last['phases'])
    order = last.get('seeds', {}).get('order')
    if order is not None:
        protocol = protocol.shuffled(order)
    return [
        _resolved(protocol.first(number), settings, overrides)
        for number, settings in enumerate(_stretched(lineage, len(protocol)), start=1)
    ]


def resolve_phase(protocol: Protocol, settings: Settings, overrides: Mapping[str, Any]) -> Phase:
    """The last phase of a protocol. After the first, ``increment`` is merged into the settings."""
    _require_known_keys(overrides, settings)
    return _resolved(protocol, settings, overrides)


def _require_known_keys(overrides: Mapping[str, Any], settings: Settings) -> None:
    known = _KNOWN_KEYS | settings.keys()
    for key in overrides:
        if key.partition('.')[0] not in known:
            raise ConfigError(
                f'The override {key} would change nothing. Give its whole path, as in '
                f'train_cfg.max_epochs, from one of: {", ".join(sorted(settings))}.'
            )


def _resolved(protocol: Protocol, settings: Settings, overrides: Mapping[str, Any]) -> Phase:
    settings = overridden(settings, overrides)
    if len(protocol) == 1:
        settings['model'].pop('distillers', None)
    else:
        settings = overridden(settings, settings.get('increment', {}))
        # Overrides win, but do not reach into a part that the increment has switched off.
        live = {
            key: value for key, value in overrides.items() if not _is_within_none(settings, key)
        }
        settings = overridden(settings, live)
        # Stock weights start the first phase; later ones start from their predecessor.
        settings.pop('load_from', None)
    return Phase(protocol, dict(settings, phases=protocol.phases))


def _is_within_none(settings: Any, key: str) -> bool:
    for name in key.split('.')[:-1]:
        settings = settings.get(name, {}) if isinstance(settings, dict) else {}
        if settings is None:
            return True
    return False


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    config = Config(copy.deepcopy(settings))
    try:
        # One at a time, so that a later key can reach into a list that an earlier one set.
        for key, value in overrides.items():
            config.merge_from_dict({key: copy.deepcopy(value)})
    except (KeyError, TypeError) as error:
        raise ConfigError(f'An override does not fit the config: {error}') from error
    return plain(config.to_dict())


def _stretched(lineage: list[Settings], count: int) -> list[Settings]:
    """Phases beyond those that the configs appended are trained like the last of them."""
    return [copy.deepcopy(lineage[min(index, len(lineage) - 1)]) for index in range(count)]


def _lineage(path: Path) -> list[Settings]:
    """The settings of each phase of a config; none, if it is only a fragment."""
    settings = read_settings(path)
    if 'phases' not in settings or 'model' not in settings:
        return []
    phases = settings['phases']
    bases = [
        Path(path.parent, base) for base in Config._get_base_files(str(path)) if '::' not in base
    ]
    inherited = next(filter(None, map(_lineage, bases)), [])
    if not inherited:
        return _stretched([settings], len(phases))
    parent = inherited[-1]
    if len(phases) > len(inherited) and phases[: len(inherited)] == parent['phases']:
        _require_no_clash(path, _written_keys(path), settings.get('increment', {}))
        return inherited + _stretched([settings], len(phases) - len(inherited))
    # A child that appends nothing is an override: what it changes reaches every phase.
    lineage, written = _stretched(inherited, len(phases)), _written_keys(path)
    for earlier in lineage:
        _carry(parent, settings, written, earlier)
        earlier['phases'] = phases
    return lineage


def _require_no_clash(path: Path, written: Settings, increment: Settings, prefix: str = '') -> None:
    for key in written.keys() & increment.keys():
        if not (written[key] and isinstance(increment[key], dict)):
            raise ConfigError(
                f'{path} sets {prefix}{key}, which the `increment` that it inherits would '
                f'override. Set increment.{prefix}{key} instead.'
            )
        _require_no_clash(path, written[key], increment[key], f'{prefix}{key}.')


def _carry(parent: Settings, child: Settings, written: Settings, target: Settings) -> None:
    """Make in ``target`` the changes that ``child`` makes to ``parent``."""
    for key in parent.keys() - child.keys():
        target.pop(key, None)
    for key, value in child.items():
        if all(isinstance(settings.get(key), dict) for settings in (parent, child, target)):
            _carry(parent[key], value, written.get(key, {}), target[key])
        elif key in written or key not in parent or value != parent[key]:
            target[key] = copy.deepcopy(value)


def _written_keys(path: Path) -> Settings:
    """The nested keys that a file spells out, since it may repeat its parent's last value."""

    def keys(node: ast.expr) -> Settings:
        if isinstance(node, ast.Call):
            return {item.arg: keys(item.value) for item in node.keywords if item.arg}
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {str(k.value): keys(v) for k, v in pairs if isinstance(k, ast.Constant)}
        return {}

    if path.suffix != '.py':
        return {}
    return {
        target.id: keys(statement.value)
        for statement in ast.parse(path.read_bytes()).body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
