"""Reading a config file and its ancestors, to find the settings of each phase."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.config.utils import ConfigParsingError
from mmengine.utils import import_modules_from_strings

from sar_mm import compat
from sar_mm.checkpoint import plain
from sar_mm.engine.settings import SETTINGS, Settings, combined
from sar_mm.engine.stock import is_stock_config, mark_example_data, with_registered_names
from sar_mm.errors import MISTAKES, ConfigError, blame_config


def read_settings(path: Path) -> Settings:
    """A config with its ancestors merged in."""
    with plug_ins_importable(path):
        settings = _public(_load(path)[0])
        import_plug_ins(settings)
    return settings


def read_phases(path: Path) -> list[Settings]:
    """The settings of each phase of a config, or none if the config is only a fragment."""
    return list(map(_public, _load(path)[1]))


@contextmanager
def plug_ins_importable(config: Path) -> Iterator[None]:
    """Plug-ins are found beside the config, under the current folder, and in ``projects``."""
    folders = config.resolve().parents
    homes = [*(home for home in folders if (home / 'projects').is_dir()), folders[0], Path.cwd()]
    added = [home for home in map(str, homes) if home not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def import_plug_ins(settings: Settings) -> None:
    if settings.get('custom_imports'):
        with blame_config('custom_imports cannot be imported', ImportError, TypeError):
            import_modules_from_strings(**settings['custom_imports'])


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """A copy with overrides merged in, as ``--cfg-options`` does."""
    config = Config(deepcopy(settings))
    with blame_config('An override does not fit the config', KeyError, TypeError):
        # One at a time, so that a later key can reach into a list that an earlier one set.
        for key, value in overrides.items():
            config.merge_from_dict({key: deepcopy(value)})
    return plain(config.to_dict())


def stretched(lineage: list[Settings], count: int) -> list[Settings]:
    """Phases beyond those that the configs appended are trained like the last of them."""
    return [lineage[min(index, len(lineage) - 1)] for index in range(count)]


def _public(settings: Settings) -> Settings:
    """Without the variables that start with an underscore, or that are not plain data."""
    kept = {key: plain(value) for key, value in settings.items() if key in SETTINGS}
    for key in settings.keys() - kept.keys():
        with suppress(ConfigError):
            kept.update({} if key.startswith('_') else {key: plain(settings[key])})
    return kept


def _evaluate(path: Path, read_base: Callable[[Path], Settings]) -> Settings:
    errors = (*MISTAKES, OSError, SyntaxError, NameError, ImportError, AttributeError)
    with blame_config(f'{path} cannot be read as a config', *errors, ConfigParsingError):
        config = compat.load_config(path, lambda base: deepcopy(read_base(base)))
        settings = with_registered_names(config.to_dict(keep_imported=True))
    return mark_example_data(settings) if is_stock_config(path) else settings


def _load(path: Path) -> tuple[Settings, list[Settings]]:
    """A config's own settings, and those of each of its phases."""
    bases: dict[Path, tuple[Settings, list[Settings]]] = {}

    def read_base(base: Path) -> Settings:
        if not base.is_file():
            raise ConfigError(f'{path} inherits from {base}, which does not exist.')
        if base not in bases:
            bases[base] = _load(base)
        return bases[base][0]

    settings = _evaluate(path, read_base)
    if 'phases' not in settings or 'model' not in settings:
        return settings, []
    phases = settings['phases']
    parent_path = next((base for base in bases if bases[base][1]), None)
    if parent_path is None:
        return settings, [settings] * len(phases)
    parent, inherited = bases[parent_path]

    def applied_to(earlier: Settings) -> Settings:
        """What the file would give if its parent had these settings."""
        earlier = dict(earlier, phases=parent['phases'])
        return _evaluate(path, lambda base: earlier if base == parent_path else read_base(base))

    if len(phases) > len(inherited) and phases[: len(inherited)] == parent['phases']:
        if increment := settings.get('increment'):
            later = overridden(_public(parent), increment)
            _require_no_clash(path, later, applied_to(combined(parent, later)), increment)
        return settings, inherited + [settings] * (len(phases) - len(inherited))

    # A child that appends nothing is an override, so it is applied to every phase.
    def override(earlier: Settings) -> Settings:
        try:
            return settings if earlier is parent else applied_to(earlier)
        except ConfigError:
            # The file reads or edits a part that only later phases have.
            return _without_borrowed(applied_to(combined(parent, earlier)), earlier, parent)

    return settings, [
        dict(override(own), phases=phases) for own in stretched(inherited, len(phases))
    ]


def _without_borrowed(result: Settings, earlier: Settings, later: Settings) -> Settings:
    """Remove what came only from a later phase's settings, and was not changed."""
    kept = {}
    for key, value in result.items():
        if all(isinstance(settings.get(key), dict) for settings in (result, earlier, later)):
            kept[key] = _without_borrowed(value, earlier[key], later[key])
        elif key in earlier or key not in later or value != later[key]:
            kept[key] = value
    return kept


def _require_no_clash(
    path: Path, before: Settings, after: Settings, increment: Settings, prefix: str = ''
) -> None:
    for key in increment.keys() & before.keys() & after.keys():
        if all(isinstance(settings[key], dict) for settings in (before, after, increment)):
            _require_no_clash(path, before[key], after[key], increment[key], f'{prefix}{key}.')
        elif before[key] != after[key]:
            raise ConfigError(
                f'{path} sets {prefix}{key}, which the `increment` that it inherits would '
                f'override. Set increment.{prefix}{key} instead.'
            )
